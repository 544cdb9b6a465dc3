package console

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// maxFormAge is how long a confirmation counts as a decision about the user as they are now.
const maxFormAge = 15 * time.Minute

const (
	warnChanged  = "Nothing was done: someone has locked, unlocked or signed out this user since you opened this page. Check, and confirm again."
	warnSignedIn = "Nothing was done: the user has signed in again since you opened this page. Confirm again to end that session too."
	warnSignIn   = "Nothing was done: this page was opened under an earlier sign-in. Check who is signed in, and confirm again."
	warnOld      = "Nothing was done: this page had been open for a long time. Check, and confirm again."
)

// userState is what changes when anyone acts on a user. The zero value is a user of whom there is no such trace.
type userState struct {
	Lock        session.Lock
	RevokedAt   session.Time
	NewestLogin session.Time
}

// IsLocked reports whether the user has a lock.
func (s userState) IsLocked() bool { return s.Lock.LockedAt != 0 }

// Digest changes with every revoke-all, lock, unlock and erasure.
func (s userState) Digest() string { return format.Digest(fmt.Sprint(s.RevokedAt, s.Lock)) }

func (c *Console) readUserState(ctx context.Context, realm, userID string) (state userState, err error) {
	if state.RevokedAt, err = c.store.RevokedAt(ctx, realm, userID); err != nil {
		return state, err
	}
	lock, lockErr := c.readLock(ctx, realm, userID)
	if lock != nil {
		state.Lock = *lock
	}
	newest, _, err := c.listSessions(ctx, realm, userID, "", 1)
	if len(newest) > 0 {
		state.NewestLogin = newest[0].CreatedAt
	}
	return state, cmp.Or(lockErr, err)
}

// whyStale compares what a form showed with the state now. It objects to a new login only once, and never
// for a lock, because an intruder who keeps signing in must not be able to hold staff off.
func (form *confirmation) whyStale(r *request) string {
	number := func(field string) session.Time {
		n, _ := strconv.ParseInt(r.PostFormValue(field), 10, 64) // what is missing counts as very old
		return session.Time(n)
	}
	endsNewLogins := (form.Action == "end-all" || form.Action == "erase") && r.PostFormValue("warned") == ""
	switch {
	case !r.isOfThisSignIn():
		return warnSignIn
	case form.Action == "end": // the id names one session, whatever else has happened
		return ""
	case r.PostFormValue("state") != form.State.Digest():
		return warnChanged
	case form.ShownAt.Sub(number("shown-at")) > maxFormAge:
		return warnOld
	case endsNewLogins && form.State.NewestLogin > number("newest-login"):
		return warnSignedIn
	}
	return ""
}

// WarnsOfLogin reports whether the form makes its one objection to a new login.
func (form *confirmation) WarnsOfLogin() bool { return form.Warning == warnSignedIn }

// outlasts reports whether the user's lock ends after one that would begin now. A length of zero has no end.
func (s userState) outlasts(now session.Time, length time.Duration) bool {
	return s.IsLocked() && length != 0 && (s.Lock.ExpiresAt == 0 || s.Lock.ExpiresAt > now.Add(length))
}

// stillHolds reports whether the user is still as the form's action left them.
func (form *confirmation) stillHolds() bool {
	switch form.Action {
	case "lock":
		return form.State.IsLocked()
	case "end-all", "erase":
		return form.State.NewestLogin == 0
	}
	return false // the session is live or the user is locked, or else there would be no form
}
