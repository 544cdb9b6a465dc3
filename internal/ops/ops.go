// Package ops is what every Sojourn service has around its work: listeners, probes and metrics.
package ops

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/version"
)

// StartLogging makes JSON lines on standard error the default log. level is the value of --log-level.
func StartLogging(level string) error {
	var least slog.Level
	if least.UnmarshalText([]byte(level)) != nil {
		return errors.New("--log-level must be debug, info, warn or error")
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: least})))
	return nil
}

// NewRegistry returns a registry that holds the metrics of the process itself.
func NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "sojourn_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	return registry
}

// Registry takes metrics and reports them. The operator brings controller-runtime's own.
type Registry interface {
	prometheus.Registerer
	prometheus.Gatherer
}

// Handler serves /metrics, /healthz and /readyz, and /debug/pprof/ if asked to.
func Handler(registry Registry, ready func() error, profiles bool) http.Handler {
	// Prometheus also scrapes a process that is not ready, so a successful scrape does not show that it serves.
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sojourn_ready", Help: "1 while /readyz answers 200.",
	}, func() float64 {
		if ready() != nil {
			return 0
		}
		return 1
	})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metricsHandler(registry))
	mux.HandleFunc("GET /healthz", probe(func() error { return nil }))
	mux.HandleFunc("GET /readyz", probe(ready))
	if profiles {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

// metricsHandler limits scrapes to 100 a second, so that a flood of them leaves the processor to the probes.
// It does not compress, because that takes a megabyte for each scrape whose client is slow to read.
func metricsHandler(registry Registry) http.HandlerFunc {
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	scrapes := rate.NewLimiter(100, 10)
	waiting := semaphore.NewWeighted(8)
	return func(w http.ResponseWriter, r *http.Request) {
		if !waiting.TryAcquire(1) {
			http.Error(w, "too many scrapes", http.StatusServiceUnavailable)
			return
		}
		time.Sleep(scrapes.Reserve().Delay())
		waiting.Release(1)
		metrics.ServeHTTP(w, r)
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // it fails only if the client has gone
	}
}
