package spring

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// checkSessions looks at every session's hash. Spring Session writes creationTime once, in the
// command that creates the hash. So a hash without it was written after its session had ended.
func (a *audit) checkSessions(ctx context.Context) error {
	return a.scan(ctx, "checking sessions", "hash", a.isSessionKey, func(ctx context.Context, keys []string) error {
		return pipelined(ctx, a, keys, func(pipe redis.Pipeliner, key string) func() {
			fields, ttl, bytes := pipe.HKeys(ctx, key), pipe.TTL(ctx, key), a.memoryUsage(ctx, pipe, key)
			return func() {
				id, named := strings.CutPrefix(a.withoutKeyspace(key), sessionPrefix)
				switch {
				case len(fields.Val()) == 0: // gone meanwhile
				case !named || strings.Contains(id, ":"+sessionPrefix) || !hasOnlySessionFields(fields.Val()):
					a.report.Unrecognised++
				case !slices.Contains(fields.Val(), creationField):
					a.suspect(suspect{kind: PartialSession, id: id, key: key, fields: fields.Val(), bytes: bytes()})
				default:
					a.report.Sessions++
					if ttl.Val() == noExpiry {
						a.suspect(suspect{kind: SessionNoTTL, id: id, key: key})
					}
				}
			}
		})
	})
}

// checkSessionSets looks at the indexes, the reactive repository's helpers and the sets of each minute.
func (a *audit) checkSessionSets(ctx context.Context) error {
	return a.scan(ctx, "checking sessions' sets", "set", a.isSessionKey, func(ctx context.Context, keys []string) error {
		var indexes, minutes []string
		err := pipelined(ctx, a, keys, func(pipe redis.Pipeliner, key string) func() {
			switch rest := a.withoutKeyspace(key); {
			case strings.HasPrefix(rest, principalPrefix), strings.HasPrefix(rest, reactivePrefix):
				indexes = append(indexes, key)
			case minuteSet.MatchString(rest):
				// A set that has a TTL, or whose minute is still to come, expires or is cleaned up by Spring.
				ttl := pipe.TTL(ctx, key)
				return func() {
					if ttl.Val() == noExpiry && isPast(strings.TrimPrefix(rest, minutePrefix)) {
						minutes = append(minutes, key)
					}
				}
			case strings.HasSuffix(rest, helperSuffix):
				return a.checkSessionHelper(ctx, pipe, key)
			default:
				a.report.Unrecognised++
			}
			return nil
		})
		if err == nil {
			err = a.checkSets(ctx, DeadPrincipalMember, indexes)
		}
		if err != nil {
			return err
		}
		return a.checkSets(ctx, DeadExpiration, minutes)
	})
}

func isPast(milliseconds string) bool {
	deadline, err := strconv.ParseFloat(milliseconds, 64)
	return err == nil && deadline < float64(time.Now().UnixMilli())
}

func (a *audit) checkSessionHelper(ctx context.Context, pipe redis.Pipeliner, key string) (then func()) {
	id := strings.TrimSuffix(strings.TrimPrefix(a.withoutKeyspace(key), sessionPrefix), helperSuffix)
	indexes, bytes := pipe.SRandMemberN(ctx, key, helperLimit), a.memoryUsage(ctx, pipe, key)
	exists := pipe.Exists(ctx, a.sessionKey(id))
	return func() {
		switch {
		case len(indexes.Val()) == 0: // gone meanwhile
		case slices.ContainsFunc(indexes.Val(), func(index string) bool { return !strings.Contains(index, a.key(reactivePrefix)) }):
			a.report.Unrecognised++
		case exists.Val() == 0:
			a.suspect(suspect{kind: OrphanSessionKey, id: id, key: key, bytes: bytes()})
		}
	}
}

// sessionIDOf returns the session that a member of one of Spring Session's sets names.
func (a *audit) sessionIDOf(m member) (id string, ok bool) {
	id, ok = a.deserialize(m.id)
	if ok && minuteSet.MatchString(a.withoutKeyspace(m.set.key)) {
		return strings.CutPrefix(id, "expires:")
	}
	return id, ok
}

// checkSortedExpirations looks at the members whose deadline has passed. The sorted set has a
// namespace setting of its own, so a later deadline may be that of a live session elsewhere.
func (a *audit) checkSortedExpirations(ctx context.Context) error {
	if !a.sessions.sorted {
		return nil
	}
	set := idSet{key: a.key(sortedExpirations), kind: DeadExpiration}
	err := pipelined(ctx, a, []string{set.key}, func(pipe redis.Pipeliner, key string) func() {
		size, bytes := pipe.ZCard(ctx, key), a.memoryUsage(ctx, pipe, key)
		return func() { set.memberBytes = bytes() / max(1, size.Val()) }
	})
	if err != nil {
		return err
	}
	page := func(cursor uint64, count int64) *redis.ScanCmd {
		return a.conn.Client().ZScan(ctx, set.key, cursor, "", count)
	}
	seen := 0
	return a.pages(ctx, page, func(items []string) error {
		var due []string
		for memberAndScore := range slices.Chunk(items, 2) {
			seen++
			if isPast(memberAndScore[1]) {
				due = append(due, memberAndScore[0])
			}
		}
		a.progress("checking deadlines", seen)
		return a.findDead(ctx, set.members(due))
	})
}

// checkShadowKeys looks for shadow keys without a TTL.
func (a *audit) checkShadowKeys(ctx context.Context) error {
	return a.scan(ctx, "checking shadow keys", "string", a.isSessionKey, func(ctx context.Context, keys []string) error {
		return pipelined(ctx, a, keys, func(pipe redis.Pipeliner, key string) func() {
			id, named := strings.CutPrefix(a.withoutKeyspace(key), shadowPrefix)
			if !named {
				return nil
			}
			ttl, length, bytes := pipe.TTL(ctx, key), pipe.StrLen(ctx, key), a.memoryUsage(ctx, pipe, key)
			exists := pipe.Exists(ctx, a.sessionKey(id))
			return func() {
				switch {
				case ttl.Val() != noExpiry || length.Val() > 0:
				case exists.Val() == 0:
					a.suspect(suspect{kind: OrphanSessionKey, id: id, key: key, bytes: bytes()})
				default:
					a.suspect(suspect{kind: SessionNoTTL, id: id, key: key})
				}
			}
		})
	})
}

// stillWithoutSession asks whether the key or member is still there, and its session still is not.
func (a *audit) stillWithoutSession(ctx context.Context, pipe redis.Pipeliner, s suspect) func() bool {
	session := pipe.Exists(ctx, a.sessionKey(s.id))
	switch {
	case s.kind == OrphanSessionKey:
		ttl := pipe.TTL(ctx, s.key)
		return func() bool { return session.Val() == 0 && ttl.Val() == noExpiry }
	case s.key == a.key(sortedExpirations):
		score := pipe.ZScore(ctx, s.key, s.members[0])
		return func() bool { return session.Val() == 0 && score.Err() == nil }
	default:
		listed := pipe.SIsMember(ctx, s.key, s.members[0])
		return func() bool { return session.Val() == 0 && listed.Val() }
	}
}
