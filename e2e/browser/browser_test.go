//go:build browser

// Package browser uses the example shop and the API's own /docs page in headless Chromium.
package browser

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

type browser struct {
	chromium.Tab
	t *testing.T
}

func newBrowser(t *testing.T, userAgent string) browser {
	t.Helper()
	return browser{chromium.Start(t, chromedp.UserAgent(userAgent)), t}
}

const phoneWidth = 390

// asPhone narrows the page to a phone's width.
func (b browser) asPhone() browser {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(phoneWidth, 844))
	return b
}

// fits requires that the page needs no scrolling sideways, and leaves a screenshot.
func (b browser) fits(name string) {
	b.t.Helper()
	b.Screenshot(name)
	assert.LessOrEqual(b.t, chromium.Evaluate[int](b.Tab, "document.documentElement.scrollWidth"), phoneWidth, "the width of %s", name)
}

// startDev starts `sojourn dev`, whose API key is "dev".
func startDev(t *testing.T) harness.API {
	t.Helper()
	dev := harness.Start(t, harness.Binary(t), nil,
		"dev", "--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0", "--data-dir="+t.TempDir())
	dev.AwaitReady()
	t.Cleanup(func() {
		if !dev.Ended() {
			dev.Stop()
		}
	})
	return harness.API{Process: dev, Client: harness.NewClient(t, dev.URL("api"), "dev")}
}
