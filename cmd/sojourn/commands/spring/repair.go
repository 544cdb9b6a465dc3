package spring

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// repair removes confirmed faults. An entity and its sets lie in different Cluster slots, and a
// save is not atomic anyway, so no script could check and remove in one step. Instead the entities
// are watched afterwards, and one that comes back gets its members again.
func (a *audit) repair(ctx context.Context, faults []suspect) error {
	var sent []suspect
	removeErr := pipelined(ctx, a, faults, func(pipe redis.Pipeliner, s suspect) func() {
		finding := a.report.Finding(s.kind)
		// A repository's entity is absent in mid-save, so it may return. Spring Session writes a
		// session before anything that points at it, and never uses an id again.
		switch {
		case s.key == a.key(sortedExpirations) && s.kind == DeadExpiration:
			pipe.ZRem(ctx, s.key, s.members)
		case s.kind == OrphanSessionKey:
			pipe.Del(ctx, s.key)
		case s.kind == DeadPrincipalMember, s.kind == DeadExpiration:
			pipe.SRem(ctx, s.key, s.members)
		default:
			sent = append(sent, s)
			pipe.SRem(ctx, s.key, s.members)
		}
		return func() { finding.Removed++ }
	})
	// Neither an interrupt nor a failed removal may skip this: some removals may have been made.
	if err := a.restoreReturned(context.WithoutCancel(ctx), sent); err != nil {
		return errors.Join(removeErr, fmt.Errorf("could not finish watching a repair, so audit again for unindexed entities: %w", err))
	}
	return removeErr
}

func (f *Finding) uncount(s suspect) {
	f.Found--
	f.Bytes -= s.bytes
}

func (a *audit) restoreReturned(ctx context.Context, removed []suspect) error {
	var restoreErr error
	_, err := a.filterRepeatedly(ctx, "watching repairs", removed, func(ctx context.Context, pipe redis.Pipeliner, s suspect) func() bool {
		fields := pipe.HGetAll(ctx, a.key(s.id))
		return func() bool {
			dead := len(fields.Val()) == 0
			if !dead && restoreErr == nil {
				restoreErr = a.restore(ctx, s, fields.Val())
			}
			return dead
		}
	})
	return errors.Join(err, restoreErr)
}

// restore leaves out the index sets of values that the entity no longer has: one user's session must not be listed as another's.
func (a *audit) restore(ctx context.Context, s suspect, fields map[string]string) error {
	members := slices.DeleteFunc(slices.Clone(s.members), func(member string) bool {
		if s.kind == OrphanHelper {
			return !a.belongs(fields, member)
		}
		return !a.belongs(fields, s.key)
	})
	if len(members) == 0 {
		return nil
	}
	if err := a.throttle(ctx, 1); err != nil {
		return err
	}
	if err := a.conn.Client().SAdd(ctx, s.key, members).Err(); err != nil {
		return err
	}
	finding := a.report.Finding(s.kind)
	finding.uncount(s)
	finding.Removed = max(0, finding.Removed-1)
	a.report.Restored++
	return nil
}
