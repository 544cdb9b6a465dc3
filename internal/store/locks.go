package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

// maxLocksPerScript bounds how long one step of a list blocks Redis.
const maxLocksPerScript = 512

// Lock ends a user's sessions and impersonations, counts them, and refuses new ones for the duration, or until
// Unlock if that is zero. It never shortens a lock.
func (s *Store) Lock(ctx context.Context, caller session.Caller, userID, reason string, duration time.Duration) (int, error) {
	user := format.InRealm(caller.Realm, userID)
	reply, err := s.scripts.Lock(ctx, s.revocationCall(caller, user),
		script.LockInputs{User: user, Reason: reason, Duration: duration, Kept: s.Catalog.NotBeforeTime()})
	if err != nil {
		return 0, err
	}
	return s.finishRevocation(ctx, caller, userID, script.RevokeUserReply(reply), script.RevokeLinkedInputs{Reason: "locked"})
}

// Unlock removes a user's lock, if there is one. Unless expected is nil, any other lock gives ErrLockChanged.
func (s *Store) Unlock(ctx context.Context, caller session.Caller, userID string, expected *session.Lock) error {
	inputs := script.UnlockInputs{User: format.InRealm(caller.Realm, userID)}
	if expected != nil {
		inputs.Expected = format.EncodeLock(expected)
	}
	err := s.scripts.Unlock(ctx, s.revocationCall(caller, inputs.User), inputs)
	if errors.Is(err, script.ErrStale) {
		return session.ErrLockChanged
	}
	return err
}

// GetLock returns a user's lock, or ErrNotFound.
func (s *Store) GetLock(ctx context.Context, realm, userID string) (*session.Lock, error) {
	user := format.InRealm(realm, userID)
	partition, key := s.UserPartition(user), s.OfUser(format.LockKey, user)
	stored, err := s.getIn(ctx, realm, partition, key)
	if withBraces := s.In(partition, format.LockKey+user); errors.Is(err, redis.Nil) && withBraces != key {
		stored.value, _, err = s.get(ctx, withBraces)
	}
	if errors.Is(err, redis.Nil) {
		return nil, session.Errorf(session.ErrNotFound, "the user is not locked")
	} else if err != nil {
		return nil, err
	}
	return format.DecodeLock(userID, stored.value)
}

// listedLock is a member of lua/lib/lock_list.lua, with its lock as stored.
type listedLock struct{ member, stored string }

// Locks returns a page of a realm's locks, newest first, and the cursor of the next page if there is one.
func (s *Store) Locks(ctx context.Context, realm, cursor string, limit int) (page []*session.Lock, next string, _ error) {
	seal := s.CursorSeal("locks", format.InRealm(realm, ""))
	before, err := seal.VerifyCursor(cursor, "")
	if err = cmp.Or(err, s.listEarlierLocks(ctx)); err != nil {
		return nil, "", err
	}
	found, err := s.newestLocks(ctx, realm, before, limit+1)
	if err != nil {
		return nil, "", err
	}
	room := session.MaxPageBytes
	for i, listed := range found {
		if room -= len(listed.member) + len(listed.stored); i == limit || room < 0 {
			return page, seal.Sign(found[i-1].member), nil
		}
		_, userID := format.SplitRealm(listed.member[format.TimeBytes:])
		lock, err := format.DecodeLock(userID, listed.stored)
		if err != nil {
			return nil, "", err
		}
		page = append(page, lock)
	}
	return page, "", nil
}

// newestLocks merges the partitions' lists. It asks each for a little more than its share, and asks
// again only those whose next lock could still be among the wanted ones.
func (s *Store) newestLocks(ctx context.Context, realm, before string, wanted int) (found []listedLock, _ error) {
	pending, reached := s.AllPartitions(), slices.Repeat([]string{before}, s.Partitions())
	for count := 2 + wanted/len(pending); len(pending) > 0; count *= 4 {
		count = min(count, maxLocksPerScript)
		replies := make([]script.ListLocksReply, len(pending))
		err := script.Each(len(pending), func(i int) (err error) {
			call := script.Call{Partition: pending[i], Caller: session.Caller{Realm: realm}}
			replies[i], err = s.scripts.ListLocks(ctx, call, script.ListLocksInputs{Before: reached[pending[i]], Count: count})
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, reply := range replies {
			reached[pending[i]] = reply.Reached
			for n, member := range reply.Members {
				found = append(found, listedLock{member, reply.Locks[n]})
			}
		}
		slices.SortFunc(found, func(a, b listedLock) int { return cmp.Compare(b.member, a.member) })
		var oldestWanted string
		if len(found) >= wanted {
			found, oldestWanted = found[:wanted], found[wanted-1].member
		}
		pending = slices.DeleteFunc(pending, func(p int) bool { return reached[p] <= oldestWanted })
	}
	return found, nil
}

// ErrListingLocks means that a list of locks would be incomplete just now.
var ErrListingLocks = session.Errorf(session.ErrUnavailable, "the locks of the earlier release are being listed, which happens once; ask again in a moment")

// listEarlierLocks waits for the scan that finds the locks of format 1. The scan goes on if the caller gives up.
func (s *Store) listEarlierLocks(ctx context.Context) error {
	if !s.Opened() {
		return script.ErrNotOpen
	}
	done := s.listing.DoChan("", func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		return nil, s.Catalog.ListLocksOnce(ctx, func() error {
			return s.Upkeep.Repair(ctx, upkeep.Scan{Kind: format.LockKey}, true, func(string) {})
		})
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ErrListingLocks
	}
}
