package gateway

import (
	"net/http"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Application is served by the gateway's own process, in place of any upstream.
type Application struct {
	Serve func(http.ResponseWriter, *http.Request, User)
	// IsPassive picks the requests that are no activity, and so do not keep a session alive.
	IsPassive func(*http.Request) bool
}

// User is someone whom the gateway has admitted.
type User struct {
	SessionID session.ID
	// Name is a verified address, or else the subject. A user can choose neither.
	Name   string
	groups groupList
}

// IsInOneOf reports whether the user is in any of some groups.
func (u User) IsInOneOf(groups []string) bool {
	return len(groups) > 0 && Rule{Groups: groups}.admitsGroups(u.groups)
}

func userOf(v visitor) User {
	u := User{SessionID: v.Session.ID, Name: v.Profile.Email, groups: v.Profile.Groups}
	if u.Name == "" {
		u.Name = v.Session.UserID
	}
	return u
}

// guard serves every path that is not the gateway's own, if there is an Application.
func (g *Gateway) guard(w http.ResponseWriter, r *http.Request) {
	if v, ok := g.admitRequest(w, r, r.URL.RequestURI()); ok {
		g.Application.Serve(w, r, userOf(v))
	}
}

// admitRequest answers a request itself unless it is allowed. asked is the address to come back to after a sign-in.
func (g *Gateway) admitRequest(w http.ResponseWriter, r *http.Request, asked string) (visitor, bool) {
	v, verdict, err := g.decide(r, demands{})
	switch {
	case verdict == allowed:
	case verdict == noVerdict:
		g.unavailable(w, r, err)
	case verdict == notAllowed:
		g.show(w, r, g.refusalPage(v.Session.UserID, v.Profile, nil, g.Site.returnAddress(r, asked)))
	case wantsPage(r) && isRepeatable(r):
		g.signIn(w, r, v, flow{Return: g.Site.returnAddress(r, asked)})
	default:
		g.show(w, r, g.signInPage(r, g.Site.returnAddress(r, ""), stepUp{}))
	}
	return v, verdict == allowed
}
