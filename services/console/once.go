package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// This file keeps a second click and a stale tab from doing harm.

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

// turn is the right to act on one user. Only one request of all the console's replicas has it at a time.
type turn struct {
	store      *store.Store
	caller     session.Caller
	user, form store.Attempt
	isRepeat   bool // an earlier request with the same form has succeeded
}

func (c *Console) awaitTurn(ctx context.Context, caller session.Caller, userID, formID string) (*turn, error) {
	holder := rand.Text()
	t := &turn{
		store: c.store, caller: caller,
		user: store.Attempt{Work: "console\x00" + userID, UserID: userID, Holder: holder, Hold: pageTimeout / 2, Kept: pageTimeout / 2},
		form: store.Attempt{Work: "console\x00" + userID + "\x00" + formID, UserID: userID, Holder: holder, Kept: time.Millisecond},
	}
	for {
		lease, err := c.store.TakeLease(ctx, caller, t.user)
		if err != nil {
			return nil, err
		} else if lease.Granted {
			break
		}
		pause.For(ctx, 20*time.Millisecond)
	}
	lease, err := c.store.TakeLease(ctx, caller, t.form) // it is held only by markDone
	t.isRepeat = !lease.Granted
	return t, err
}

// markDone may fail. A repeat then finds the user's state changed, and asks again.
func (t *turn) markDone(ctx context.Context) {
	t.form.Hold, t.form.Kept = format.RepeatTime, format.RepeatTime
	_, _ = t.store.TakeLease(ctx, t.caller, t.form)
}

// release may fail. The turn then ends by itself.
func (t *turn) release(ctx context.Context) {
	t.user.Hold, t.user.Kept = 0, time.Millisecond
	_, _ = t.store.TakeLease(ctx, t.caller, t.user)
}
