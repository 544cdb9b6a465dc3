package redisconn

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ConnectedReplicas, as Write.Replicas, waits for the replicas that are connected to the primary, and
// for none if there is none. The write counts as done even if they do not confirm it in time.
const ConnectedReplicas = -1

// ErrTooFewReplicas means that a write ran, but not enough replicas confirmed it in time.
var ErrTooFewReplicas = errors.New("too few replicas confirmed the write")

const replicaWait = time.Second

// replicaCount is how many of a primary's replicas a write waits for. A primary goes on listing a silent replica
// for a minute, so a replica that has missed a WAIT is not counted until it has caught up.
type replicaCount struct {
	count atomic.Int64

	mu          sync.Mutex
	lagging     bool
	offset      int64     // the primary's, at the last update
	decreasedAt time.Time // when the count last fell
}

func (r *replicaCount) update(info Info) {
	r.mu.Lock()
	defer r.mu.Unlock()
	count := info.replicasFrom(0)
	if r.lagging {
		caughtUp := info.replicasFrom(r.offset)
		r.lagging = caughtUp < count
		count = caughtUp
	}
	r.set(count)
	r.offset = info.Number("master_repl_offset")
}

func (r *replicaCount) missed(confirmed int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lagging = true
	r.set(confirmed)
}

func (r *replicaCount) set(count int64) {
	if r.count.Swap(count) > count {
		r.decreasedAt = time.Now()
	}
}

// decreasedWithin reports whether a replica has lately left. It may have been promoted.
func (r *replicaCount) decreasedWithin(period time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.decreasedAt.IsZero() && time.Since(r.decreasedAt) < period
}

// toWaitFor turns Write.Replicas into a number.
func (r *replicaCount) toWaitFor(replicas int) int {
	if replicas == ConnectedReplicas {
		return int(r.count.Load())
	}
	return replicas
}

// WaitsForReplicas reports whether a Write to a key, with these Replicas, would wait for any now.
func (c *Conn) WaitsForReplicas(ctx context.Context, key string, replicas int) bool {
	e, err := c.endpointFor(ctx, key)
	return replicas != 0 && (err != nil || e.replicas.toWaitFor(replicas) > 0)
}
