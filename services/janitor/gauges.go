package janitor

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// partitionGauges reports on the partitions that this replica owns, as they were last read.
type partitionGauges struct {
	mu     sync.Mutex
	states []format.State
}

// set keeps the older state of a partition that did not answer, so that its sessions still count.
func (g *partitionGauges) set(states []format.State) {
	g.mu.Lock()
	defer g.mu.Unlock()
	kept := append([]format.State(nil), states...)
	for i := range kept {
		if kept[i].Err != nil && i < len(g.states) && g.states[i].Partition == kept[i].Partition {
			kept[i] = g.states[i]
		}
	}
	g.states = kept
}

func (g *partitionGauges) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(g, out) }

func (g *partitionGauges) Collect(out chan<- prometheus.Metric) {
	g.mu.Lock()
	states := g.states
	g.mu.Unlock()

	var live, lag, bytes, events int64
	var overdue, reach float64
	for i := range states {
		state := &states[i]
		live += state.Armed()
		lag += max(state.Unread(), 0)
		bytes += state.Bytes()
		events += state.Events()
		late, _ := state.Overdue()
		overdue, reach = max(overdue, late.Seconds()), max(reach, state.Reach().Seconds())
	}
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	gauge("sojourn_janitor_partitions", "Partitions that this replica owns.", float64(len(states)))
	gauge("sojourn_sessions_live", "Sessions in them that have not ended.", float64(live))
	gauge("sojourn_janitor_lag_events", "Events that the janitor has yet to read.", float64(lag))
	gauge("sojourn_schedule_overdue_seconds", "How long the oldest due session has waited.", overdue)
	gauge("sojourn_log_bytes", "About how much memory the log takes.", float64(bytes))
	gauge("sojourn_log_events", "Events in the log.", float64(events))
	gauge("sojourn_log_reach_seconds", "The age of the log's oldest event.", reach)
}
