package gateway

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"github.com/stretchr/testify/assert"
)

// Ory Hydra's logout redirects to an error page if it gets an address without an ID token.
func TestALogoutNamesNoAddressThatTheProviderWouldFailOn(t *testing.T) {
	t.Parallel()
	hydra := httptest.NewServer(http.RedirectHandler("/error?error=invalid_request", http.StatusFound))
	t.Cleanup(hydra.Close)
	endSession, _ := url.Parse(hydra.URL)
	g := &Gateway{Config: Config{Site: testSite(t)}, secrets: secretsOf(t, testSecret, "client"), provider: &provider{
		endSession: endSession, logoutProbes: expirable.NewLRU[string, logoutAnswer](1, nil, time.Minute),
	}}
	assert.Equal(t, hydra.URL, g.providerLogout(t.Context(), "", "/"))
	assert.Regexp(t, `id_token_hint=token&post_logout_redirect_uri=.*callback&state=`, g.providerLogout(t.Context(), "token", "/"))
}
