//go:build adapters

package adapters

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func aMalformedCookieIsNoSession(t *testing.T, s scene) {
	b := s.loggedIn()
	for _, value := range []string{
		s.stored(b).ID, b.token[:len(b.token)-1], b.token + "x", "x", "%", "%00%0d%0a", `"`, "a b,c", "zoë", strings.Repeat("x", 3000),
	} {
		other := b.withCookies(value)
		assert.Equal(t, seen{}, other.me(), "%.40q", value)
		other.open(setPage("my_cart", `"lantern"`)).Want(204)
		assert.Equal(t, seen{Attributes: theCart}, other.me(), "%.40q", value)
		b.withCookies(value).send(postPage("/logout")).Want(204)
	}
	assert.Equal(t, seen{s.user, theCart}, b.me())
}

func theLiveOneOfSeveralCookiesCounts(t *testing.T, s scene) {
	dead, anonymous, user := s.deadToken(), s.visitor().token, s.loggedIn().token
	b := s.newBrowser()
	for i, tokens := range [][]string{{dead, user}, {user, dead}, {anonymous, user}, {user, anonymous}, {"x", "", user, user}} {
		assert.Equal(t, s.user, b.withCookies(tokens...).me().User, "order %d", i)
	}
	b.withCookies(dead, user).send(setPage("my_count", "1")).Want(204)
	assert.Contains(t, b.withCookies(user).me().Attributes, "my_count")

	for range 2 { // the second click finds the visitor's session replaced
		both := b.withCookies(dead, anonymous)
		both.open(loginPage("second-" + s.user)).Want(204)
		assert.Equal(t, seen{"second-" + s.user, theCart}, both.me())
	}

	var many []string
	for i := range 30 {
		many = append(many, fmt.Sprintf("an-unknown-token-%d", i))
	}
	calls := s.proxy.during(func() { b.withCookies(many...).me() })
	assert.Equal(t, []string{readCall}, routesOf(calls), "a browser cannot choose how many calls its request costs")
}

func aLoginEndsEveryCookiesSession(t *testing.T, s scene) {
	first, second := s.loggedIn(), s.newBrowser()
	second.open(loginPage("second-" + s.user)).Want(204)
	both := first.withCookies(first.token, second.token)
	both.open(loginPage(s.user)).Want(204)
	assert.Equal(t, seen{s.user, theCart}, both.me())
	s.requireDead(first.token)
	s.requireDead(second.token)
	second.requireNoUser()
}

func aLogoutEndsEveryCookiesSession(t *testing.T, s scene) {
	first, second := s.loggedIn(), s.loggedIn()
	first.withCookies(s.deadToken(), first.token, second.token).send(postPage("/logout")).Want(204)
	assert.Empty(t, s.sojourn.Sessions(s.user))
}

func anImportedTokenIsACookie(_ *testing.T, s scene) {
	for name, token := range map[string]string{
		"Base64":  rand.Text() + "+/abcd==",
		"escaped": "s%3A" + rand.Text() + ".a%2Bb",
		"longest": rand.Text() + strings.Repeat("x", 512-26),
	} {
		s.run(name, func(t *testing.T, s scene) {
			login := s.storedLogin(s.loggedIn())
			s.sojourn.WithKey(firstKey).Post("/v1/sessions/import", harness.Object{"token": token, "userId": s.user, "attributes": login}).Want(201)
			b := s.newBrowser().withCookies(token)
			b.open(setPage("my_cart", `"lantern"`)).Want(204)
			assert.Equal(t, seen{s.user, theCart}, b.me())
			assert.Equal(t, token, b.token)
			b.open(postPage("/logout")).Want(204)
			s.requireDead(token)
		})
	}
}
