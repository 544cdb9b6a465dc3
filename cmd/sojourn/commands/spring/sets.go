package spring

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// idSet is a set of ids: a repository's id set or index set, or one of Spring Session's.
type idSet struct {
	key         string
	kind        Kind // of a dead member
	memberBytes int64
}

type member struct {
	set idSet
	id  string
}

// checkMembers looks for dead ids in the id set and in every index set.
func (a *audit) checkMembers(ctx context.Context) error {
	if a.layout.idSet {
		if err := a.checkSets(ctx, DeadID, []string{a.Keyspace}); err != nil {
			return err
		}
	}
	return a.scan(ctx, "checking index sets", "set", a.isRepositoryKey, func(ctx context.Context, keys []string) error {
		return a.checkSets(ctx, DeadIndexMember, slices.DeleteFunc(keys, func(key string) bool { return !a.isIndex(key) }))
	})
}

// checkSets reads small sets together, and large ones page by page.
func (a *audit) checkSets(ctx context.Context, kind Kind, keys []string) error {
	const small = 100
	var members []member
	var large []idSet
	err := pipelined(ctx, a, keys, func(pipe redis.Pipeliner, key string) func() {
		size, bytes, ids := pipe.SCard(ctx, key), a.memoryUsage(ctx, pipe, key), pipe.SRandMemberN(ctx, key, small)
		return func() {
			set := idSet{key, kind, bytes() / max(1, size.Val())}
			if len(ids.Val()) == small {
				large = append(large, set)
			} else {
				members = append(members, set.members(ids.Val())...)
			}
		}
	})
	if err != nil {
		return err
	}
	for _, set := range large {
		seen := 0
		page := func(cursor uint64, count int64) *redis.ScanCmd {
			return a.conn.Client().SScan(ctx, set.key, cursor, "", count)
		}
		err := a.pages(ctx, page, func(ids []string) error {
			seen += len(ids)
			a.progress("checking a large set", seen)
			return a.findDead(ctx, set.members(ids))
		})
		if err != nil {
			return err
		}
	}
	return a.findDead(ctx, members)
}

func (s idSet) members(ids []string) []member {
	members := make([]member, len(ids))
	for i, id := range ids {
		members[i] = member{s, id}
	}
	return members
}

// findDead suspects the members that have no hash. Spring Session keeps an ended session's hash for five minutes,
// so that it can clean up after it, and until then the session's members are left alone.
func (a *audit) findDead(ctx context.Context, members []member) error {
	return pipelined(ctx, a, members, func(pipe redis.Pipeliner, m member) func() {
		id, hash := m.id, a.key(m.id)
		if m.set.kind == DeadPrincipalMember || m.set.kind == DeadExpiration {
			sessionID, ok := a.sessionIDOf(m)
			if !ok {
				a.sessions.unreadable++
				return nil
			}
			id, hash = sessionID, a.sessionKey(sessionID)
		} else if strings.HasSuffix(m.set.key, helperSuffix) && a.isIndex(m.id) {
			return nil // the set is the helper of an id that begins like an index set's name
		}
		exists := pipe.Exists(ctx, hash)
		return func() {
			if exists.Val() == 0 {
				a.suspect(suspect{kind: m.set.kind, id: id, key: m.set.key, members: []string{m.id}, bytes: m.set.memberBytes})
			}
		}
	})
}

// checkHelpers looks for helpers without an entity, and counts the sets that are neither helper nor index set.
func (a *audit) checkHelpers(ctx context.Context) error {
	return a.scan(ctx, "checking :idx keys", "set", a.isRepositoryKey, func(ctx context.Context, keys []string) error {
		return pipelined(ctx, a, keys, func(pipe redis.Pipeliner, key string) func() {
			id, named := strings.CutSuffix(a.withoutKeyspace(key), helperSuffix)
			if !named {
				a.countUnlessIndex(key)
				return nil
			}
			indexes, bytes := pipe.SRandMemberN(ctx, key, helperLimit), a.memoryUsage(ctx, pipe, key)
			exists := pipe.Exists(ctx, a.key(id))
			return func() {
				switch {
				case len(indexes.Val()) == 0: // gone meanwhile
				case !slices.ContainsFunc(indexes.Val(), a.isIndex):
					a.countUnlessIndex(key)
				case exists.Val() == 0:
					a.suspect(suspect{kind: OrphanHelper, id: id, key: key, members: indexes.Val(), bytes: bytes()})
				}
			}
		})
	})
}

func (a *audit) countUnlessIndex(key string) {
	if !a.isIndex(key) {
		a.report.Unrecognised++
	}
}
