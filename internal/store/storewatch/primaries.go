package storewatch

import (
	"context"
	"slices"
	"sync"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
)

// primary is what earlier readings showed of one node.
type primary struct {
	clock  clock
	memory memory
}

func (w *Watcher) checkPrimaries(ctx context.Context) {
	nodes, err := w.store.Upkeep.Primaries(ctx)
	if err != nil {
		return
	}
	w.followTopology(nodes)
	var checks sync.WaitGroup
	for _, node := range nodes {
		known := w.primaries[node.Addr]
		checks.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, redisconn.Timeout)
			defer cancel()
			w.checkClock(ctx, node, &known.clock)
			w.checkMemory(ctx, node, &known.memory)
		})
	}
	checks.Wait()
}

// followTopology forgets the nodes that are no longer primaries, and adds the new ones.
func (w *Watcher) followTopology(nodes []redisconn.Node) {
	var departed []*primary
	for addr, known := range w.primaries {
		if !slices.ContainsFunc(nodes, func(node redisconn.Node) bool { return node.Addr == addr }) {
			departed = append(departed, known)
			delete(w.primaries, addr)
			w.metrics.usedMemory.DeleteLabelValues(addr)
			w.metrics.maxMemory.DeleteLabelValues(addr)
			w.metrics.mayEvict.DeleteLabelValues(addr)
		}
	}
	for _, node := range nodes {
		if w.primaries[node.Addr] == nil {
			w.primaries[node.Addr] = &primary{}
			if len(departed) == 1 {
				// A failover to a node whose clock differs is a step of the clock that sessions live by.
				w.primaries[node.Addr].clock = departed[0].clock
			}
		}
	}
}
