// Package middleware keeps a Sojourn session in a cookie, for net/http.
//
// When Sojourn cannot answer, the request fails with 503: nobody is let in, and nobody
// loses their cookie.
//
// The cookie is SameSite=Lax by default, which is not a complete defence against cross-site request
// forgery. Wrap the application in [http.CrossOriginProtection] too.
package middleware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/sojourn-sessions/sojourn/client"
)

// The errors with which [Sessions.Require] refuses a request.
var (
	ErrLoginRequired = errors.New("sojourn: no user is logged in")
	ErrWrongPolicy   = errors.New("sojourn: the session has another policy")
)

// Options adjusts the middleware. Its zero value is the safe choice.
type Options struct {
	// CookieName defaults to "__Host-session", as forward auth's does. With a Domain the default
	// is "__Secure-session", and with Insecure it is "session".
	CookieName string
	// Domain, such as "example.com", shares the cookie with that domain's subdomains.
	// Each of them can then read and replace it.
	Domain string
	// SameSite defaults to [http.SameSiteLaxMode].
	SameSite http.SameSite
	// Persistent keeps every cookie until its session's absolute deadline, rather than until
	// the browser closes. [Sessions.LoginAndRemember] does so for one login.
	Persistent bool
	// Insecure lets the cookie travel over plain HTTP, for development.
	Insecure bool
	// SharedLogin accepts the logins that the realm's other applications make with the same cookie.
	SharedLogin bool
	// Passive selects the requests that are no activity, such as a page's polling. They keep no session alive.
	Passive func(*http.Request) bool
	// EventAttributes says which events hold the values of a session's attributes.
	// The default is [client.EventAttributesNone].
	EventAttributes string
	// ClientIP returns the address to record in a new session. The default is the peer's,
	// so set it behind a proxy.
	ClientIP func(*http.Request) string
	// OnError answers a request that Load or Require refused. The default is [WriteError].
	OnError func(http.ResponseWriter, *http.Request, error)
}

// Sessions is the middleware and its helpers. It is safe for concurrent use.
type Sessions struct {
	client  *client.Client
	options Options
}

// New returns the middleware, or an error that names a bad option.
func New(c *client.Client, options Options) (*Sessions, error) {
	options.CookieName = cmp.Or(options.CookieName, defaultCookieName(options))
	options.SameSite = cmp.Or(options.SameSite, http.SameSiteLaxMode)
	if err := checkCookie(options); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"", client.EventAttributesNone, client.EventAttributesFinal, client.EventAttributesAll}, options.EventAttributes) {
		return nil, fmt.Errorf(`sojourn: EventAttributes must be "none", "final" or "all", not %q`, options.EventAttributes)
	}
	if options.ClientIP == nil {
		options.ClientIP = peerIP
	}
	if options.Passive == nil {
		options.Passive = func(*http.Request) bool { return false }
	}
	if options.OnError == nil {
		options.OnError = WriteError
	}
	return &Sessions{client: c, options: options}, nil
}

// Load reads the session of the request's cookie, if it has one, for [Sessions.Current].
func (s *Sessions) Load(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, loaded := s.loaded(r); loaded {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Add("Vary", "Cookie")
		view, err := s.read(r)
		if err != nil {
			s.options.OnError(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), s, view)))
	})
}

// Require is [Sessions.Load] for pages that need a logged-in user. If policies are named,
// the session must have one of them.
func (s *Sessions) Require(next http.Handler, policies ...string) http.Handler {
	return s.Load(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch session, _ := s.Current(r); {
		case session.UserID == "":
			s.options.OnError(w, r, ErrLoginRequired)
		case len(policies) > 0 && !slices.Contains(policies, session.Policy):
			s.options.OnError(w, r, ErrWrongPolicy)
		default:
			w.Header().Set("Cache-Control", "no-store")
			next.ServeHTTP(w, r)
		}
	}))
}

// Current returns the session of a request that went through [Sessions.Load] or [Sessions.Require].
// It may be anonymous: a user is logged in only if UserID is set. A visitor's session stays visible
// for ten seconds after a login has replaced it, so that a second click finds its CSRF token.
func (s *Sessions) Current(r *http.Request) (session client.Session, live bool) {
	if view, loaded := s.loaded(r); loaded {
		session = view.Session
	}
	return session, session.ID != ""
}

// WriteError answers with the status that suits an error of this package or of the client,
// and logs the errors that the user did not cause.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	var answer *client.Error
	foreign := errors.As(err, &answer) && answer.Code == "" // such as a proxy's error page
	switch {
	case errors.Is(err, client.ErrSessionReplaced):
		// Not 401: the browser is probably logged in, with a newer cookie than this request's.
		status = http.StatusConflict
	case errors.Is(err, ErrLoginRequired), errors.Is(err, client.ErrSessionNotFound), errors.Is(err, client.ErrSessionEnded):
		status = http.StatusUnauthorized
	case errors.Is(err, ErrWrongPolicy), errors.Is(err, client.ErrUserLocked):
		status = http.StatusForbidden
	case errors.Is(err, client.ErrSessionLimit), errors.Is(err, client.ErrVersionMismatch):
		status = http.StatusConflict
	case errors.Is(err, client.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrRateLimited), foreign,
		errors.Is(err, client.ErrUnauthorized), errors.Is(err, client.ErrForbidden):
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
	}
	if (status >= http.StatusInternalServerError || status == http.StatusRequestEntityTooLarge) && r.Context().Err() == nil {
		slog.ErrorContext(r.Context(), "session request failed", "error", err)
	}
	http.Error(w, http.StatusText(status), status)
}
