package janitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

// The paths by which a session is reaped.
const (
	byNotification = "notification"
	bySweep        = "sweep"
	byScan         = "scan"
	byRequest      = "request"
)

// orphanPosition is the repair of a position whose subscription is gone.
const orphanPosition = "orphan_position"

type metrics struct {
	ended, reaped, repairs *prometheus.CounterVec
	gaps, scans, evicted   prometheus.Counter
	lateScans              prometheus.Counter
	lastRun, listening     prometheus.Gauge
	reapDelay              prometheus.Histogram

	// Of the partitions that this replica owns.
	partitions, live, lag, overdue prometheus.Gauge
	logBytes, logEvents, logReach  prometheus.Gauge
	backlog, lost                  *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	// Each series starts at zero, or rate() would miss its first increase.
	counters := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	bySubscription := func(name, help string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"subscription"})
	}
	return &metrics{
		ended: counters("sojourn_sessions_ended_total", "End events that the janitor has read.", "reason", session.EndReasons...),
		reaped: counters("sojourn_sessions_reaped_total", "Expired sessions, by what found them.", "path",
			byNotification, bySweep, byScan, byRequest),
		repairs: counters("sojourn_janitor_repairs_total", "Drift that was mended.", "kind",
			upkeep.FaultUnindexed, upkeep.FaultUnarmed, upkeep.FaultNoExpiry, upkeep.FaultDeadEntry, upkeep.FaultNoState, orphanPosition),
		gaps:      counter("sojourn_janitor_log_gaps_total", "Times that the log had dropped events before the janitor read them."),
		scans:     counter("sojourn_janitor_scans_total", "Finished scans."),
		lateScans: counter("sojourn_janitor_late_scans_total", "Scans after a gap in the log that ended too late to find every session."),
		evicted:   counter("sojourn_evicted_keys_total", "Keys of this store that Redis announced as evicted."),
		lastRun:   gauge("sojourn_janitor_last_run_timestamp_seconds", "When the janitor last tended its partitions."),
		listening: gauge("sojourn_janitor_listening_nodes", "Primaries whose notifications the janitor listens to."),
		reapDelay: with.NewHistogram(prometheus.HistogramOpts{
			Name: "sojourn_reap_delay_seconds", Help: "Time from a session's deadline to its end event.",
			Buckets: []float64{0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300, 3600},
		}),
		partitions: gauge("sojourn_janitor_partitions", "Partitions that this replica owns."),
		live:       gauge("sojourn_sessions_live", "Sessions in them that have not ended."),
		lag:        gauge("sojourn_janitor_lag_events", "Events that the janitor has yet to read."),
		overdue:    gauge("sojourn_schedule_overdue_seconds", "How long the oldest due session has waited."),
		logBytes:   gauge("sojourn_log_bytes", "About how much memory the log takes."),
		logEvents:  gauge("sojourn_log_events", "Events in the log."),
		logReach:   gauge("sojourn_log_reach_seconds", "The age of the log's oldest event."),
		backlog:    bySubscription("sojourn_subscription_backlog_events", "Events not yet acknowledged."),
		lost:       bySubscription("sojourn_subscription_lost_events", "Events dropped unread, until that is acknowledged."),
	}
}

func (m *metrics) countReaped(path string, reaped []time.Duration) {
	m.reaped.WithLabelValues(path).Add(float64(len(reaped)))
	for _, delay := range reaped {
		if delay >= 0 {
			m.reapDelay.Observe(delay.Seconds())
		}
	}
}
