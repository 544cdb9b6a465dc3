package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Patch changes a session's attributes or its idle timeout.
type Patch struct {
	// Attributes sets each key that it names. A nil value removes the key.
	Attributes map[string]any `json:"attributes"`
	// IdleTimeoutSeconds, unless zero, is the new idle timeout, up to the policy's. The absolute deadline never moves.
	IdleTimeoutSeconds int `json:"idleTimeoutSeconds,omitempty"`
	// IfVersion, unless zero, makes the patch fail with [ErrVersionMismatch] on any other version.
	IfVersion int64 `json:"-"`
}

// Validate returns a token's session and slides its idle deadline.
// An unknown, malformed, expired or revoked token is [ErrSessionNotFound].
func (c *Client) Validate(ctx context.Context, token string) (Session, error) {
	return c.session(ctx, request{method: http.MethodGet, path: path("session"), header: tokenHeader(token)})
}

// Peek is [Client.Validate] without the sliding, for requests that the user did not make, such as polls.
func (c *Client) Peek(ctx context.Context, token string) (Session, error) {
	query := url.Values{"touch": {"false"}}
	return c.session(ctx, request{method: http.MethodGet, path: path("session"), query: query, header: tokenHeader(token)})
}

// Refresh slides the idle deadline now, with an event.
func (c *Client) Refresh(ctx context.Context, token string) (Session, error) {
	return c.session(ctx, request{
		method: http.MethodPost, path: path("session", "refresh"), header: tokenHeader(token), repeatable: true,
	})
}

// Patch changes a token's session, and slides it.
func (c *Client) Patch(ctx context.Context, token string, patch Patch) (Session, error) {
	return c.patch(ctx, path("session"), tokenHeader(token), patch)
}

// Rotate gives a session a new token. The old one works for the grace time, at most five
// minutes, and rotating it again in that time returns the same new token. For a change of
// privilege, use [NewSession.RequireReplaced] instead.
func (c *Client) Rotate(ctx context.Context, token string, grace time.Duration) (Grant, error) {
	body := map[string]int64{"graceSeconds": seconds(grace)}
	return c.grant(ctx, request{method: http.MethodPost, path: path("session", "rotate"), header: tokenHeader(token), body: body})
}

// Logout ends a token's session. One that has already ended is no error.
func (c *Client) Logout(ctx context.Context, token string) error {
	return c.sendNoContent(ctx, request{method: http.MethodDelete, path: path("session"), header: tokenHeader(token), repeatable: true})
}

// Session returns a live session by its id, and does not slide it.
func (c *Client) Session(ctx context.Context, id string) (Session, error) {
	return c.session(ctx, request{method: http.MethodGet, path: path("sessions", id)})
}

// PatchByID changes a session, and does not slide it.
func (c *Client) PatchByID(ctx context.Context, id string, patch Patch) (Session, error) {
	return c.patch(ctx, path("sessions", id), http.Header{}, patch)
}

// Revoke ends any user's session. One that has already ended is no error.
// For an id that came from a browser, use [Client.RevokeUserSession].
func (c *Client) Revoke(ctx context.Context, id string) error {
	return c.sendNoContent(ctx, request{method: http.MethodDelete, path: path("sessions", id), repeatable: true, remarked: true})
}

// Displace is [Client.Revoke] for an application that limits a user's sessions itself.
// The browser's next read then has [BrowserView.Displaced].
func (c *Client) Displace(ctx context.Context, id string) error {
	query := url.Values{"displaced": {"true"}}
	return c.sendNoContent(ctx, request{method: http.MethodDelete, path: path("sessions", id), query: query, repeatable: true, remarked: true})
}

func (c *Client) patch(ctx context.Context, segments []string, header http.Header, patch Patch) (Session, error) {
	if patch.IfVersion != 0 {
		header.Set("If-Match", fmt.Sprintf(`"%d"`, patch.IfVersion))
	}
	if patch.Attributes == nil {
		patch.Attributes = map[string]any{}
	}
	session, err := c.session(ctx, request{method: http.MethodPatch, path: segments, header: header, body: patch})
	return session, withAttributeName(err, patch.Attributes)
}

// session fetches a session. It checks the answer, because a wrong URL that answers 200 to everything
// would otherwise make every token valid.
func (c *Client) session(ctx context.Context, r request) (Session, error) {
	session, err := fetch[Session](ctx, c, r)
	if err == nil && session.ExpiresAt.IsZero() {
		return Session{}, errNotSojourn()
	}
	return session, err
}

func (c *Client) grant(ctx context.Context, r request) (Grant, error) {
	grant, err := fetch[Grant](ctx, c, r)
	if err == nil && grant.Token == "" {
		return Grant{}, errNotSojourn()
	}
	return grant, err
}
