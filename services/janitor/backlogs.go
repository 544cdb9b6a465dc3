package janitor

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// fieldsPerRound limits what one round reads, because 100 subscriptions in 4,096 partitions have 409,600 positions.
	fieldsPerRound = 8192
	roundInterval  = time.Second
	// orphanInterval spaces the rounds while there is no subscription, and so only orphans to find.
	orphanInterval = 10 * time.Second
)

var (
	backlogGauge = prometheus.NewDesc("sojourn_subscription_backlog_events", "Events not yet acknowledged.", []string{"subscription"}, nil)
	lostGauge    = prometheus.NewDesc("sojourn_subscription_lost_events", "Events dropped unread, until that is acknowledged.", []string{"subscription"}, nil)
)

// backlogWatcher reads the subscriptions' positions, some partitions at a time. It reports each
// subscription's backlog and loss, and drops what deleted subscriptions have left behind. It is
// apart from the sweeper so that no number of subscriptions delays reaping.
type backlogWatcher struct {
	store   *store.Store
	members *membership
	log     retryLog
	metrics *metrics
	next    int // where among the owned partitions the next round begins

	mu       sync.Mutex
	subs     []*format.Subscription
	readings map[int][]backlog // by partition; each round replaces the map rather than change it
}

// backlog is how far one subscription is behind in one partition. Both numbers come from a single
// read, since an old position beside a new state of the log would show a loss that never happened.
type backlog struct {
	field         string
	waiting, lost int64
}

func (w *backlogWatcher) run(ctx context.Context) {
	var last time.Time
	for running := true; running; running = pause.For(ctx, roundInterval) {
		if len(w.subs) > 0 || len(w.store.Catalog.CachedSubscriptions()) > 0 || time.Since(last) > orphanInterval {
			w.runOnce(ctx)
			last = time.Now()
		}
	}
}

// runOnce reads the partitions whose turn it is, and all that it has never read: without those, the
// gauges would be too low after a start, or after another replica has left.
func (w *backlogWatcher) runOnce(ctx context.Context) {
	subs, owned := w.store.Catalog.CachedSubscriptions(), w.members.owned()
	perRound := fieldsPerRound / (len(format.StateSummary) + len(subs))
	readings := make(map[int][]backlog, len(owned))
	var due []int
	for i := range owned {
		partition := owned[(w.next+i)%len(owned)]
		last, known := w.readings[partition]
		if readings[partition] = last; i < perRound || !known {
			due = append(due, partition)
		}
	}
	w.next = (w.next + perRound) % max(len(owned), 1)

	for partitions := range slices.Chunk(due, perRound) {
		for _, state := range w.store.Log.QueryStates(ctx, eventlog.StateQuery{Partitions: partitions, AllPositions: true, Quickly: true}) {
			if state.Err == nil { // otherwise the last reading stands
				readings[state.Partition] = w.examine(ctx, &state, subs)
			}
		}
	}
	w.mu.Lock()
	w.subs, w.readings = subs, readings
	w.mu.Unlock()
	w.log.failure(ctx, "cannot forget a deleted webhook", w.store.Catalog.DropOrphanDeliveries(ctx))
}

// examine returns the subscriptions that are behind in a partition, and drops the positions that belong to none.
func (w *backlogWatcher) examine(ctx context.Context, state *format.State, subs []*format.Subscription) (behind []backlog) {
	unowned := 0
	for field := range state.Fields {
		if strings.HasPrefix(field, format.PlacePrefix) {
			unowned++
		}
	}
	for _, sub := range subs {
		progress := state.Progress(sub)
		if progress.Known {
			unowned--
		}
		if progress.Behind() {
			behind = append(behind, backlog{sub.Field, progress.Backlog, progress.Lost})
		}
	}
	if unowned > 0 {
		dropped, err := w.store.Log.DropOrphans(ctx, state)
		w.metrics.repairs.WithLabelValues(orphanPosition).Add(float64(dropped))
		w.log.failure(ctx, "cannot drop a deleted subscription's position", err)
	}
	return behind
}

func (w *backlogWatcher) Describe(out chan<- *prometheus.Desc) {
	out <- backlogGauge
	out <- lostGauge
}

func (w *backlogWatcher) Collect(out chan<- prometheus.Metric) {
	w.mu.Lock()
	subs, readings := w.subs, w.readings
	w.mu.Unlock()

	waiting, lost := map[string]int64{}, map[string]int64{}
	for _, reading := range readings {
		for _, b := range reading {
			waiting[b.field] += b.waiting
			lost[b.field] += b.lost
		}
	}
	for _, sub := range subs {
		out <- prometheus.MustNewConstMetric(backlogGauge, prometheus.GaugeValue, float64(waiting[sub.Field]), sub.Key())
		out <- prometheus.MustNewConstMetric(lostGauge, prometheus.GaugeValue, float64(lost[sub.Field]), sub.Key())
	}
}
