//go:build browser || signin

// Package chromium drives headless Chromium for tests.
package chromium

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

var screenshots = flag.String("screenshots", "", "a directory to leave screenshots in")

// Tab is one tab of a browser. Its methods fail the test if a step fails.
type Tab struct {
	Context context.Context //nolint:containedctx // chromedp names a tab by a context

	t testing.TB
}

// Start starts a Chromium with a new profile, which can reach 127.0.0.1 and nothing else. Every host under .test leads there.
func Start(t testing.TB, options ...chromedp.ExecAllocatorOption) Tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	require.NoError(t, err)
	options = slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.WindowSize(1100, 800), chromedp.DisableGPU,
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("ignore-certificate-errors", true), // the tests' TLS servers sign their own
	}, options)
	ctx, stop := context.WithTimeout(context.Background(), 6*harness.Patience)
	t.Cleanup(stop)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(quit)
	return Tab{ctx, t}.NewTab()
}

// NewProfile opens a window with cookies of its own, for another test. That costs much less than another Chromium.
func (b Tab) NewProfile(t testing.TB) Tab {
	t.Helper()
	return Tab{b.Context, t}.NewTab(chromedp.WithNewBrowserContext())
}

// NewTab opens another tab, which shares this one's cookies.
func (b Tab) NewTab(options ...chromedp.ContextOption) Tab {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.Context, options...)
	b.t.Cleanup(closeTab)
	require.NoError(b.t, chromedp.Do(ctx))
	return Tab{ctx, b.t}
}

// Do takes steps, and leaves a screenshot if one fails.
func (b Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Context, harness.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.Screenshot("failure-" + b.t.Name())
		require.NoError(b.t, err)
	}
}

// Load takes a step that leads to a page, waits for the page and returns its status.
func (b Tab) Load(step chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Context, harness.Patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, step)
	require.NoError(b.t, err)
	return int(response.Status)
}

// Visit loads an address, as if the user had typed it.
func (b Tab) Visit(url string) int {
	b.t.Helper()
	return b.Load(chromedp.Navigate(url))
}

// Follow clicks an element that leads to a page.
func (b Tab) Follow(selector string) int {
	b.t.Helper()
	return b.Load(chromedp.Click(chromedp.CSS(selector)))
}

// Texts returns the visible text of each element that matches.
func (b Tab) Texts(selector string) []string {
	b.t.Helper()
	return Evaluate[[]string](b, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText.trim())", selector))
}

// Evaluate returns the value of a script, or of the promise that it makes. It works even if the page's own scripts are off.
func Evaluate[T any](b Tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.Context, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return value
}

// Screenshot leaves a picture in the directory of -screenshots, if there is one.
func (b Tab) Screenshot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.Context, chromedp.CaptureScreenshot())
	require.NoError(b.t, err)
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, strings.ReplaceAll(name, "/", "-")+".png"), picture, 0o600))
}
