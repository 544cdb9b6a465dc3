//go:build browser

package browser

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

// open unfolds an operation, and returns the start of a selector for what is in it.
func (b browser) open(method, path string) (block string) {
	b.t.Helper()
	block = fmt.Sprintf(".opblock-%s:has([data-path=%q]) ", method, path)
	b.Do(click(block+".opblock-summary-control"), chromedp.WaitVisible(chromedp.CSS(block+".responses-table")))
	return block
}

func (b browser) authorize() {
	b.t.Helper()
	b.Do(click(".auth-wrapper .authorize"), chromedp.SendKeys(chromedp.CSS(".auth-container input"), "dev"))
	b.Screenshot("authorize-" + b.t.Name())
	b.Do(click(".auth-btn-wrapper .authorize"), click(".auth-btn-wrapper .btn-done"))
}

// try opens an operation, fills in its Session-Token if one is given, executes it and
// returns the answer that the page shows.
func (b browser) try(method, path, token string) (status int, body string) {
	b.t.Helper()
	block := b.open(method, path)
	if token != "" {
		b.Do(chromedp.SendKeys(chromedp.CSS(block+"[data-param-name=Session-Token] input"), token))
	}
	answer := block + ".live-responses-table tbody "
	b.Do(click(block+".execute"), chromedp.ScrollIntoView(chromedp.CSS(answer)))
	status, err := strconv.Atoi(b.Texts(answer + ".response-col_status")[0])
	require.NoError(b.t, err)
	return status, strings.Join(b.Texts(answer+".highlight-code code"), "")
}

func TestDocsWorkWithNoInternet(t *testing.T) {
	t.Parallel()
	api := startDev(t)
	b := newBrowser(t, "Reader")
	require.Equal(t, 200, b.Visit(api.Base+"/docs"))
	b.Do(chromedp.WaitVisible(chromedp.CSS(".opblock")))
	b.Screenshot("docs")

	operations := 0
	for _, methods := range harness.Decode[struct{ Paths map[string]harness.Object }](api.Get("/openapi.json"), 200).Paths {
		operations += len(methods)
	}
	summaries := b.Texts(".opblock-summary-description")
	require.Len(t, summaries, operations)
	assert.Equal(t, []string{"Log in", "Validate a token"}, summaries[:2])
	assert.Contains(t, b.Texts(".info .description code"), "dev", "the page names the key to try")

	b.authorize()

	status, body := b.try("post", "/v1/sessions", "")
	b.Screenshot("docs-login")
	require.Equal(t, 201, status, "the example, as the page offers it, got %s", body)
	var grant harness.Grant
	require.NoError(t, json.Unmarshal([]byte(body), &grant))

	for _, step := range [][2]string{{"get", "/v1/session"}, {"patch", "/v1/session"}, {"post", "/v1/session/rotate"}} {
		status, body = b.try(step[0], step[1], grant.Token)
		assert.Equal(t, 200, status, "%s got %s", step, body)
		assert.Contains(t, body, grant.Session.ID)
	}
	status, _ = b.try("delete", "/v1/session", grant.Token)
	assert.Equal(t, 204, status)
	api.Validate(grant.Token).WantProblem(404, "session_not_found")

	assert.Empty(t, b.Texts(".errors-wrapper"))
	for _, url := range chromium.Evaluate[[]string](b.Tab, `performance.getEntriesByType("resource").map(entry => entry.name)`) {
		assert.True(t, strings.HasPrefix(url, api.Base+"/"), "the page asked for %s", url)
	}
}

func TestTheExamplesOfTheDocsWorkTogetherOnAPhone(t *testing.T) {
	t.Parallel()
	api := startDev(t)
	b := newBrowser(t, safariOnIPhone).asPhone()
	b.Visit(api.Base + "/docs")
	b.Do(chromedp.WaitVisible(chromedp.CSS(".opblock")))
	b.fits("phone-docs")
	b.authorize()

	t.Log("subscribe, log in and pull")
	b.try("put", "/v1/subscriptions/{name}", "")
	b.try("post", "/v1/sessions", "")
	b.fits("phone-docs-login")
	_, body := b.try("post", "/v1/subscriptions/{name}/pull", "")
	assert.Contains(t, body, "session.created")

	t.Log("a user's id is typed as it is")
	block := b.open("put", "/v1/users/{userId}/lock")
	field := block + "[data-param-name=userId] "
	assert.Contains(t, b.Texts(field)[0], "such as ann@example.com")
	chromium.Evaluate[bool](b.Tab, fmt.Sprintf("document.querySelector(%q).select(), true", field+"input"))
	b.Do(chromedp.SendKeys(chromedp.CSS(field+"input"), "ann@example.com"))
	b.fits("phone-docs-field")
	harness.Await(t, "the lock", func() bool { // Swagger UI takes a field's text in only after a pause
		b.Do(click(block + ".execute"))
		return api.Get(harness.UserPath("ann@example.com")+"/lock").Status == 200
	})

	t.Log("each status has its own example")
	for _, status := range []string{"400", "401", "403", "404", "413", "422", "503"} {
		example := fmt.Sprintf("%s.response[data-code=%q] .example", block, status)
		b.Do(chromedp.ScrollIntoView(chromedp.CSS(example)))
		assert.Contains(t, b.Texts(example)[0], `"status": `+status)
		assert.NotContains(t, b.Texts(example)[0], "session_not_found")
	}
	b.fits("phone-docs-errors")

	t.Log("the live stream is left to curl")
	block = b.open("get", "/v1/events/stream")
	b.fits("phone-docs-stream")
	assert.Contains(t, b.Texts(block + ".opblock-description")[0], "curl -N")
	assert.Empty(t, b.Texts(block+".execute"))
}
