package gateway

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// results counts by a fixed set of labels, each of which starts at 0 so that rate() sees its first increase.
type results map[string]prometheus.Counter

func newResults(vector *prometheus.CounterVec, labels ...string) results {
	counters := results{}
	for _, label := range labels {
		counters[label] = vector.WithLabelValues(label)
	}
	return counters
}

type metrics struct {
	checks, signIns, backchannel results
	provider                     map[string]results // by operation
	streams                      prometheus.Gauge
	secretFileBad, keysBad       prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m := &metrics{
		checks: newResults(counters("sojourn_gateway_checks_total", "Verdicts on requests to /oauth2/auth or to an upstream.", "result"),
			allowed, noSession, needsStepUp, notAllowed, noVerdict),
		signIns: newResults(counters("sojourn_gateway_sign_ins_total", "Callbacks from the provider, by how they ended.", "result"),
			"ok", "retried", "stale", "refused", "failed", "unavailable"),
		backchannel: newResults(counters("sojourn_gateway_backchannel_logouts_total", "Logouts that the provider has posted.", "result"),
			"ok", "invalid", "failed"),
		provider:      map[string]results{},
		streams:       gauge("sojourn_gateway_streams_open", "Requests to an upstream, such as WebSockets, that have lasted over a second."),
		secretFileBad: gauge("sojourn_gateway_secret_file_bad", "1 while the cookie secret file cannot be used, so that its old secrets stay in force."),
		keysBad:       gauge("sojourn_gateway_issuer_keys_bad", "1 while the provider's keys cannot be fetched. Those already held still work."),
	}
	requests := counters("sojourn_gateway_provider_requests_total",
		"Codes and refresh tokens redeemed. refused is the provider's invalid_grant, and failed is any other error.", "operation", "result")
	for _, operation := range []string{"code", "refresh"} {
		m.provider[operation] = newResults(requests.MustCurryWith(prometheus.Labels{"operation": operation}), "ok", "refused", "failed")
	}
	return m
}

func (m *metrics) setSecretFileBad(bad bool) {
	if bad {
		m.secretFileBad.Set(1)
	} else {
		m.secretFileBad.Set(0)
	}
}
