package ops

import (
	"context"
	"crypto/tls"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/httpconn"
)

var withKey = http.Header{"Authorization": {"key"}}

// http2Caller is one HTTP/2 connection.
type http2Caller struct {
	*http.ClientConn
	url string
}

func (r *replica) connectHTTP2() http2Caller {
	r.t.Helper()
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	conn, err := transport.NewClientConn(r.t.Context(), "https", r.addr)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return http2Caller{conn, "https://" + r.addr}
}

// status returns 0 if there is no answer in HTTP/2.
func (c http2Caller) status(ctx context.Context, path string, header http.Header) int {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, c.url+path, nil)
	request.Header = header
	answer, err := c.RoundTrip(request)
	if err != nil || answer.Body.Close() != nil || answer.ProtoMajor != 2 {
		return 0
	}
	return answer.StatusCode
}

// hold starts n requests that the server holds until release is called.
func (c http2Caller) hold(t *testing.T, n int, header http.Header) (release func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var requests sync.WaitGroup
	for range n {
		requests.Go(func() { c.status(ctx, "/wait", header) })
	}
	release = func() { cancel(); requests.Wait() }
	t.Cleanup(release)
	return release
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, time.Millisecond)
}

func TestAtTheLimitAKeylessHTTP2ConnectionGivesWayEvenInARequest(t *testing.T) {
	t.Parallel()
	r := variant{TLS: true}.start(t, limitOf(2))
	trusted, keyless := r.connectHTTP2(), r.connectHTTP2()
	trusted.hold(t, 1, withKey)
	keyless.hold(t, 1, http.Header{})
	eventually(t, func() bool { return r.served.Load() == 2 })

	assert.Equal(t, 200, r.connectHTTP2().status(t.Context(), "/", withKey))
	eventually(t, func() bool { return keyless.Err() != nil })
	assert.Equal(t, 1, trusted.InFlight())
}

func TestKeylessHTTP2RequestsShareTheBudgetForHeads(t *testing.T) {
	t.Parallel()
	r := variant{TLS: true}.start(t, defaults)
	trusted := r.connectHTTP2()
	require.Equal(t, 200, trusted.status(t.Context(), "/", withKey))
	trusted.hold(t, 99, withKey)
	for range 4 {
		r.connectHTTP2().hold(t, 100, http.Header{"Cookie": {strings.Repeat("x", 40<<10)}})
	}
	eventually(t, func() bool { return r.evicted("heads") > 0 })
	assert.Equal(t, 200, trusted.status(t.Context(), "/", withKey))
	assert.Equal(t, 200, r.connectHTTP2().status(t.Context(), "/", withKey))
}

func TestHTTP2RequestsInProgressAreLimitedLikeConnections(t *testing.T) {
	t.Parallel()
	r := variant{TLS: true}.start(t, limitOf(8))
	c := r.connectHTTP2()
	require.Equal(t, 200, c.status(t.Context(), "/", withKey))
	release := c.hold(t, 8, withKey)
	eventually(t, func() bool { return r.served.Load() == 9 })
	assert.Equal(t, 503, c.status(t.Context(), "/", withKey))
	release()
	eventually(t, func() bool { return c.status(t.Context(), "/", withKey) == 200 })
}

func TestAnOldHTTP2ConnectionAnswersAndThenCloses(t *testing.T) {
	t.Parallel()
	c := variant{TLS: true}.start(t, func(config *httpconn.Config) { config.MaxAge = 2 }).connectHTTP2()
	assert.Equal(t, 200, c.status(t.Context(), "/", withKey))
	eventually(t, func() bool { return c.Err() != nil })
}

func TestAStoppingListenerFinishesHTTP2RequestsAndClosesIdleConnections(t *testing.T) {
	t.Parallel()
	r := variant{TLS: true}.start(t, func(config *httpconn.Config) { config.DrainIdle = time.Millisecond })
	idle, busy := r.connectHTTP2(), r.connectHTTP2()
	require.Equal(t, 200, idle.status(t.Context(), "/", withKey))
	release := busy.hold(t, 1, withKey)
	eventually(t, func() bool { return r.served.Load() == 2 })

	go r.stop()
	eventually(t, func() bool { return idle.Err() != nil })
	assert.Equal(t, 200, busy.status(t.Context(), "/", withKey))
	release()
	r.stop()
}
