package stubprovider

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// Start serves a provider on loopback until the test ends.
func Start(t testing.TB) *Provider {
	t.Helper()
	p := New()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Browser visits one gateway. It keeps every cookie, whatever its domain, and follows no redirect.
type Browser struct {
	t       testing.TB
	gateway harness.Client
	cookies map[string]string
}

// NewBrowser takes the gateway's base URL.
func NewBrowser(t testing.TB, gateway string) Browser {
	return Browser{t, harness.NewClient(t, gateway, ""), map[string]string{}}
}

// Get sends one request.
func (b Browser) Get(path string) harness.Response {
	b.t.Helper()
	var cookies string
	for name, value := range b.cookies {
		cookies += name + "=" + value + "; "
	}
	response := b.gateway.Do(harness.Request{Method: http.MethodGet, Path: path, Header: map[string]string{"Cookie": cookies}})
	for _, cookie := range (&http.Response{Header: response.Header}).Cookies() {
		b.cookies[cookie.Name] = cookie.Value
	}
	return response
}

// SignIn signs in as alice@example.com, a member of groups, and returns the callback's answer.
func (b Browser) SignIn(groups ...string) harness.Response {
	b.t.Helper()
	asked := b.start()
	code, err := json.Marshal(harness.Object{"nonce": asked.Get("nonce"), "email": "alice@example.com", "email_verified": true, "groups": groups})
	require.NoError(b.t, err)
	return b.callBack(asked, url.QueryEscape(string(code)))
}

// ForgeCallback begins a sign-in, and comes back with a code that the provider refuses.
func (b Browser) ForgeCallback() harness.Response {
	b.t.Helper()
	return b.callBack(b.start(), "forged")
}

// start returns the query with which the gateway sends the browser to the provider.
func (b Browser) start() url.Values {
	b.t.Helper()
	location, err := url.Parse(b.Get("/oauth2/start").Want(http.StatusFound).Header.Get("Location"))
	require.NoError(b.t, err)
	return location.Query()
}

func (b Browser) callBack(asked url.Values, code string) harness.Response {
	b.t.Helper()
	return b.Get("/oauth2/callback?" + url.Values{"state": {asked.Get("state")}, "code": {code}}.Encode())
}
