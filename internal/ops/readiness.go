package ops

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// registerReadiness reports the answer of /readyz as a metric. Prometheus also scrapes
// a process that is not ready, so a successful scrape does not show that it serves.
func registerReadiness(registry prometheus.Registerer, ready func() error) {
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sojourn_ready", Help: "1 while /readyz answers 200.",
	}, func() float64 {
		if ready() != nil {
			return 0
		}
		return 1
	})
}
