package browser

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

func TestEachIntentHasOneStepInEachState(t *testing.T) {
	t.Parallel()
	visits := []Visit{{State: User, UserID: "alice", Policy: "default"}, {State: Visitor, Policy: "default"}, {State: Late}, {State: ended}, {State: None}}
	cart, otp := session.Attributes("\"cart\"\x1f1\x1e"), session.Authentication{AuthMethods: []string{"otp"}}
	for name, c := range map[string]struct {
		request Request
		want    [5]step // for each of the visits
	}{
		"a write":             {Request{Intent: Save, Attributes: cart, Policy: "other"}, [5]step{patch, patch, drop, drop, createVisitor}},
		"a removal":           {Request{Intent: Save, Attributes: session.Removing([]string{"cart"})}, [5]step{patch, patch, drop, drop, doNothing}},
		"a cookie":            {Request{Intent: Save, ResendCookie: true}, [5]step{patch, patch, drop, drop, createVisitor}},
		"a conditional write": {Request{Intent: Save, Attributes: cart, IfVersion: 1}, [5]step{patch, patch, drop, drop, drop}},
		"a login":             {Request{Intent: Login, UserID: "alice"}, [5]step{logIn, logIn, logIn, logIn, logIn}},
		"a logout":            {Request{Intent: Logout}, [5]step{logOut, logOut, logOut, logOut, logOut}},
		"a change of id":      {Request{Intent: Renew}, [5]step{renew, renew, renew, drop, doNothing}},
		"the same, writing":   {Request{Intent: Renew, Attributes: cart}, [5]step{renew, renew, renew, drop, createVisitor}},
		"a second factor":     {Request{Intent: Renew, Attributes: cart, Authentication: otp}, [5]step{renew, drop, renew, drop, drop}},
		"the same policy":     {Request{Intent: Renew, Policy: "default"}, [5]step{renew, renew, renew, drop, drop}},
		"another policy":      {Request{Intent: Renew, Policy: "admin"}, [5]step{changePrivilege, changePrivilege, renew, drop, drop}},
		"a named user":        {Request{Intent: Renew, UserID: "alice"}, [5]step{renew, changePrivilege, renew, drop, drop}},
	} {
		require.NoError(t, c.request.Validate(), name)
		for i, visit := range visits {
			assert.Equal(t, c.want[i], plan(visit, &c.request), "%s in the state %s", name, visit.State)
		}
	}
}

func TestWhatAnApplicationSeesOfASession(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		maker, namespace string
		user, visitor    State // as the application shop with the namespace web sees it, without shared login
		shared           bool  // with shared login
	}{
		{"shop", "web", User, Visitor, false},
		{"shop", "", User, Visitor, true}, // made through the plain API
		{"", "", User, Visitor, true},     // of format 1
		{"shop", "other", None, Visitor, true},
		{"blog", "other", None, Visitor, true},
		{"blog", "web", None, None, true},
		{"blog", "", None, None, true},
	} {
		name, origin := fmt.Sprint(c), session.Origin{Application: c.maker, Namespace: c.namespace}
		app := Application{Caller: session.Caller{Name: "shop"}, Namespace: "web"}
		user, visitor := &session.Session{UserID: "alice", Origin: origin}, &session.Session{Origin: origin}
		for s, want := range map[*session.Session]State{user: c.user, visitor: c.visitor} {
			view := app.viewOf("cookie", s, false)
			assert.Equal(t, []any{want, want == None, false}, []any{view.State, view.Session == nil, view.Shared}, name)
		}
		app.SharedLogin = true
		view := app.viewOf("cookie", user, false)
		assert.Equal(t, []any{User, c.shared}, []any{view.State, view.Shared}, name)
		assert.Nil(t, app.viewOf("cookie", user, true).Session, "a replaced user is never shown")
	}
}

func TestAnApplicationWithoutANamespaceIsNotShownAnAdaptersOldLogin(t *testing.T) {
	t.Parallel()
	app := Application{Caller: session.Caller{Name: "shop"}}
	for name, want := range map[string]State{
		"go:remember": User, "passport": User, "shop:passport-number": User, "express:passport": None, "admin:_auth_user_id": None, "spring:SPRING_SECURITY_CONTEXT": None,
	} {
		old := &session.Session{UserID: "alice", Attributes: session.Attributes(`"` + name + "\"\x1f1\x1e")}
		assert.Equal(t, want, app.viewOf("cookie", old, false).State, name)
	}
}

func TestTheFirstOfTheBestCookiesCounts(t *testing.T) {
	t.Parallel()
	for want, states := range [][]State{{User, User, Visitor}, {None, Visitor, Visitor}, {None, None, Late}, {Late, Visitor, None, User}} {
		var views []View
		var cookies []string
		for i, state := range states {
			cookies = append(cookies, fmt.Sprint("a-cookie-with-the-number-", i))
			views = append(views, View{State: state, Visit: Visit{State: state, Cookies: cookies[i:]}})
		}
		visit, err := ParseVisit(choose(views, cookies).Visit.Encode())
		require.NoError(t, err)
		assert.Equal(t, cookies[want], visit.Cookie())
		assert.ElementsMatch(t, cookies, visit.Cookies)
	}

	values := []string{"", "short", "not a cookie-safe value", `"a-cookie-in-quotes-0"`}
	for i := range 20 {
		values = append(values, fmt.Sprint("a-cookie-in-quotes-", i))
	}
	assert.Equal(t, values[4:4+maxCookies-2], possibleTokens(values))
}
