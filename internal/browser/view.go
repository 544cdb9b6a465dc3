// Package browser decides what a browser gets: which of its cookies counts, what an application may see
// of the session, and what a request's intent does to the store and to the cookie. docs/browser.md
// describes the behaviour. The decisions are pure functions, in view.go and plan.go.
package browser

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// maxCookies bounds the validations that one request can cause.
const maxCookies = 8

// State says what a browser's cookies open.
type State string

// The states, from the lowest rank to the highest.
const (
	None    State = "none"
	Late    State = "late" // the cookie has just been replaced, so the browser is about to get a newer one
	Visitor State = "visitor"
	User    State = "user"

	// ended is the state of a visit, and never of a view, whose session ended during the request.
	ended State = "ended"
)

func (s State) rank() int { return slices.Index([]State{None, Late, Visitor, User}, s) }

func (s State) isLive() bool { return s == Visitor || s == User }

// Application is whoever serves the browser.
type Application struct {
	session.Caller
	Namespace   string // the prefix of its attributes, if it has one
	SharedLogin bool   // it accepts the logins of the other applications of its realm
}

// View is what an application may know of a browser.
type View struct {
	State State
	// Session is live unless the state is Late. Then it is nil, or the visitor that a login has replaced.
	Session *session.Session
	// Shared allows an application that has stored no login of its own to build one from the user's id.
	Shared bool
	// Displaced says that the state is None because of an application's own limit on a user's sessions.
	Displaced bool
	// EndReason is set if the state is None because a gateway's session was revoked.
	EndReason string
	Visit     Visit
}

// Visit is what a commit needs to know of the read before it. The application only hands it back.
type Visit struct {
	State   State    `json:"s"`
	Cookies []string `json:"c,omitempty"` // the one that counts comes first
	// Hidden says that the first cookie's session is another application's, and was not shown.
	Hidden        bool     `json:"h,omitzero"`
	SharedLogin   bool     `json:"l,omitzero"`
	UserID        string   `json:"u,omitempty"`
	Policy        string   `json:"p,omitempty"`
	AuthMethods   []string `json:"m,omitempty"`
	FinalPrefixes []string `json:"f,omitempty"`
}

// Encode returns the visit as text, which holds the browser's tokens.
func (v Visit) Encode() string {
	text, _ := json.Marshal(&v, jsontext.AllowInvalidUTF8(true)) // it holds only strings
	return base64.RawURLEncoding.EncodeToString(text)
}

// ParseVisit is the reverse of Encode. A visit has no signature, so each of its parts is checked as if
// the caller had sent it by itself.
func ParseVisit(text string) (visit Visit, err error) {
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(decoded, &visit) != nil || !visit.isPossible() {
		return Visit{}, session.Errorf(session.ErrInvalid, "visit did not come from a read or a commit")
	}
	return visit, nil
}

func (v Visit) isPossible() bool {
	knownState := v.State.rank() >= 0 || v.State == ended
	hasTokens := slices.Equal(v.Cookies, possibleTokens(v.Cookies)) && (v.State == None || len(v.Cookies) > 0)
	validUser := v.UserID == "" || session.ValidateUserID(v.UserID) == nil
	origin := session.Origin{Authentication: session.Authentication{AuthMethods: v.AuthMethods}, FinalPrefixes: v.FinalPrefixes}
	return knownState && hasTokens && validUser && origin.Validate() == nil
}

// Cookie is the value that counts, if there is one.
func (v Visit) Cookie() string {
	if len(v.Cookies) == 0 {
		return ""
	}
	return v.Cookies[0]
}

// unwrapSigned returns the token in express-session's envelope, and any other value as it is. An application that is moving over
// sets such cookies, so that its instances without Sojourn can read them. The token is the secret, so the signature adds nothing.
func unwrapSigned(value string) string {
	signed, isEnvelope := strings.CutPrefix(value, "s:")
	if !isEnvelope {
		signed, isEnvelope = strings.CutPrefix(value, "s%3A")
	}
	if token, _, hasSignature := strings.Cut(signed, "."); isEnvelope && hasSignature && strings.HasPrefix(token, "sjn_") {
		return token
	}
	return value
}

// possibleTokens returns those of the first few different values that have the form of a token. A browser
// sends several cookies of one name if they were set for different paths or domains.
func possibleTokens(values []string) []string {
	var different []string
	for _, value := range values {
		value = unwrapSigned(strings.Trim(value, "\" \t"))
		if value != "" && len(different) < maxCookies && !slices.Contains(different, value) {
			different = append(different, value)
		}
	}
	return slices.DeleteFunc(different, func(value string) bool {
		_, ok := session.ParseToken(value)
		return !ok
	})
}

// tokenOf takes a value that possibleTokens has let through.
func tokenOf(cookie string) session.Token {
	token, _ := session.ParseToken(cookie)
	return token
}

// viewOf returns what an application may see of one cookie's session. found is nil if there is none.
// If the cookie has just been replaced, found is the session as it was, or nil.
func (a Application) viewOf(cookie string, found *session.Session, replaced bool) View {
	hidden := found != nil && !a.maySee(found)
	view := View{State: None, Visit: Visit{Cookies: []string{cookie}, Hidden: hidden, SharedLogin: a.SharedLogin}}
	if found != nil && !hidden && (!replaced || found.UserID == "") {
		view = a.show(cookie, found)
	}
	if replaced {
		view.State = Late
	}
	view.Visit.State = view.State
	return view
}

// show returns the view of a session that the application may see.
func (a Application) show(cookie string, s *session.Session) View {
	state := Visitor
	if s.UserID != "" {
		state = User
	}
	return View{
		State: state, Session: unsealed(s, cookie), Shared: state == User && a.SharedLogin && !a.isKnownToHaveMade(s),
		Visit: Visit{
			State: state, Cookies: []string{cookie}, SharedLogin: a.SharedLogin,
			UserID: s.UserID, Policy: s.Policy, AuthMethods: s.AuthMethods, FinalPrefixes: s.FinalPrefixes,
		},
	}
}

// maySee hides another application's login. It hides another's visitor too, unless two namespaces keep
// their attributes apart. A session of format 1 names no application, and one of the plain API no namespace.
// An adapter accepts such a login only if it finds its own record of it there. An application without a namespace
// keeps no such record, so it is not shown a session that holds an adapter's.
func (a Application) maySee(s *session.Session) bool {
	otherCaller := s.Application != "" && s.Application != a.Name
	otherNamespace := s.Namespace != "" && s.Namespace != a.Namespace
	keptApart := s.UserID == "" && otherNamespace && a.Namespace != ""
	if a.SharedLogin || keptApart {
		return true
	}
	madeByAdapter := a.Namespace == "" && slices.ContainsFunc(session.LoginAttributes, s.Attributes.HasKeyWith)
	return !otherCaller && !otherNamespace && !madeByAdapter
}

// isKnownToHaveMade is false for a session that was made without a namespace, since applications may share a key.
func (a Application) isKnownToHaveMade(s *session.Session) bool {
	return s.Application == a.Name && s.Namespace == a.Namespace && s.Namespace != ""
}

// choose returns the first view with the highest-ranking state. Its visit names every cookie.
func choose(views []View, cookies []string) View {
	chosen := View{State: None, Visit: Visit{State: None}}
	for i, view := range views {
		if i == 0 || view.State.rank() > chosen.State.rank() {
			chosen = view
		}
	}
	chosen.Visit.Cookies = session.Distinct(chosen.Visit.Cookies, cookies)
	return chosen
}
