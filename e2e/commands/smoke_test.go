package commands_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestSmokeTakesTheFirstKeyThatSufficesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	keys := harness.File(t, `
- {name: gateway, key: validates-only, scopes: [validate]}
- {name: shop, realm: default, key: does-both, scopes: [write, validate]}
`)
	store := sharedStore(t)
	api := store.API("--api-keys-file", keys)
	store.Key = ""

	smoke := run(t, store, 0, "smoke", "--url", api.Base+"/", "--api-keys-file", keys)
	assert.Contains(t, smoke.Output(), "confirmed that it has ended")
	assert.NotRegexp(t, harness.TokenPattern, smoke.Output())
	assert.Empty(t, store.Leftovers())
	assert.Equal(t, map[string]int{"logout": 1}, api.Replay().Reasons())
}

func TestSmokeSeesThroughABrokenGateway(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api, err := url.Parse(store.API().Base)
	require.NoError(t, err)

	for _, c := range []struct {
		method string
		status int
		cause  string
	}{
		{http.MethodPost, http.StatusCreated, "cannot create a session: the answer holds no token"},
		{http.MethodPost, http.StatusTemporaryRedirect, "the answer was 307"},
		{http.MethodGet, http.StatusOK, "cannot validate the session"},
		{http.MethodDelete, http.StatusBadGateway, "cannot log out"},
		{http.MethodDelete, http.StatusNoContent, "cannot confirm that the session has ended"},
	} {
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != c.method {
				httputil.NewSingleHostReverseProxy(api).ServeHTTP(w, r)
				return
			}
			w.Header().Set("Location", api.String()+r.URL.Path)
			w.WriteHeader(c.status)
		}))
		t.Cleanup(gateway.Close)
		assert.Contains(t, run(t, store, 1, "smoke", "--url", gateway.URL).Log(), c.cause)
	}
}
