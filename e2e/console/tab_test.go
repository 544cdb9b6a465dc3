//go:build signin

package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

// tab is a window of Chromium with its own cookies. Its test fails if a script throws, if the
// content security policy blocks anything, or if a page asks anything of another origin.
type tab struct {
	chromium.Tab
	t *testing.T
	*watch
}

type watch struct {
	mu         sync.Mutex
	complaints []string
	requests   []string
}

func (w *watch) note(event any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		w.complaints = append(w.complaints, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		w.complaints = append(w.complaints, fmt.Sprint("a script called console.", e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" && e.Entry.Source != "network" { // tests look at statuses themselves
			w.complaints = append(w.complaints, e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		w.requests = append(w.requests, e.Request.URL)
		asked, _ := url.Parse(e.Request.URL)
		if asked.Scheme != "data" && !strings.HasPrefix(e.DocumentURL, asked.Scheme+"://"+asked.Host+"/") {
			w.complaints = append(w.complaints, e.DocumentURL+" asked for "+e.Request.URL)
		}
	}
}

func (w *watch) takeComplaints() (taken []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken, w.complaints = w.complaints, nil
	return taken
}

func (w *watch) requested() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

// newTab signs in at the provider's form, and returns the status of the page at an address.
func (s *suite) newTab(t *testing.T, name, address string) (tab, int) {
	t.Helper()
	b := tab{s.chromium.NewProfile(t), t, new(watch)}
	require.NoError(t, chromedp.Listen(b.Context, b.note))
	t.Cleanup(func() { assert.Empty(t, b.takeComplaints()) })
	_, err := chromedp.Call(b.Context, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	b.Visit(address)
	b.fill("[name=login]", name)
	return b, b.Follow("button")
}

func (s *suite) enter(t *testing.T, name, address string) tab {
	t.Helper()
	b, status := s.newTab(t, name, address)
	require.Equal(t, http.StatusOK, status, b.text("body"))
	require.Equal(t, address, b.address())
	return b
}

func (b tab) address() string { return chromium.Evaluate[string](b.Tab, "location.href") }

func (b tab) source() string {
	return chromium.Evaluate[string](b.Tab, "document.documentElement.outerHTML")
}

func (b tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(strings.Join(b.Texts(selector), " ")), " ")
}

func (b tab) isVisible(selector string) bool {
	return chromium.Evaluate[bool](b.Tab, fmt.Sprintf("document.querySelector(%q).checkVisibility()", selector))
}

// await waits until the page's own script has put a text into one of its parts.
func (b tab) await(selector, text string) {
	b.t.Helper()
	harness.Await(b.t, selector+" to say "+text, func() bool { return strings.Contains(b.text(selector), text) })
}

func (b tab) fill(selector, text string) {
	b.t.Helper()
	chromium.Evaluate[string](b.Tab, fmt.Sprintf("document.querySelector(%q).value = %q", selector, text))
}

// click clicks the first link or button with a text, and requires a page.
func (b tab) click(text string) {
	b.t.Helper()
	target := chromedp.Search(fmt.Sprintf("(//*[self::a or self::button][normalize-space()=%q])[1]", text))
	require.Equal(b.t, http.StatusOK, b.Load(chromedp.Click(target)), text)
}

func (b tab) search(text string) {
	b.t.Helper()
	b.fill("#search", text)
	b.click("Search")
}

// confirm confirms with a note, and returns what the next page says of it.
func (b tab) confirm(note string) string {
	b.t.Helper()
	b.fill("#note", note)
	require.Equal(b.t, http.StatusOK, b.Follow("#confirm button"))
	return b.text("#outcome")
}

func (b tab) allowScripts(allow bool) {
	b.t.Helper()
	_, err := chromedp.Call(b.Context, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !allow})
	require.NoError(b.t, err)
}
