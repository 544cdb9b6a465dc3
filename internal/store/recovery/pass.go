package recovery

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

const (
	// settleTime is how long a node is left unused after its history has changed, or after it last got lost
	// entries. Every process checks it twice in that time, and so applies what only that process has.
	settleTime = time.Second
	// settleTimeAtStart is longer, because a process that has just started remembers no entry and depends on the others.
	settleTimeAtStart = 2 * time.Second
	// drainTime lets a process that was paused read the entries that wait in its subscription's socket.
	drainTime = 200 * time.Millisecond
)

// pass recovers the partitions of one node.
type pass struct {
	*Recovery
	node, history string
	wasInUse      bool    // this process has passed the history before
	states        []State // as last read
	sent          []int64 // by partition, the number of the last entry that it was sent

	newlyRepaired, newlyAbandoned []int // partitions to report
}

// loss is what this process knows that a partition may lack.
type loss struct {
	entries []format.JournalEntry
	// missingUpTo is the highest number of an earlier history that the partition's chain has not reached, or 0.
	// Its entry may not be among the entries.
	missingUpTo int64
}

func (p *pass) run(ctx context.Context) error {
	p.sent = make([]int64, len(p.partitions))
	settle := p.beginHistories()
	err := p.runWhere(ctx, func(s *State) bool { return s.history != p.history && p.mayAdopt(s) }, func(s *State) error {
		return p.scripts.Adopt(ctx, asRecovery(s), script.AdoptInputs{History: p.history})
	})
	for began := time.Now(); err == nil; {
		if err = p.reapply(ctx); err != nil {
			break
		}
		wait := p.unsettledFor(settle, time.Since(began))
		if wait <= 0 || p.wasInUse && !slices.ContainsFunc(p.states, func(s State) bool { return p.lacksEntries(&s) }) {
			return p.finish(ctx)
		}
		pause.For(ctx, wait)
		err = p.reread(ctx)
	}
	return err
}

// beginHistories forgets the entries of partitions that were wiped, and returns the time for the node to settle.
func (p *pass) beginHistories() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	settle := settleTime
	for _, s := range p.states {
		known := &p.partitions[s.Partition]
		switch {
		case known.seen.history == "":
			settle = settleTimeAtStart
		case known.seen.history == p.history && (s.history == "" || s.unsettledAt == 0 && s.since != known.seen.since):
			// The node has neither restarted nor been promoted, so someone deleted the data on purpose.
			p.bytes -= known.memory.bytes()
			known.memory, known.seen = memory{}, seen{}
			known.cutoffs.Store(noCutoffs)
		}
	}
	return settle
}

// mayAdopt keeps a process from making states before it knows that its partition count is the store's.
func (p *pass) mayAdopt(s *State) bool { return s.history != "" || p.scripts.Opened.Load() }

func asRecovery(s *State) script.Call {
	return script.Call{Partition: s.Partition, Caller: session.Caller{Name: session.RecoveryActor, Realm: session.AllRealms}, Recovery: true}
}

// runWhere runs a script on the partitions that need it, and reads the states again. A partition that refuses the
// script, as one does while its slot moves, stays as it is and is left for the next inspection.
func (p *pass) runWhere(ctx context.Context, needed func(*State) bool, run func(*State) error) error {
	chosen := slices.DeleteFunc(slices.Clone(p.states), func(s State) bool { return !needed(&s) })
	if len(chosen) == 0 {
		return nil
	}
	// The first partition is sent alone. That loads the script, and shows whether the node takes writes at all.
	err := run(&chosen[0])
	if redis.IsNoReplicasError(err) || redis.HasErrorPrefix(err, "MISCONF") {
		return nil
	}
	if unlessRefusal(err) != nil {
		return err
	}
	if err := script.Each(len(chosen)-1, func(i int) error { return unlessRefusal(run(&chosen[i+1])) }); err != nil {
		return err
	}
	return p.reread(ctx)
}

func unlessRefusal(err error) error {
	if _, isReply := errors.AsType[redis.Error](err); isReply {
		return nil
	}
	return err
}

func (p *pass) reread(ctx context.Context) (err error) {
	p.states, err = p.onThisNode(ReadStates(ctx, p.scripts, p.indexes()))
	return err
}

func (p *pass) indexes() []int {
	partitions := make([]int, len(p.states))
	for i, s := range p.states {
		partitions[i] = s.Partition
	}
	return partitions
}

// lossOf compares a state with what this process remembers.
func (p *pass) lossOf(s *State) loss {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := &p.partitions[s.Partition]
	covered, since := s.covered, s.since
	if s.history != p.history { // it could not be adopted, so all that it holds is of earlier histories
		covered, since = s.last, math.MaxInt64
	}
	var newest int64
	if known.seen.since == since {
		covered = max(covered, known.seen.applied)
	} else if known.seen.since < since {
		newest = known.seen.last
	}
	found := loss{entries: known.memory.after(covered, since)}
	for _, entry := range found.entries {
		// A later history is that of a copy, which was promoted while this node went on. Its endings count, but are no part of this chain.
		if entry.Since() < since {
			newest = max(newest, entry.Number())
		}
	}
	if newest > covered {
		found.missingUpTo = newest
	}
	return found
}

func (p *pass) lacksEntries(s *State) bool { return p.lossOf(s).missingUpTo > 0 }

// reapply sends the entries that the partitions lack. Redis passes over those that it has been sent before.
func (p *pass) reapply(ctx context.Context) error {
	return p.runWhere(ctx, func(s *State) bool { return s.history == p.history && len(p.lossOf(s).entries) > 0 }, func(s *State) error {
		for entries := p.lossOf(s).entries; len(entries) > 0; {
			batch := nextBatch(entries)
			entries = entries[len(batch):]
			if err := p.scripts.Reapply(ctx, asRecovery(s), script.ReapplyInputs{Entries: batch}); err != nil {
				return err
			}
			p.sent[s.Partition] = format.JournalEntry(batch[len(batch)-1]).Number()
		}
		return nil
	})
}

// nextBatch returns the first entry, and as many more as one script can apply without blocking Redis for long.
func nextBatch(entries []format.JournalEntry) (batch []string) {
	work := 0
	for _, entry := range entries {
		for item := range entry.Items() {
			switch string(item.Kind) {
			case format.ItemLock, format.ItemRevokeUser, format.ItemRevokeMany, format.ItemEraseUser: // any number of sessions
				work += format.EndingsPerScript
			default:
				work++
			}
		}
		if work > format.EndingsPerScript && len(batch) > 0 {
			break
		}
		batch = append(batch, string(entry))
	}
	return batch
}

// unsettledFor is how much longer other processes may need to apply their entries.
func (p *pass) unsettledFor(settle, waited time.Duration) (longest time.Duration) {
	for _, s := range p.states {
		p.mu.Lock()
		earlier := p.partitions[s.Partition].seen.history
		p.mu.Unlock()
		historyChanged := earlier != "" && earlier != p.history
		if historyChanged {
			longest = max(longest, drainTime-waited)
		}
		switch {
		case s.history == p.history && s.unsettledAt > 0 && s.unsettledAt <= s.Now:
			longest = max(longest, settle-s.Now.Sub(s.unsettledAt))
		case s.history != p.history && s.history != "", historyChanged: // the state cannot tell the time
			longest = max(longest, settle-waited)
		}
	}
	return longest
}

// finish gives up on what is still missing, and opens the partitions that are complete.
func (p *pass) finish(ctx context.Context) error {
	losses := map[int]int64{}
	for _, s := range p.states {
		lost := p.lossOf(&s)
		// An entry that has only just come, or that Redis has refused, is left for the next inspection.
		allSent := len(lost.entries) == 0 || lost.entries[len(lost.entries)-1].Number() <= p.sent[s.Partition]
		if lost.missingUpTo > 0 && s.history == p.history && allSent {
			losses[s.Partition] = lost.missingUpTo
		}
	}
	err := p.runWhere(ctx, func(s *State) bool { return losses[s.Partition] > 0 }, func(s *State) error {
		return p.scripts.Abandon(ctx, asRecovery(s), script.AbandonInputs{Known: int(losses[s.Partition])})
	})
	if err != nil {
		return err
	}
	if len(losses) > 0 {
		_ = Announce(ctx, p.scripts, p.indexes()) // each cutoff has been published too
	}

	for _, s := range p.states {
		abandoned := losses[s.Partition] > 0 && format.ParseCutoffs(s.cutoffs)[format.RewindScope] >= session.Time(s.since)
		p.open(&s, abandoned || !p.lacksEntries(&s), max(losses[s.Partition], p.sent[s.Partition]))
	}
	p.report(p.node, p.newlyRepaired, p.newlyAbandoned)
	return nil
}

// open notes a state, and lets the partition be used if it is complete.
func (p *pass) open(s *State, complete bool, sent int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := &p.partitions[s.Partition]
	known.raiseCutoffs(format.ParseCutoffs(s.cutoffs))
	known.readable.Store(complete)
	// An ending that came before the adoption would hide from the other processes how far the journal had come.
	known.writable.Store(complete && (s.history == p.history || s.history == ""))
	if !complete || s.history != p.history {
		return
	}
	earlier := known.seen
	if earlier.since != s.since {
		known.seen = seen{history: s.history, since: s.since}
	}
	known.seen.last, known.seen.applied = max(known.seen.last, s.last), max(known.seen.applied, s.covered, sent)
	known.seen.repairedAt, known.seen.abandonedAt = s.RepairedAt, s.AbandonedAt
	if earlier.history != "" && s.RepairedAt > earlier.repairedAt {
		p.newlyRepaired = append(p.newlyRepaired, s.Partition)
	}
	if earlier.history != "" && s.AbandonedAt > earlier.abandonedAt {
		p.newlyAbandoned = append(p.newlyAbandoned, s.Partition)
	}
}

// finished reports whether nothing is left for the next inspection to do.
func (p *pass) finished() bool {
	return !slices.ContainsFunc(p.states, func(s State) bool {
		return s.history != p.history || !p.partitions[s.Partition].readable.Load()
	})
}
