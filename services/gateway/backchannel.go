package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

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

// logoutToken is the provider's word that a session of its own has ended, or all of a subject's.
type logoutToken struct {
	session.Upstream
	id       string
	issuedAt session.Time
}

// verifyLogout does not use go-oidc's VerifyLogout, which insists on exp. Ory Hydra sends none.
func (g *Gateway) verifyLogout(ctx context.Context, raw string) (logoutToken, error) {
	var c claims
	verified, err := g.provider.logoutVerifier.Verify(ctx, raw)
	if err == nil {
		err = verified.Claims(&c)
	}
	if err != nil {
		return logoutToken{}, err
	}
	token := logoutToken{session.Upstream{Issuer: g.Issuer, Subject: c.text("sub"), SID: c.text("sid")}, c.text("jti"), c.time("iat")}
	events, _ := c["events"].(map[string]any)
	switch {
	case events["http://schemas.openid.net/event/backchannel-logout"] == nil, c["nonce"] != nil, token.id == "":
		return token, errors.New("it must have the logout event and a jti, and no nonce")
	case now().Sub(token.issuedAt).Abs() > logoutTokenAge:
		return token, errors.New("its iat is missing, or more than ten minutes from now")
	case c["exp"] != nil && c.time("exp") < now():
		return token, errors.New("it has expired")
	}
	return token, token.Validate()
}

// endUpstream ends what was authenticated before the token was first seen. A repeat therefore
// finishes whatever the first post left undone, and spares every newer login.
func (g *Gateway) endUpstream(ctx context.Context, token logoutToken) error {
	work := fmt.Sprintf("logout %q %q %q %q", g.Issuer, token.id, token.Subject, token.SID)
	seen, err := g.store.TakeLease(ctx, g.app.Caller, store.Attempt{Work: work, Kept: 2 * logoutTokenAge})
	if err != nil {
		return err
	}
	endedAt, kept := seen.FirstAt, flowTime
	if token.SID == "" { // it covers all the user's sessions, so a late delivery must spare those made since it was issued
		endedAt = min(endedAt, token.issuedAt.Add(999*time.Millisecond))
		kept = g.store.Catalog.NotBeforeTime() // its bar takes the place of any from the devices page
	}
	// The bar is for a callback that has yet to make its session.
	barErr := g.store.BarUpstream(ctx, g.app.Caller, token.Upstream, endedAt, kept)
	_, err = g.store.RevokeUpstream(ctx, g.app.Caller, token.Upstream, endedAt)
	return errors.Join(barErr, err)
}
