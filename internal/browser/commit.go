package browser

import (
	"cmp"
	"context"
	"errors"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

// Outcome says what became of a commit.
type Outcome string

// The outcomes.
const (
	Saved   Outcome = "saved"
	Dropped Outcome = "dropped" // the session has ended or been replaced; that is no error
	Refused Outcome = "refused" // the login is not allowed
)

// CookieAction is what the application must do to the browser's cookie.
type CookieAction string

// The actions. The value to set is the cookie of the result's visit.
const (
	Keep  CookieAction = "keep"
	Set   CookieAction = "set"
	Clear CookieAction = "clear"
)

// Result is a commit's outcome, and the request's view afterwards.
type Result struct {
	Outcome Outcome
	Reason  string // unless it was saved
	Cookie  CookieAction
	Omitted []string // the attributes that did not carry over, for lack of room
	View
}

// commit is one request on its way to the store.
type commit struct {
	Request
	Protocol
	app   Application
	visit Visit
}

// Commit carries out a valid request. It is safe to repeat after any error.
func (p Protocol) Commit(ctx context.Context, app Application, visit Visit, request Request) (Result, error) {
	app.SharedLogin = app.SharedLogin || visit.SharedLogin
	c := &commit{Request: request, Protocol: p, app: app, visit: visit}
	if visit.State.isLive() && c.Attributes.HasKeyWith(visit.Cookie()) {
		return Result{}, session.Errorf(session.ErrInvalid, "an attribute's name holds the session's token, which lists and events would show")
	}
	c.Attributes = seal(c.Attributes, visit.Cookies, visit.Cookie())
	result, err := c.run(ctx, plan(visit, &request))
	if errors.Is(err, session.ErrTooLarge) && c.Intent != Save && visit.Cookie() != "" {
		result, err = c.runWithoutExcess(ctx, err)
	}
	switch {
	case errors.Is(err, session.ErrReplaced):
		c.visit.State = Late
		return c.unchanged(ctx, Dropped, "replaced")
	case errors.Is(err, session.ErrSessionNotFound):
		return c.dropped(ended), nil
	case errors.Is(err, session.ErrUserLocked):
		return c.unchanged(ctx, Refused, "user_locked")
	case errors.Is(err, session.ErrSessionLimit):
		return c.unchanged(ctx, Refused, "session_limit")
	case errors.Is(err, session.ErrSessionEnded):
		return c.unchanged(ctx, Refused, "ended")
	}
	return result, err
}

// runWithoutExcess repeats a login or a renewal without the largest stored values, which must not keep a user out.
func (c *commit) runWithoutExcess(ctx context.Context, tooLarge error) (Result, error) {
	old, err := c.Store.Validate(ctx, c.app.Caller, tokenOf(c.visit.Cookie()), false)
	if err != nil {
		return Result{}, cmp.Or(session.KeepUnavailable(err), tooLarge)
	}
	omitted := old.Attributes.Excess(c.Attributes)
	c.Attributes += session.Removing(omitted)
	result, err := c.run(ctx, plan(c.visit, &c.Request))
	result.Omitted = omitted
	return result, err
}

func (c *commit) run(ctx context.Context, step step) (Result, error) {
	switch step {
	case doNothing:
		return Result{Outcome: Saved, Cookie: Keep, View: View{State: None, Visit: c.visit}}, nil
	case drop:
		if c.visit.State == Late {
			return Result{}, session.ErrReplaced // as if the store had found it out
		}
		return c.unchanged(ctx, Dropped, "ended")
	case patch:
		return c.patch(ctx)
	case renew:
		renewal := store.Renewal{
			Change: c.change(), DropAttributes: c.DropAttributes, MaxSecondsLeft: c.AbsoluteTimeoutSeconds, Authentication: c.addedAuthentication(),
			Label: c.Label,
		}
		if err := renewal.Authentication.Validate(); err != nil {
			return Result{}, err
		}
		created, err := c.Store.Renew(ctx, c.app.Caller, tokenOf(c.visit.Cookie()), renewal)
		return c.granted(ctx, created, err)
	case logOut:
		return c.logOut(ctx)
	default:
		return c.create(ctx, step)
	}
}

// dropped returns the result of a request that found no live session. If the visit's state is Late or
// ended, only a login can set a cookie in a later commit of the same request.
func (c *commit) dropped(state State) Result {
	result := Result{Outcome: Dropped, Reason: "ended", Cookie: Keep, View: View{State: None, Visit: c.visit}}
	result.Visit.State = state
	if state == Late {
		result.Reason = "replaced"
		result.State = Late
	}
	return result
}

// unchanged returns the result of a request that has left the browser with the session that it had.
func (c *commit) unchanged(ctx context.Context, outcome Outcome, reason string) (Result, error) {
	view, err := c.Read(ctx, c.app, c.visit.Cookies, false)
	view.Visit = c.visit
	return Result{Outcome: outcome, Reason: reason, Cookie: Keep, View: view}, err
}

func (c *commit) change() store.Change {
	return store.Change{
		Attributes: c.Attributes, IdleTimeoutSeconds: cmp.Or(c.IdleTimeoutSeconds, c.LifetimeSeconds), LifetimeSeconds: c.LifetimeSeconds,
		Browser: true, Passive: c.Passive, Privacy: c.Privacy, IdempotencyKey: c.Nonce, SameRequest: true,
	}
}

// addedAuthentication is the request's authentication, with the session's methods before any new ones.
func (c *commit) addedAuthentication() session.Authentication {
	added := c.Authentication
	if len(added.AuthMethods) > 0 {
		added.AuthMethods = session.Distinct(c.visit.AuthMethods, added.AuthMethods)
	}
	return added
}

func (c *commit) patch(ctx context.Context) (Result, error) {
	cookie, change := c.visit.Cookie(), c.change()
	if c.IfVersion != 0 {
		change.Versions = []int64{c.IfVersion}
	}
	patched, err := c.Store.Patch(ctx, c.app.Caller, tokenOf(cookie), change)
	if err != nil {
		return Result{}, err
	}
	result := Result{Outcome: Saved, Cookie: Keep, View: c.app.show(cookie, patched)}
	result.Visit.Cookies = c.visit.Cookies
	if c.ResendCookie {
		result.Cookie = Set
	}
	return result, nil
}

// create takes the steps createVisitor, logIn and changePrivilege.
func (c *commit) create(ctx context.Context, step step) (Result, error) {
	login := store.Login{
		UserID: c.UserID, Client: c.Client, Attributes: c.Attributes, Privacy: c.Privacy, IdempotencyKey: c.Nonce,
		DropAttributes: c.DropAttributes || c.visit.Hidden, Browser: true,
		Origin: session.Origin{Application: c.app.Name, Namespace: c.app.Namespace, Authentication: c.Authentication},
	}
	if step != createVisitor && c.visit.Cookie() != "" {
		login.Replaces = new(tokenOf(c.visit.Cookie()))
		login.Origin.FinalPrefixes = c.visit.FinalPrefixes
	}
	policyName := cmp.Or(c.Policy, session.DefaultPolicyName)
	if step == changePrivilege {
		login.UserID = cmp.Or(c.UserID, c.visit.UserID)
		login.RequireReplaced = true
		policyName = cmp.Or(c.Policy, c.visit.Policy)
		if login.UserID == c.visit.UserID {
			login.Origin.Authentication = c.addedAuthentication()
		}
	}
	if login.UserID != "" {
		login.Origin.Label = c.Label
	}
	policy, err := c.Store.Catalog.Policy(ctx, policyName)
	if err = cmp.Or(err, login.Origin.Validate()); err != nil {
		return Result{}, err
	}
	login.Policy = policy.WithTimeouts(cmp.Or(c.IdleTimeoutSeconds, c.LifetimeSeconds), cmp.Or(c.AbsoluteTimeoutSeconds, c.LifetimeSeconds))

	created, err := c.Store.Create(ctx, c.app.Caller, login)
	if err == nil && step == logIn && login.Replaces != nil {
		// A Set-Cookie reaches only one of the browser's cookies, and any other could log it in again.
		for _, cookie := range c.visit.Cookies[1:] {
			err = cmp.Or(err, c.Store.LogoutAtLogin(ctx, c.app.Caller, tokenOf(cookie), ""))
		}
		if err == nil && !created.Carried {
			err = c.endRenewed(ctx, *login.Replaces)
		}
	}
	return c.granted(ctx, created, err)
}

// endRenewed handles a login whose old session was renewed in parallel. The renewal's cookie may still reach
// the browser, so the renewed session must end. If the renewal came before the login's read and the user is the same,
// the login is more likely a second browser's, and the first one stays logged in.
func (c *commit) endRenewed(ctx context.Context, old session.Token) error {
	if !c.visit.State.isLive() {
		return c.Store.LogoutAtLogin(ctx, c.app.Caller, old, c.UserID)
	}
	return c.Store.LogoutAtLogin(ctx, c.app.Caller, old, "")
}

// granted returns the result of a step that has given the browser a new token.
func (c *commit) granted(ctx context.Context, created store.Created, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	cookie, made := created.Token.Reveal(), created.Session
	if resealed := reseal(made.Attributes, c.visit.Cookie(), cookie); resealed != "" {
		if made, err = c.Store.Patch(ctx, c.app.Caller, created.Token, store.Change{Attributes: resealed, SameRequest: true}); err != nil {
			return Result{}, err
		}
	}
	return Result{Outcome: Saved, Cookie: Set, View: c.app.show(cookie, made)}, nil
}

// logOut clears the cookie only if it has ended something. Otherwise the browser may hold a newer cookie by now.
func (c *commit) logOut(ctx context.Context) (Result, error) {
	switch endedAny, err := c.endAll(ctx, c.visit.Cookies); {
	case err != nil:
		return Result{}, err
	case endedAny:
		return Result{Outcome: Saved, Cookie: Clear, View: View{State: None, Visit: Visit{State: None}}}, nil
	case c.visit.State.isLive():
		return c.dropped(ended), nil
	}
	return c.dropped(c.visit.State), nil
}

func (c *commit) endAll(ctx context.Context, cookies []string) (endedAny bool, err error) {
	for _, cookie := range cookies {
		ended, failure := c.Store.Logout(ctx, c.app.Caller, tokenOf(cookie))
		endedAny = endedAny || ended
		err = cmp.Or(err, failure)
	}
	return endedAny, err
}
