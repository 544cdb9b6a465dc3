package upkeep

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/recovery"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// RevokeEveryone ends every session of the caller's realm that was created before the call. One write to each
// partition does that. A scan then reaps the sessions, which gives each its event, and counts them, also when it fails midway.
func (u *Upkeep) RevokeEveryone(ctx context.Context, caller session.Caller, scan Scan) (int64, error) {
	partitions := u.Scripts.AllPartitions()
	err := script.Each(len(partitions), func(p int) error {
		return u.Scripts.CutOff(ctx, script.Call{Partition: p, Caller: caller, Durable: true}, script.CutOffInputs{Scope: caller.Realm})
	})
	if err := errors.Join(err, recovery.Announce(ctx, u.Scripts, partitions)); err != nil {
		return 0, err
	}
	// The services have heard of the cutoffs by now. One that has lost its subscription reads them within the lease.
	knownToAll := time.Now().Add(redisconn.Lease)
	reaped, err := u.reapCutOff(ctx, caller, scan)
	if err == nil && !pause.For(ctx, time.Until(knownToAll)) {
		err = ctx.Err()
	}
	return reaped, err
}

// reapCutOff scans until it finds no session left, because a slot that moves can hide keys from a scan.
func (u *Upkeep) reapCutOff(ctx context.Context, caller session.Caller, scan Scan) (int64, error) {
	var reaped atomic.Int64
	for {
		before := reaped.Load()
		err := u.scan(ctx, scan, func(_ int, name string) error {
			name, isRecord := strings.CutPrefix(name, format.RecordKey)
			id, ok := session.ParseID(name)
			if !isRecord || !ok {
				return nil
			}
			_, err := u.Scripts.Revoke(ctx, script.Call{Session: id, Caller: caller}, script.RevokeInputs{ID: id, CutOff: true})
			if err == nil {
				reaped.Add(1)
			}
			return session.KeepUnavailable(err)
		})
		if err != nil || reaped.Load() == before {
			return reaped.Load(), err
		}
	}
}
