package upkeep

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// scrubTurn is how long one partition is worked on while others wait. It may be too busy ever to finish.
const scrubTurn = time.Second

// Scrub gives each of some partitions one turn at taking erased users' data out of its log.
// It runs one script at a time, so that a validation waits behind one at most.
func (u *Upkeep) Scrub(ctx context.Context, partitions []int) (err error) {
	for _, i := range rand.Perm(len(partitions)) { // so that several processes spread out
		err = errors.Join(err, u.scrubForOneTurn(ctx, partitions[i]))
	}
	return err
}

// scrubForOneTurn goes on with the partition's own copy even if a visitor's shard is down.
func (u *Upkeep) scrubForOneTurn(ctx context.Context, partition int) (visitorErr error) {
	var handedOn []string
	for began := time.Now(); time.Since(began) < scrubTurn || len(handedOn) > 0; {
		reply, err := u.Scripts.Scrub(ctx, asJanitor(partition), script.ScrubInputs{HandedOn: handedOn})
		linked := slices.DeleteFunc(slices.Clone(reply.Pending), isVisitor)
		_ = script.Each(len(linked), func(i int) error {
			record, _ := format.DecodeRecord(session.ID(linked[i][:session.IDLength]), linked[i][session.IDLength:]) // a damaged one has no links
			u.Unlink(ctx, &record.Session)
			return nil
		})
		handedOn = linked
		for _, pending := range reply.Pending {
			if !isVisitor(pending) || visitorErr != nil {
				continue
			}
			id, successor := session.ID(pending[:session.IDLength]), session.ID(pending[session.IDLength:])
			call := asJanitor(u.Scripts.SessionPartition(id))
			call.Durable = true
			if visitorErr = u.Scripts.EraseVisitor(ctx, call, script.EraseVisitorInputs{ID: id, Successor: successor}); visitorErr == nil {
				handedOn = append(handedOn, pending)
			}
		}
		if !reply.Copying && len(handedOn) == 0 {
			return errors.Join(err, visitorErr)
		}
	}
	return visitorErr
}

// isVisitor tells the two kinds of lua/scrub.lua's pending sessions apart: a record is longer than an id.
func isVisitor(pending string) bool { return len(pending) == 2*session.IDLength }
