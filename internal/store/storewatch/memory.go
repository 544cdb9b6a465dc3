package storewatch

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
)

// warningPause keeps a node that evicts without end from filling the log.
const warningPause = time.Minute

// memory is what a node's INFO last showed.
type memory struct {
	read     bool
	evicted  int64 // keys, since the node started
	mayEvict bool
	limit    int64 // its maxmemory

	warnedAt time.Time
	unlogged int64 // keys evicted since warnedAt
}

func (w *Watcher) checkMemory(ctx context.Context, node redisconn.Node, known *memory) {
	info, err := redisconn.ReadInfo(ctx, node.Client)
	if err != nil || info["used_memory"] == "" { // a proxy may leave it out
		return
	}
	limit, policy := info.Number("maxmemory"), info["maxmemory_policy"]
	if limit != known.limit {
		known.limit = limit
		w.store.Log.TrimSoon()
	}
	if limit > 0 && info.UsedMemory() >= limit-limit/100 {
		w.fullAt.Store(time.Now().UnixMilli())
	}
	mayEvict := limit > 0 && info.Evicts()
	if mayEvict && !known.mayEvict {
		w.log.Warn("Redis will evict sessions and locks when its memory is full; set maxmemory-policy to noeviction",
			"node", node.Addr, "policy", policy)
	}
	known.mayEvict = mayEvict

	w.metrics.usedMemory.WithLabelValues(node.Addr).Set(float64(info.UsedMemory()))
	w.metrics.maxMemory.WithLabelValues(node.Addr).Set(float64(limit))
	if gauge := w.metrics.mayEvict.WithLabelValues(node.Addr); mayEvict {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
	w.noteEvictions(node, known, info.Number("evicted_keys"), policy)
}

// noteEvictions takes the node's own count of evicted keys.
func (w *Watcher) noteEvictions(node redisconn.Node, known *memory, total int64, policy string) {
	fresh := total - known.evicted
	switch {
	case !known.read:
		fresh = 0
		if total > 0 {
			w.log.Warn("Redis evicted keys before this process watched it", "node", node.Addr, "keys", total)
		}
	case fresh < 0: // a restart or CONFIG RESETSTAT began the count again
		fresh = total
	}
	known.read, known.evicted = true, total
	known.unlogged += fresh

	if known.unlogged > 0 && time.Since(known.warnedAt) >= warningPause {
		w.log.Warn("Redis evicted keys, so sessions and locks may be gone", "node", node.Addr, "keys", known.unlogged, "policy", policy)
		known.warnedAt, known.unlogged = time.Now(), 0
	}
	if fresh > 0 {
		w.metrics.evicted.Add(float64(fresh))
		select {
		case w.evictions <- struct{}{}:
		default:
		}
	}
}
