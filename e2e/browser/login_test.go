//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

// slowLink serves the shop over TLS. The shop handles the first request for a form's path, but its answer never arrives.
type slowLink struct {
	url, form    string
	shop         http.Handler
	clicks       atomic.Int64
	firstHandled chan struct{}
	cookies      atomic.Value // the last page request's Cookie header
}

func startSlowLink(t *testing.T, api harness.API, form string) *slowLink {
	t.Helper()
	shop, err := url.Parse(startShop(t, api, "-https"))
	require.NoError(t, err)
	link := &slowLink{form: form, shop: httputil.NewSingleHostReverseProxy(shop), firstHandled: make(chan struct{})}
	site := httptest.NewTLSServer(link)
	t.Cleanup(site.Close)
	link.url = site.URL
	return link
}

func (l *slowLink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/await-first-click":
		select {
		case <-l.firstHandled:
		case <-r.Context().Done():
		}
	case r.URL.Path == l.form && l.clicks.Add(1) == 1:
		l.shop.ServeHTTP(httptest.NewRecorder(), r)
		close(l.firstHandled)
		<-r.Context().Done() // the browser gives this request up at the second click
	default:
		l.cookies.Store(r.Header.Get("Cookie"))
		l.shop.ServeHTTP(w, r)
	}
}

// doubleClick clicks a button, again once the shop has handled that click, and waits for an element of the next page.
func (b browser) doubleClick(button, next string) {
	b.t.Helper()
	chromium.Evaluate[bool](b.Tab, fmt.Sprintf(`fetch("/await-first-click").then(() => document.querySelector(%q).click()), true`, button))
	b.Do(click(button), chromedp.WaitVisible(chromedp.CSS(next)))
}

func TestADoubleClickOverASlowLinkKeepsTheCartInTheDefaultCookie(t *testing.T) {
	t.Parallel()
	api := startDev(t)
	link := startSlowLink(t, api, "/login")
	b := newBrowser(t, firefoxOnWindows)

	b.Visit(link.url)
	b.Follow("#add-Map")
	visitor := link.cookies.Load()
	b.Do(chromedp.SendKeys(chromedp.CSS("#name"), "alice"))
	b.doubleClick("#login", "#user")

	assert.EqualValues(t, 2, link.clicks.Load())
	assert.Equal(t, []string{"Map"}, b.cart())
	assert.Len(t, api.Sessions("alice"), 1)

	// A browser keeps a cookie of this name only if it is Secure, for the path / and without a domain.
	assert.Regexp(t, `^__Host-session=sjn_[\w-]+$`, link.cookies.Load())
	assert.NotEqual(t, visitor, link.cookies.Load())
	assert.Empty(t, chromium.Evaluate[string](b.Tab, "document.cookie"), "scripts cannot read the token")
	b.Follow("#logout")
	assert.Empty(t, link.cookies.Load())
	assert.Empty(t, api.Sessions("alice"))
}

func TestADoubleClickOnLogOutEverywhereSaysLoggedOut(t *testing.T) {
	t.Parallel()
	api := startDev(t)
	link := startSlowLink(t, api, "/logout-everywhere")
	b := newBrowser(t, firefoxOnWindows)
	api.Login(harness.Object{"userId": "alice"})
	b.Visit(link.url)
	b.logIn("alice")
	b.Visit(link.url + "/devices")

	b.doubleClick("#logout-everywhere", "[role]")
	assert.EqualValues(t, 2, link.clicks.Load())
	assert.Equal(t, []string{"You are logged out everywhere."}, b.Texts("[role]"))
	assert.Empty(t, api.Sessions("alice"))

	unsigned := httptest.NewRecorder()
	request := httptest.NewRequest(http.MethodPost, "/logout-everywhere", strings.NewReader("user=alice"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	link.shop.ServeHTTP(unsigned, request)
	assert.Equal(t, 401, unsigned.Code, "a stranger cannot learn that a user is logged out")
}
