//go:build signin

package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func startDev(t *testing.T, store *harness.Store, flags ...string) *harness.Process {
	t.Helper()
	dev := store.Start(append([]string{"dev", "--console-listen=:0"}, flags...)...)
	dev.AwaitReady()
	return dev
}

func TestDevHasAConsoleOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	store := harness.NewStore(t, redistest.Shared(t, redistest.Standalone))
	assert.Contains(t, store.Start("dev", "--console-listen=0.0.0.0:0").Refusal(), "--console-listen must be on loopback")

	dev := startDev(t, store)
	address := dev.URL("console")
	require.Contains(t, address, "http://127.0.0.1:")
	harness.Await(t, "the address to be printed", func() bool { return strings.Contains(dev.Output(), "Console  "+address+"\n") })
	r := realm{harness.NewClient(t, dev.URL("api"), store.Key), t, "default", address + "/realms/default"}
	member{provider.NewBrowser(""), t}.open(r.actionURL("lock", "alice")).confirm("trying it").want(http.StatusOK)
	assert.Equal(t, []string{"user.locked, developer: trying it"}, r.deeds("alice"))

	for host, want := range map[string]int{
		"localhost:1": http.StatusOK, "[::1]:1": http.StatusOK,
		"elsewhere.test": http.StatusForbidden, "localhost.elsewhere.test": http.StatusForbidden, "127.0.0.1.elsewhere.test:1": http.StatusForbidden,
	} {
		request, err := http.NewRequest(http.MethodGet, r.userURL("alice"), nil)
		require.NoError(t, err)
		request.Host = host
		answer, err := http.DefaultTransport.RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		assert.Equal(t, want, answer.StatusCode, host)
	}
}

func TestTheDemoFillsThePages(t *testing.T) {
	t.Parallel()
	address := startDev(t, harness.NewStore(t, redistest.Shared(t, redistest.Standalone)), "--demo").URL("console")
	m := member{provider.NewBrowser(""), t}
	m.await(address+"/realms/demo-shop", "#recent", "customer-")
	overview := m.open(address)
	require.Equal(t, address+"/realms/demo-shop", overview.URL)
	assert.NotContains(t, overview.texts("#charts .total"), "0")
	user, found := overview.follow(overview.texts("#recent a")[0])
	require.True(t, found)
	assert.Contains(t, user.text("#timeline"), "Signed in with")
	m.await(overview.URL+"/locks", "#locks", "customer-")
	m.await(overview.URL+"/policies", "#policies", "demo-shop")
	m.await(overview.URL+"/subscriptions", "#subscriptions", "Pulled")
}
