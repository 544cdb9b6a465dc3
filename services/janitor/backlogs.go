package janitor

import (
	"context"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// fieldsPerSecond limits the reading, because 100 subscriptions in 4,096 partitions have 409,600 positions.
	fieldsPerSecond = 8192
	// orphanInterval spaces the rounds while there is no subscription, and so only orphans to find.
	orphanInterval = 10 * time.Second
)

// backlogWatcher reads the subscriptions' positions. It reports each
// subscription's backlog and loss, and drops what deleted subscriptions have left behind. It is
// apart from the sweeper so that no number of subscriptions delays reaping.
type backlogWatcher struct {
	store   *store.Store
	members *membership
	log     retryLog
	metrics *metrics

	subs     []*format.Subscription
	readings map[int][]backlog // by partition
}

// backlog is how far one subscription is behind in one partition. Both numbers come from a single
// read, since an old position beside a new state of the log would show a loss that never happened.
type backlog struct {
	field         string
	waiting, lost int64
}

func (w *backlogWatcher) run(ctx context.Context) {
	var lastRun time.Time
	for wait := time.Duration(0); pause.For(ctx, wait); {
		wait = time.Second
		if len(w.subs) > 0 || len(w.store.Catalog.CachedSubscriptions()) > 0 || time.Since(lastRun) > orphanInterval {
			wait = max(wait, w.runOnce(ctx))
			lastRun = time.Now()
		}
	}
}

// runOnce reads every owned partition, and returns the pause that keeps the reading within fieldsPerSecond.
func (w *backlogWatcher) runOnce(ctx context.Context) time.Duration {
	subs, owned := w.store.Catalog.CachedSubscriptions(), w.members.owned()
	fieldsPerState := len(format.StateSummary) + len(subs)
	readings := make(map[int][]backlog, len(owned))
	for partitions := range slices.Chunk(owned, max(fieldsPerSecond/fieldsPerState, 1)) {
		for _, state := range w.store.Log.QueryStates(ctx, eventlog.StateQuery{Partitions: partitions, AllPositions: true, FailFast: true}) {
			if state.Err != nil {
				readings[state.Partition] = w.readings[state.Partition]
				continue
			}
			for _, sub := range subs {
				if progress := state.Progress(sub); progress.Behind() {
					readings[state.Partition] = append(readings[state.Partition], backlog{sub.Field, progress.Backlog, progress.Lost})
				}
			}
			dropped, err := w.store.Log.DropOrphans(ctx, &state, subs)
			w.metrics.repairs.WithLabelValues(orphanPosition).Add(float64(dropped))
			w.log.failure(ctx, "cannot drop a deleted subscription's position", err)
		}
	}
	w.setGauges(subs, readings)
	w.subs, w.readings = subs, readings
	w.log.failure(ctx, "cannot forget a deleted webhook", w.store.Catalog.DropOrphanDeliveries(ctx))
	return time.Duration(len(owned)*fieldsPerState) * time.Second / fieldsPerSecond
}

// setGauges also removes the series of the subscriptions that have been deleted since the last round.
func (w *backlogWatcher) setGauges(subs []*format.Subscription, readings map[int][]backlog) {
	waiting, lost := map[string]int64{}, map[string]int64{}
	for _, reading := range readings {
		for _, b := range reading {
			waiting[b.field] += b.waiting
			lost[b.field] += b.lost
		}
	}
	for _, sub := range subs {
		w.metrics.backlog.WithLabelValues(sub.Key()).Set(float64(waiting[sub.Field]))
		w.metrics.lost.WithLabelValues(sub.Key()).Set(float64(lost[sub.Field]))
	}
	for _, old := range w.subs {
		if !slices.ContainsFunc(subs, func(sub *format.Subscription) bool { return sub.Key() == old.Key() }) {
			w.metrics.backlog.DeleteLabelValues(old.Key())
			w.metrics.lost.DeleteLabelValues(old.Key())
		}
	}
}
