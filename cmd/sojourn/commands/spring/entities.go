package spring

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// noExpiry is go-redis's TTL for a key that has none.
const noExpiry = -1

type entity struct {
	id     string
	fields map[string]string
	noTTL  bool
}

// checkEntities looks at every hash.
func (a *audit) checkEntities(ctx context.Context) error {
	return a.scan(ctx, "checking entities", "hash", a.isRepositoryKey, func(ctx context.Context, keys []string) error {
		var entities []entity
		err := pipelined(ctx, a, keys, func(pipe redis.Pipeliner, key string) func() {
			if strings.HasSuffix(a.withoutKeyspace(key), phantomSuffix) {
				return nil
			}
			fields, ttl := pipe.HGetAll(ctx, key), pipe.TTL(ctx, key)
			return func() {
				if len(fields.Val()) > 0 {
					entities = append(entities, entity{a.withoutKeyspace(key), fields.Val(), ttl.Val() == noExpiry})
				}
			}
		})
		if err != nil {
			return err
		}
		return pipelined(ctx, a, entities, func(pipe redis.Pipeliner, e entity) func() { return a.checkEntity(ctx, pipe, e) })
	})
}

func (a *audit) checkEntity(ctx context.Context, pipe redis.Pipeliner, e entity) (then func()) {
	key := a.key(e.id)
	classified := a.classify(ctx, pipe, e)
	bytes := func() int64 { return 0 }
	if !e.typed() {
		bytes = a.memoryUsage(ctx, pipe, key)
	}
	return func() {
		class, fields := classified(), slices.Collect(maps.Keys(e.fields))
		switch {
		case class.foreign:
			a.report.Unrecognised++
		case class.half == HalfEntity:
			a.suspect(suspect{kind: HalfEntity, id: e.id, key: key, fields: fields, bytes: bytes()})
		case class.half == PossibleHalf:
			a.suspect(suspect{kind: PossibleHalf, id: e.id, key: key, fields: fields})
		default:
			a.report.Entities++
			if e.noTTL {
				a.suspect(suspect{kind: NoTTL, id: e.id, key: key})
			}
			if class.missingFrom != "" {
				a.suspect(suspect{kind: Unindexed, id: e.id, key: class.missingFrom})
			}
		}
	}
}

// classification says what a hash is. One that is neither foreign nor a half is a whole entity.
type classification struct {
	foreign     bool   // nothing shows it to be this repository's
	half        Kind   // HalfEntity, PossibleHalf or empty
	missingFrom string // the first set that should list a whole entity and does not
}

// classify queues the commands that tell what a hash is.
func (a *audit) classify(ctx context.Context, pipe redis.Pipeliner, e entity) (answer func() classification) {
	sets := a.setsOf(e)
	var listed, nested []*redis.BoolCmd
	for _, set := range sets {
		listed = append(listed, pipe.SIsMember(ctx, set, e.id))
	}
	for i, c := range []byte(e.id) {
		if c == ':' {
			nested = append(nested, pipe.SIsMember(ctx, a.key(e.id[:i]), e.id[i+1:]))
		}
	}
	saved := func() bool { return true }
	if !e.typed() {
		saved = a.wasFullySaved(ctx, pipe, e)
	}
	return func() classification {
		props := properties(slices.Collect(maps.Keys(e.fields)))
		inIDSet := listed[0].Val()
		switch {
		case !inIDSet && slices.ContainsFunc(nested, (*redis.BoolCmd).Val):
			return classification{foreign: true} // the id set of a longer keyspace lists it
		case e.typed():
		case !a.layout.idSet, !inIDSet && !a.layout.resembles(e.id, props):
			return classification{foreign: true}
		case !saved() && !subset(a.layout.inAll, props):
			return classification{half: HalfEntity}
		case !e.holdsItsID() && subset(props, a.layout.typedFields) && !subset(a.layout.inAllTyped, props):
			return classification{half: PossibleHalf}
		}
		if i := slices.IndexFunc(listed, func(in *redis.BoolCmd) bool { return !in.Val() }); i >= 0 {
			return classification{missingFrom: sets[i]}
		}
		return classification{}
	}
}

func (e entity) typed() bool {
	_, typed := e.fields[classField]
	return typed
}

// setsOf returns the sets that should list an entity, the id set first.
func (a *audit) setsOf(e entity) []string {
	sets := []string{a.Keyspace}
	for _, name := range a.report.Indexes {
		if value, ok := e.fields[name]; ok {
			sets = append(sets, a.key(name+":"+value))
		}
	}
	return sets
}

// holdsItsID is true if a field has the id as its value. A save writes such a field; a partial update need not.
func (e entity) holdsItsID() bool {
	return slices.Contains(slices.Collect(maps.Values(e.fields)), e.id)
}

// resembles tells a hash that may be the repository's from one that only shares the prefix.
func (l *layout) resembles(id string, props map[string]bool) bool {
	return subset(props, l.fields) && (l.colonIDs || !strings.Contains(id, ":"))
}
