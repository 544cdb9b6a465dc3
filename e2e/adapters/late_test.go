//go:build adapters

package adapters

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// latePage is a request that another tab may have under way. None of them authenticates.
type latePage struct {
	page

	status    int  // the application's own answer, which a dropped commit does not change
	needsUser bool // it answers 401 if its read showed no user
	logsOut   bool
}

var everyLatePage = []latePage{
	{page: getPage("/me"), status: 200},
	{page: getPage("/private"), status: 200, needsUser: true},
	{page: setPage("my_late", "true"), status: 204},
	{page: streamPage("my_late", "true"), status: 200},
	{page: timeoutPage("600"), status: 204},
	{page: postPage("/change-id"), status: 204, needsUser: true},
	{page: postPage("/logout"), status: 204, logsOut: true},
	{page: logoutAndSetPage("my_late", "true"), status: 204, logsOut: true},
}

func (s scene) latePages() []latePage {
	return slices.DeleteFunc(slices.Clone(everyLatePage), func(late latePage) bool { return s.lacks(late.page) })
}

func (p latePage) statusFor(readShowedUser bool) int {
	if p.needsUser && !readShowedUser {
		return 401
	}
	return p.status
}

func aLogoutEndsTheSession(t *testing.T, s scene) {
	b := s.newBrowser()
	b.wantCookieKept(b.send(postPage("/logout")), 204) // a cross-site POST comes without the cookie, and must not clear it
	b = s.loggedIn()
	stale := *b
	b.open(postPage("/logout")).Want(204)
	assert.Empty(t, b.token, "the cookie is cleared")
	s.requireDead(stale.token)
	assert.Empty(t, s.sojourn.Sessions(s.user))

	stale.wantCookieKept(stale.send(getPage("/me")), 200)
	stale.wantCookieKept(stale.send(postPage("/logout")), 204)
	stale.requireNoUser()
	stale.open(setPage("my_count", "1")).Want(204)
	assert.Equal(t, seen{Attributes: map[string]any{"my_count": 1.0}}, stale.me())
}

func aWriteAfterALogoutStartsAVisitor(_ *testing.T, s scene) {
	for name, start := range map[string]func(scene) *browser{
		"user": scene.loggedIn, "visitor": scene.visitor, "newcomer": scene.newBrowser,
		"dead cookie": func(s scene) *browser { return s.newBrowser().withCookies(s.deadToken()) },
	} {
		s.run(name, func(t *testing.T, s scene) {
			b := start(s)
			old := *b
			b.open(logoutAndSetPage("my_flash", `"bye"`)).Want(204)
			assert.Equal(t, seen{Attributes: map[string]any{"my_flash": "bye"}}, b.me())
			assert.Equal(t, seen{}, old.me())
			assert.Empty(t, s.sojourn.Sessions(s.user))
		})
	}
}

func aLogoutFollowsAChangeOfID(_ *testing.T, s scene) {
	for name, changes := range map[string][]page{
		"a change of id":    {postPage("/change-id")},
		"a second factor":   {secondFactorPage()},
		"two changes of id": {postPage("/change-id"), postPage("/change-id")},
	} {
		for when, begin := range map[string]func(scene, browser) func() harness.Response{
			"begins before ": func(s scene, tab browser) func() harness.Response { return s.holds.hold(&tab, postPage("/logout")) },
			"begins after ": func(_ scene, tab browser) func() harness.Response {
				return func() harness.Response { return tab.send(postPage("/logout")) }
			},
		} {
			s.run(when+name, func(t *testing.T, s scene) {
				b := s.loggedIn()
				logOutWithOldCookie := begin(s, *b)
				for _, change := range changes {
					b.open(change).Want(204)
				}
				renewed := b.token
				b.receive(logOutWithOldCookie()).Want(204)
				assert.Empty(t, b.token, "the cookie is cleared")
				s.requireDead(renewed)
				assert.Empty(t, s.sojourn.Sessions(s.user))
			})
		}
	}
}

func noLateRequestUndoesALogout(_ *testing.T, s scene) {
	for ending, end := range map[string]func(scene, *browser){
		"logout":     func(_ scene, b *browser) { b.open(postPage("/logout")).Want(204) },
		"revoke-all": func(s scene, _ *browser) { s.sojourn.Delete(harness.UserPath(s.user) + "/sessions").Want(200) },
	} {
		for _, late := range s.latePages() {
			s.run(late.path+" after "+ending, func(t *testing.T, s scene) {
				b := s.loggedIn()
				finish := s.holds.hold(b, late.page)
				end(s, b)
				b.wantCookieKept(finish(), late.status)
				assert.Empty(t, s.sojourn.Sessions(s.user))
				assert.Equal(t, seen{}, b.me())
			})
		}
	}
}

func noLateRequestUndoesALogin(_ *testing.T, s scene) {
	for name, test := range map[string]struct {
		start                func(scene) *browser
		hadUser, logoutFirst bool
		attributes           map[string]any
	}{
		"a visitor's login":    {start: scene.visitor, attributes: theCart},
		"a second login":       {start: scene.loggedIn, hadUser: true, attributes: theCart},
		"a logout and a login": {start: scene.loggedIn, hadUser: true, logoutFirst: true},
	} {
		for _, late := range s.latePages() {
			s.run(late.path+" after "+name, func(t *testing.T, s scene) {
				b := test.start(s)
				finish := s.holds.hold(b, late.page)
				if test.logoutFirst {
					b.open(postPage("/logout")).Want(204)
				}
				b.open(loginPage(s.user)).Want(204)
				b.wantCookieKept(finish(), late.statusFor(test.hadUser))
				assert.Equal(t, seen{s.user, test.attributes}, b.me())
				assert.Len(t, s.sojourn.Sessions(s.user), 1)
			})
		}
	}
}

func aReplacedCookieIsLeftAlone(_ *testing.T, s scene) {
	for _, late := range s.latePages() {
		replace := func(name string, start func(scene) *browser, cause func(scene) page) {
			s.run(late.path+" after "+name, func(t *testing.T, s scene) {
				b := start(s)
				tab := *b
				b.open(cause(s)).Want(204)
				tab.wantCookieKept(tab.send(late.page), late.statusFor(false))
				assert.Equal(t, seen{s.user, theCart}, b.me())
			})
		}
		login := func(s scene) page { return loginPage(s.user) }
		replace("a visitor's login", scene.visitor, login)
		replace("a second login", scene.loggedIn, login)
		if !late.logsOut { // see aLogoutFollowsAChangeOfID
			replace("a change of id", scene.loggedIn, func(scene) page { return postPage("/change-id") })
		}
	}
}
