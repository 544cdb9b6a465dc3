package storewatch

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// comparisonsAtOnce bounds how many reads of the log a validation can wait behind.
const comparisonsAtOnce = 16

var lossWarnings = map[Loss]string{
	Wipe:   "Redis lost data: partitions were wiped, so their sessions and locks may be gone",
	Rewind: "Redis lost data: partitions went back in time, so logins, patches and events may be gone",
}

func (w *Watcher) checkPartitions(ctx context.Context) {
	states := w.store.Log.ReadStates(ctx)
	w.compare(ctx, states)
	if marked := w.mark(ctx, states); len(marked) > 0 {
		// Another process may have been first to write a mark, so the marks are read back.
		w.compare(ctx, w.store.Log.ReadStates(ctx, marked...))
	}
}

// compare reports what was lost since the last readings, and keeps states in their place.
// A partition that does not answer keeps its last reading, so a loss during an outage shows afterwards.
func (w *Watcher) compare(ctx context.Context, states []format.State) {
	losses := make([]Loss, len(states))
	var group errgroup.Group
	group.SetLimit(comparisonsAtOnce)
	for i := range states {
		if state := &states[i]; state.Err == nil {
			group.Go(func() (err error) {
				last := &w.partitions[state.Partition]
				if losses[i], err = w.lossBetween(ctx, last, state); err == nil {
					*last = *state
				}
				return err
			})
		}
	}
	_ = group.Wait() // the next check makes a comparison that failed

	counts := map[Loss]int{}
	for _, loss := range losses {
		counts[loss]++
	}
	for loss, warning := range lossWarnings {
		if counts[loss] > 0 {
			w.log.Warn(warning, "kind", loss, "partitions", counts[loss], "of", len(w.partitions))
			w.metrics.losses.WithLabelValues(string(loss)).Add(float64(counts[loss]))
		}
	}
}
