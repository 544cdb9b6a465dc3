package api

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/tracing"
)

const (
	requestIDHeader   = "X-Request-Id"
	maxRequestIDBytes = 256
)

// beginAnswer sets the headers that every answer has.
func beginAnswer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if ids := r.Header[requestIDHeader]; len(ids) > 0 && ids[0] != "" && len(ids[0]) <= maxRequestIDBytes {
		w.Header()[requestIDHeader] = ids[:1:1]
	}
}

// observed reports whether requests need an observation.
func (s *Server) observed() bool { return s.accessLog != nil || tracing.On() }

// observation is the span and the access-log line of one request. Neither holds the path or the
// query, which name users and, on the forward-auth listener, may hold anything.
type observation struct {
	log                  *slog.Logger // nil without an access log
	span                 trace.Span
	operation, requestID string
	remote               string
	began                time.Time
}

// observe begins an observation, and returns the context in which to serve the request.
func (s *Server) observe(operation string, w http.ResponseWriter, r *http.Request) (context.Context, *observation) {
	if w.Header().Get(requestIDHeader) == "" {
		w.Header().Set(requestIDHeader, rand.Text())
	}
	o := &observation{log: s.accessLog, operation: operation, requestID: recordableID(w.Header().Get(requestIDHeader), r), remote: r.RemoteAddr, began: time.Now()}
	ctx, span := tracing.Tracer().Start(tracing.Extract(r.Context(), r.Header), operation, trace.WithSpanKind(trace.SpanKindServer))
	o.span = span
	if span.IsRecording() {
		method := "_OTHER" // a client can send any word
		switch r.Method {
		case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
			method = r.Method
		}
		span.SetAttributes(attribute.String("http.request.method", method), attribute.String("sojourn.request_id", o.requestID))
	}
	return ctx, o
}

// recordableID returns a request id as valid UTF-8, without which a whole batch of spans cannot be
// encoded. It withholds an id in which the caller has put its credentials or a token.
func recordableID(id string, r *http.Request) string {
	const shortestSecret = 16
	_, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	for _, secret := range []string{key, r.Header.Get(tokenHeader), r.Header.Get("Idempotency-Key")} {
		if len(secret) >= shortestSecret && strings.Contains(id, secret) {
			return "withheld"
		}
	}
	if strings.Contains(id, "sjn_") {
		return "withheld"
	}
	return strings.ToValidUTF8(id, "?")
}

func (o *observation) end(ctx context.Context, status int, verdict auth.Verdict) {
	if o.span.IsRecording() {
		o.span.SetAttributes(attribute.Int("http.response.status_code", status), attribute.String("sojourn.caller", verdict.Name))
		if verdict.Reason != "" {
			o.span.SetAttributes(attribute.String("sojourn.refused", string(verdict.Reason)))
		}
		if status >= http.StatusInternalServerError {
			o.span.SetStatus(codes.Error, strconv.Itoa(status))
		}
	}
	o.span.End()
	if o.log == nil {
		return
	}
	fields := []slog.Attr{
		slog.String("operation", o.operation), slog.Int("status", status), slog.Float64("seconds", time.Since(o.began).Seconds()),
		slog.String("caller", verdict.Name), slog.String("remote", o.remote), slog.String("requestId", o.requestID),
	}
	if id := o.span.SpanContext().TraceID(); id.IsValid() {
		fields = append(fields, slog.String("traceId", id.String()))
	}
	if verdict.Reason != "" {
		fields = append(fields, slog.String("refused", string(verdict.Reason)))
	}
	o.log.LogAttrs(ctx, slog.LevelInfo, "request", fields...)
}

// page wraps a handler that bypasses admission, so that its requests are observed too.
func (s *Server) page(operation string, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.observed() {
			handler(w, r)
			return
		}
		ctx, o := s.observe(operation, w, r)
		recorder := &statusRecorder{ResponseWriter: w, status: http.StatusOK}
		handler(recorder, r)
		o.end(ctx, recorder.status, auth.Verdict{})
	}
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (r *statusRecorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}
