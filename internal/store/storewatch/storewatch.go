// Package storewatch notices when Redis loses data or its clock steps, and says so in the log
// and in metrics. It needs no notifications. Every API and janitor runs a Watcher of its own,
// so a loss is reported whichever of them is running.
package storewatch

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// nodeInterval is the time between two readings of each primary's clock and INFO.
	nodeInterval = 2 * time.Second
	// partitionCost spaces the readings of the partitions, so that an idle store costs Redis
	// at most 50 commands a second, whatever its partition count.
	partitionCost = 20 * time.Millisecond
)

// Watcher compares what Redis holds with what it held a moment ago.
type Watcher struct {
	store     *store.Store
	log       *slog.Logger
	metrics   metrics
	evictions chan struct{}
	fullAt    atomic.Int64 // when a primary was last seen at its maxmemory

	checked    bool                // Check has found the store open
	partitions []format.State      // the last reading of each; empty until it has answered
	primaries  map[string]*primary // by address
}

// New does no I/O.
func New(s *store.Store, log *slog.Logger, registry prometheus.Registerer) *Watcher {
	return &Watcher{
		store: s, log: log, metrics: newMetrics(registry), evictions: make(chan struct{}, 1),
		partitions: make([]format.State, s.Partitions()), primaries: map[string]*primary{},
	}
}

// Evictions has a value to receive whenever a primary has evicted keys since the last receive.
func (w *Watcher) Evictions() <-chan struct{} { return w.evictions }

// IsFull reports whether a primary was within a hundredth of its maxmemory at one of the last two readings.
func (w *Watcher) IsFull() bool { return time.Since(time.UnixMilli(w.fullAt.Load())) < 2*nodeInterval }

// Check takes one reading of everything. A service calls it before it serves and before Run, so
// that even the loss of its first write is noticed.
func (w *Watcher) Check(ctx context.Context) {
	if !w.store.Opened() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, redisconn.Timeout)
	defer cancel()
	var checks sync.WaitGroup
	checks.Go(func() { w.checkPrimaries(ctx) })
	checks.Go(func() { w.checkPartitions(ctx) })
	checks.Wait()
	w.checked = true
}

// Run watches until ctx ends. It leaves it to the store to report a Redis that does not answer.
func (w *Watcher) Run(ctx context.Context) {
	for !w.checked && pause.For(ctx, 50*time.Millisecond) { // the store is not open yet
		w.Check(ctx)
	}
	var loops sync.WaitGroup
	loops.Go(func() {
		for pause.For(ctx, nodeInterval) {
			w.checkPrimaries(ctx)
		}
	})
	loops.Go(func() {
		for pause.For(ctx, max(time.Second, time.Duration(len(w.partitions))*partitionCost)) {
			w.checkPartitions(ctx)
		}
	})
	loops.Wait()
}
