package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

// maxCallbacks bounds the codes that are being redeemed, and so what forged ones can cost Redis and the provider.
const maxCallbacks = 64

// A provider would call any other code a bad request, and a stranger could thus make it look broken.
const maxCodeBytes = 4096

var codePattern = regexp.MustCompile(`^[ -~]+$`)

// Why a callback makes no session, beside the errors of the store.
var (
	errStale       = errors.New("the sign-in is stale, repeated or another browser's")
	errNotAdmitted = errors.New("no rule admits the user")
	errTooWeak     = errors.New("the authentication does not meet the step-up")
)

// providerError is a failure of the provider, or its refusal of the user.
type providerError struct {
	error
	code string // of OAuth, if the browser has brought one
}

// authResult is what a redeemed code says about a user.
type authResult struct {
	session.Authentication
	identity
	tokens    tokens
	expiresAt session.Time // of the ID token
}

// callback is where the provider sends the browser after a sign-in, and after a sign-out.
func (g *Gateway) callback(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var back string
	if r.URL.RawQuery == "" || g.secrets.open(signOutPurpose, query.Get("state"), &back) {
		g.Cookies.clearSignedOut(w, r)
		g.redirect(w, r, cmp.Or(back, signedOutPath))
		return
	}
	f := flow{Return: "/"}
	var user authResult
	err := errStale
	if g.secrets.open(flowPurpose, query.Get("state"), &f) && g.Cookies.isBoundTo(r, f.Binding) && now().Sub(f.StartedAt) < flowTime {
		// The code can be redeemed only once, so a browser that leaves must not cut the work short.
		ctx := context.WithoutCancel(r.Context())
		if user, err = g.redeemOnce(r.Context(), f, query); err == nil {
			err = g.admit(ctx, w, r, f, user)
		}
	}

	result := "refused"
	failure, isProviders := errors.AsType[providerError](err)
	needsAuthentication := errors.Is(err, session.ErrSessionEnded) || errors.Is(err, errTooWeak)
	switch {
	case err == nil:
		result = "ok"
		g.log.Info("signed in", "user", user.Upstream.Subject, "name", user.Profile.name(user.Upstream.Subject))
		g.redirect(w, r, f.Return)
	case needsAuthentication && !f.Forced:
		result, f.Forced = "retried", true
		g.goToProvider(w, r, f)
	case failure.code == "invalid_scope" && len(g.Scopes) == 0 && !f.NoGroups: // Keycloak also lists the scopes of other clients
		result, f.NoGroups = "retried", true
		g.goToProvider(w, r, f)
	case errors.Is(err, errStale):
		result = "stale"
		g.show(w, r, g.stalePage(f.Return))
	case errors.Is(err, errNotAdmitted):
		g.log.Info("no rule admits a user", "user", user.Upstream.Subject, "name", user.Profile.name(user.Upstream.Subject),
			"hasVerifiedEmail", user.Profile.Email != "", "groupsClaim", g.GroupsClaim, "groups", len(user.Profile.Groups.names()))
		g.show(w, r, g.refusalPage(user.Upstream.Subject, user.Profile, nil, f.Return))
	case isProviders:
		if failure.code != "access_denied" {
			result = "failed"
			g.warn("a sign-in failed at the provider", "error", err)
		}
		g.show(w, r, g.providerErrorPage(failure.code, f.Return))
	case errors.Is(err, context.Canceled):
		return
	case errors.Is(err, session.ErrUnavailable):
		result = "unavailable"
		g.unavailable(w, r, err)
	default:
		g.warn("a sign-in was refused", "error", err)
		g.show(w, r, g.signInRefusedPage(err, user.Profile.name(user.Upstream.Subject), f.Return))
	}
	g.metrics.signIns[result].Inc()
}

// redeemOnce keeps a repeated callback from the provider, which would answer a code's second use by revoking the tokens of its first.
func (g *Gateway) redeemOnce(ctx context.Context, f flow, query url.Values) (authResult, error) {
	switch issuer, code := query.Get("iss"), errorCode.FindString(query.Get("error")); {
	case issuer != "" && issuer != g.Issuer:
		return authResult{}, errStale
	case query.Has("error"):
		return authResult{}, providerError{fmt.Errorf("the provider sent the browser back with the error %q", code), cmp.Or(code, "unknown")}
	case !codePattern.MatchString(query.Get("code")), len(query.Get("code")) > maxCodeBytes, issuer == "" && g.provider.sendsIssuer:
		return authResult{}, errStale
	}
	if err := g.callbacks.Acquire(ctx, 1); err != nil {
		return authResult{}, err
	}
	defer g.callbacks.Release(1)

	ctx = context.WithoutCancel(ctx)
	remaining := flowTime - now().Sub(f.StartedAt) + time.Minute
	attempt := store.Attempt{Work: "sign-in " + f.Nonce, Holder: rand.Text(), Hold: remaining, Kept: remaining}
	lease, err := g.store.TakeLease(ctx, g.app.Caller, attempt)
	if err != nil || !lease.Granted {
		return authResult{}, cmp.Or(err, errStale)
	}
	user, err := g.redeem(ctx, f, query.Get("code"))
	g.provider.count("code", err)
	if err == nil {
		return user, nil
	}
	attempt.Hold, attempt.Kept = 0, 0 // a forged code leaves nothing behind
	_, _ = g.store.TakeLease(ctx, g.app.Caller, attempt)
	if errors.Is(err, errRefused) {
		g.warn("the provider refused a sign-in's code")
		return authResult{}, errStale
	}
	return authResult{}, providerError{error: err}
}

func (g *Gateway) redeem(ctx context.Context, f flow, code string) (p authResult, _ error) {
	answer, err := g.provider.exchange(ctx, code, f.Verifier)
	if err != nil {
		return authResult{}, err
	}
	p.tokens = tokens{Refresh: answer.RefreshToken, ID: idTokenOf(answer)}
	c, err := g.provider.verifyIDToken(ctx, p.tokens.ID)
	if err != nil {
		return authResult{}, err
	} else if c.text("nonce") != f.Nonce {
		return authResult{}, errors.New("the ID token has another sign-in's nonce")
	} else if err := session.ValidateUserID(c.text("sub")); err != nil {
		return authResult{}, fmt.Errorf("the ID token's sub cannot name a user: %w", err)
	}
	p.Upstream = session.Upstream{Issuer: g.Issuer, Subject: c.text("sub"), SID: c.text("sid")}
	p.AuthMethods, p.ACR, p.AuthTime, p.expiresAt = c.authMethods(), c.text("acr"), c.time("auth_time"), c.time("exp")
	if p.tokens.Refresh != "" {
		p.CheckedAt = now()
	}

	// Has the user authenticated during this flow? The provider's times are whole seconds
	// on its own clock, so only their difference is compared with ours.
	age := c.time("iat").Sub(p.AuthTime)
	isFresh := p.AuthTime != 0 && age <= now().Sub(f.StartedAt)+time.Second
	p.AuthenticatedAt = min(cmp.Or(p.AuthTime, f.StartedAt), now())
	if isFresh && f.Forced {
		p.AuthenticatedAt = max(p.AuthenticatedAt, f.StartedAt)
	}
	if isFresh && f.StepUp.MaxAge != nil && age <= consentTime {
		p.SteppedUpAt = now()
	}
	p.Profile, err = g.provider.readProfile(ctx, answer, p.Upstream.Subject, c, false)
	return p, cmp.Or(err, p.Validate())
}
