package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

// logoutTokenAge is how far a logout token's iat may be from now. A token is remembered for as long as it would be accepted.
const logoutTokenAge = 10 * time.Minute

// backchannelLogout takes the provider's word that a user's session there has ended.
func (g *Gateway) backchannelLogout(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "The identity provider posts its logout tokens here.", http.StatusMethodNotAllowed)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	token, err := g.verifyLogout(r.Context(), r.PostFormValue("logout_token"))
	if err != nil {
		g.warn("refusing a back-channel logout", "error", fmt.Sprintf("%.200s", err))
		g.metrics.backchannel["invalid"].Inc()
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintln(w, `{"error":"invalid_request","error_description":"the logout token is not valid; the gateway's log says why"}`)
		return
	}
	if err := g.endUpstream(context.WithoutCancel(r.Context()), token); err != nil {
		g.metrics.backchannel["failed"].Inc()
		g.unavailable(w, r, err)
		return
	}
	g.metrics.backchannel["ok"].Inc()
}

func (g *Gateway) upstreamOf(token *oidc.LogoutToken) session.Upstream {
	return session.Upstream{Issuer: g.Issuer, Subject: token.Subject, SID: token.SessionID}
}

func (g *Gateway) verifyLogout(ctx context.Context, raw string) (*oidc.LogoutToken, error) {
	token, err := g.provider.verifier.VerifyLogout(ctx, raw)
	if err != nil {
		return nil, err
	} else if time.Since(token.IssuedAt).Abs() > logoutTokenAge {
		return nil, errors.New("its iat is missing, or more than ten minutes from now")
	}
	return token, g.upstreamOf(token).Validate()
}

// endUpstream ends what was authenticated before the token was first seen. A repeat therefore
// finishes whatever the first post left undone, and spares every newer login.
func (g *Gateway) endUpstream(ctx context.Context, token *oidc.LogoutToken) error {
	work := fmt.Sprintf("logout %q %q %q %q", g.Issuer, token.TokenID, token.Subject, token.SessionID)
	seen, err := g.store.TakeLease(ctx, g.app.Caller, store.Attempt{Work: work, Kept: 2 * logoutTokenAge})
	if err != nil {
		return err
	}
	endedAt, kept := seen.FirstAt, flowTime
	if token.SessionID == "" { // it covers all the user's sessions, so a late delivery must spare those made since it was issued
		endedAt = min(endedAt, session.TimeOf(token.IssuedAt).Add(999*time.Millisecond))
		kept = g.store.Catalog.NotBeforeTime() // its bar takes the place of any from the devices page
	}
	// The bar is for a callback that has yet to make its session.
	barErr := g.store.BarAuthentication(ctx, g.app.Caller, session.Authentication{Upstream: g.upstreamOf(token)}, endedAt, kept)
	_, err = g.store.RevokeUpstream(ctx, g.app.Caller, g.upstreamOf(token), endedAt)
	return errors.Join(barErr, err)
}
