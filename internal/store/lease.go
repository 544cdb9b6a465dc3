package store

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Attempt is one try at a piece of work that only one process may do at a time.
type Attempt struct {
	Work   string        // names the work within a realm
	UserID string        // if set, the lease is in that user's partition, and so needs no other shard
	Holder string        // random, and the same in each call of one attempt
	Hold   time.Duration // from now until another attempt may begin
	Kept   time.Duration // from now until the work is forgotten; at least Hold
	Failed bool
}

// Lease is the state of a piece of work.
type Lease struct {
	Granted      bool // to the attempt that asked
	Failed       bool // some attempt has failed
	Lapsed       bool // the last holder has not said how its attempt ended
	FirstAt, Now session.Time
}

// TakeLease takes the lease on a piece of work if it is free, or changes it if the attempt holds it already.
// A lease can lapse while its holder is paused, so the holder's writes need a condition of their own.
func (s *Store) TakeLease(ctx context.Context, caller session.Caller, attempt Attempt) (Lease, error) {
	digest := format.Digest(format.InRealm(caller.Realm, attempt.Work))
	partition := s.UserPartition(digest)
	if attempt.UserID != "" {
		partition = s.UserPartition(format.InRealm(caller.Realm, attempt.UserID))
	}
	reply, err := s.scripts.Lease(ctx, script.Call{Partition: partition, Caller: caller}, script.LeaseInputs{
		Name: format.LeaseKey + digest, Holder: attempt.Holder, Hold: attempt.Hold, Kept: attempt.Kept, Failed: attempt.Failed,
	})
	return Lease(reply), err
}
