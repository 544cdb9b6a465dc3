package recovery

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// node is what the last inspection of an address found. Inspections of one address do not overlap.
type node struct {
	history string
	rereads int64 // the Recovery's, before that inspection
	// watched is one of its partitions. While that keeps its stamp and its history, nothing has changed in the others.
	watched      *State
	subscription subscription
}

// inspect is the redisconn.Inspector. It usually reads one partition's state. It recovers all that the node
// holds if its history is new, or if this process may have missed a published entry.
func (r *Recovery) inspect(ctx context.Context, primary redisconn.Primary) error {
	if err := r.scripts.CheckEviction(primary.Info); err != nil {
		return err
	}
	found, _ := r.nodes.LoadOrStore(primary.Client, &node{})
	n := found.(*node)
	history, rereads := primary.Info.History(), r.rereads.Load()
	// Subscribing comes first, so that no entry falls between what is read and what is heard.
	resubscribed := r.listen(primary, &n.subscription)
	if n.watched != nil && n.history == history && n.rereads == rereads && !resubscribed {
		now := ReadStates(ctx, r.scripts, []int{n.watched.Partition})[0]
		if now.Err == nil && now.stamp == n.watched.stamp && now.since == n.watched.since {
			return nil
		}
	}

	n.watched = nil
	states, err := r.onThisNode(r.States(ctx))
	if err != nil {
		return err
	}
	// The first state is read before the others, so a stamp that it has seen covers all their cutoffs.
	watched := slices.Clone(states[:min(1, len(states))])
	pass := pass{Recovery: r, node: primary.Addr, history: history, wasInUse: n.history == history, states: states}
	if err := pass.run(ctx); err != nil {
		return err
	}
	n.history, n.rereads = history, rereads
	if len(watched) > 0 && pass.finished() {
		n.watched = &watched[0]
	}
	return nil
}

// onThisNode drops the states that another node holds, and fails if any other cannot be read.
// A partition that the Cluster calls down is closed until a later inspection finds it.
func (r *Recovery) onThisNode(states []State) (held []State, err error) {
	for _, s := range states {
		switch _, moved := redis.IsMovedError(s.Err); {
		case moved:
		case s.Err == nil:
			held = append(held, s)
		case redis.IsClusterDownError(s.Err): // which may be said of this node's slots, or only of those that no node serves
			r.partitions[s.Partition].readable.Store(false)
			err = s.Err
		default:
			return nil, s.Err
		}
	}
	if len(held) > 0 {
		return held, nil
	}
	return nil, err
}

// Announce has every process read the cutoffs of these partitions' nodes again, within redisconn.Lease.
func Announce(ctx context.Context, scripts *script.Runner, partitions []int) error {
	stamp := script.Random(8)
	return script.Each(len(partitions), func(i int) error {
		return scripts.AnnounceCutoffs(ctx, script.Call{Partition: partitions[i], Recovery: true}, script.AnnounceCutoffsInputs{Stamp: stamp})
	})
}
