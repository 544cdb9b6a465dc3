package api

import (
	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

// The JSON of a browser's read and commit. huma reads only exported embedded types.

type readListRequest struct {
	Items []readItemRequest `json:"items" minItems:"1" maxItems:"64"`
}

type commitListRequest struct {
	Items []commitItemRequest `json:"items" minItems:"1" maxItems:"64"`
}

// BrowserCookies is what a request brought, and who is asking.
type BrowserCookies struct {
	Cookies     []string `json:"cookies,omitempty" doc:"Each value of the session's cookie, as received. The first 8 different ones count."`
	Namespace   string   `json:"namespace,omitempty" maxLength:"255" doc:"The prefix, before a colon, of the application's attributes. With the key's name it identifies the application."`
	SharedLogin bool     `json:"sharedLogin,omitempty" doc:"Accept the logins of the realm's other applications."`
}

type readItemRequest struct {
	BrowserCookies
	Touch *bool `json:"touch,omitempty" doc:"False leaves the idle deadline where it is."`
}

type commitItemRequest struct {
	Intent string `json:"intent" enum:"save,login,renew,logout" doc:"renew changes the session's id and token without a new login."`
	Nonce  string `json:"nonce" minLength:"22" maxLength:"255" doc:"A random secret: new for each commit, and the same in its repeats."`
	Visit  string `json:"visit,omitempty" doc:"From the request's read, or from its previous commit. Without it, cookies are read first."`
	BrowserCookies
	Set    session.Attributes `json:"set,omitempty" doc:"The attributes to set."`
	Remove []string           `json:"remove,omitempty" doc:"The attributes to remove, unless set names them too."`
	Carry  *bool              `json:"carry,omitempty" doc:"With login or renew: false leaves all of the old session's attributes behind."`
	UserID string             `json:"userId,omitempty" doc:"Required with login."`
	Policy string             `json:"policy,omitempty" doc:"Of a new session; default if absent. With renew, another policy or user gives a new session with new deadlines; another user is an impersonation."`

	IdleTimeoutSeconds     jsonInt `json:"idleTimeoutSeconds,omitempty" minimum:"0" maximum:"9007199254740991" doc:"The session's idle timeout, cut to what the policy allows. One that is longer than the policy's own also moves the absolute deadline out, to longestTimeoutSeconds."`
	AbsoluteTimeoutSeconds jsonInt `json:"absoluteTimeoutSeconds,omitempty" minimum:"0" maximum:"9007199254740991" doc:"Of a new session, and cut likewise. With renew it can only bring the deadline forward."`
	LifetimeSeconds        jsonInt `json:"lifetimeSeconds,omitempty" minimum:"0" maximum:"9007199254740991" doc:"In place of both timeouts: the session ends this long after this commit, however often it is read, and within the policy."`
	Touch                  *bool   `json:"touch,omitempty" doc:"With save: false leaves the idle deadline where it is."`
	Proof
	Remembered
	Labelled
	Client          browserClientRequest `json:"client,omitempty"`
	EventAttributes string               `json:"eventAttributes,omitempty" enum:"none,final,all" doc:"Which values of attributes reach events: none (the default), this namespace's in the end event, or all."`
	IfVersion       *jsonInt             `json:"ifVersion,omitempty" minimum:"1" maximum:"4294967295" doc:"With save: the item fails with version_mismatch unless the session has this version."`
	ResendCookie    bool                 `json:"resendCookie,omitempty" doc:"With save: set the cookie although its token stays, because its lifetime has changed."`
}

type browserClientRequest struct {
	IP        string `json:"ip,omitempty" example:"203.0.113.7" doc:"Cut to 255 bytes."`
	UserAgent string `json:"userAgent,omitempty" example:"Mozilla/5.0" doc:"Cut to 512 bytes."`
}

// BrowserView is what an application may know of a browser.
type BrowserView struct {
	State   browser.State `json:"state,omitempty" enum:"user,visitor,late,none" doc:"Only user means that someone is logged in. late: the cookie has just been replaced."`
	Session *wire.Session `json:"session,omitempty" doc:"In the state late, the visitor as it was before a login, if it was one."`
	Shared  bool          `json:"shared,omitempty" doc:"An application that has stored no login of its own here may build one from the userId."`
	Visit   string        `json:"visit,omitempty" doc:"For the request's next commit. It holds tokens, so never log or store it."`
}

type readResult struct {
	BrowserView
	Displaced bool     `json:"displaced,omitempty" doc:"With none: the session was revoked with displaced=true."`
	Cookie    string   `json:"cookie,omitempty" doc:"The value that opened the session."`
	Error     *Problem `json:"error,omitempty"`
}

type commitResult struct {
	Outcome browser.Outcome `json:"outcome,omitempty" enum:"saved,dropped,refused" doc:"dropped is no error: the request came too late to change anything."`
	Reason  string          `json:"reason,omitempty" doc:"With dropped: ended or replaced. With refused: user_locked, session_limit or ended. More may be added."`
	Cookie  *cookieChange   `json:"cookie,omitempty"`
	Omitted []string        `json:"omitted,omitempty" doc:"The stored attributes that a login or a renewal left behind, because the session had no room for them."`
	BrowserView
	Error *Problem `json:"error,omitempty"`
}

type cookieChange struct {
	Action browser.CookieAction `json:"action" enum:"keep,set,clear"`
	Value  string               `json:"value,omitempty" example:"sjn_3kTq9ZbX0mWc7RanExampleThatOpensNone" doc:"With set."`
	MaxAge int                  `json:"maxAge,omitempty" example:"43200" doc:"With set: the seconds to the absolute deadline, for a cookie that is to outlast the browser."`
}

type readList struct {
	Results []readResult `json:"results"`
}

type commitList struct {
	Results []commitResult `json:"results"`
}
