package store

import (
	"context"
	"log/slog"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// scrubDelay lets a batch of erasures share one copy of each log.
const scrubDelay = time.Second

// Erase ends a user's sessions and impersonations, and counts them. From then on no reader of the log gets
// the user's personal data. Run, or else FinishErasure, takes it out of Redis.
func (s *Store) Erase(ctx context.Context, caller session.Caller, userID string) (revoked int, _ error) {
	defer s.scrubSoon()
	user := format.InRealm(caller.Realm, userID)
	withoutNote := caller
	withoutNote.Note = "" // an impersonation's end event is another user's, so no erasure would take a note from it
	for {
		reply, err := s.scripts.Erase(ctx, s.revocationCall(caller, user), script.EraseInputs{User: user, Kept: s.Catalog.NotBeforeTime()})
		if err != nil {
			return revoked, err
		}
		count, err := s.finishRevocation(ctx, withoutNote, userID, script.RevokeUserReply(reply), script.RevokeLinkedInputs{Reason: "admin"})
		if revoked += count; err != nil || len(reply.Deferred) == 0 {
			return revoked, err
		}
	}
}

// FinishErasure returns once Redis no longer holds what Erase has hidden.
func (s *Store) FinishErasure(ctx context.Context, realm, userID string) (err error) {
	for left := []int{s.UserPartition(format.InRealm(realm, userID))}; len(left) > 0 && err == nil; {
		left, err = s.Upkeep.Scrub(ctx, left)
	}
	return err
}

func (s *Store) scrubSoon() {
	select {
	case s.erasing <- struct{}{}:
	default:
	}
}

// scrubWhenAsked finishes every process's erasures. The regular trim notices those that are left over, and so has a failure tried again.
func (s *Store) scrubWhenAsked(ctx context.Context, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.erasing:
		}
		pause.For(ctx, scrubDelay)
		var partitions []int
		for _, state := range s.Log.ReadStates(ctx) {
			if state.IsErasing() {
				partitions = append(partitions, state.Partition)
			}
		}
		left, err := s.Upkeep.Scrub(ctx, partitions)
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot finish an erasure yet", "error", err)
		}
		if len(left) > 0 {
			s.scrubSoon()
		}
	}
}
