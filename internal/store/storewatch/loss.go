package storewatch

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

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
