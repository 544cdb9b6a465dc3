package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/httpconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

var (
	noUser      = problem(http.StatusUnauthorized, "unauthorized", "the request has no live session of a user")
	wrongPolicy = problem(http.StatusForbidden, "forbidden", "the session has another policy")
	lacksMethod = problem(http.StatusForbidden, "forbidden", "the user has not authenticated by the method that is required")
)

// ForwardAuth returns the handler that proxies ask about each request. It needs no API key, because it tells only
// what the holder of the token already knows. It accepts the login of any application of the realm.
// If there is no login page, login is nil.
func (s *Server) ForwardAuth(realm, cookieName string, login *LoginPage) (http.Handler, error) {
	if (&http.Cookie{Name: cookieName}).Valid() != nil { //nolint:gosec // only its name is checked
		return nil, errors.New("--cookie-name must be the name of a cookie, without spaces, = or ;")
	}
	app := browser.Application{Caller: session.Caller{Name: "forward-auth", Realm: realm}, SharedLogin: true}
	endpoint := s.newEndpoint("forwardAuth", validation, func(ctx context.Context, _ call, w http.ResponseWriter, r *http.Request) reply {
		view, err := s.browsers.Read(ctx, app, offeredTokens(r, cookieName), true)
		if err != nil {
			return reply{status: s.problemOf("forwardAuth", err).write(w)}
		} else if view.State != browser.User {
			return reply{status: login.refuse(w, r)}
		}
		httpconn.Trust(ctx)
		return reply{status: allow(w, r, view.Session)}
	})
	endpoint.anyone = &auth.Principal{Caller: app.Caller}
	return endpoint, nil
}

// allow tells the proxy whose session it is, unless that lacks something that the request's path requires.
func allow(w http.ResponseWriter, r *http.Request, found *session.Session) (status int) {
	requirements, _ := cutRequirements(r.URL.Path)
	for _, required := range requirements {
		switch {
		case required.kind == "policy" && required.name != found.Policy:
			return wrongPolicy.write(w)
		case required.kind == "method" && !slices.Contains(found.AuthMethods, required.name):
			return lacksMethod.write(w)
		}
	}

	w.Header()["X-Session-Id"] = []string{string(found.ID)}
	w.Header()["X-Session-Policy"] = []string{found.Policy}
	w.Header()["X-Session-User"] = []string{wire.EscapeHeader(found.UserID)}
	return http.StatusOK
}

// offeredTokens returns the token in the header, else the values of the cookie.
func offeredTokens(r *http.Request, cookieName string) (values []string) {
	if token := r.Header.Get(tokenHeader); token != "" {
		return []string{token}
	}
	for _, cookie := range r.CookiesNamed(cookieName) {
		values = append(values, cookie.Value)
	}
	return values
}

// requirement is one /policy/{name} or /method/{name} at the start of a path.
type requirement struct{ kind, name string }

// cutRequirements splits a path into its requirements and the rest. A typing error in a proxy's settings
// must not open a route to everyone. So a path with an extra slash, without the name, or with /Methods still requires something.
func cutRequirements(path string) (requirements []requirement, rest string) {
	for {
		kind, after, _ := strings.Cut(strings.TrimLeft(path, "/"), "/")
		if strings.EqualFold(kind, "method") || strings.EqualFold(kind, "methods") {
			kind = "method"
		}
		// Envoy appends the browser's path, which may begin with /policy too. A session has only one policy.
		hasPolicy := slices.ContainsFunc(requirements, func(r requirement) bool { return r.kind == "policy" })
		if kind != "method" && (kind != "policy" || hasPolicy) {
			return requirements, path
		}
		name, after, _ := strings.Cut(after, "/")
		requirements, path = append(requirements, requirement{kind, name}), "/"+after
	}
}
