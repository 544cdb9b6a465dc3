//go:build browser

package browser

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

const (
	firefoxOnWindows = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"
	safariOnIPhone   = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1"
)

func startShop(t *testing.T, api harness.API, flags ...string) (url string) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "example")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../client/example").CombinedOutput()
	require.NoError(t, err, "%s", output)
	shop := harness.Start(t, program, nil, append(flags, "-listen=127.0.0.1:0", "-sojourn="+api.Base)...)
	address := regexp.MustCompile(`http://\S+`)
	harness.Await(t, "the shop to print its address", func() bool {
		url = address.FindString(shop.Output())
		return url != ""
	})
	return url
}

func (b browser) logIn(name string) int {
	b.t.Helper()
	b.Do(chromedp.SendKeys(chromedp.CSS("#name"), name))
	return b.Follow("#login")
}

func (b browser) cart() []string {
	b.t.Helper()
	return chromium.Evaluate[[]string](b.Tab, `[...document.querySelectorAll("[value=remove]")].map(e => e.form.product.value)`)
}

func TestTheShop(t *testing.T) {
	t.Parallel()
	api := startDev(t)
	shop := startShop(t, api)
	laptop, phone := newBrowser(t, firefoxOnWindows), newBrowser(t, safariOnIPhone)
	const user = "Zoë <i>/?"

	t.Log("the cart survives login")
	laptop.Visit(shop)
	for _, button := range []string{"#add-Compass", "#add-Lantern", "#add-Map", "#remove-Lantern"} {
		require.Equal(t, 200, laptop.Follow(button))
	}
	laptop.Screenshot("shop-cart")
	laptop.logIn(" " + user + " ")
	assert.Equal(t, []string{user}, laptop.Texts("#user"))
	assert.Equal(t, []string{"Compass", "Map"}, laptop.cart())
	assert.Empty(t, chromium.Evaluate[string](laptop.Tab, "document.cookie"), "scripts cannot read the token")

	t.Log("one device logs another out")
	phone.Visit(shop + "/devices")
	phone.logIn(user)
	assert.Empty(t, phone.cart())
	laptop.Follow(`a[href="/devices"]`)
	laptop.Screenshot("shop-devices")
	devices := laptop.Texts("#devices li")
	require.Len(t, devices, 2)
	assert.Regexp(t, `(?s)^`+regexp.QuoteMeta(safariOnIPhone)+`\s+Logged in \d+ \w+ \d{4} \d\d:\d\d .*127\.0\.0\.1.*Log out$`, devices[0])
	assert.Regexp(t, `(?s)^`+regexp.QuoteMeta(firefoxOnWindows)+`.*This device$`, devices[1])
	laptop.Follow("#devices button")
	assert.Len(t, laptop.Texts("#devices li"), 1)
	phone.Visit(shop)
	assert.Empty(t, phone.Texts("#user"))

	t.Log("logout ends one session, and logging out everywhere ends all")
	phone.logIn(user)
	phone.Follow("#logout")
	assert.Len(t, api.Sessions(user), 1)
	phone.logIn(user)
	laptop.Follow("#logout-everywhere")
	phone.Visit(shop + "/devices")
	assert.Empty(t, laptop.Texts("#user"))
	assert.Empty(t, phone.Texts("#user"))
	assert.Empty(t, api.Sessions(user))

	t.Log("a refused login says why, and keeps the cart")
	api.Put(harness.UserPath("bob")+"/lock", harness.Object{}).Want(200)
	laptop.Follow("#add-Map")
	for name, status := range map[string]int{"bob": 403, "..": 422} {
		assert.Equal(t, status, laptop.logIn(name))
		assert.Len(t, laptop.Texts("[role=alert]"), 1)
		laptop.Visit(shop)
		assert.Equal(t, []string{"Map"}, laptop.cart())
	}
}

func TestATabLeftOpenByThePreviousUserEndsNothing(t *testing.T) {
	t.Parallel()
	api := startDev(t)
	shop := startShop(t, api)
	b := newBrowser(t, firefoxOnWindows)
	for _, user := range []string{"alice", "bob"} {
		api.Login(harness.Object{"userId": user})
	}
	for _, button := range []string{"#logout-everywhere", "#devices button"} {
		b.Visit(shop)
		b.logIn("alice")
		b.Visit(shop + "/devices")
		// The page stays as it is, while the browser's cookie becomes bob's, as by a login in another tab.
		chromium.Evaluate[bool](b.Tab, `fetch("/login", {method: "POST", body: new URLSearchParams({name: "bob"})}).then(() => window.done = true), true`)
		harness.Await(t, "bob's login", func() bool { return chromium.Evaluate[bool](b.Tab, "!!window.done") })

		assert.Equal(t, 409, b.Follow(button))
		assert.Contains(t, strings.Join(b.Texts("[role=alert]"), ""), "Nothing was done")
		assert.Len(t, api.Sessions("alice"), 1)
		assert.Len(t, api.Sessions("bob"), 2)
		b.Visit(shop)
		assert.Equal(t, []string{"bob"}, b.Texts("#user"))
		b.Follow("#logout")
	}
}

func TestTheShopOnAPhoneSaysWhatWentWrong(t *testing.T) {
	t.Parallel()
	api := startDev(t)
	shop := startShop(t, api)
	phone := newBrowser(t, safariOnIPhone).asPhone()
	user := strings.Repeat("Wolfeschlegelstein", 6)
	says := func(name, text string) {
		t.Helper()
		phone.fits(name)
		assert.Contains(t, strings.Join(phone.Texts("[role=alert]"), ""), text)
		assert.Contains(t, phone.Texts(`a[href="/"]`), "Back to the shop")
	}

	t.Log("a login at the limit keeps the cart")
	api.Put("/v1/policies/default", harness.Object{"maxSessionsPerUser": 2, "onLimit": "reject"}).Want(200)
	login := harness.Object{"userId": user, "client": harness.Object{"userAgent": firefoxOnWindows, "ip": "2001:db8:85a3:8d3:1319:8a2e:370:7348"}}
	laptop, spare := api.Login(login), api.Login(login)
	phone.Visit(shop)
	phone.Follow("#add-Map")
	phone.fits("phone-products")
	assert.Equal(t, 409, phone.logIn(user))
	says("phone-limit", "too many devices")
	api.Logout(spare.Token).Want(204)
	phone.Follow(`p a[href="/"]`)
	phone.logIn(user)
	assert.Equal(t, []string{"Map"}, phone.cart())
	phone.fits("phone-long-name")

	t.Log("a session that has ended logs nobody out, and says so")
	phone.Visit(shop + "/devices")
	phone.fits("phone-devices")
	api.Delete("/v1/sessions/" + api.Sessions(user)[0].ID).Want(204)
	assert.Equal(t, 401, phone.Follow("#logout-everywhere"))
	says("phone-ended", "Nothing was done")
	api.Validate(laptop.Token).Want(200)

	assert.Equal(t, 404, phone.Visit(shop+"/nowhere"))
	says("phone-no-page", "no such page")

	t.Log("Sojourn is down")
	api.Stop()
	for _, path := range []string{"/", "/devices"} {
		assert.Equal(t, 503, phone.Visit(shop+path))
		says("phone-down", "does not log you out")
	}
}
