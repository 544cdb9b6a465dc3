package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Lock keeps a user from having sessions.
type Lock struct {
	UserID   string    `json:"userId"`
	Reason   string    `json:"reason"`
	LockedAt time.Time `json:"lockedAt"`
	// ExpiresAt is zero if the lock lasts until [Client.UnlockUser].
	ExpiresAt time.Time `json:"expiresAt"`
}

// UserSessions yields a user's live sessions, newest first. An error is the last thing it yields.
func (c *Client) UserSessions(ctx context.Context, userID string) iter.Seq2[Session, error] {
	return paged(ctx, c, path("users", userID, "sessions"), func(p page) []Session { return p.Sessions })
}

// RevokeAll ends all of a user's sessions in one step, and returns how many there were.
func (c *Client) RevokeAll(ctx context.Context, userID string) (int, error) {
	return c.revoked(ctx, request{method: http.MethodDelete, path: path("users", userID, "sessions")})
}

// RevokeOthers is [Client.RevokeAll] but for the session keepID, as after a change of password.
func (c *Client) RevokeOthers(ctx context.Context, userID, keepID string) (int, error) {
	query := url.Values{"except": {keepID}}
	return c.revoked(ctx, request{method: http.MethodDelete, path: path("users", userID, "sessions"), query: query})
}

// RevokeUserSession ends a session if it is live and that user's, and is otherwise [ErrSessionNotFound].
func (c *Client) RevokeUserSession(ctx context.Context, userID, id string) error {
	return c.sendNoContent(ctx, request{method: http.MethodDelete, path: path("users", userID, "sessions", id), remarked: true})
}

// RevokeUpstream ends the sessions that came from a login at an identity provider, and returns how many there were.
// They must match Subject, SID or both, whichever are given.
func (c *Client) RevokeUpstream(ctx context.Context, upstream Upstream) (int, error) {
	query := url.Values{"issuer": {upstream.Issuer}}
	if upstream.Subject != "" {
		query.Set("subject", upstream.Subject)
	}
	if upstream.SID != "" {
		query.Set("sid", upstream.SID)
	}
	return c.revoked(ctx, request{method: http.MethodDelete, path: path("upstream", "sessions"), query: query})
}

// LockUser ends all of a user's sessions and refuses new ones, in one step, and returns how
// many it ended. A zero duration lasts until [Client.UnlockUser]. It never shortens a lock.
func (c *Client) LockUser(ctx context.Context, userID, reason string, duration time.Duration) (int, error) {
	body := struct {
		Reason          string `json:"reason,omitempty"`
		DurationSeconds int64  `json:"durationSeconds,omitempty"`
	}{reason, seconds(duration)}
	return c.revoked(ctx, request{method: http.MethodPut, path: path("users", userID, "lock"), body: body})
}

// UserLock returns a user's lock, or [ErrNotFound].
func (c *Client) UserLock(ctx context.Context, userID string) (Lock, error) {
	return fetch[Lock](ctx, c, request{method: http.MethodGet, path: path("users", userID, "lock")})
}

// UnlockUser lets a user log in again. A user who is not locked is no error.
func (c *Client) UnlockUser(ctx context.Context, userID string) error {
	return c.sendNoContent(ctx, request{method: http.MethodDelete, path: path("users", userID, "lock"), remarked: true})
}

// Locks yields the locks in force, newest first. An error is the last thing it yields.
func (c *Client) Locks(ctx context.Context) iter.Seq2[Lock, error] {
	return paged(ctx, c, path("locks"), func(p page) []Lock { return p.Locks })
}

// EraseUser ends all of a user's sessions, returns how many there were, and takes the user's attributes, addresses,
// user agents and notes out of the log. A lock stays, without its reason. After [ErrUnavailable], call it again.
func (c *Client) EraseUser(ctx context.Context, userID string) (int, error) {
	return c.revoked(ctx, request{method: http.MethodDelete, path: path("users", userID)})
}

func (c *Client) revoked(ctx context.Context, r request) (int, error) {
	r.remarked = true
	answer, err := fetch[struct {
		Revoked *int `json:"revoked"`
	}](ctx, c, r)
	if err != nil {
		return 0, err
	}
	if answer.Revoked == nil {
		return 0, errNotSojourn()
	}
	return *answer.Revoked, nil
}
