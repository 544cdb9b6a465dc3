//go:build signin

package recipes

import (
	"context"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

const (
	phoneWidth       = 360
	firefoxOnWindows = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"
	safariOnIPhone   = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1"
)

func (s *site) checkPages(t *testing.T) {
	longName := strings.Repeat("wolfeschlegelstein", 3)
	s.provider.SetClaims("guest", provider.Claims{"email": longName + "@elsewhere.example"})
	others := []string{s.signIn(t, longName, firefoxOnWindows), s.signIn(t, longName, safariOnIPhone), s.signIn(t, longName, strings.Repeat("Unheard", 12))}
	b := newBrowser(t)
	violations := b.watchPolicy()
	_, err := chromedp.Call(b.Context, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(t, err)

	b.open(s.url + "/")
	b.logIn("guest")
	b.fits("You do not have access", "refusal")
	b.signOut()
	b.open(s.url + "/oauth2/callback?code=old&state=old")
	b.fits("That sign-in is no longer valid", "stale")
	b.click("Try again")
	b.logIn(longName)
	b.arrives(longName, s.url+"/")
	b.open(s.url + "/oauth2/sign_out")
	b.fits("Sign out?", "confirm")
	b.open(s.url + "/oauth2/devices")
	b.fits("Your devices", "devices")

	t.Log("the keyboard is enough for the devices page")
	signedIn := func() (count int) {
		for _, cookie := range others {
			if s.send(t, "GET /oauth2/auth", cookie).Status != 401 {
				count++
			}
		}
		return count
	}
	b.press(2, "Sign out") // the first button is this device's
	assert.Len(t, b.Texts("li"), 3)
	assert.Equal(t, 2, signedIn())
	b.press(4, "Sign out all other devices")
	assert.Len(t, b.Texts("li"), 1)
	assert.Zero(t, signedIn())
	b.press(1, "Sign out")
	b.logOut()
	b.fits("You are signed out", "signed-out")
	assert.Empty(t, violations())
}

// fits requires that a page has its style and needs no scrolling sideways on a phone. It leaves screenshots.
func (b tab) fits(heading, name string) {
	b.t.Helper()
	b.await(heading)
	for _, scheme := range []string{"dark", "light"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		_, err := chromedp.Call(b.Context, emulation.SetEmulatedMedia, media)
		require.NoError(b.t, err)
		b.Do(chromedp.EmulateViewport(1100, 800))
		b.Screenshot("gateway-" + name + "-desktop-" + scheme)
		b.Do(chromedp.EmulateViewport(phoneWidth, 800))
		b.Screenshot("gateway-" + name + "-phone-" + scheme)
	}
	assert.LessOrEqual(b.t, chromium.Evaluate[int](b.Tab, "document.documentElement.scrollWidth"), phoneWidth, name)
	assert.Equal(b.t, 1, chromium.Evaluate[int](b.Tab, "document.styleSheets.length"), name)
}

// press moves to a button with the Tab key, requires that its focus shows, and presses Enter.
func (b tab) press(tabs int, text string) {
	b.t.Helper()
	b.Do(chromedp.KeyEvent(strings.Repeat(kb.Tab, tabs)))
	require.Equal(b.t, []string{text}, b.Texts(":focus-visible"))
	assert.NotEqual(b.t, "none", chromium.Evaluate[string](b.Tab, "getComputedStyle(document.activeElement).outlineStyle"))
	b.Load(chromedp.KeyEvent(kb.Enter))
}

// watchPolicy returns a function that lists the violations of a Content Security Policy since this call.
// The tab must then be on a page of the gateway: the function causes a last violation, to know that all have arrived.
func (b tab) watchPolicy() func() []string {
	ctx, stop := context.WithTimeout(b.Context, 2*harness.Patience)
	b.t.Cleanup(stop)
	messages := chromedp.Console(ctx)
	return func() (violations []string) {
		chromium.Evaluate[bool](b.Tab, `new Image().src = "/last-violation", true`)
		for message, err := range messages {
			require.NoError(b.t, err)
			if !strings.Contains(message.Text, "Content Security Policy") {
				continue
			} else if strings.Contains(message.Text, "/last-violation") {
				break
			}
			violations = append(violations, message.Text)
		}
		return violations
	}
}
