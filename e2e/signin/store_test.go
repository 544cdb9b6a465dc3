//go:build signin

package signin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestTheGatewayWorksUnderTheDocumentedACLAndLeaksNothing(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	store := harness.NewStore(t, redis)
	store.Prefix, store.URL = "sojourn", redis.URLAs("sojourn", "PASSWORD")
	var command []any
	for word := range strings.FieldsSeq(manual.Read(t, "../../docs/security.md").Blocks(t, "redis")[0]) {
		command = append(command, word)
	}
	node := redis.Nodes()[0].Client
	require.NoError(t, node.Do(t.Context(), command...).Err())

	s := newSite(t, setup{store: store, flags: oftenRefreshed})
	store.Janitor()
	laptop, phone, tablet := s.signIn("alice"), s.signIn("alice"), s.signIn("alice")
	s.awaitRefreshes(laptop, 1)
	laptop.endDevices(phone.sessionID())
	laptop.signOut("", "")
	s.provider.LogOut("alice")
	assert.Equal(t, []int{401, 401}, []int{phone.status(), tablet.status()})
	assert.Empty(t, node.ACLLog(t.Context(), 10).Val())

	harness.Eventually(t, func(c *assert.CollectT) {
		for _, key := range store.Leftovers() {
			assert.Regexp(c, `\}:[jxiowdpc]:`, key, "only markers remain")
			assert.Positive(c, node.TTL(t.Context(), key).Val(), key)
		}
	})
}

func TestARestoredRedisLetsNoSignedOutBrowserBackIn(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	node := redis.Nodes()[0]
	s := newSite(t, setup{store: harness.NewStore(t, redis)})
	alice, bob := s.signIn("alice"), s.signIn("bob")
	token := alice.token()
	require.NoError(t, node.Client.Save(t.Context()).Err())
	alice.signOut("", s.provider.Issuer) // the provider's session lives on

	node.Kill()
	node.Restart(t)
	for _, replica := range s.replicas {
		harness.Await(t, "the replica to serve again", func() bool {
			request := harness.Request{Method: http.MethodGet, Path: "/oauth2/auth", Header: map[string]string{"Cookie": cookieName + "=" + bob.token()}}
			return harness.NewClient(t, replica.URL("gateway"), "").Do(request).Status == http.StatusAccepted
		})
	}
	s.awaitStatus(token, http.StatusUnauthorized)
	harness.Await(t, "the sign-out to be applied again", func() bool { return len(s.store.Keys("b:*")) == 1 })
	alice.assertNeedsPassword("/")
}

func TestAGatewayWaitsForAnAPIToRaiseTheFormat(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	s := newSite(t, setup{store: harness.NewStore(t, redis)})
	for _, replica := range s.replicas {
		replica.Stop()
	}
	node, meta := redis.Nodes()[0].Client, s.store.Prefix+":{meta}:meta"
	require.NoError(t, node.HSet(t.Context(), meta, "format", "1").Err())

	waiting := s.store.Start(append(s.flags, "--http-address=127.0.0.1:0")...)
	waiting.AwaitWarning("earlier format")
	assert.Equal(t, "1", node.HGet(t.Context(), meta, "format").Val())
	waiting.Ops().Get("/readyz").Want(http.StatusServiceUnavailable)
	s.store.API()
	waiting.AwaitReady()
}
