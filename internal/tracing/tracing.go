// Package tracing sends OpenTelemetry spans to the collector that the OTEL_* variables name.
// Until Start has found one, its functions allocate nothing.
package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/version"
)

// flushTime is how long a shutdown waits for the collector.
const flushTime = 2 * time.Second

// Start sets these before any other goroutine reads them.
var (
	on     bool
	tracer trace.Tracer = noop.Tracer{}
)

// On reports whether spans are exported.
func On() bool { return on }

// Tracer makes spans.
func Tracer() trace.Tracer { return tracer }

// Start turns tracing on if the environment names a collector. stop sends the spans that remain.
//
// Platforms put OTEL_ values meant for other SDKs into every process, so one that is not supported is only a warning.
func Start(ctx context.Context, service string, log *slog.Logger, metrics prometheus.Registerer) (stop func(), err error) {
	if wanted, err := readEnvironment(log); !wanted {
		if err != nil {
			log.Warn("tracing is off, because an OTEL_ variable cannot be used", "error", err)
		}
		return func() {}, nil
	}
	provider, err := newProvider(ctx, service, log)
	if err != nil {
		return nil, err
	}

	failures := promauto.With(metrics).NewCounter(prometheus.CounterOpts{
		Name: "sojourn_trace_export_errors_total", Help: "Batches of spans that the collector did not take.",
	})
	sometimes := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		failures.Inc()
		sometimes.Do(func() { log.Warn("cannot export spans", "error", err) })
	}))
	on, tracer = true, provider.Tracer("github.com/sojourn-sessions/sojourn")
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
		defer cancel()
		_ = provider.Shutdown(ctx) // spans are not worth a failed exit
	}, nil
}

func newProvider(ctx context.Context, service string, log *slog.Logger) (*sdktrace.TracerProvider, error) {
	logComplaints(log)
	var options []otlptracehttp.Option
	if config, err := takeTLSFiles(); err != nil {
		return nil, err
	} else if config != nil {
		options = append(options, otlptracehttp.WithTLSClientConfig(config))
	}
	exporter, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return nil, err
	}
	described, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version.String())),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil { // described has the attributes that could be read
		log.Warn(ignoring, "error", fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err))
	}
	// The batcher drops spans when its queue is full, so a slow collector delays no request.
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(described)), nil
}

// Extract returns ctx with the trace that a request's traceparent header names, if that is valid.
func Extract(ctx context.Context, header http.Header) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
}

// Inject writes ctx's trace, if it has one, into the headers of an outgoing request.
func Inject(ctx context.Context, header http.Header) {
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
}

// Recording reports whether ctx belongs to a span that will be exported. Work that is only worth
// a span as part of a request, such as a Redis command, asks this first.
func Recording(ctx context.Context) bool { return on && trace.SpanFromContext(ctx).IsRecording() }
