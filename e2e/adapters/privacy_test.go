//go:build adapters

package adapters

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func noAttributeHoldsAToken(_ *testing.T, s scene) {
	remember := postPage("/remember-cookie")
	// requireNoToken looks at the session as a holder of the read scope does.
	requireNoToken := func(s scene, b *browser) {
		stored := s.sojourn.Get("/v1/sessions/" + s.stored(b).ID)
		require.Contains(s.t, stored.Session().Attributes[s.attribute("my_header")], "theme=dark")
		assert.NotRegexp(s.t, harness.TokenPattern, string(stored.Body))
		assert.NotRegexp(s.t, harness.TokenPattern, string(s.sojourn.Get(harness.UserPath(s.user)+"/sessions").Want(200).Body))
	}
	for name, start := range map[string]func(scene) *browser{"visitor": scene.visitor, "user": scene.loggedIn} {
		s.run(name, func(t *testing.T, s scene) {
			b := start(s)
			b.open(remember).Want(204)
			requireNoToken(s, b)
			assert.Equal(t, b.request(remember).Header["Cookie"], b.me().Attributes["my_header"], "the application gets its value back")
			for _, p := range []page{loginPage(s.user), postPage("/change-id")} {
				b.open(p).Want(204)
				requireNoToken(s, b)
			}
		})
	}
	s.run("two cookies", func(_ *testing.T, s scene) {
		b := s.loggedIn()
		b.withCookies(b.token, s.visitor().token).send(remember).Want(204)
		requireNoToken(s, b)
	})
}

func noEventHoldsAValue(t *testing.T, s scene) {
	b := s.loggedIn()
	for _, p := range []page{setPage("my_secret", `"refresh-me"`), postPage("/change-id"), secondFactorPage(), postPage("/logout")} {
		b.open(p).Want(204)
	}
	history := s.sojourn.History(s.user)
	require.True(t, slices.ContainsFunc(history, harness.Event.Ends))
	var withheld []string
	for _, event := range history {
		withheld = append(withheld, event.Data.WithheldAttributes...)
		assert.Empty(t, event.Data.Attributes, event.Type)
		if event.Data.Session != nil {
			assert.Empty(t, event.Data.Session.Attributes, event.Type)
		}
	}
	assert.Contains(t, withheld, s.attribute("my_secret"))
	assert.NotRegexp(t, "refresh-me|lantern", string(s.sojourn.Get(harness.UserPath(s.user)+"/events?limit=1000").Want(200).Body))
}

func anAnswerWithACookieIsNotCached(t *testing.T, s scene) {
	b := s.newBrowser()
	for _, p := range []page{
		setPage("my_cart", "1"), loginPage(s.user), postPage("/change-id"), secondFactorPage(), postPage("/logout"),
		streamPage("my_cart", "1"), logoutAndSetPage("my_flash", "1"), loginPage(s.user), postPage("/logout-everywhere"),
	} {
		answer := b.open(p)
		assert.NotEmpty(t, cookiesSetBy(answer), p.path)
		assert.Contains(t, answer.Header.Get("Cache-Control"), "no-store", p.path)
	}
}
