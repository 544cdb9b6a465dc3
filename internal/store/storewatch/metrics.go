package storewatch

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The directions in which a clock steps.
const (
	forward = "forward"
	back    = "back"
)

// The counters have no node label, and each series starts at zero: increase() would miss what
// happened before the first scrape of a new primary's series. The log names the node.
type metrics struct {
	losses, clockSteps *prometheus.CounterVec
	evicted            prometheus.Counter

	usedMemory, maxMemory, mayEvict *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	byNode := func(name, help string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"node"})
	}
	m := metrics{
		losses: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sojourn_redis_lost_partitions_total", Help: "Partitions that Redis wiped or rewound.",
		}, []string{"kind"}),
		clockSteps: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sojourn_redis_clock_steps_total", Help: "Steps of a primary's clock by more than a second.",
		}, []string{"direction"}),
		evicted: with.NewCounter(prometheus.CounterOpts{
			Name: "sojourn_redis_evicted_keys_total", Help: "Keys of any application that the primaries evicted, by their INFO.",
		}),
		usedMemory: byNode("sojourn_redis_memory_used_bytes", "The memory that counts against the primary's maxmemory."),
		maxMemory:  byNode("sojourn_redis_memory_max_bytes", "The primary's maxmemory; 0 if it has none."),
		mayEvict:   byNode("sojourn_redis_may_evict", "1 if the primary drops keys when its memory is full."),
	}
	m.losses.WithLabelValues(string(Wipe))
	m.losses.WithLabelValues(string(Rewind))
	m.clockSteps.WithLabelValues(forward)
	m.clockSteps.WithLabelValues(back)
	return m
}
