package upkeep

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// RevokeEveryone ends every session of the caller's realm that was created before the call, and counts
// them, also when it fails midway. A slot that moves can hide keys from a scan, so it scans until it finds none.
func (u *Upkeep) RevokeEveryone(ctx context.Context, caller session.Caller, scan Scan) (int64, error) {
	// Each partition has its own clock. Reading it also fails if the slot stays half moved.
	began := make([]script.ClockReply, u.Scripts.Config.Partitions)
	err := script.Each(len(began), func(p int) (err error) {
		began[p], err = u.Scripts.Clock(ctx, script.Call{Partition: p})
		return err
	})
	var revoked atomic.Int64
	var foundEarlier atomic.Bool
	for again := true; err == nil && again; again = foundEarlier.Swap(false) {
		err = u.scan(ctx, scan, func(partition int, names []string) error {
			// If the clock has been set back, earlier logins bear times up to the last event's.
			// Later logins that cannot be told from them are then ended too.
			start := began[partition]
			return script.Each(len(names), func(i int) error {
				name, isRecord := strings.CutPrefix(names[i], format.RecordKey)
				id, ok := session.ParseID(name)
				if !isRecord || !ok {
					return nil
				}
				ended, err := u.Scripts.Revoke(ctx, script.Call{Session: id, Caller: caller, Durable: true},
					script.RevokeInputs{ID: id, Reason: "admin", SpareAfter: max(start.Now, start.LastEvent)})
				if err == nil {
					revoked.Add(1)
					// What may be a later login calls for no further scan, or steady logins would never let it end.
					foundEarlier.CompareAndSwap(false, ended.Created <= start.Now || ended.Created > ended.Now)
				}
				return session.KeepUnavailable(err)
			})
		})
	}
	if err == nil {
		err = u.confirm(ctx)
	}
	return revoked.Load(), err
}

// confirm fails if a slot stays half moved, or if too few replicas hold what this run or an earlier
// one wrote. To find out, it revokes the sessions of nobody in every partition.
func (u *Upkeep) confirm(ctx context.Context) error {
	return script.Each(u.Scripts.Config.Partitions, func(p int) error {
		_, err := u.Scripts.RevokeUser(ctx, script.Call{Partition: p, Durable: true}, script.RevokeUserInputs{})
		return err
	})
}
