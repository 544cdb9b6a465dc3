package core

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// overHTTP2 starts an API under TLS, and returns a function that sends it a request and requires an answer in HTTP/2.
func overHTTP2(t *testing.T, flags ...string) (harness.API, func(listener, route string, body io.Reader) *http.Response) {
	t.Helper()
	certificate := loopbackCertificate(t)
	api := standalone(t).API(append(flags, "--tls-cert-file", certificate.CertFile, "--tls-key-file", certificate.KeyFile)...)
	client := trusting(certificate)
	return api, func(listener, route string, body io.Reader) *http.Response {
		t.Helper()
		method, path, _ := strings.Cut(route, " ")
		r, err := http.NewRequestWithContext(t.Context(), method, httpsURL(api, listener)+path, body)
		require.NoError(t, err)
		r.Header.Set("Authorization", "Bearer "+harness.APIKey)
		answer, err := client.Do(r)
		require.NoError(t, err)
		require.Equal(t, "HTTP/2.0", answer.Proto)
		t.Cleanup(func() { _ = answer.Body.Close() })
		return answer
	}
}

//nolint:bodyclose // overHTTP2 closes each
func TestTheLimitsHoldOverHTTP2AndARefusalKeepsTheConnection(t *testing.T) {
	t.Parallel()
	api, send := overHTTP2(t, "--max-streams=1", "--forward-auth-listen=127.0.0.1:0")
	assert.Equal(t, 401, send("forward-auth", "GET /", nil).StatusCode)
	assert.Equal(t, 200, send("api", "GET /v1/events/stream", nil).StatusCode)
	assert.Equal(t, 503, send("api", "GET /v1/events/stream", nil).StatusCode)
	for size, status := range map[int]int{2: 201, 8<<10 + 1: 201, 128 << 10: 201, 128<<10 + 1: 413} {
		body := "{" + strings.Repeat(" ", size-2) + "}"
		assert.Equal(t, status, send("api", "POST /v1/sessions", strings.NewReader(body)).StatusCode, size)
		assert.Equal(t, status, send("api", "POST /v1/sessions", io.MultiReader(strings.NewReader(body))).StatusCode, "%d, undeclared", size)
	}
	endless, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	assert.Equal(t, 400, send("api", "POST /v1/sessions", endless).StatusCode)
	assert.EqualValues(t, 1, api.Metrics().Sum("sojourn_connections_open", `listener="api"`))
}

//nolint:bodyclose // overHTTP2 closes each
func TestAQuietStreamLastsOverHTTP2AndEndsCleanlyAtAStop(t *testing.T) {
	t.Parallel()
	api, send := overHTTP2(t)
	lines := bufio.NewScanner(send("api", "GET /v1/events/stream", nil).Body)
	await := func(line string) {
		for lines.Text() != line {
			require.True(t, lines.Scan(), "the stream ended before %q: %v", line, lines.Err())
		}
	}
	await("event: heartbeat")
	assert.Equal(t, 201, send("api", "POST /v1/sessions", nil).StatusCode)
	await("event: session.created")

	api.Stop()
	for lines.Scan() {
	}
	require.NoError(t, lines.Err())
	assert.NotContains(t, api.Log(), "cutting off")
}
