//go:build signin

package recipes

import (
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

// awkward is a path's end and a query that change if anything on the way decodes or splits them.
const awkward = "/zo%C3%AB/a%2Fb?page=2&q=a%26b+c%20d%2525&rd=%2Fx&max_age=abc&prompt=none"

// The checks share one site for each proxy, because starting one is slow.
func TestEachRecipe(t *testing.T) {
	t.Parallel()
	for _, p := range proxies() {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, p)
			t.Run("a user's day in Chromium", s.checkUsersDay)
			t.Run("identity headers", s.checkHeaders)
			t.Run("scripts get no redirect", s.checkScripts)
			t.Run("the application's query is no rule", s.checkQueries)
			t.Run("a large upload arrives whole", s.checkUpload)
			if s.hasProxy() {
				t.Run("no spelling of a path avoids its rule", s.checkPaths)
			}
			t.Run("an outage is no verdict", s.checkOutage) // it ends the site
		})
	}
}

func (s *site) checkUsersDay(t *testing.T) {
	s.provider.SetClaims("root", provider.Claims{"groups": []string{"admins"}})
	s.provider.SetClaims("guest", provider.Claims{"email": "guest@elsewhere.example"})
	b := newBrowser(t)
	orders, billing, admin := s.url+"/orders"+awkward, s.url+"/billing"+awkward, s.url+"/admin"+awkward

	t.Log("sign in")
	b.enter("alice", orders)
	cookie := b.cookie(cookieName)
	require.NotNil(t, cookie)
	assert.True(t, cookie.Secure)
	assert.True(t, cookie.HTTPOnly)
	assert.Equal(t, network.CookieSameSiteLax, cookie.SameSite)
	b.openSocket()

	t.Log("step up")
	if s.hasProxy() {
		b.open(billing)
	} else { // an upstream has no rules for routes, so the application links to the step-up
		b.open(s.url + "/oauth2/start?acr_values=mfa&max_age=300&rd=" + billing)
	}
	b.logIn("alice")
	b.arrives("alice", billing)

	t.Log("be refused, and switch the account")
	refused := "alice@example.com"
	if s.hasProxy() {
		b.open(admin)
	} else {
		b.open(s.url + "/oauth2/start?prompt=login&rd=" + admin)
		b.logIn("guest")
		refused = "guest@elsewhere.example"
	}
	refusal := b.await("You do not have access")
	assert.Equal(t, 403, refusal.Status)
	assert.Contains(t, refusal.Text, refused)
	b.click("Use another account")
	b.logOut()
	b.logIn("root")
	b.arrives("root", admin)

	t.Log("be revoked")
	s.revoke(t, "root")
	assert.Equal(t, 401, chromium.Evaluate[int](b.Tab, `fetch("/orders").then(answer => answer.status)`))
	b.open(orders)
	assert.Contains(t, b.await("You are signed out").Text, "by an administrator")
	b.click("Sign in again")
	b.logIn("root")
	b.arrives("root", orders)

	t.Log("sign out, and stay out")
	b.signOut()
	assert.Nil(t, b.cookie(cookieName))
	b.open(orders)
	b.await(providerLogin)
}
