//go:build adapters

package adapters

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func anOutageIsA503ThatKeepsTheCookie(_ *testing.T, s scene) {
	for name, spoil := range map[string]fault{
		"503": refuseWith(503, "store_unavailable"), "429": refuseWith(429, "rate_limited"),
		"an item's 503": failItems(503, "store_unavailable"), "an item's 429": failItems(429, "rate_limited"),
		"an unknown key": refuseWith(401, "unauthorized"), "a missing scope": refuseWith(403, "forbidden"),
		"closed": closeConnection, "silence": staySilent, "a proxy's 404": errorPage(404), "a proxy's 502": errorPage(502),
	} {
		s.run(name, func(_ *testing.T, s scene) { requireOutage(s, spoil) })
	}
}

// requireOutage spoils the commits of requests that have read their session, and the reads of others.
// All go on at once, so that it waits for the application's timeout only once.
func requireOutage(s scene, spoil fault) {
	t, b := s.t, s.loggedIn()
	requests := map[string]func() harness.Response{
		"a first write": s.holds.hold(s.newBrowser(), setPage("my_new", "1")),
		"a read":        func() harness.Response { return b.send(getPage("/me")) },
		"a guard":       func() harness.Response { return b.send(getPage("/private")) },
	}
	for _, p := range []page{
		setPage("my_new", "1"), streamPage("my_new", "1"), timeoutPage("600"), loginPage(s.user), postPage("/change-id"),
		secondFactorPage(), postPage("/logout"), postPage("/logout-everywhere"),
	} {
		if !s.lacks(p) {
			requests[p.path] = s.holds.hold(b, p)
		}
	}
	names := slices.Collect(maps.Keys(requests))
	s.proxy.spoiling(everyCall, spoil, func() {
		harness.Parallel(t, len(names), len(names), func(i int) {
			answer := requests[names[i]]()
			assert.Equal(t, 503, answer.Status, names[i])
			assert.Empty(t, cookiesSetBy(answer), names[i])
		})
	})
	assert.Equal(t, seen{s.user, theCart}, b.me())
}

func aCommitSurvivesALostAnswer(_ *testing.T, s scene) {
	for name, spoil := range map[string]fault{"closed": closeConnection, "an item's 503": failItems(503, "store_unavailable")} {
		// loseAnswer opens a page whose first commit with this intent happens, but seems to fail.
		loseAnswer := func(s scene, b *browser, p page, intent string) {
			spoiled := false
			isFirst := func(call apiCall) bool {
				first := !spoiled && call.route == commitCall && call.items()[0].Intent == intent
				spoiled = spoiled || first
				return first
			}
			s.proxy.spoiling(isFirst, afterItHappened(spoil), func() { b.open(p).Want(204) })
			assert.True(s.t, spoiled, intent)
		}
		s.run(name+" newcomer", func(t *testing.T, s scene) {
			b := s.newBrowser()
			loseAnswer(s, b, loginPage(s.user), "login")
			assert.Equal(t, seen{User: s.user}, b.me())
			assert.Len(t, s.sojourn.Sessions(s.user), 1)
		})
		s.run(name+" visitor", func(t *testing.T, s scene) {
			b := s.newBrowser()
			loseAnswer(s, b, setPage("my_cart", `"lantern"`), "save")
			loseAnswer(s, b, loginPage(s.user), "login")
			loseAnswer(s, b, postPage("/change-id"), "renew")
			assert.Equal(t, seen{s.user, theCart}, b.me())
			assert.Len(t, s.sojourn.Sessions(s.user), 1)
			loseAnswer(s, b, postPage("/logout"), "logout")
			assert.Empty(t, s.sojourn.Sessions(s.user))
		})
	}
}

func theKeyFileMayChange(t *testing.T, s scene) {
	b := s.loggedIn()
	harness.Rewrite(t, s.keyFile, thirdKey+"\r\n")
	harness.Await(t, "a call with the new key", func() bool {
		calls := s.proxy.during(func() { b.send(getPage("/private")).Want(200) })
		return len(calls) > 0 && calls[0].header.Get("Authorization") == "Bearer "+thirdKey
	})
}

func aMissingSettingStopsTheStart(t *testing.T, s scene) {
	_, process := s.launch(t)
	awaitStart(t, "the application to stop", process.Ended)
	assert.Positive(t, process.ExitCode())
	assert.Regexp(t, `(?i)sojourn.*url`, process.Output()+process.Log())
}
