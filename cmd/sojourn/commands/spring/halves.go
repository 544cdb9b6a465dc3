package spring

import (
	"context"
	_ "embed"
	"slices"

	"github.com/redis/go-redis/v9"
)

// A half is the hash that a partial update creates when it lands after a delete. A missing _class
// does not prove one, because a write converter leaves that field out of whole entities too.
// A repository's hash is proved to be a half only if all of this holds:
//
//   - It has no _class, and no field that holds its id.
//   - The id set does not list it. A save of a new entity lists it, a delete unlists it, and a
//     partial update does neither.
//   - It has no helper, and no index set of its values lists it.
//   - It has only properties that listed hashes have, and lacks one that all of them have.

//go:embed delete_half.lua
var deleteHalf string

// wasFullySaved queues the commands that tell whether a full save wrote a hash, although it lacks _class.
func (a *audit) wasFullySaved(ctx context.Context, pipe redis.Pipeliner, e entity) (answer func() bool) {
	helper := pipe.Exists(ctx, a.key(e.id+helperSuffix))
	var listed []*redis.BoolCmd
	for _, set := range a.setsOf(e) {
		listed = append(listed, pipe.SIsMember(ctx, set, e.id))
	}
	return func() bool {
		return e.holdsItsID() || helper.Val() == 1 || slices.ContainsFunc(listed, (*redis.BoolCmd).Val)
	}
}

// stillHalf confirms that the hash has gained no field and, if it is a repository's, shows no sign of a save.
func (a *audit) stillHalf(ctx context.Context, pipe redis.Pipeliner, s suspect) func() bool {
	fields := pipe.HKeys(ctx, s.key)
	saved := func() bool { return false }
	if s.kind == HalfEntity {
		// The entity needs no fields here: whatever adds an id to an index set writes its helper too.
		saved = a.wasFullySaved(ctx, pipe, entity{id: s.id})
	}
	return func() bool {
		gained := slices.ContainsFunc(fields.Val(), func(field string) bool { return !slices.Contains(s.fields, field) })
		return len(fields.Val()) > 0 && !gained && !saved()
	}
}

// deleteHalves deletes the halves that a pass has confirmed. A race makes few halves, so if they
// are the majority, the audit may have misread the data, and it asks for ManyHalves.
func (a *audit) deleteHalves(ctx context.Context) error {
	halves := a.halves
	a.halves = nil
	if len(halves) == 0 {
		return nil
	}
	finding := a.report.Finding(halves[0].kind)
	partial, complete := finding.Found, a.report.Sessions
	if finding.Kind == HalfEntity {
		partial += a.report.Finding(PossibleHalf).Found
		complete = a.report.Entities
	}
	if partial > complete && !a.ManyHalves {
		a.problem("Most hashes (%d of %d) look like halves, so none was deleted. Look at a few in Redis. "+
			"If the application has no use for them, run again with --many-halves.", partial, partial+complete)
		return nil
	}
	// The script cannot read the id set, which lies in another Cluster slot. So each batch is
	// checked once more just before it is deleted.
	for batch := range slices.Chunk(halves, a.limiter.Burst()) {
		dead, err := a.filter(ctx, batch, a.stillHalf)
		if err != nil {
			return err
		}
		deleted, err := a.filter(ctx, dead, func(ctx context.Context, pipe redis.Pipeliner, s suspect) func() bool {
			reply := pipe.Eval(ctx, deleteHalf, []string{s.key}, s.fields)
			return func() bool { return reply.Val() == int64(1) }
		})
		if err != nil {
			return err
		}
		finding.Removed += len(deleted)
		for _, s := range batch {
			if !slices.ContainsFunc(deleted, func(other suspect) bool { return other.key == s.key }) {
				finding.uncount(s)
			}
		}
	}
	return nil
}
