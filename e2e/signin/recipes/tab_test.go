//go:build signin

package recipes

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

// The headings of the provider's pages.
const (
	providerLogin  = "Sign in to the test provider"
	providerLogout = "Sign out of the test provider"
)

// tab is a tab of Chromium. Pages may move on by themselves, so a test waits for a heading after each step.
type tab struct {
	chromium.Tab
	t *testing.T
}

func newBrowser(t *testing.T) tab {
	t.Helper()
	return tab{chromium.Start(t), t}
}

func (b tab) newTab() tab { return tab{b.NewTab(), b.t} }

// open starts to load an address, and first empties the present page so that await cannot take it for the next.
func (b tab) open(address string) {
	b.t.Helper()
	chromium.Evaluate[bool](b.Tab, "document.body?.replaceChildren(), true")
	_, err := chromedp.Call(b.Context, page.Navigate, page.NavigateParams{URL: address})
	require.NoError(b.t, err)
}

// shown is a page that has loaded.
type shown struct {
	URL, Heading, Text string
	Status             int
}

func (b tab) await(heading string) (got shown) {
	b.t.Helper()
	const script = `({
		URL: location.href, Text: document.body.innerText, Status: performance.getEntriesByType("navigation")[0].responseStatus,
		Heading: document.readyState == "complete" ? document.querySelector("h1")?.innerText ?? "" : "",
	})`
	for deadline := time.Now().Add(harness.Patience); got.Heading != heading; time.Sleep(20 * time.Millisecond) {
		require.True(b.t, time.Now().Before(deadline), "waited for %q, but the page is %+v", heading, got)
		ctx, cancel := context.WithTimeout(b.Context, harness.Patience)
		got, _ = chromedp.Run(ctx, chromedp.Evaluate[shown](script)) // it fails while the tab is between two pages
		cancel()
	}
	return got
}

// click clicks the link or the button with a text.
func (b tab) click(text string) {
	b.t.Helper()
	b.Do(chromedp.Click(chromedp.Search(fmt.Sprintf("//*[self::a or self::button][text()=%q]", text))))
}

// logIn waits for the provider's form, and submits it.
func (b tab) logIn(user string) {
	b.t.Helper()
	b.await(providerLogin)
	chromium.Evaluate[bool](b.Tab, fmt.Sprintf("document.forms[0].login.value = %q, document.forms[0].submit(), true", user))
}

// logOut waits for the provider's question, and confirms.
func (b tab) logOut() {
	b.t.Helper()
	b.await(providerLogout)
	b.click("Sign out")
}

// arrives requires that the application greets a user at an address.
func (b tab) arrives(user, address string) {
	b.t.Helper()
	assert.Equal(b.t, address, b.await("Hello, "+user).URL)
}

// enter opens an address of the application, and signs in on the way.
func (b tab) enter(user, address string) {
	b.t.Helper()
	b.open(address)
	b.logIn(user)
	b.arrives(user, address)
}

// signOut follows the application's link, and confirms at the provider.
func (b tab) signOut() {
	b.t.Helper()
	b.click("Sign out")
	b.logOut()
	assert.Contains(b.t, b.await("You are signed out").Text, "You signed out.")
}

// cookie returns a cookie of the present page, or nil.
func (b tab) cookie(name string) *network.Cookie {
	b.t.Helper()
	all, err := chromedp.Call(b.Context, network.GetCookies, network.GetCookiesParams{})
	require.NoError(b.t, err)
	for _, cookie := range all.Cookies {
		if cookie.Name == name {
			return cookie
		}
	}
	return nil
}

// openSocket requires that a WebSocket to the application echoes. It leaves the socket in window.socket.
func (b tab) openSocket() {
	b.t.Helper()
	require.Equal(b.t, "ping", chromium.Evaluate[string](b.Tab, `new Promise(resolve => {
		window.socket = new WebSocket("/socket");
		socket.onopen = () => socket.send("ping");
		socket.onmessage = event => resolve(event.data);
		socket.onclose = () => resolve("closed");
	})`))
}
