package spring

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	classField    = "_class"
	helperSuffix  = ":idx"
	phantomSuffix = ":phantom"
	// helperLimit bounds the read of a set that is named like a helper, and might be a large index set.
	helperLimit = 1000
)

// layout is what the data itself shows about the repository.
type layout struct {
	fields      map[string]bool // the properties of listed entities
	paths       map[string]bool // their fields; of those within a list or a map, only the wanted ones
	typedFields map[string]bool // the properties of those with _class
	// inAll holds the properties that every listed hash has, and inAllTyped those that every hash with _class has.
	inAll, inAllTyped map[string]bool
	indexed           map[string]bool // the properties that have index sets
	colonIDs          bool            // some listed id contains a colon
	idSet             bool            // the set KS is the repository's
	unprovenSet       bool            // there is a set KS, but nothing shows whose it is
}

// key is an entity's key, given its id.
func (a *audit) key(rest string) string { return a.Keyspace + ":" + rest }

// withoutKeyspace returns what follows the keyspace and its colon in a key.
func (a *audit) withoutKeyspace(key string) string { return key[len(a.Keyspace)+1:] }

// index splits a key that is named like an index set.
func (a *audit) index(key string) (property, value string, ok bool) {
	if rest, under := strings.CutPrefix(key, a.key("")); under {
		return strings.Cut(rest, ":")
	}
	return "", "", false
}

func (a *audit) isIndex(key string) bool {
	property, _, ok := a.index(key)
	return ok && a.layout.indexed[property]
}

// property returns the entity's own property in a field such as "attributes.[theme]".
func property(field string) string {
	name, _, _ := strings.Cut(field, ".")
	return name
}

// learnLayout scans the keyspace to find out how the repository lays out its keys.
func (a *audit) learnLayout(ctx context.Context) error {
	a.layout = layout{
		fields: map[string]bool{}, paths: map[string]bool{}, typedFields: map[string]bool{}, indexed: map[string]bool{}, idSet: a.IDSet,
	}
	if err := a.probeMemoryUsage(ctx); err != nil {
		return err
	}
	for _, name := range a.Indexes {
		a.layout.indexed[name] = true
	}
	if err := a.scan(ctx, "surveying hashes", "hash", nil, a.learnFields); err != nil {
		return err
	}
	if err := a.scan(ctx, "surveying sets", "set", nil, a.learnIndexes); err != nil {
		return err
	}
	a.report.Indexes = append(a.report.Indexes, slices.Sorted(maps.Keys(a.layout.indexed))...)
	a.layout.idSet = a.layout.idSet || len(a.layout.indexed) > 0

	if err := a.learnSessionLayout(ctx); err != nil {
		return err
	}
	keyType, err := a.conn.Client().Type(ctx, a.Keyspace).Result()
	if keyType == "set" {
		a.report.Keys++
		if !a.layout.idSet {
			a.report.Unrecognised++
			a.layout.unprovenSet = true
		}
	}
	a.layout.idSet = a.layout.idSet && keyType == "set"
	return err
}

// learnFields reads the entities that the id set lists, and their phantoms.
func (a *audit) learnFields(ctx context.Context, keys []string) error {
	a.report.Keys += len(keys)
	return pipelined(ctx, a, keys, func(pipe redis.Pipeliner, key string) func() {
		fields := pipe.HKeys(ctx, key)
		listed := pipe.SIsMember(ctx, a.Keyspace, strings.TrimSuffix(a.withoutKeyspace(key), phantomSuffix))
		return func() {
			a.noteSessionHash(key, fields.Val())
			if listed.Val() && len(fields.Val()) > 0 {
				a.layout.learnEntity(a.withoutKeyspace(key), fields.Val(), a.wantedFields)
			}
		}
	})
}

func (l *layout) learnEntity(name string, fields, wanted []string) {
	id, phantom := strings.CutSuffix(name, phantomSuffix)
	typed := slices.Contains(fields, classField)
	if phantom && !typed {
		return // a partial update writes its few fields to the phantom too
	}
	for _, field := range fields {
		// A map's keys are data: there may be any number of them, and they are not for printing.
		if !strings.Contains(field, "[") || slices.Contains(wanted, field) {
			l.paths[field] = true
		}
	}
	props := properties(fields)
	maps.Copy(l.fields, props)
	l.colonIDs = l.colonIDs || strings.Contains(id, ":")
	l.inAll = intersect(l.inAll, props)
	if typed {
		l.idSet = true
		maps.Copy(l.typedFields, props)
		l.inAllTyped = intersect(l.inAllTyped, props)
	}
}

// properties returns the entity's own properties in a hash's fields. _class is not one.
func properties(fields []string) map[string]bool {
	props := map[string]bool{}
	for _, field := range fields {
		if field != classField {
			props[property(field)] = true
		}
	}
	return props
}

// intersect narrows common to what props has too. A nil common has not been narrowed yet.
func intersect(common, props map[string]bool) map[string]bool {
	if common == nil {
		return maps.Clone(props)
	}
	maps.DeleteFunc(common, func(name string, _ bool) bool { return !props[name] })
	return common
}

func subset(some, all map[string]bool) bool {
	for name := range some {
		if !all[name] {
			return false
		}
	}
	return true
}

// learnIndexes takes a property as indexed when a helper and an index set point at each other.
// The keys of a keyspace nested in this one do not: read as ours, their ids have a prefix too many.
func (a *audit) learnIndexes(ctx context.Context, keys []string) error {
	a.report.Keys += len(keys)
	type link struct{ id, index, property string }
	var links []link
	err := pipelined(ctx, a, keys, func(pipe redis.Pipeliner, key string) func() {
		a.noteSessionSet(key)
		id, ok := strings.CutSuffix(a.withoutKeyspace(key), helperSuffix)
		if !ok {
			return nil
		}
		members := pipe.SRandMemberN(ctx, key, helperLimit)
		return func() {
			for _, index := range members.Val() {
				if name, _, ok := a.index(index); ok && !a.layout.indexed[name] {
					links = append(links, link{id, index, name})
				}
			}
		}
	})
	if err != nil {
		return err
	}
	return pipelined(ctx, a, links, func(pipe redis.Pipeliner, l link) func() {
		mutual := pipe.SIsMember(ctx, l.index, l.id)
		return func() {
			if mutual.Val() {
				a.layout.indexed[l.property] = true
			}
		}
	})
}
