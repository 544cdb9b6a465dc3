package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/httpconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// The attributes of a gateway's session. Each is sealed, and opens only in a session of the same user.
const (
	identityAttribute = session.GatewayPrefix + "identity"
	tokensAttribute   = session.GatewayPrefix + "tokens"
	stepUpAttribute   = session.GatewayPrefix + "step-up"
)

// maxIDTokenBytes bounds the ID token that is kept. It only serves in the address of the provider's logout,
// which must fit the 4 KiB of headers that nginx reads. Without it, the provider asks the user to confirm.
const maxIDTokenBytes = 2500

// identity is what each check needs of a session.
type identity struct {
	Profile profile `json:"p"`
	// CheckedAt is when the provider last vouched for the user. It is zero if there is no refresh token.
	CheckedAt   session.Time `json:"c,omitzero"`
	ACR         string       `json:"a,omitempty"`
	AuthTime    session.Time `json:"t,omitzero"` // the provider's auth_time, if it gave one
	SteppedUpAt session.Time `json:"s,omitzero"`
}

// tokens is the provider's tokens. The access token is not kept.
type tokens struct {
	Refresh string `json:"r,omitempty"`
	ID      string `json:"i,omitempty"`
}

// visitor is a browser as its cookies show it.
type visitor struct {
	browser.View
	identity
	signedIn bool // so it has a Session and an identity
}

// name is what a page calls the user.
func (p profile) name(subject string) string {
	return cmp.Or(p.Email, p.Username, p.UnverifiedEmail, subject)
}

// sealed returns the patch that sets an attribute.
func (g *Gateway) sealed(attribute, userID string, value any) session.Attributes {
	return session.Setting(attribute, g.secrets.seal(attribute+"\x00"+userID, value))
}

func (g *Gateway) openAttribute(s *session.Session, attribute string, value any) bool {
	return g.secrets.open(attribute+"\x00"+s.UserID, s.Attributes.Text(attribute), value)
}

func (g *Gateway) sealedTokens(userID string, kept tokens) session.Attributes {
	if len(kept.ID) > maxIDTokenBytes {
		kept.ID = ""
	}
	return g.sealed(tokensAttribute, userID, kept)
}

// readVisitor asks Redis alone. A session that no secret of the file opens counts as none.
func (g *Gateway) readVisitor(ctx context.Context, cookies []string, slide bool) (v visitor, err error) {
	if v.View, err = g.browsers.Read(ctx, g.app, cookies, slide); err != nil {
		return visitor{}, err
	}
	v.signedIn = v.State == browser.User && g.openAttribute(v.Session, identityAttribute, &v.identity)
	if v.signedIn {
		httpconn.Trust(ctx)
	}
	return v, nil
}

// errProviderDown means that a session has gone unconfirmed for longer than the grace time.
var errProviderDown = errors.New("the identity provider is unavailable")

// authenticate is readVisitor for a request that the session must vouch for, so it first waits for a refresh that is due.
func (g *Gateway) authenticate(r *http.Request) (visitor, error) {
	isPassive := g.Application != nil && g.Application.IsPassive(r)
	v, err := g.readVisitor(r.Context(), g.Cookies.sessions(r), !isPassive)
	if err != nil || !g.isDue(v) {
		return v, err
	}
	return g.awaitRefresh(r.Context(), v)
}
