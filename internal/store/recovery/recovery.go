// Package recovery keeps endings from being undone when Redis fails over or restarts, and so loses its last writes.
//
// A script that ends something returns an entry of its partition's journal, and publishes it. Every service
// remembers those entries. When a node turns out to have another history than a partition has noted, nothing
// is sent to that node until the entries that it lacks have been applied again, and the other processes have
// had time to apply theirs. If some are still missing then, the partition's older sessions end.
package recovery

import (
	"context"
	"log/slog"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Recovery remembers one process's journal entries, and applies those that Redis has lost. It is safe for concurrent use.
type Recovery struct {
	// OnUnnamedLoss, if it is set before Begin, hears of each partition whose older sessions have been ended, and are left to be reaped.
	OnUnnamedLoss func(partition int)

	scripts    *script.Runner
	partitions []partition
	nodes      sync.Map     // *redis.Client → *node
	rereads    atomic.Int64 // rises whenever every node's partitions should be read again

	listening  context.Context //nolint:containedctx // the lifetime of the subscriptions; nil in a one-off command, which has none
	subscribed atomic.Int64    // counts those that are open

	mu    sync.Mutex // guards bytes, and each partition's memory and seen
	bytes int

	repaired, unnamedLosses *prometheus.CounterVec
}

// partition is what this process knows about a partition.
type partition struct {
	cutoffs            atomic.Pointer[format.Cutoffs]
	readable, writable atomic.Bool

	memory memory
	seen   seen
}

// seen describes the last history of a node in which the partition was found to lack no entry.
type seen struct {
	history string
	since   int64 // its format.StateHistorySince
	last    int64 // the highest number that its journal is known to have reached
	applied int64 // the entries of earlier histories that this process had are applied up to this number

	repairedAt, abandonedAt session.Time // as far as they have been reported
}

// New does no I/O. Unless the configuration has Recovers, the Recovery does nothing.
func New(scripts *script.Runner) *Recovery {
	r := &Recovery{scripts: scripts, partitions: make([]partition, scripts.Config.Partitions)}
	for p := range r.partitions {
		r.partitions[p].cutoffs.Store(noCutoffs)
	}
	metrics := promauto.With(scripts.Metrics)
	r.repaired = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "sojourn_recovery_repairs_total", Help: "Times that Redis lost a partition's endings, and they were applied again.",
	}, []string{"partition"})
	r.unnamedLosses = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "sojourn_recovery_unnamed_losses_total", Help: "Times that a partition's older sessions were ended, because no process had the endings that Redis lost.",
	}, []string{"partition"})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sojourn_recovery_remembered_bytes", Help: "Memory that holds endings, in case Redis loses them.",
	}, func() float64 {
		r.mu.Lock()
		defer r.mu.Unlock()
		return float64(r.bytes)
	})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sojourn_recovery_subscribed", Help: "1 if this process hears the endings that other processes make.",
	}, func() float64 { return float64(min(r.subscribed.Load(), 1)) })
	return r
}

// Listen has the process hear the endings that others make, until ctx ends. It must come before Begin.
func (r *Recovery) Listen(ctx context.Context) { r.listening = ctx }

// Begin requires a new check of every node before its next use.
func (r *Recovery) Begin() {
	if r.scripts.Recovers {
		r.scripts.Conn.Inspect(r.inspect)
	}
}

// Remember keeps an entry. It ignores anything else, since any client of Redis may publish.
func (r *Recovery) Remember(entry format.JournalEntry) {
	if !entry.Valid() {
		return
	}
	index, ours := r.scripts.Tagged(entry.Tag())
	if !ours {
		return
	}
	p := &r.partitions[index]
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bytes += p.memory.add(entry)
	for r.bytes > MaxBytes { // the largest partition forgets first, so that one user's flood costs the others nothing
		largest := &r.partitions[0].memory
		for i := range r.partitions {
			if r.partitions[i].memory.bytes() > largest.bytes() {
				largest = &r.partitions[i].memory
			}
		}
		r.bytes -= largest.forgetOldest()
	}

	if entry.Since() == p.seen.since {
		p.seen.last = max(p.seen.last, entry.Number())
	} else {
		if entry.Since() < p.seen.since && entry.Number() > p.seen.applied {
			p.readable.Store(false) // a primary that has been replaced, and does not know it yet, has taken this ending
		}
		r.rereads.Add(1)
	}
	for item := range entry.Items() {
		if string(item.Kind) == format.ItemCutoff {
			p.raiseCutoffs(format.ParseCutoffs(string(item.Name) + "=" + string(item.Value)))
		}
	}
}

// noCutoffs is shared by all partitions that have none, so that a validation finds it in the processor's cache.
var noCutoffs = &format.Cutoffs{}

// raiseCutoffs needs the Recovery's lock.
func (p *partition) raiseCutoffs(found format.Cutoffs) {
	if len(found) == 0 {
		return
	}
	raised := maps.Clone(*p.cutoffs.Load())
	for scope, at := range found {
		raised[scope] = max(raised[scope], at)
	}
	p.cutoffs.Store(&raised)
}

// Cutoff implements script.Journal. Its answer is current once a command has gone to the partition's node.
func (r *Recovery) Cutoff(index int, realm string, toWrite bool) (format.Cutoff, error) {
	notReady := r.Ready(index, toWrite) // first, since a partition gets its cutoffs before it is opened
	return r.partitions[index].cutoffs.Load().For(realm), notReady
}

// Ready returns an error while a partition may lack endings, and has the next check read it again.
func (r *Recovery) Ready(index int, toWrite bool) error {
	p := &r.partitions[index]
	if r.scripts.Recovers && (!p.readable.Load() || toWrite && !p.writable.Load()) {
		r.rereads.Add(1)
		return redisconn.ErrNotReady
	}
	return nil
}

// report takes the partitions that have been repaired, and those that have been given up on, since this process last looked.
func (r *Recovery) report(node string, repaired, abandoned []int) {
	for _, partition := range repaired {
		r.repaired.WithLabelValues(strconv.Itoa(partition)).Inc()
	}
	for _, partition := range abandoned {
		r.unnamedLosses.WithLabelValues(strconv.Itoa(partition)).Inc()
		if r.OnUnnamedLoss != nil {
			r.OnUnnamedLoss(partition)
		}
	}
	if len(repaired) > 0 {
		slog.Warn("Redis lost acknowledged endings; they have been applied again", "node", node, "partitions", repaired)
	}
	if len(abandoned) > 0 {
		slog.Warn("Redis lost endings that no process remembers; the older sessions of these partitions have been ended",
			"node", node, "partitions", abandoned)
	}
}
