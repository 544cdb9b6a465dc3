package api

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	requests               *prometheus.CounterVec
	duration               *prometheus.HistogramVec
	shed                   prometheus.Counter
	shedByCause, abandoned *prometheus.CounterVec
	storeErrors            *prometheus.CounterVec
	slowReaders            prometheus.Counter
	streams                prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, limits *limits) *metrics {
	with := promauto.With(registry)
	m := &metrics{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sojourn_http_requests_total", Help: "Answers, by operation and HTTP status.",
		}, []string{"operation", "code"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sojourn_http_request_duration_seconds", Help: "Time from a request's headers to its answer.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 15),
		}, []string{"operation"}),
		shed: with.NewCounter(prometheus.CounterOpts{
			Name: "sojourn_http_shed_total", Help: "Requests refused with 503 because too many were under way.",
		}),
		shedByCause: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sojourn_http_shed_by_cause_total", Help: "Requests refused with 503 for overload, by their class and the limit that they met.",
		}, []string{"class", "cause"}),
		abandoned: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sojourn_http_abandoned_total", Help: "Requests that were given up because their caller had left.",
		}, []string{"class"}),
		storeErrors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sojourn_http_store_errors_total", Help: "Requests that got 503 because of Redis, by the shard that failed and the cause.",
		}, []string{"operation", "shard", "cause"}),
		slowReaders: with.NewCounter(prometheus.CounterOpts{
			Name: "sojourn_http_slow_readers_total", Help: "Connections closed because their unread answers took the memory that others needed.",
		}),
		streams: with.NewGauge(prometheus.GaugeOpts{
			Name: "sojourn_streams_open", Help: "Clients of the live event stream.",
		}),
	}
	for kind, slots := range limits.ofClass {
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "sojourn_http_in_flight", Help: "Requests that are being answered, by their class.", ConstLabels: prometheus.Labels{"class": string(kind)},
		}, func() float64 { return float64(slots.inFlight.Load()) })
		// Start each series at 0, or rate() would miss its first increase.
		m.abandoned.WithLabelValues(string(kind))
		for _, cause := range overloadCauses {
			m.shedByCause.WithLabelValues(string(kind), cause)
		}
	}
	return m
}

func (m *metrics) countAnswer(operation string, status int, took time.Duration) {
	m.duration.WithLabelValues(operation).Observe(took.Seconds())
	m.requests.WithLabelValues(operation, strconv.Itoa(status)).Inc()
}

func (m *metrics) countShed(kind class, cause string) {
	m.shed.Inc()
	m.shedByCause.WithLabelValues(string(kind), cause).Inc()
}
