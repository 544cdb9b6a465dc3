package httpconn

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	open, limit                    prometheus.Gauge
	aged, handshakeFailures        prometheus.Counter
	evictedForRoom, evictedForHead prometheus.Counter
}

func newMetrics(config Config) metrics {
	with := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"listener": config.Name}, config.Metrics))
	evicted := with.NewCounterVec(prometheus.CounterOpts{
		Name: "sojourn_connections_evicted_total", Help: "Connections that were closed to make room, by the limit that was reached.",
	}, []string{"limit"})
	m := metrics{
		open:  with.NewGauge(prometheus.GaugeOpts{Name: "sojourn_connections_open", Help: "Callers' connections that are open."}),
		limit: with.NewGauge(prometheus.GaugeOpts{Name: "sojourn_connections_limit", Help: "The most connections that the listener keeps open."}),
		aged:  with.NewCounter(prometheus.CounterOpts{Name: "sojourn_connections_aged_total", Help: "Answers that closed their connection because of its age."}),

		evictedForRoom: evicted.WithLabelValues("connections"),
		evictedForHead: evicted.WithLabelValues("heads"),
	}
	if config.TLS != nil {
		m.handshakeFailures = with.NewCounter(prometheus.CounterOpts{Name: "sojourn_tls_handshake_errors_total", Help: "Connections whose TLS handshake failed."})
	}
	m.limit.Set(float64(config.MaxConnections))
	return m
}
