package core

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const callerSpan = "00f067aa0ba902b7"

func traceID(n int) string { return fmt.Sprintf("%032x", n+1) }

func traced(n int) map[string]string {
	return map[string]string{"traceparent": "00-" + traceID(n) + "-" + callerSpan + "-01"}
}

// collector receives spans over OTLP.
type collector struct {
	mu    sync.Mutex
	raw   []byte
	spans []*tracepb.Span
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var export collectorpb.ExportTraceServiceRequest
	if r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &export) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, body...)
	for _, resource := range export.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
}

// await returns the span of a trace with this parent, whose name begins with name.
func (c *collector) await(t *testing.T, trace, parent, name string) (id string) {
	t.Helper()
	harness.Await(t, "the span "+name, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return slices.ContainsFunc(c.spans, func(span *tracepb.Span) bool {
			id = hex.EncodeToString(span.SpanId)
			return hex.EncodeToString(span.TraceId) == trace && hex.EncodeToString(span.ParentSpanId) == parent && strings.HasPrefix(span.Name, name)
		})
	})
	return id
}

func TestSpansRunFromTheCallerToRedisAndHoldNoSecret(t *testing.T) {
	t.Parallel()
	spans, posted := &collector{}, make(chan string, 100)
	endpoint := httptest.NewServer(spans)
	t.Cleanup(endpoint.Close)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { posted <- r.Header.Get("Traceparent") }))
	t.Cleanup(receiver.Close)
	store := standalone(t)
	store.Env = []string{`OTEL_EXPORTER_OTLP_ENDPOINT="` + endpoint.URL + "/\"\r", "OTEL_BSP_SCHEDULE_DELAY=20"}
	api := store.API("--forward-auth-listen=127.0.0.1:0")
	store.Janitor("--webhooks-file", harness.File(t, fmt.Sprintf("- {name: audit, url: %q, secretFile: %q}",
		receiver.URL+"/hush", harness.File(t, "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"))))

	login := object{"userId": "hush-user", "attributes": object{"hush": "hush"}}
	grant := harness.Decode[harness.Grant](api.Do(request{Method: "POST", Path: "/v1/sessions", Body: login, Header: traced(0)}), 201)
	spans.await(t, traceID(0), spans.await(t, traceID(0), callerSpan, "createSession"), "EVAL")
	api.Do(request{Method: "GET", Path: "/v1/users/hush-user/sessions", Header: map[string]string{"X-Request-Id": "not UTF-8: \xff"}}).Want(200)

	gateway := harness.NewClient(t, api.URL("forward-auth"), "")
	for n := 1; n <= 8; n++ {
		header := traced(n)
		header["X-Request-Id"] = grant.Token
		api.Do(request{Method: "GET", Path: "/v1/session", Token: grant.Token, Header: header}).Want(200)
		gateway.Do(request{Method: "GET", Path: "/hush?hush", Token: grant.Token, Header: header}).Want(200)
	}
	for n := 1; n <= 8; n++ {
		spans.await(t, traceID(n), spans.await(t, traceID(n), callerSpan, "validateSession"), "GET")
		spans.await(t, traceID(n), spans.await(t, traceID(n), callerSpan, "forwardAuth"), "GET")
	}

	harness.Await(t, "a post", func() bool { api.Login(login); return len(posted) > 0 })
	parent := strings.Split(<-posted, "-")
	require.Len(t, parent, 4)
	assert.Equal(t, parent[2], spans.await(t, parent[1], "", "postWebhook"))

	assert.Zero(t, api.Metrics().Sum("sojourn_trace_export_errors_total"))
	spans.mu.Lock()
	defer spans.mu.Unlock()
	for _, secret := range []string{"hush", "sjn_", grant.Session.ID, harness.APIKey} {
		assert.NotContains(t, string(spans.raw), secret)
	}
}

func TestACollectorThatNeverAnswersHoldsUpNoRequest(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 100)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	store := standalone(t)
	store.Env = []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + silent.URL, "OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1",
		"OTEL_BSP_EXPORT_TIMEOUT=600000", "OTEL_EXPORTER_OTLP_TIMEOUT=600000",
	}
	api := store.API()
	grant := api.Login(alice)
	harness.Await(t, "an export", func() bool { return len(asked) > 0 })
	for range 50 {
		api.Validate(grant.Token).Want(200)
	}
	api.Stop()
}

func TestAnUnsupportedOTELValueIsAWarning(t *testing.T) {
	t.Parallel()
	addr := harness.ReserveAddr(t)
	for setting, c := range map[string]struct {
		cause  string
		traces bool
	}{
		"OTEL_TRACES_SAMPLER=xray":                                     {"OTEL_TRACES_SAMPLER", true},
		"OTEL_TRACES_SAMPLER_ARG=endpoint=http://" + addr:              {"OTEL_TRACES_SAMPLER", true},
		"OTEL_PROPAGATORS=tracecontext,baggage,b3,xray":                {"OTEL_PROPAGATORS", true},
		"OTEL_TRACES_EXPORTER=console, otlp":                           {"OTEL_TRACES_EXPORTER", true},
		"OTEL_RESOURCE_ATTRIBUTES=k8s.pod.name=api,":                   {"OTEL_RESOURCE_ATTRIBUTES", true},
		"OTEL_EXPORTER_OTLP_TIMEOUT=10s":                               {"duration", true},
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization: hunter2":            {"headers", true},
		"OTEL_TRACES_EXPORTER=zipkin":                                  {"otlp or none", false},
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                             {"http/protobuf", false},
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + addr:                          {"http://", false},
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://me:hunter2@" + addr: {"TRACES_ENDPOINT", false},
	} {
		spans := &collector{}
		endpoint := httptest.NewServer(spans)
		t.Cleanup(endpoint.Close)
		store := standalone(t)
		store.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint.URL, "OTEL_BSP_SCHEDULE_DELAY=20", "OTEL_TRACES_SAMPLER=parentbased_traceidratio", setting}
		api := store.API()
		api.Do(request{Method: "POST", Path: "/v1/sessions", Body: alice, Header: traced(0)}).Want(201)
		assert.Regexp(t, `"level":"WARN".*`+c.cause, api.Log(), setting)
		assert.Equal(t, !c.traces, strings.Contains(api.Log(), "tracing is off"), setting)
		assert.NotContains(t, api.Log(), "hunter2")
		if c.traces {
			spans.await(t, traceID(0), callerSpan, "createSession")
		}
		api.Kill()
	}
}

func TestEveryAnswerEchoesTheRequestIDAndHasALineInTheAccessLog(t *testing.T) {
	t.Parallel()
	plain, logging := standalone(t).API(), standalone(t).API("--access-log")
	for _, api := range []harness.API{plain, logging} {
		grant := api.Login(alice)
		paths := append(slices.Repeat([]string{"/v1/session"}, 8), "/v1/users/alice/sessions", "/docs", "/nowhere", "/v1/../v1/session")
		for n, path := range paths {
			header := traced(n)
			header["X-Request-Id"] = fmt.Sprintf(`"id" %d`, n)
			for _, key := range []string{harness.APIKey, "wrong"} {
				answer := api.WithKey(key).Do(request{Method: "GET", Path: path, Token: grant.Token, Header: header})
				assert.Equal(t, header["X-Request-Id"], answer.Header.Get("X-Request-Id"), path)
			}
		}
	}
	assert.NotContains(t, plain.Log(), `"msg":"request"`)

	type entry struct {
		Operation, Caller, RequestID, TraceID, Refused string
		Status                                         int
	}
	var entries []entry
	harness.Await(t, "a line for each request", func() bool { return strings.Count(logging.Log(), `"msg":"request"`) == 25 })
	for line := range strings.Lines(logging.Log()) {
		var e entry
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		entries = append(entries, e)
	}
	assert.Contains(t, entries, entry{"validateSession", "default", `"id" 7`, traceID(7), "", 200})
	assert.Contains(t, entries, entry{"validateSession", "", `"id" 7`, traceID(7), "unknown_key", 401})
	assert.Contains(t, entries, entry{"unknown", "", `"id" 10`, traceID(10), "", 404})
	assert.NotContains(t, logging.Log(), "alice")
	assert.NotContains(t, logging.Log(), harness.APIKey)
}
