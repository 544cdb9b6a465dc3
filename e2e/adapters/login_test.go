//go:build adapters

package adapters

import (
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func aLoginReplacesTheSessionAndKeepsTheCart(t *testing.T, s scene) {
	b := s.visitor()
	planted := b.token
	b.open(page{"/login", url.Values{"username": {s.user}, "password": {"wrong"}}}).Want(401)
	assert.Empty(t, s.sojourn.Sessions(s.user))

	cookies := cookiesSetBy(b.open(loginPage(s.user)).Want(204))
	require.Len(t, cookies, 1)
	assert.True(t, cookies[0].HttpOnly)
	assert.Equal(t, harness.TokenPattern.FindString(b.token), cookies[0].Value, "the cookie is the bare token")
	s.requireDead(planted)
	assert.Equal(t, seen{s.user, theCart}, b.me())
	assert.Equal(t, s.user, string(b.send(getPage("/private")).Want(200).Body))
	stored := s.stored(b)
	assert.Equal(t, []string{s.user, "default", "shop"}, []string{stored.UserID, stored.Realm, stored.Application})
	b.withCookies(planted).requireNoUser()
	assert.Len(t, s.sojourn.Sessions(s.user), 1)
}

func aLoginAsTheSameUserIsANewSession(t *testing.T, s scene) {
	b := s.loggedIn()
	token, first := b.token, s.stored(b)
	b.open(loginPage(s.user)).Want(204)
	s.requireDead(token)
	assert.NotEqual(t, first.ID, s.stored(b).ID)
	assert.Equal(t, seen{s.user, theCart}, b.me())
	assert.Len(t, s.sojourn.Sessions(s.user), 1)
}

func aLoginAsAnotherUserLeavesTheFirstBehind(t *testing.T, s scene) {
	b := s.loggedIn()
	s.sojourn.Patch(b.token, harness.Object{"other:secret": "the first user's"}).Want(200)
	b.open(loginPage("second-" + s.user)).Want(204)
	assert.Equal(t, "second-"+s.user, b.me().User)
	assert.Empty(t, s.sojourn.Sessions(s.user))
	assert.NotContains(t, s.stored(b).Attributes, "other:secret")
}

// doubleClicks are the ways in which two logins with one cookie can meet. Each click goes to another instance.
var doubleClicks = map[string]func(scene, *browser) [2]harness.Response{
	"the second arrives after the first": func(s scene, b *browser) [2]harness.Response {
		first := b.send(loginPage(s.user))
		require.Equal(s.t, seen{Attributes: theCart}, b.me(), "the second click can find its CSRF token")
		b.wantCookieKept(b.send(getPage("/private")), 401)
		return [2]harness.Response{first, b.send(loginPage(s.user))}
	},
	"both have loaded the session": func(s scene, b *browser) [2]harness.Response {
		first, second := s.holds.hold(b, loginPage(s.user)), s.holds.hold(b, loginPage(s.user))
		return [2]harness.Response{first(), second()}
	},
	"both at once": func(s scene, b *browser) (answers [2]harness.Response) {
		harness.Parallel(s.t, 2, 2, func(i int) { answers[i] = b.send(loginPage(s.user)) })
		return answers
	},
}

func eitherAnswerOfADoubleClickWorks(_ *testing.T, s scene) {
	for name, click := range doubleClicks {
		for kept, which := range []string{"first", "second"} {
			s.run(name+", and the browser keeps the "+which, func(t *testing.T, s scene) {
				s.fillLimit(1) // the two clicks must take only one place
				b := s.visitor()
				answers, other := click(s, b), *b
				b.receive(answers[kept].Want(204))
				other.receive(answers[1-kept].Want(204))
				assert.NotEqual(t, other.token, b.token, "each click gets a session of its own")
				assert.Len(t, s.sojourn.Sessions(s.user), policyMaxSessions)

				for range s.instances {
					assert.Equal(t, seen{s.user, theCart}, b.me())
				}
				listed := s.sojourn.Sessions(s.user)
				assert.Len(t, listed, policyMaxSessions)
				id := s.stored(b).ID
				assert.True(t, slices.ContainsFunc(listed, func(session harness.Session) bool { return session.ID == id }))
			})
		}
	}
}

func aLoginAfterALogoutIsNotARepeat(t *testing.T, s scene) {
	b := s.visitor()
	restored := *b // as when the browser restores its tabs, with the cookie from before the login
	b.open(loginPage(s.user)).Want(204)
	b.open(setPage("my_order", "1")).Want(204)
	ended := b.token
	b.open(postPage("/logout")).Want(204)

	restored.open(loginPage(s.user)).Want(204)
	assert.Equal(t, seen{s.user, theCart}, restored.me(), "it gets the visitor's attributes, and nothing of the ended login")
	s.requireDead(ended)
}

func aLockOrALimitIsAFailedLogin(_ *testing.T, s scene) {
	for name, test := range map[string]struct {
		refuse func(scene)
		status int
	}{
		"lock":  {func(s scene) { s.sojourn.Put(harness.UserPath(s.user)+"/lock", harness.Object{}).Want(200) }, 403},
		"limit": {func(s scene) { s.fillLimit(0) }, 409},
	} {
		s.run(name, func(t *testing.T, s scene) {
			test.refuse(s)
			b, before := s.visitor(), s.sojourn.Sessions(s.user)
			s.whileLive(b).wantCookieKept(b.send(loginPage(s.user)), test.status)
			assert.Equal(t, seen{Attributes: theCart}, b.me())
			assert.Empty(t, s.stored(b).UserID)
			assert.Equal(t, before, s.sojourn.Sessions(s.user))
		})
	}
}

func anAuthenticationOutlastsARevocation(t *testing.T, s scene) {
	b := s.visitor()
	finish := s.holds.hold(b, loginPage(s.user))
	s.sojourn.Logout(b.token).Want(204)
	b.receive(finish()).Want(204)
	assert.Equal(t, s.user, b.me().User)
}
