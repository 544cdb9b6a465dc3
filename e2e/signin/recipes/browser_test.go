//go:build signin

package recipes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

// These checks are the same with any proxy. Each has a user of its own.
func TestInABrowser(t *testing.T) {
	t.Parallel()
	s := newSite(t, noProxy)
	t.Run("pages fit a phone and need no script", s.checkPages)
	t.Run("another site cannot sign the user out", s.checkOtherSite)
	t.Run("several tabs sign in at once", s.checkTabs)
	t.Run("a revocation closes a WebSocket", s.checkSocketCloses)
}

func (s *site) checkOtherSite(t *testing.T) {
	signOut := s.url + "/oauth2/sign_out"
	other := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/redirect" {
			http.Redirect(w, r, signOut, http.StatusFound)
			return
		}
		fmt.Fprintf(w, `<!doctype html><h1>Another site</h1><img src=%[1]q><img src="/redirect">
			<a href=%[1]q>link</a> <a href="/redirect">redirect</a> <form method="post" action=%[1]q></form>`, signOut)
		if r.URL.Path == "/form" {
			fmt.Fprint(w, "<script>document.forms[0].submit()</script>")
		}
	}))
	t.Cleanup(other.Close)
	b := newBrowser(t)
	b.enter("alice", s.url+"/")
	token := b.cookie(cookieName).Value

	// To a browser, the second host is the same site as the application, so even its images and forms carry the cookie.
	for _, host := range []string{"elsewhere.test", "blog.example.test"} {
		origin := "https://" + onPortOf(other.Listener.Addr().String(), host)
		for _, link := range []string{"link", "redirect"} {
			b.open(origin)
			b.await("Another site") // its images have been asked for by now
			b.click(link)
			b.await("Sign out?")
		}
		for _, path := range []string{"/redirect", "/form"} {
			b.open(origin + path)
			b.await("Sign out?")
		}
		b.click("Stay signed in")
		b.arrives("alice", s.url+"/")
		assert.Equal(t, token, b.cookie(cookieName).Value, host)
	}

	t.Log("the user can confirm")
	b.open(signOut)
	b.await("Sign out?")
	b.signOut()
}

func (s *site) checkTabs(t *testing.T) {
	first := newBrowser(t)
	tabs := []tab{first, first.newTab(), first.newTab(), first.newTab()}
	address := func(i int) string { return fmt.Sprint(s.url, "/orders?tab=", i) }
	openAll := func() {
		for i, b := range tabs {
			chromium.Evaluate[bool](b.Tab, fmt.Sprintf("document.body.replaceChildren(), location.href = %q, true", address(i)))
		}
	}
	allArrive := func() {
		for i, b := range tabs {
			b.arrives("bob", address(i))
		}
		require.Equal(t, 200, chromium.Evaluate[int](first.Tab, `fetch("/").then(answer => answer.status)`))
	}

	t.Log("each tab shows the provider's form")
	openAll()
	for _, b := range tabs {
		b.await(providerLogin)
	}
	for _, b := range tabs {
		b.logIn("bob")
	}
	allArrive()

	t.Log("the provider still knows the user, as when a browser restores its tabs the next day")
	_, err := chromedp.Call(first.Context, network.DeleteCookies, network.DeleteCookiesParams{Name: cookieName, URL: s.url})
	require.NoError(t, err)
	require.Nil(t, first.cookie(cookieName))
	openAll()
	allArrive()
}

func (s *site) checkSocketCloses(t *testing.T) {
	b := newBrowser(t)
	b.enter("carol", s.url+"/")
	b.openSocket()
	s.revoke(t, "carol")
	harness.Await(t, "the socket to close", func() bool { return chromium.Evaluate[bool](b.Tab, "socket.readyState == WebSocket.CLOSED") })
}

func TestOneSignInServesSeveralHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t, nginx, "--cookie-domain=example.test", "--whitelist-domain=.example.test:*")
	wiki, shop := "https://"+onPortOf(s.addr, "wiki.example.test"), "https://"+onPortOf(s.addr, "shop.example.test")
	b := newBrowser(t)

	b.enter("alice", wiki+awkward)
	cookie := b.cookie("__Secure-sojourn-sso")
	require.NotNil(t, cookie)
	assert.Equal(t, ".example.test", cookie.Domain)
	b.open(shop + "/")
	b.arrives("alice", shop+"/")
	assert.Equal(t, cookie.Value, b.cookie("__Secure-sojourn-sso").Value)

	t.Log("a step-up returns to its host")
	b.enter("alice", shop+"/billing"+awkward)

	t.Log("a host outside the list is never returned to")
	b.open(s.url + "/oauth2/start?rd=https://" + onPortOf(s.addr, "elsewhere.test") + "/")
	b.arrives("alice", s.url+"/")

	t.Log("a sign-out on one host holds on all")
	b.open(shop + "/")
	b.await("Hello, alice")
	b.signOut()
	b.open(wiki + "/")
	b.await(providerLogin)
}
