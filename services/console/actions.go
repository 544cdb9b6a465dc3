package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// action is something that staff can do to a user. pages/confirm.html explains each.
type action struct {
	title string
	run   func(ctx context.Context, c *Console, caller session.Caller, form *confirmation) error
}

var actions = map[string]action{
	"end": {"End this session", func(ctx context.Context, c *Console, caller session.Caller, form *confirmation) error {
		return c.store.RevokeOwned(ctx, caller, form.UserID, form.Device.ID)
	}},
	"end-all": {"End all sessions", func(ctx context.Context, c *Console, caller session.Caller, form *confirmation) error {
		_, err := c.store.RevokeUser(ctx, caller, form.UserID, "")
		return err
	}},
	"lock": {"Lock this user", func(ctx context.Context, c *Console, caller session.Caller, form *confirmation) error {
		_, err := c.store.Lock(ctx, caller, form.UserID, caller.Note, form.Duration.Length)
		return err
	}},
	"unlock": {"Unlock this user", func(ctx context.Context, c *Console, caller session.Caller, form *confirmation) error {
		return c.store.Unlock(ctx, caller, form.UserID, &form.State.Lock)
	}},
	"erase": {"Erase this user", func(ctx context.Context, c *Console, caller session.Caller, form *confirmation) error {
		_, err := c.store.Erase(ctx, caller, form.UserID)
		return err
	}},
}

// outcomes is what a user's page says after an action, or after a search for a token.
var outcomes = map[string]string{
	"end":          "The session was ended.",
	"end-all":      "All sessions were ended.",
	"lock":         "The user was locked, and all their sessions were ended.",
	"unlock":       "The user was unlocked, and can sign in again.",
	"erase":        "The user was erased. Redis drops the last of their data within a minute.",
	"stranger":     "That was done, but this id had no session, and the log showed none. If you meant a particular person, check which id the application has for them.",
	"repeated":     "Nothing more was done: that form had been sent before. This page shows how things stand now.",
	"session-gone": "Nothing was done: that session had already ended, or has a new id. Check the devices below.",
	"not-locked":   "Nothing was done: the user was no longer locked.",
	"token":        "You searched for a token, and whoever holds a live one is signed in as this user. If it came by mail or chat and its device is marked below, end that session.",
}

// outcomeSeal binds an outcome in an address to one user and one sign-in, so that nobody else's link can claim it.
func (r *request) outcomeSeal(userID string) format.Seal {
	return format.Seal(r.staff.SignIn + "\x00" + r.realm + "\x00" + userID)
}

type lockDuration struct {
	Label  string
	Length time.Duration
}

var lockDurations = []lockDuration{
	{"Until someone unlocks them", 0}, {"15 minutes", 15 * time.Minute}, {"1 hour", time.Hour}, {"1 day", 24 * time.Hour}, {"7 days", 7 * 24 * time.Hour},
}

// confirmation is the form that precedes an action.
type confirmation struct {
	Action, UserID string
	Device         device // for "end"
	State          userState
	IsStranger     bool // the store shows no session of this id, which may be the wrong one
	Durations      []lockDuration

	Nonce    string
	ShownAt  session.Time
	Note     string
	Duration lockDuration
	Warning  string // why the form is shown again
}

var errNotLocked = errors.New("the user is not locked")

// readConfirmation returns a new form for the action that a request names, as things stand now.
func (c *Console) readConfirmation(r *request) (*confirmation, error) {
	form := &confirmation{Action: r.PathValue("action"), Nonce: rand.Text(), ShownAt: session.TimeOf(time.Now()), Durations: lockDurations}
	var err error
	form.UserID, err = r.userID()
	if actions[form.Action].run == nil {
		return form, errNoSuchPage
	} else if err = cmp.Or(r.requireActor(), err); err != nil {
		return form, err
	}
	if form.State, err = c.readUserState(r.Context(), r.realm, form.UserID); err == nil && form.Action == "end" {
		form.Device, err = c.readDevice(r, form.UserID)
	} else if err == nil && form.Action == "unlock" && !form.State.IsLocked() {
		err = errNotLocked
	} else if err == nil && form.Action != "unlock" && form.State.NewestLogin == 0 {
		var isKnown bool
		isKnown, err = c.store.HasHadSession(r.Context(), r.realm, form.UserID, c.monitor.index)
		form.IsStranger = !isKnown
	}
	return form, err
}

func (c *Console) confirm(r *request) (page, error) {
	form, err := c.readConfirmation(r)
	return form.page(r, http.StatusOK, err)
}

// page shows the form, unless an error says that there is nothing to confirm.
func (form *confirmation) page(r *request, status int, err error) (page, error) {
	switch {
	case errors.Is(err, errSessionGone), errors.Is(err, session.ErrSessionNotFound):
		return form.outcome(r, "session-gone"), nil
	case errors.Is(err, errNotLocked):
		return form.outcome(r, "not-locked"), nil
	}
	return page{Template: "confirm", Title: actions[form.Action].title, Status: status, Data: form}, err
}

func (form *confirmation) outcome(r *request, key string) page {
	return page{Redirect: userPath(r.realm, form.UserID, "", "done", r.outcomeSeal(form.UserID).Sign(key))}
}

// act runs an action once, and only on the state that its form showed. A form that it refuses comes back with its note.
func (c *Console) act(r *request) (page, error) {
	userID, err := r.userID()
	if err = cmp.Or(r.requireActor(), err); err != nil {
		return page{}, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), pageTimeout) // a second click cancels the first one's request
	defer cancel()
	r.Request = r.WithContext(ctx)
	lease, err := c.awaitLease(ctx, r.caller(), userID, r.PathValue("action")+" "+r.PostFormValue("nonce"))
	if err != nil {
		return page{}, unconfirmed("Nothing was done", err)
	}
	defer lease.release(ctx)
	form, err := c.readConfirmation(r)
	switch {
	case lease.isRepeat && err == nil && !form.stillHolds():
		return form.outcome(r, "repeated"), nil
	case lease.isRepeat:
		return form.success(r), nil
	case err != nil:
		return form.page(r, http.StatusOK, err)
	}

	caller := r.caller()
	if status := form.fill(r, &caller); form.Warning != "" {
		return form.page(r, status, nil)
	}
	switch err := actions[form.Action].run(ctx, c, caller, form); {
	case errors.Is(err, session.ErrLockChanged):
		form.Warning = warnChanged
		form.State, err = c.readUserState(ctx, r.realm, userID)
		return form.page(r, http.StatusConflict, err)
	case errors.Is(err, session.ErrUnavailable):
		c.log.Warn("an action of the console was not confirmed", "action", form.Action, "error", err)
		return page{}, unconfirmed("This may or may not have been done", err)
	case err != nil:
		return form.page(r, http.StatusOK, err)
	}
	lease.markDone(ctx)
	return form.success(r), nil
}

func (form *confirmation) success(r *request) page {
	if form.IsStranger {
		return form.outcome(r, "stranger")
	}
	return form.outcome(r, form.Action)
}

func unconfirmed(title string, err error) *problem {
	return &problem{http.StatusServiceUnavailable, title, "The session store is unavailable. " + explainOutage(err) +
		" Reload this page to send your request again, with its note. That does no harm."}
}

// fill takes what was typed into the form, and sets its Warning and returns a status if the action must not run.
func (form *confirmation) fill(r *request, caller *session.Caller) (status int) {
	form.Note = r.PostFormValue("note")
	chosen := slices.IndexFunc(lockDurations, func(d lockDuration) bool { return d.Length.String() == r.PostFormValue("duration") })
	form.Duration = lockDurations[max(chosen, 0)]

	// The form comes back with the present state, so a change must be reported first or not at all.
	if form.Warning = form.whyStale(r); form.Warning != "" {
		return http.StatusConflict
	}
	var err error
	if caller.Remark, err = session.NewRemark(fmt.Sprintf("%.*s", session.MaxOperatorLength, describe.Line(r.staff.Name)), form.Note); err != nil {
		form.Warning = "Nothing was done: the " + err.Error() + "."
		return http.StatusUnprocessableEntity
	} else if form.Action == "lock" && chosen < 0 {
		form.Warning = "Nothing was done: choose for how long."
		return http.StatusUnprocessableEntity
	} else if form.Action == "lock" && form.State.outlasts(form.ShownAt, form.Duration.Length) {
		form.Warning = "Nothing was done: the user is already locked for longer. To shorten a lock, unlock them first."
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}
