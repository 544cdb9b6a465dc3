package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// List returns a page of a user's live sessions, newest first, and the cursor of the next page
// if there is one. size says how much of session.MaxPageBytes a session takes in the answer.
func (s *Store) List(ctx context.Context, realm, userID, cursor string, limit int, size func(*session.Session) int) ([]*session.Session, string, error) {
	user := format.InRealm(realm, userID)
	seal := s.CursorSeal("sessions", user)
	before, err := seal.VerifyCursor(cursor, "+inf")
	if err != nil {
		return nil, "", err
	}
	found, err := s.scripts.List(ctx, script.Call{Partition: s.UserPartition(user), Caller: session.Caller{Realm: realm}},
		script.ListInputs{User: user, Before: before, Count: limit, Bytes: session.MaxPageBytes})

	var page []*session.Session
	room := session.MaxPageBytes - 128 // less the page's own braces and cursor
	for i, id := range found.IDs {
		next, err := decode(id, found.Records[i], nil)
		if err != nil {
			return nil, "", err
		}
		if room -= size(next); len(page) == limit || room < 0 {
			return page, seal.Sign(strconv.Itoa(found.Scores[i-1])), nil
		}
		page = append(page, next)
	}
	return page, "", err
}

// RevokeUser ends, in one step, all of a user's sessions but except, and then their impersonations. It counts both.
func (s *Store) RevokeUser(ctx context.Context, caller session.Caller, userID string, except session.ID) (int, error) {
	user := format.InRealm(caller.Realm, userID)
	reply, err := s.scripts.RevokeUser(ctx, s.revocationCall(caller, user),
		script.RevokeUserInputs{User: user, Except: except, Kept: s.Catalog.NotBeforeTime()})
	if err != nil {
		return 0, err
	}
	return s.finishRevocation(ctx, caller, userID, reply, script.RevokeLinkedInputs{Reason: "admin", Except: except})
}

// RevokedAt returns the time of a user's latest revoke-all, lock or erasure, and zero if none is remembered.
func (s *Store) RevokedAt(ctx context.Context, realm, userID string) (session.Time, error) {
	return s.notBefore(ctx, realm, format.InRealm(realm, userID))
}

// revocationCall runs a script in a user's partition, and waits for the replicas.
func (s *Store) revocationCall(caller session.Caller, user string) script.Call {
	return script.Call{Partition: s.UserPartition(user), Caller: caller, Durable: true}
}

// finishRevocation follows a script that has ended a user's sessions. It ends those in which the user acts
// as another, writes the deferred events, and counts all the sessions.
func (s *Store) finishRevocation(ctx context.Context, caller session.Caller, userID string, own script.RevokeUserReply, inputs script.RevokeLinkedInputs) (int, error) {
	inputs.Impersonator = userID
	withoutNote := caller
	withoutNote.Note = "" // it is about this user, but an impersonation's end event is in another user's history
	impersonations, err := s.revokeLinked(ctx, withoutNote, session.Origin{Impersonator: userID}, inputs)

	// One short script runs after another, so that Redis serves others in between. The sessions have
	// ended already, so a failure is not the caller's: the janitor writes the remaining events.
	user := format.InRealm(caller.Realm, userID)
	for batch := range slices.Chunk(own.Deferred, format.EndingsPerScript) {
		if s.scripts.FinishRevocation(ctx, s.revocationCall(caller, user), script.FinishRevocationInputs{User: user, IDs: batch}) != nil {
			break
		}
	}
	return own.Revoked + impersonations, cmp.Or(unreadableIf(own.Unreadable), err)
}

func unreadableIf(found bool) error {
	if found {
		return format.ErrUnreadable
	}
	return nil
}
