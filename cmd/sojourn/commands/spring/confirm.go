package spring

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// rechecks is how often a suspect is checked again within the settle time. Spring saves in steps:
	// DEL, HMSET, EXPIRE, then the indexes. A healthy entity therefore looks faulty during a save,
	// and a busy one can look faulty in two checks in a row.
	rechecks = 5
	// pendingLimit bounds the suspects held in memory.
	pendingLimit = 50_000
)

// suspect is a fault that has been seen once, and is not yet confirmed.
type suspect struct {
	kind    Kind
	id      string
	key     string   // the key at fault; for Unindexed, the set that lacks the id
	members []string // to remove from key, if it is a set
	fields  []string // of key, if it is a half-written hash
	bytes   int64
}

func (a *audit) suspect(s suspect) { a.pending = append(a.pending, s) }

// confirm counts the pending suspects whose fault lasts, and under Fix removes them.
func (a *audit) confirm(ctx context.Context) error {
	lasting, err := a.filterRepeatedly(ctx, "confirming", a.pending, a.stillFaulty)
	a.pending = nil
	if err != nil {
		return err
	}
	var fixable []suspect
	for _, s := range lasting {
		digest := maphash.Comparable(a.seed, [3]string{string(s.kind), s.key, s.id})
		if _, again := a.counted[digest]; again {
			continue
		}
		a.counted[digest] = struct{}{}
		finding := a.report.Finding(s.kind)
		finding.Found++
		finding.Bytes += s.bytes
		switch {
		case !a.Fix || !finding.Fixable:
		case s.kind == HalfEntity || s.kind == PartialSession:
			a.halves = append(a.halves, s)
		default:
			fixable = append(fixable, s)
		}
	}
	return a.repair(ctx, fixable)
}

// predicate queues commands about a suspect. The function that it returns gives the result once they are answered.
type predicate func(context.Context, redis.Pipeliner, suspect) (answer func() bool)

// filterRepeatedly tests each suspect at intervals over the settle time, and returns those that passed every test.
func (a *audit) filterRepeatedly(ctx context.Context, pass string, suspects []suspect, test predicate) ([]suspect, error) {
	interval := time.NewTicker(max(a.Settle/rechecks, 1))
	defer interval.Stop()
	for i := 0; i < rechecks && len(suspects) > 0; i++ {
		a.progress(pass, len(suspects))
		select {
		case <-interval.C:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		var err error
		if suspects, err = a.filter(ctx, suspects, test); err != nil {
			return nil, err
		}
	}
	return suspects, nil
}

// filter tests each suspect once, and returns those that passed.
func (a *audit) filter(ctx context.Context, suspects []suspect, test predicate) (kept []suspect, err error) {
	err = pipelined(ctx, a, suspects, func(pipe redis.Pipeliner, s suspect) func() {
		answer := test(ctx, pipe, s)
		return func() {
			if answer() {
				kept = append(kept, s)
			}
		}
	})
	return kept, err
}

func (a *audit) stillFaulty(ctx context.Context, pipe redis.Pipeliner, s suspect) func() bool {
	entity := a.key(s.id)
	switch s.kind {
	case NoTTL, SessionNoTTL:
		ttl := pipe.TTL(ctx, s.key)
		return func() bool { return ttl.Val() == noExpiry }
	case HalfEntity, PossibleHalf, PartialSession:
		return a.stillHalf(ctx, pipe, s)
	case DeadPrincipalMember, DeadExpiration, OrphanSessionKey:
		return a.stillWithoutSession(ctx, pipe, s)
	case Unindexed:
		fields, listed := pipe.HGetAll(ctx, entity), pipe.SIsMember(ctx, s.key, s.id)
		return func() bool { return len(fields.Val()) > 0 && a.belongs(fields.Val(), s.key) && !listed.Val() }
	default:
		exists, listed := pipe.Exists(ctx, entity), pipe.SIsMember(ctx, s.key, s.members[0])
		return func() bool { return exists.Val() == 0 && listed.Val() }
	}
}

// belongs is false if the entity has another value than the index set's. It is true where the fields
// cannot tell: a collection's elements and a computed index have no field of the index's name.
func (a *audit) belongs(fields map[string]string, set string) bool {
	name, value, isIndex := a.index(set)
	actual, has := fields[name]
	return !isIndex || !has || actual == value
}
