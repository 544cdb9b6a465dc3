package storewatch

import (
	"context"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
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

// Loss is a way in which Redis lost what a partition held. The empty Loss is none.
type Loss string

const (
	// Wipe means that the partition's state is gone: flushed, evicted, or not saved over a restart.
	Wipe Loss = "wipe"
	// Rewind means that the partition is back at an earlier point, as after a restore or a failover.
	Rewind Loss = "rewind"
)

// mark gives a mark to each of the states that lacks one, and returns the partitions that it marked.
// Losing it shows a wipe, however many writes have come since. A partition that refuses the write, as on a full Redis, is left for the next call.
func (w *Watcher) mark(ctx context.Context, states []format.State) (marked []int) {
	written := make([]bool, len(states))
	_ = script.Each(len(states), func(i int) (err error) {
		if state := &states[i]; state.Err == nil && state.Fields[format.StateMark] == "" {
			key := w.store.In(state.Partition, format.StateKey)
			_, err = w.store.Conn().Write(ctx, redisconn.Write{Key: key, Args: []any{"hsetnx", key, format.StateMark, int64(state.Now)}, NoRetry: true})
			written[i] = err == nil
		}
		return err
	})
	for i := range states {
		if written[i] {
			marked = append(marked, states[i].Partition)
		}
	}
	return marked
}

// lossBetween compares two readings of one partition. It asks Redis only if the log has grown.
func (w *Watcher) lossBetween(ctx context.Context, earlier, later *format.State) (Loss, error) {
	switch mark := earlier.Fields[format.StateMark]; {
	case mark != "" && mark != later.Fields[format.StateMark]:
		return Wipe, nil
	case earlier.Head.Sequence == 0 || earlier.Head == later.Head:
		return "", nil
	case later.Head.Sequence <= earlier.Head.Sequence:
		return Rewind, nil
	}

	// New writes may have carried a rewound log past the earlier head. They then gave its
	// sequence number to a later event, which trimming the log never does.
	key := w.store.In(later.Partition, format.LogKey)
	next := redis.NewXMessageSliceCmd(ctx, "xrange", key, earlier.Head.String(), "+", "count", 1)
	if _, err := w.store.Conn().Read(ctx, key, next); err != nil {
		return "", session.Unavailable(err)
	}
	for _, entry := range next.Val() {
		if found := format.ParsePosition(entry.ID); found != earlier.Head && found.Sequence <= earlier.Head.Sequence {
			return Rewind, nil
		}
	}
	return "", nil
}
