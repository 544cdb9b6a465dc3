//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const mebibyte = 1 << 20

// memory is what a process's Go runtime has ever taken from the system at one time.
func memory(p *harness.Process) float64 { return p.Metrics().Sum("go_memstats_sys_bytes") }

func TestRequestsShed(t *testing.T) {
	t.Parallel()
	r := newRun(t, standalone)
	r.setenv("SOJOURN_MAX_IN_FLIGHT=2")
	r.start()
	r.repeat(r.awaitUnanswered)
	r.apis[0].AwaitMetric(1, "sojourn_http_shed_total")
	r.verify(checker.Model{})
}

// With Redis frozen nothing gets done, so any load is beyond capacity on any machine.
func TestOverloadIsRefusedQuicklyInBoundedMemory(t *testing.T) {
	const capacity, clients, requests, size = 32, 256, 4000, 60 << 10
	r := newRun(t, standalone)
	api, node := r.store.API(fmt.Sprint("--max-in-flight=", capacity)), r.redis.Nodes()[0]
	token := api.Login(harness.Object{"userId": "alice"}).Token
	body := `{"attributes": {"a": "` + strings.Repeat("x", size) + `"}}`
	before := memory(api.Process)

	node.Freeze()
	took := make([]time.Duration, requests)
	harness.Parallel(t, clients, requests, func(i int) {
		began := time.Now()
		answer := api.Create(body).WantProblem(http.StatusServiceUnavailable, "store_unavailable")
		took[i] = time.Since(began)
		assert.NotEmpty(t, answer.Header.Get("Retry-After"))
		if i%500 == 0 {
			api.Ops().Get("/readyz").Want(http.StatusOK)
		}
	})
	node.Thaw()

	slices.Sort(took)
	grown := (memory(api.Process) - before) / mebibyte
	assert.Less(t, took[requests/2], time.Second, "the median time to a refusal")
	assert.Less(t, grown, 96.0, "MiB")
	assert.Greater(t, api.Metrics().Sum("sojourn_http_shed_total"), requests/2.0)
	harness.Await(t, "service to resume", func() bool { return api.Peek(token).Status == http.StatusOK })
	note(t, "%d clients sent %d MiB to %d places: the median 503 took %d ms, and memory grew by %.0f MiB",
		clients, requests*size/mebibyte, capacity, took[requests/2].Milliseconds(), grown)
}
