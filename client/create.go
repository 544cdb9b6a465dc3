package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"
)

// NewSession describes a session to create. Every field is optional.
type NewSession struct {
	// UserID is empty for an anonymous session.
	UserID     string         `json:"userId,omitempty"`
	Policy     string         `json:"policy,omitempty"`
	Attributes map[string]any `json:"attributes,omitempty"`
	Client     Device         `json:"client,omitzero"`
	// The timeouts take the place of the policy's, up to its [Rules.LongestTimeoutSeconds].
	IdleTimeoutSeconds     int `json:"idleTimeoutSeconds,omitempty"`
	AbsoluteTimeoutSeconds int `json:"absoluteTimeoutSeconds,omitempty"`
	// These say when and how the user authenticated, as in [Session]. AuthenticatedAt defaults to now. Give it for
	// a remember-me cookie: if the user has been locked or revoked since then, the error is [ErrSessionEnded].
	AuthenticatedAt time.Time `json:"authenticatedAt,omitzero"`
	AuthMethods     []string  `json:"authMethods,omitempty"`
	Upstream        Upstream  `json:"upstream,omitzero"`
	// EventAttributes says which events hold the attributes' values. The default is [EventAttributesAll].
	EventAttributes string `json:"eventAttributes,omitempty"`
	// Replaces is the token that the user held until this login. Its session ends, and its
	// attributes carry over if it was anonymous or the same user's.
	Replaces string `json:"replaces,omitempty"`
	// RequireReplaced makes the create fail with [ErrSessionNotFound] unless Replaces is live.
	// Set it for a change of privilege, which must not log a revoked user in again.
	RequireReplaced bool `json:"requireReplaced,omitempty"`
	// NoCarry leaves the replaced session's attributes behind.
	NoCarry bool `json:"-"`
	// IdempotencyKey is a secret of 22 to 255 characters. For five minutes, every create with the
	// same key and user gets the first one's session and token, or [ErrSessionEnded].
	// The default is a random key, which covers only the repeats within one call.
	// Never derive it from what a browser sends: two browsers could then be given one session.
	IdempotencyKey string `json:"-"`
}

// Create starts a session. It can fail with [ErrUserLocked], [ErrSessionLimit] or [ErrUnknownPolicy].
// After [ErrUnavailable], call it again with the same [NewSession.IdempotencyKey].
func (c *Client) Create(ctx context.Context, session NewSession) (Grant, error) {
	if err := checkUserID(session.UserID); err != nil {
		return Grant{}, err
	}
	if strings.ContainsFunc(session.IdempotencyKey, isControl) {
		return Grant{}, invalid("the idempotency key holds a control character")
	}
	if session.Replaces != "" {
		session.Replaces = sanitizeToken(session.Replaces)
	}
	body := struct {
		NewSession
		Carry *bool `json:"carry,omitempty"`
	}{session, falseIf(session.NoCarry)}
	header := http.Header{"Idempotency-Key": {cmp.Or(session.IdempotencyKey, rand.Text())}}
	grant, err := c.grant(ctx, request{method: http.MethodPost, path: path("sessions"), header: header, body: body, repeatable: true})
	return grant, withAttributeName(err, session.Attributes)
}

// LoginKey returns a random [NewSession.IdempotencyKey], whatever its arguments are. A key derived from them
// would give the owner's session to anyone who planted the old token and knows the password.
//
// Deprecated: Leave IdempotencyKey empty. [Client.CommitBrowser] and the middleware handle a double click.
func (c *Client) LoginKey(oldToken, userID, policy string) string { return rand.Text() }

// ForeignSession describes another system's session. Only Token is required.
type ForeignSession struct {
	// Token is that system's credential: 16 to 512 cookie-safe characters, not beginning "sjn_".
	Token      string         `json:"token"`
	UserID     string         `json:"userId,omitempty"`
	Policy     string         `json:"policy,omitempty"`
	Attributes map[string]any `json:"attributes,omitempty"`
	Client     Device         `json:"client,omitzero"`
	// CreatedAt is when the session began. The absolute deadline counts from it.
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// LastSeenAt is when it was last used. The idle deadline counts from it.
	LastSeenAt time.Time `json:"lastSeenAt,omitzero"`
	// These are as in [BrowserCommit].
	Label           string `json:"label,omitempty"`
	Namespace       string `json:"namespace,omitempty"`
	LifetimeSeconds int    `json:"lifetimeSeconds,omitempty"`
	RememberSeconds int    `json:"rememberSeconds,omitempty"`
	// IdleTimeoutSeconds is as in [NewSession].
	IdleTimeoutSeconds int `json:"idleTimeoutSeconds,omitempty"`
	// These are as in [NewSession]. AuthenticatedAt defaults to CreatedAt.
	AuthenticatedAt time.Time `json:"authenticatedAt,omitzero"`
	AuthMethods     []string  `json:"authMethods,omitempty"`
	Upstream        Upstream  `json:"upstream,omitzero"`
	EventAttributes string    `json:"eventAttributes,omitempty"`
}

// Import makes another system's token open a session, so that the browser's cookie need not change.
// A repeat returns the session unchanged, or [ErrSessionEnded] once it has ended. It can also fail
// with [ErrTokenInUse], and as [Client.Create] can.
func (c *Client) Import(ctx context.Context, session ForeignSession) (Session, error) {
	if err := checkUserID(session.UserID); err != nil {
		return Session{}, err
	}
	answer, err := fetch[struct {
		Session Session `json:"session"`
	}](ctx, c, request{method: http.MethodPost, path: path("sessions", "import"), body: session, repeatable: true})
	if err == nil && answer.Session.ExpiresAt.IsZero() {
		return Session{}, errNotSojourn()
	}
	return answer.Session, withAttributeName(err, session.Attributes)
}

// checkUserID refuses bytes that encoding/json would replace, which would give two users one id.
func checkUserID(userID string) error {
	if !utf8.ValidString(userID) {
		return invalid("the user id is not UTF-8")
	}
	return nil
}

// CancelImport ends another system's token: it logs out the session that the token was imported as, if any,
// and makes [Client.Import] refuse it for at least 24 hours. Call it before that system logs the token out.
func (c *Client) CancelImport(ctx context.Context, token string) error {
	body := map[string]string{"token": token}
	return c.sendNoContent(ctx, request{
		method: http.MethodPost, path: path("sessions", "import", "cancel"), body: body, repeatable: true, remarked: true,
	})
}
