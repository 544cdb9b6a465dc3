package core

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		// The first scan also walks other tests' keys. Were it still running, it could reap carol's session, which records no delay.
		janitor := store.Janitor("--scan-rate=1000000")
		janitor.AwaitMetric(1, "sojourn_janitor_scans_total")
		janitor.AwaitMetric(float64(store.Partitions), "sojourn_janitor_partitions")
		api.Validate(api.Login(alice).Token).Want(200)
		api.Validate("unknown").Want(404)
		api.Logout(api.Login(bob).Token).Want(204)
		api.Login(object{"userId": "carol", "idleTimeoutSeconds": 1})

		await := func(process *harness.Process, want harness.Series) {
			harness.Eventually(t, func(c *assert.CollectT) {
				got := process.Metrics().Series
				maps.DeleteFunc(got, func(series string, _ float64) bool { _, wanted := want[series]; return !wanted })
				assert.Equal(c, want, got)
			})
		}
		await(api.Process, harness.Series{
			`sojourn_http_requests_total{code="201",operation="createSession"}`:        3,
			`sojourn_http_requests_total{code="200",operation="validateSession"}`:      1,
			`sojourn_http_requests_total{code="404",operation="validateSession"}`:      1,
			`sojourn_http_request_duration_seconds_count{operation="validateSession"}`: 2,
		})
		await(janitor, harness.Series{
			`sojourn_sessions_live`: 1, `sojourn_log_events`: 5, `sojourn_janitor_lag_events`: 0,
			`sojourn_sessions_ended_total{reason="logout"}`: 1, `sojourn_sessions_ended_total{reason="idle"}`: 1,
			`sojourn_reap_delay_seconds_count`: 1,
		})
		janitor.AwaitMetric(1, "sojourn_log_bytes")

		for _, process := range []*harness.Process{api.Process, janitor} {
			assert.Positive(t, process.Metrics().Sum("sojourn_scripts_total", `result="ok"`))
			assert.Positive(t, process.Metrics().Sum("sojourn_build_info"))
			process.Stop()
			for line := range strings.Lines(process.Log()) {
				assert.True(t, json.Valid([]byte(line)), "not JSON: %s", line)
			}
		}
	})
}

func TestShutdownFinishesTheRequestsUnderWay(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	addr := strings.TrimPrefix(api.Base, "http://")
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	send := func(text string) int {
		_, err := io.WriteString(conn, text)
		require.NoError(t, err)
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		return answer.StatusCode
	}
	require.Equal(t, 100, send("POST /v1/sessions HTTP/1.1\r\nHost: sojourn\r\nAuthorization: Bearer "+harness.APIKey+
		"\r\nContent-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"))

	api.Signal(syscall.SIGTERM)
	harness.Await(t, "the listener to close", func() bool {
		_, err := api.Try(t.Context(), request{Method: "GET", Path: "/v1/policies"})
		return err != nil
	})

	assert.Equal(t, 201, send("{}"))
	assert.Zero(t, api.Wait())
}

func TestDuringTheShutdownDelayTheAPIServesButIsNotReady(t *testing.T) {
	t.Parallel()
	api := standalone(t).API("--shutdown-delay=5m")

	api.Signal(syscall.SIGTERM)

	harness.Await(t, "readiness to fail", func() bool { return api.Ops().Get("/readyz").Status == 503 })
	api.Ops().Get("/healthz").Want(200)
	api.Validate(api.Login(alice).Token).Want(200)
}
