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

// replicaCount is how many of a primary's replicas are worth waiting for. A primary lists a silent replica
// for a minute. So one that has missed a wait is left out until it has caught up.
type replicaCount struct {
	count atomic.Int64

	mu      sync.Mutex
	lagging bool
	offset  int64     // the primary's, at the last update
	fellAt  time.Time // when the count last fell
}

func (r *replicaCount) update(info Info) {
	r.mu.Lock()
	defer r.mu.Unlock()
	count := info.replicasFrom(0)
	if r.lagging {
		caughtUp := info.replicasFrom(r.offset)
		r.lagging, count = caughtUp < count, caughtUp
	}
	r.set(count)
	r.offset = info.number("master_repl_offset")
}

func (r *replicaCount) missed(confirmed int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lagging = true
	r.set(confirmed)
}

func (r *replicaCount) set(count int64) {
	if r.count.Swap(count) > count {
		r.fellAt = time.Now()
	}
}

// fellWithin reports whether a replica has lately left. It may have been promoted.
func (r *replicaCount) fellWithin(period time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.fellAt.IsZero() && time.Since(r.fellAt) < period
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
