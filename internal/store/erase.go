package store

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// scrubDelay lets a batch of erasures share one copy of each log.
const scrubDelay = time.Second

// Erase ends a user's sessions and impersonations, and counts them. From then on no reader of the log gets
// the user's personal data. Run, or else FinishErasures, takes it out of Redis.
func (s *Store) Erase(ctx context.Context, caller session.Caller, userID string) (revoked int, _ error) {
	if s.Catalog.Format() == strconv.Itoa(format.FirstVersion) {
		return 0, session.Errorf(session.ErrInvalid, "an API of release 0.1.0 could not read an erased event; upgrade the API first")
	}
	defer s.scrubSoon()
	user := format.InRealm(caller.Realm, userID)
	for {
		reply, err := s.scripts.Erase(ctx, s.revocationCall(caller, user), script.EraseInputs{User: user, Kept: s.Catalog.NotBeforeTime()})
		if err != nil {
			return revoked, err
		}
		count, err := s.finishRevocation(ctx, caller, userID, script.RevokeUserReply(reply), script.RevokeLinkedInputs{Reason: "admin"})
		if revoked += count; err != nil || len(reply.Deferred) == 0 {
			return revoked, err
		}
	}
}

// FinishErasures returns once Redis no longer holds what any Erase has hidden. An error ends it, after each partition has had a turn.
func (s *Store) FinishErasures(ctx context.Context) error {
	for {
		states := s.Log.ReadStates(ctx)
		var partitions []int
		for i := range states {
			if states[i].IsErasing() {
				partitions = append(partitions, states[i].Partition)
			}
		}
		if len(partitions) == 0 {
			return format.FirstError(states)
		}
		if err := s.Upkeep.Scrub(ctx, partitions); err != nil {
			s.scrubSoon() // the other partitions may have work left
			return err
		}
	}
}

func (s *Store) scrubSoon() {
	select {
	case s.erasing <- struct{}{}:
	default:
	}
}

// scrubWhenAsked finishes every process's erasures. The regular trim notices those that are left over.
func (s *Store) scrubWhenAsked(ctx context.Context, log *slog.Logger) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.erasing:
		}
		pause.For(ctx, scrubDelay)
		err := s.FinishErasures(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("cannot finish an erasure yet", "error", err)
		}
		failing = err != nil
	}
}
