package load_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/tools/bench/load"
)

func jobOn(t *testing.T, handler http.HandlerFunc) load.Job {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return load.Job{
		Addr: server.Listener.Addr().String(), Connections: 4,
		Request: func(buf []byte, i int) []byte {
			return fmt.Appendf(buf, "GET /%d HTTP/1.1\r\nHost: test\r\n\r\n", i)
		},
	}
}

func TestEveryNumberIsSentOnce(t *testing.T) {
	t.Parallel()
	var seen sync.Map
	job := jobOn(t, func(_ http.ResponseWriter, r *http.Request) {
		_, again := seen.LoadOrStore(r.URL.Path, true)
		assert.False(t, again)
	})
	job.Duration = 200 * time.Millisecond
	result, err := job.Run(t.Context())
	require.NoError(t, err)
	for i := range result.Count() + 1 {
		_, sent := seen.Load(fmt.Sprint("/", i))
		require.Equal(t, i < result.Count(), sent, "request %d", i)
	}
}

func TestAJobGoesOnAfterTheServerClosesAConnection(t *testing.T) {
	t.Parallel()
	job := jobOn(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	job.Count = 20
	result, err := job.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 20, result.Count())
}

func TestOneAnswerThatIsNotASuccessFailsTheJob(t *testing.T) {
	t.Parallel()
	job := jobOn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/70" {
			w.WriteHeader(http.StatusFound)
		}
	})
	job.Count = 100
	_, err := job.Run(t.Context())
	require.ErrorContains(t, err, "request 70: status 302")
}

func TestPercentileTakesTheNearestRank(t *testing.T) {
	t.Parallel()
	var result load.Result
	for ms := 150; ms > 0; ms-- {
		result.Latencies = append(result.Latencies, time.Duration(ms)*time.Millisecond)
	}
	assert.Equal(t, 75*time.Millisecond, result.Percentile(50))
	assert.Equal(t, 149*time.Millisecond, result.Percentile(99))
}
