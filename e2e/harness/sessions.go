package harness

import (
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// Session is a session as the API shows it.
type Session struct {
	ID, UserID, Policy                                  string
	Version, IdleTimeoutSeconds                         int
	CreatedAt, LastSeenAt, ExpiresAt, AbsoluteExpiresAt time.Time
	Client                                              struct{ IP, UserAgent string }
	Attributes                                          Attributes

	Realm, Application, Impersonator string
	AuthenticatedAt                  time.Time
	Spare                            bool
	WithheldAttributes               []string
	AuthMethods                      []string
	Upstream                         struct{ Issuer, Subject, SID string }
}

// WithoutSliding clears what a validation may change without an event.
func (s Session) WithoutSliding() Session {
	s.LastSeenAt, s.ExpiresAt = time.Time{}, time.Time{}
	return s
}

// Attributes holds each value's JSON text, exactly as it came.
type Attributes map[string]string

// UnmarshalJSON reads an object without interpreting its values.
func (a *Attributes) UnmarshalJSON(data []byte) error {
	var raw map[string]json.RawMessage
	err := json.Unmarshal(data, &raw)
	*a = Attributes{}
	for key, value := range raw {
		(*a)[key] = string(value)
	}
	return err
}

// Grant is the answer to a create or a rotation.
type Grant struct {
	Token   string
	Session Session
	Carried bool
}

// Session requires 200 and returns the session.
func (r Response) Session() Session {
	r.t.Helper()
	return Decode[Session](r, http.StatusOK)
}

// Rotated requires 200 and returns a rotation's answer.
func (r Response) Rotated() Grant {
	r.t.Helper()
	return Decode[Grant](r, http.StatusOK)
}

// Revoked requires 200 and returns how many sessions a revoke-all or a lock ended.
func (r Response) Revoked() int {
	r.t.Helper()
	return Decode[struct{ Revoked int }](r, http.StatusOK).Revoked
}

// UserPath returns /v1/users/{userId}, escaped.
func UserPath(user string) string { return "/v1/users/" + url.PathEscape(user) }

// Create asks for a session.
func (c Client) Create(body any) Response {
	c.t.Helper()
	return c.Post("/v1/sessions", body)
}

// Login requires a new session.
func (c Client) Login(body any) Grant {
	c.t.Helper()
	return Decode[Grant](c.Create(body), http.StatusCreated)
}

// Validate validates a token, which slides its session.
func (c Client) Validate(token string) Response {
	c.t.Helper()
	return c.Do(Request{Method: http.MethodGet, Path: "/v1/session", Token: token})
}

// Peek validates a token with touch=false.
func (c Client) Peek(token string) Response {
	c.t.Helper()
	return c.Do(Request{Method: http.MethodGet, Path: "/v1/session?touch=false", Token: token})
}

// Refresh slides a session now.
func (c Client) Refresh(token string) Response {
	c.t.Helper()
	return c.Do(Request{Method: http.MethodPost, Path: "/v1/session/refresh", Token: token})
}

// Patch sets and removes attributes.
func (c Client) Patch(token string, attributes any) Response {
	c.t.Helper()
	return c.Do(Request{Method: http.MethodPatch, Path: "/v1/session", Token: token, Body: Object{"attributes": attributes}})
}

// Rotate asks for a new token.
func (c Client) Rotate(token string, graceSeconds int) Response {
	c.t.Helper()
	return c.Do(Request{Method: http.MethodPost, Path: "/v1/session/rotate", Token: token, Body: Object{"graceSeconds": graceSeconds}})
}

// Logout ends a session.
func (c Client) Logout(token string) Response {
	c.t.Helper()
	return c.Do(Request{Method: http.MethodDelete, Path: "/v1/session", Token: token})
}

// Lock is a lock as the API shows it.
type Lock struct {
	UserID, Reason      string
	LockedAt, ExpiresAt time.Time
}

// Locks returns all the locks in force, newest first.
func (c Client) Locks() []Lock {
	c.t.Helper()
	var locks []Lock
	for _, page := range c.Pages("/v1/locks?limit=1000") {
		locks = append(locks, page.Locks...)
	}
	return locks
}

// Page is a page of a user's sessions or events, or of the locks.
type Page struct {
	Sessions   []Session
	Events     []Event
	Locks      []Lock
	NextCursor string

	CompleteSince time.Time
}

// Pages follows nextCursor to the end, from a path that has a query.
func (c Client) Pages(path string) []Page {
	c.t.Helper()
	pages := []Page{Decode[Page](c.Get(path), http.StatusOK)}
	for cursor := pages[0].NextCursor; cursor != ""; cursor = pages[len(pages)-1].NextCursor {
		pages = append(pages, Decode[Page](c.Get(path+"&cursor="+url.QueryEscape(cursor)), http.StatusOK))
	}
	return pages
}

// Sessions returns all of a user's live sessions, newest first.
func (c Client) Sessions(user string) []Session {
	c.t.Helper()
	var sessions []Session
	for _, page := range c.Pages(UserPath(user) + "/sessions?limit=1000") {
		sessions = append(sessions, page.Sessions...)
	}
	return sessions
}
