//go:build adapters

package adapters

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func aChangeOfIDChangesNothingElse(t *testing.T, s scene) {
	s.sojourn.Put("/v1/policies/short", harness.Object{
		"idleTimeoutSeconds": 200, "absoluteTimeoutSeconds": 300, "maxSessionsPerUser": 1, "onLimit": "reject",
	}).Want(200)
	// The successor is still the application's login, but nothing in it is what the application would choose.
	// It also takes the policy's only place, which a change of id must not need.
	b := s.loggedIn()
	b.token = s.sojourn.WithKey(firstKey).Login(harness.Object{
		"userId": s.user, "replaces": b.token, "requireReplaced": true, "policy": "short", "idleTimeoutSeconds": 100,
		"client": harness.Object{"ip": "192.0.2.7", "userAgent": "First/1.0"}, "authMethods": []string{"hwk"},
		"upstream": harness.Object{"issuer": "https://id.example.com", "subject": "zoe"},
	}).Token
	old, before := b.token, s.stored(b)

	b.open(postPage("/change-id")).Want(204)
	s.requireDead(old)
	assert.Equal(t, seen{s.user, theCart}, b.me())
	after := s.stored(b)
	assert.NotEqual(t, before.ID, after.ID)
	idleSeconds := 100
	if s.framework == "django" {
		idleSeconds = 200 // cycle_key() is a write, so it asks for the application's lifetime, which this session's policy cuts
	}
	assert.Equal(t,
		[]any{"short", idleSeconds, before.AbsoluteExpiresAt, before.Client},
		[]any{after.Policy, after.IdleTimeoutSeconds, after.AbsoluteExpiresAt, after.Client})
	assert.Equal(t,
		[]any{"shop", before.AuthenticatedAt, []string{"hwk"}, before.Upstream},
		[]any{after.Application, after.AuthenticatedAt, after.AuthMethods, after.Upstream})
	assert.Len(t, s.sojourn.Sessions(s.user), 1)
}

func oneOfParallelChangesOfIDWins(t *testing.T, s scene) {
	const tabs = 4
	b := s.loggedIn()
	var finish [tabs]func() harness.Response
	for i := range finish {
		finish[i] = s.holds.hold(b, postPage("/change-id"))
	}
	var answers [tabs]harness.Response
	harness.Parallel(t, tabs, tabs, func(i int) { answers[i] = finish[i]() })
	cookies := 0
	for _, answer := range answers {
		cookies += len(cookiesSetBy(b.receive(answer.Want(204))))
	}
	assert.Equal(t, 1, cookies)
	assert.Equal(t, seen{s.user, theCart}, b.me())
	assert.Len(t, s.sojourn.Sessions(s.user), 1)
}

func aSecondFactorOpensForwardAuth(t *testing.T, s scene) {
	b := s.loggedIn()
	old, before := *b, s.stored(b)
	assert.Equal(t, 200, s.forwardAuth(b, "/"))
	assert.Equal(t, 403, s.forwardAuth(b, "/method/otp/"))

	b.open(secondFactorPage()).Want(204)
	assert.Equal(t, seen{s.user, map[string]any{"my_cart": "lantern", "my_verified": true}}, b.me())
	after := s.stored(b)
	assert.ElementsMatch(t, append(before.AuthMethods, "otp"), after.AuthMethods)
	assert.True(t, after.AuthenticatedAt.After(before.AuthenticatedAt))
	assert.Equal(t, before.AbsoluteExpiresAt, after.AbsoluteExpiresAt)
	assert.Equal(t, 200, s.forwardAuth(b, "/method/otp/"))
	assert.Equal(t, 403, s.forwardAuth(b, "/method/hwk/"))
	assert.Equal(t, 401, s.forwardAuth(&old, "/method/otp/"), "a copy of the cookie from before is worth nothing")

	b.open(postPage("/change-id")).Want(204)
	assert.Equal(t, 200, s.forwardAuth(b, "/method/otp/"))
	b.open(loginPage(s.user)).Want(204)
	assert.Equal(t, 403, s.forwardAuth(b, "/method/otp/"), "a new login has only its own methods")
}

func aSecondFactorNeedsALiveLogin(t *testing.T, s scene) {
	visitor := s.visitor()
	s.whileLive(visitor).wantCookieKept(visitor.send(secondFactorPage()), 401)
	assert.Equal(t, seen{Attributes: theCart}, visitor.me())

	for _, meanwhile := range []string{"/logout", "/change-id", "/login"} {
		s.run(meanwhile, func(t *testing.T, s scene) {
			b := s.loggedIn()
			tab, finish := *b, s.holds.hold(b, secondFactorPage())
			b.open(page{meanwhile, loginPage(s.user).form}).Want(204)
			tab.wantCookieKept(finish(), 401)
			tab.wantCookieKept(tab.send(secondFactorPage()), 401)
			if meanwhile == "/logout" {
				assert.Empty(t, s.sojourn.Sessions(s.user))
				return
			}
			assert.Equal(t, seen{s.user, theCart}, b.me())
			assert.Equal(t, 403, s.forwardAuth(b, "/method/otp/"))
		})
	}
}

// The planter has put a cookie into the owner's browser, and knows the password but not the second factor.
func twoBrowsersNeverShareASecondFactor(_ *testing.T, s scene) {
	for kind, cookie := range map[string]func(scene) string{
		"a visitor's cookie": func(s scene) string { return s.visitor().token },
		"a dead cookie":      scene.deadToken,
		"a made-up token":    func(scene) string { return "sjn_" + strings.Repeat(rand.Text(), 2)[:36] },
		"a made-up cookie":   func(scene) string { return rand.Text() },
	} {
		for _, order := range []string{"owner factor planter", "owner planter factor", "planter owner factor"} {
			s.run(kind+": "+order, func(t *testing.T, s scene) {
				owner := s.newBrowser().withCookies(cookie(s))
				planter := *owner
				for step := range strings.FieldsSeq(order) {
					b, p := owner, loginPage(s.user)
					switch step {
					case "planter":
						b = &planter
					case "factor":
						p = secondFactorPage()
					}
					b.open(p).Want(204)
					require.Equal(t, s.user, b.me().User)
				}
				assert.Contains(t, owner.me().Attributes, "my_verified")
				assert.Equal(t, 200, s.forwardAuth(owner, "/method/otp/"))
				assert.NotContains(t, planter.me().Attributes, "my_verified")
				assert.Equal(t, 403, s.forwardAuth(&planter, "/method/otp/"))
			})
		}
	}
}
