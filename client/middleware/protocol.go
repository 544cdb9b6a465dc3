package middleware

import (
	"cmp"
	"net"
	"net/http"

	"github.com/sojourn-sessions/sojourn/client"
)

// rememberAttribute marks a remembered login. A browser does not send its cookie's lifetime,
// so a change of id could not otherwise give the new cookie the same kind.
const rememberAttribute = "go:remember"

// loaded returns the view that Load left in the request. Its context key is the *Sessions, so
// that two of them, with different cookies, do not see each other's.
func (s *Sessions) loaded(r *http.Request) (view *client.BrowserView, loaded bool) {
	view, loaded = r.Context().Value(s).(*client.BrowserView)
	return view, loaded
}

// read returns what Load found, or asks Sojourn about a request that did not go through Load.
func (s *Sessions) read(r *http.Request) (*client.BrowserView, error) {
	if view, loaded := s.loaded(r); loaded {
		return view, nil
	}
	cookies := s.cookies(r)
	if len(cookies) == 0 {
		return &client.BrowserView{State: client.StateNone}, nil
	}
	view, err := s.client.ReadBrowser(r.Context(), client.BrowserRead{Cookies: cookies, SharedLogin: s.options.SharedLogin, NoTouch: s.options.Passive(r)})
	return &view, err
}

// readUser is read for the helpers that need a logged-in user.
func (s *Sessions) readUser(r *http.Request) (*client.BrowserView, error) {
	view, err := s.read(r)
	if err == nil && view.State != client.StateUser {
		return nil, ErrLoginRequired
	}
	return view, err
}

// commit sends a change, updates the view and applies Sojourn's cookie action. With a nil view Sojourn
// reads the cookies itself, which needs no validate scope. A dropped commit is [client.ErrSessionNotFound].
func (s *Sessions) commit(w http.ResponseWriter, r *http.Request, view *client.BrowserView, commit client.BrowserCommit) error {
	if view == nil {
		view = &client.BrowserView{}
		commit.Cookies = s.cookies(r)
	}
	commit.Visit = view.Visit
	commit.SharedLogin = s.options.SharedLogin
	commit.NoTouch = s.options.Passive(r)
	commit.Client = cmp.Or(commit.Client, client.Device{IP: s.options.ClientIP(r), UserAgent: r.UserAgent()})
	commit.EventAttributes = cmp.Or(commit.EventAttributes, s.options.EventAttributes)
	result, err := s.client.CommitBrowser(r.Context(), commit)
	if err != nil {
		return err
	}
	*view = client.BrowserView{State: result.State, Session: result.Session, Visit: result.Visit}
	_, remembered := result.Session.Attributes[rememberAttribute]
	switch action := result.Cookie.Action; {
	case action == client.CookieClear:
		s.setCookie(w, "", -1)
	case action == client.CookieSet && (remembered || s.options.Persistent):
		s.setCookie(w, result.Cookie.Value, result.Cookie.MaxAge)
	case action == client.CookieSet:
		s.setCookie(w, result.Cookie.Value, 0)
	}
	return result.Err()
}

// newCommit translates a session's description. It leaves IdempotencyKey out, since two browsers could bring the same one.
func newCommit(intent string, session client.NewSession) client.BrowserCommit {
	commit := client.BrowserCommit{
		Intent: intent, Set: map[string]any{}, NoCarry: session.NoCarry, UserID: session.UserID, Policy: session.Policy,
		IdleTimeoutSeconds: session.IdleTimeoutSeconds, AbsoluteTimeoutSeconds: session.AbsoluteTimeoutSeconds,
		AuthenticatedAt: session.AuthenticatedAt, AuthMethods: session.AuthMethods, Upstream: session.Upstream,
		Client: session.Client, EventAttributes: session.EventAttributes,
	}
	for name, value := range session.Attributes {
		if value == nil {
			commit.Remove = append(commit.Remove, name)
		} else {
			commit.Set[name] = value
		}
	}
	return commit
}

func peerIP(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // a Unix socket has none
	return host
}
