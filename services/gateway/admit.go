package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// refusals turns the reasons of a commit that was not saved back into errors.
var refusals = map[string]error{"user_locked": session.ErrUserLocked, "session_limit": session.ErrSessionLimit}

// admit gives a browser the session that an authResult entitles it to.
func (g *Gateway) admit(ctx context.Context, w http.ResponseWriter, r *http.Request, f flow, p authResult) error {
	if !g.Rule.admits(p.Profile) {
		return errNotAdmitted
	} else if !f.StepUp.isMetBy(p.identity, p.AuthenticatedAt) {
		return errTooWeak
	}
	v, err := g.readVisitor(ctx, g.Cookies.sessions(r), false)
	if err != nil {
		return err
	}
	user := p.Upstream.Subject
	attributes := g.sealed(identityAttribute, user, p.identity) + g.sealedTokens(user, p.tokens) +
		session.Setting(session.AuthTimeAttribute, fmt.Sprint(p.AuthTime))
	if err := attributes.Validate(); err != nil {
		return err
	}

	// Another tab has signed in by the same authentication. Its cookie stays, so that its requests and streams go on.
	isSame := v.signedIn && v.Session.Upstream == p.Upstream && v.AuthTime == p.AuthTime && v.ACR == p.ACR
	if isSame && !f.Forced && (v.CheckedAt == 0) == (p.CheckedAt == 0) {
		saved, err := g.browsers.Commit(ctx, g.app, v.Visit, browser.Request{Intent: browser.Save, Attributes: attributes})
		if err != nil || saved.Outcome == browser.Saved {
			return err
		}
	}

	// Tabs whose callbacks overlap all send the browser's oldest binding cookie. With it, they are repeats of one login.
	nonce := fmt.Sprint(g.Cookies.bindings(r)[0].Value, v.Visit.Cookie(), p.Upstream, p.AuthTime, p.ACR, f.Forced)
	request := browser.Request{
		Intent: browser.Login, Nonce: nonce, UserID: user, Policy: g.Policy, Authentication: p.Authentication,
		Attributes: attributes, DropAttributes: true, Privacy: session.Privacy{Private: true},
		Client: session.NewClient(g.clientAddress(r), r.UserAgent()),
	}
	if p.CheckedAt == 0 {
		if request.AbsoluteTimeoutSeconds, err = g.lifetimeWithoutRefresh(ctx, p); err != nil {
			return err
		}
	}
	made, err := g.logIn(ctx, v.Visit, request)
	if err != nil {
		return err
	}
	g.Cookies.set(w, g.Cookies.name, made.Visit.Cookie(), made.Session.AbsoluteExpiresAt.Sub(made.Session.CreatedAt))
	g.Cookies.clearSignedOut(w, r)
	return nil
}

// logIn refuses an authentication whose session at the provider has been ended. A logout first bars that session and then
// revokes. So a logout that the first look misses either finds the new session, or is seen by the second look.
func (g *Gateway) logIn(ctx context.Context, visit browser.Visit, request browser.Request) (browser.Result, error) {
	if barred, err := g.store.IsBarred(ctx, g.Realm, request.Authentication, request.Attributes); err != nil || barred {
		return browser.Result{}, cmp.Or(err, session.ErrSessionEnded)
	}
	made, err := g.browsers.Commit(ctx, g.app, visit, request)
	if made.Reason == "ended" { // perhaps it was taken for a repeat of a login whose session has timed out since
		request.Nonce = rand.Text()
		made, err = g.browsers.Commit(ctx, g.app, visit, request)
	}
	if err != nil || made.Outcome != browser.Saved {
		return made, cmp.Or(err, refusals[made.Reason], session.ErrSessionEnded)
	}
	barred, err := g.store.IsBarred(ctx, g.Realm, request.Authentication, request.Attributes)
	if barred {
		err = cmp.Or(g.store.RevokeRefused(ctx, g.app.Caller, made.Session.ID), session.ErrSessionEnded)
	}
	return made, err
}

// lifetimeWithoutRefresh ends a session with its ID token, since nothing would otherwise tell that the user has been disabled.
func (g *Gateway) lifetimeWithoutRefresh(ctx context.Context, p authResult) (seconds int, _ error) {
	g.warnNoRefresh.Do(func() {
		g.log.Warn("the provider gave no refresh token, so sessions last only as long as their ID tokens; many providers, but not Google or Keycloak, need offline_access in --scope")
	})
	policy, err := g.store.Catalog.Policy(ctx, g.Policy)
	if err != nil {
		return 0, err
	}
	return min(policy.AbsoluteTimeoutSeconds, max(1, int(p.expiresAt.Sub(now())/time.Second))), nil
}
