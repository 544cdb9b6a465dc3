// Package upkeep is the store's side of the janitor's work, and of the commands that walk every key.
package upkeep

import (
	"context"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// These scripts are kept short, because every validation on their node waits behind them.
const (
	consumeBatch = 64
	// ReapBatch is the most sessions that one Sweep or one Reap deals with. In a mass expiry, 64 would
	// finish a fifth sooner and double the p99 of validations.
	ReapBatch  = 24
	batchBytes = 256 << 10
)

// Upkeep keeps one store clean. It is safe for concurrent use.
type Upkeep struct{ Scripts *script.Runner }

// asJanitor does not wait for a moving slot, since the janitor will come back to it.
func asJanitor(partition int) script.Call {
	return script.Call{Partition: partition, Caller: session.Caller{Name: "janitor", Realm: session.AllRealms}, NoRetry: true}
}

// Sweep deals with one batch of a partition's due deadlines.
func (u *Upkeep) Sweep(ctx context.Context, partition int) (script.SweepReply, error) {
	return u.Scripts.Sweep(ctx, asJanitor(partition), script.SweepInputs{Count: ReapBatch, Bytes: batchBytes})
}

// Reap ends those of up to ReapBatch sessions of one partition that have expired.
func (u *Upkeep) Reap(ctx context.Context, partition int, ids []session.ID) (script.ReapReply, error) {
	return u.Scripts.Reap(ctx, asJanitor(partition), script.ReapInputs{IDs: ids})
}
