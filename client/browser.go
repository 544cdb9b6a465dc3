package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// What a browser's cookies open.
const (
	StateUser    = "user"
	StateVisitor = "visitor"
	// StateLate means that the cookie was replaced in the last ten seconds. If it was a visitor's,
	// the view still has that visitor's session.
	StateLate = "late"
	StateNone = "none"
)

// What a request does to its session.
const (
	IntentSave   = "save"
	IntentLogin  = "login"
	IntentRenew  = "renew"
	IntentLogout = "logout"
)

// The outcomes of a commit.
const (
	OutcomeSaved = "saved"
	// OutcomeDropped means that the session had ended or been replaced, so nothing changed.
	OutcomeDropped = "dropped"
	OutcomeRefused = "refused"
)

// What the answer to the browser must do with the cookie.
const (
	CookieKeep  = "keep"
	CookieSet   = "set"
	CookieClear = "clear"
)

// BrowserRead asks what a request's cookies open.
type BrowserRead struct {
	// Cookies holds each value of the session's cookie, as received.
	Cookies []string `json:"cookies,omitempty"`
	// Namespace tells apart applications that share a key's name.
	Namespace string `json:"namespace,omitempty"`
	// SharedLogin accepts the logins of the realm's other applications.
	SharedLogin bool `json:"sharedLogin,omitempty"`
	// NoTouch leaves the idle deadline where it is.
	NoTouch bool `json:"-"`
}

// BrowserView is what a request may see of its session.
type BrowserView struct {
	// State is [StateUser], [StateVisitor], [StateLate] or [StateNone].
	State string `json:"state"`
	// Session is zero if there is none to show.
	Session Session `json:"session"`
	// Cookie is the value that opened Session.
	Cookie string `json:"cookie"`
	// Shared is true if this application is not known to have made the login.
	Shared bool `json:"shared"`
	// Displaced is true if an application's own limit on a user's sessions has ended this one.
	Displaced bool `json:"displaced"`
	// Visit goes into the request's commit. It holds tokens, so never log or store it.
	Visit string `json:"visit"`
}

// BrowserCommit is what a request does to its session. Only Intent is required.
type BrowserCommit struct {
	// Intent is [IntentSave], [IntentLogin], [IntentRenew] or [IntentLogout].
	Intent string `json:"intent"`
	// Visit comes from the request's read, or from its previous commit.
	Visit string `json:"visit,omitempty"`
	// Cookies takes the place of Visit in a request that has not read.
	Cookies []string `json:"cookies,omitempty"`
	// These are as in [BrowserRead].
	SharedLogin bool   `json:"sharedLogin,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	// Nonce makes the commit idempotent. It is a secret of 22 to 255 characters, and two requests
	// must never share one. The default is a random one, which covers the repeats within one call.
	Nonce string `json:"nonce"`

	Set    map[string]any `json:"set,omitempty"`
	Remove []string       `json:"remove,omitempty"`
	// IfVersion, unless zero, makes a save fail with [ErrVersionMismatch] on any other version.
	IfVersion int64 `json:"ifVersion,omitempty"`
	// NoCarry makes a login or a renewal leave the old attributes behind.
	NoCarry bool `json:"-"`
	// NoTouch makes a save leave the idle deadline where it is.
	NoTouch bool `json:"-"`

	// A login needs UserID. A renewal keeps the session's user and policy unless these name others.
	// A renewal for another user begins or ends an impersonation.
	UserID string `json:"userId,omitempty"`
	Policy string `json:"policy,omitempty"`
	// The server cuts the timeouts to the longest that the policy allows.
	IdleTimeoutSeconds     int `json:"idleTimeoutSeconds,omitempty"`
	AbsoluteTimeoutSeconds int `json:"absoluteTimeoutSeconds,omitempty"`
	// LifetimeSeconds stands for both timeouts: the session ends that long after this commit, however often it is read.
	LifetimeSeconds int `json:"lifetimeSeconds,omitempty"`
	// Label is the application's own name for a user's new session; see [Client.Labelled].
	Label string `json:"label,omitempty"`
	// RememberSeconds is how long the application's remember-me cookies last. Revocations are then kept that long.
	RememberSeconds int `json:"rememberSeconds,omitempty"`
	// A login records these, as in [NewSession]. A renewal adds AuthMethods to the session's.
	AuthenticatedAt time.Time `json:"authenticatedAt,omitzero"`
	AuthMethods     []string  `json:"authMethods,omitempty"`
	Upstream        Upstream  `json:"upstream,omitzero"`
	Client          Device    `json:"client,omitzero"`
	// EventAttributes defaults to [EventAttributesNone].
	EventAttributes string `json:"eventAttributes,omitempty"`
	// ResendCookie makes a save answer [CookieSet], and make a session if there is none.
	ResendCookie bool `json:"resendCookie,omitempty"`
}

// BrowserResult is a commit's outcome, and the request's view afterwards.
type BrowserResult struct {
	// Outcome is [OutcomeSaved], [OutcomeDropped] or [OutcomeRefused].
	Outcome string `json:"outcome"`
	// Reason says why the commit was not saved: "ended", "replaced", "user_locked" or "session_limit".
	Reason  string       `json:"reason"`
	Cookie  CookieAction `json:"cookie"`
	State   string       `json:"state"`
	Session Session      `json:"session"`
	Shared  bool         `json:"shared"`
	Visit   string       `json:"visit"`
	// Omitted names the stored attributes that a login or a renewal had no room for.
	Omitted []string `json:"omitted"`
}

// CookieAction says what the answer to the browser must do with the cookie.
type CookieAction struct {
	// Action is [CookieKeep], [CookieSet] or [CookieClear].
	Action string `json:"action"`
	Value  string `json:"value"`
	// MaxAge is the seconds until the absolute deadline, for a cookie that is to outlast the browser.
	MaxAge int `json:"maxAge"`
}

// Err returns nil if the commit was saved. A dropped one is [ErrSessionNotFound], perhaps with [ErrSessionReplaced].
// A refused one is [ErrUserLocked], [ErrSessionLimit] or [ErrSessionEnded].
func (r BrowserResult) Err() error {
	failure := &Error{Status: http.StatusConflict, Code: r.Reason, Detail: fmt.Sprintf("the commit was %s: %s", r.Outcome, r.Reason)}
	switch {
	case r.Outcome == OutcomeSaved:
		return nil
	case r.Outcome == OutcomeDropped:
		failure.Status, failure.Code, failure.replaced = http.StatusNotFound, "session_not_found", r.Reason == "replaced"
	case r.Reason == "user_locked":
		failure.Status = http.StatusForbidden
	case r.Reason == "ended":
		failure.Code = "session_ended"
	}
	return failure
}

// ReadBrowser tells what a request's cookies open. It is for writing an adapter; with net/http, use the middleware.
func (c *Client) ReadBrowser(ctx context.Context, read BrowserRead) (BrowserView, error) {
	return fetchItem[BrowserView](ctx, c, "read", struct {
		BrowserRead
		Touch *bool `json:"touch,omitempty"`
	}{read, falseIf(read.NoTouch)})
}

// CommitBrowser saves, logs in, renews or logs out. A commit that is dropped or refused is no error: see [BrowserResult.Err].
func (c *Client) CommitBrowser(ctx context.Context, commit BrowserCommit) (BrowserResult, error) {
	if err := checkUserID(commit.UserID); err != nil {
		return BrowserResult{}, err
	}
	commit.Nonce = cmp.Or(commit.Nonce, rand.Text())
	result, err := fetchItem[BrowserResult](ctx, c, "commit", struct {
		BrowserCommit
		Carry *bool `json:"carry,omitempty"`
		Touch *bool `json:"touch,omitempty"`
	}{commit, falseIf(commit.NoCarry), falseIf(commit.NoTouch)})
	return result, withAttributeName(err, commit.Set)
}

// WatchBrowser tells whether the session of an open connection, such as a WebSocket, still lives. It returns the id
// to ask about next time, which differs after a change of id, or [ErrSessionNotFound]. With touch it slides the session.
func (c *Client) WatchBrowser(ctx context.Context, sessionID string, touch bool) (string, error) {
	result, err := fetchItem[struct {
		Live      bool   `json:"live"`
		SessionID string `json:"sessionId"`
	}](ctx, c, "watch", map[string]any{"sessionId": sessionID, "touch": touch})
	if err == nil && !result.Live {
		err = &Error{Status: http.StatusNotFound, Code: "session_not_found", Detail: "the session has ended"}
	}
	return result.SessionID, err
}

// Labelled returns up to 16 live sessions that have a [BrowserCommit.Label].
func (c *Client) Labelled(ctx context.Context, label string) ([]Session, error) {
	answer, err := fetch[struct {
		Sessions []Session `json:"sessions"`
	}](ctx, c, request{method: http.MethodGet, path: path("browser", "labelled"), query: url.Values{"label": {label}}})
	return answer.Sessions, err
}

// Lifetime holds the timeouts that a policy grants for the lifetime that an application asks for.
type Lifetime struct {
	Policy                 string `json:"policy"`
	IdleTimeoutSeconds     int    `json:"idleTimeoutSeconds"`
	AbsoluteTimeoutSeconds int    `json:"absoluteTimeoutSeconds"`
	// Warning is a sentence for people, set if the policy grants less than was asked for.
	Warning string `json:"warning"`
}

// CheckLifetime is for an application's start and its health check. An empty policy is the default one.
// It can fail with [ErrUnknownPolicy].
func (c *Client) CheckLifetime(ctx context.Context, policy string, seconds int) (Lifetime, error) {
	query := url.Values{"policy": {cmp.Or(policy, "default")}, "seconds": {strconv.Itoa(seconds)}}
	return fetch[Lifetime](ctx, c, request{method: http.MethodGet, path: path("browser", "lifetime"), query: query})
}

type resultList[T any] struct {
	Results []T `json:"results"`
}

// fetchItem sends a list of one item to a browser operation, and returns that item's result.
func fetchItem[T any](ctx context.Context, c *Client, operation string, item any) (result T, err error) {
	list, err := fetch[resultList[T]](ctx, c, request{
		method: http.MethodPost, path: path("browser", operation), body: map[string][]any{"items": {item}},
		repeatable: true, errorInBody: itemError,
	})
	if err != nil {
		return result, err
	}
	return list.Results[0], nil
}

// itemError returns the error of a list's only item. It also fails if the body is no such list.
func itemError(body []byte) error {
	var list resultList[struct {
		State string   `json:"state"`
		Live  *bool    `json:"live"`
		Error *problem `json:"error"`
	}]
	if json.Unmarshal(body, &list) != nil || len(list.Results) != 1 {
		return errNotSojourn()
	}
	switch result := list.Results[0]; {
	case result.Error != nil:
		return result.Error.asError()
	case result.State == "" && result.Live == nil:
		return errNotSojourn()
	}
	return nil
}
