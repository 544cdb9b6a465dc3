//go:build signin

package signin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestTheProvidersTokensReachNoListEventLogOrApplication(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{Config: []string{"rdbcompression no"}})
	s := newSite(t, setup{store: harness.NewStore(t, redis), flags: []string{"--cookie-refresh=100ms", "--log-level=debug"}})
	api := s.store.API()
	alice := s.signIn("alice")
	s.awaitRefreshes(alice, 2)

	shown := map[string]string{
		"the list": string(api.Get(harness.UserPath("alice") + "/sessions").Body), "the session": string(api.Peek(alice.token()).Body),
		"the application": alice.open("/").Body, "the devices page": alice.open("/oauth2/devices").Body,
	}
	node := redis.Nodes()[0].Client
	for _, key := range redis.Keys(t, "*") {
		shown["Redis"] += node.Dump(t.Context(), key).Val()
	}
	require.Contains(t, shown["Redis"], "sojourn gateway")
	assert.NotContains(t, shown["Redis"], "alice@example.com")

	s.provider.Disable("alice")
	s.awaitStatus(alice.token(), http.StatusUnauthorized)
	shown["the events"], shown["the logs"] = string(api.Get(harness.UserPath("alice")+"/events").Body), s.logs()
	for place, text := range shown {
		for _, issued := range s.provider.Issued() {
			for _, secret := range []string{issued.IDToken, issued.AccessToken, issued.RefreshToken, s.provider.ClientSecret, cookieSecret} {
				assert.False(t, strings.Contains(text, secret), "%s holds a secret", place)
			}
		}
		if place != "Redis" {
			assert.NotRegexp(t, `[\w-]{150}`, text, "%s holds a sealed value", place)
		}
	}
}

func TestTheCookieSecretRotates(t *testing.T) {
	t.Parallel()
	const next = "the-second-cookie-secret-of-the-tests"
	s := newSite(t, setup{flags: oftenRefreshed})
	alice, idle, bob := s.signIn("alice"), s.signIn("carol"), s.browser("bob")
	callback := bob.untilCallback("/home")

	// The gauge shows when each replica has read the file.
	rewrite := func(text string) {
		for i, text := range []string{"short", text} {
			harness.Rewrite(t, s.cookieSecretFile, text)
			harness.Await(t, "both replicas", func() bool { return s.metric("sojourn_gateway_secret_file_bad") == []float64{2, 0}[i] })
			assert.Equal(t, http.StatusAccepted, alice.status(), "a bad file leaves the old secrets in force")
		}
	}
	rewrite(cookieSecret + "\n" + next)
	rewrite("\ufeff" + next + " \r\n\r\n" + cookieSecret + "\r\n")
	assert.Equal(t, "/home", bob.reach(callback).Target)
	s.awaitRefreshes(alice, 1)
	rewrite(next)
	s.awaitRefreshes(alice, 2)

	assert.Equal(t, http.StatusUnauthorized, idle.status())
	assert.Equal(t, "carol", idle.reach("/").Header.Get("X-Forwarded-User"))
}

func TestOnlyTheGatewaysOwnSessionsCount(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	api := s.store.API()
	alice := s.signIn("alice")
	assert.Equal(t, http.StatusUnauthorized, s.check(api.Login(harness.Object{"userId": "alice"}).Token, "").status)
	asBob := api.Login(harness.Object{"userId": "bob", "replaces": s.signIn("mallory").token()})
	assert.Equal(t, http.StatusUnauthorized, s.check(asBob.Token, "").status)

	// Another provider has an alice too. Its gateway shares the realm and the secret.
	other := newSite(t, setup{store: s.store})
	assert.Equal(t, http.StatusUnauthorized, other.check(alice.token(), "").status)
	namesake, second := other.signIn("alice"), other.signIn("alice")
	id := s.check(alice.token(), "").header.Get("X-Session-Id")
	assert.NotContains(t, namesake.open("/oauth2/devices").Body, id)
	namesake.endDevices(id)
	namesake.endDevices("others")
	assert.Equal(t, http.StatusUnauthorized, second.status())
	assert.Equal(t, http.StatusOK, other.postLogout(other.provider.Sign(other.provider.LogoutClaims("alice", ""))))
	assert.Equal(t, http.StatusAccepted, alice.status())

	otherRealm := s.store.Start(append(s.flags, "--realm=other", "--http-address=127.0.0.1:0")...)
	otherRealm.AwaitReady()
	request := harness.Request{Method: http.MethodGet, Path: "/oauth2/auth", Header: map[string]string{"Cookie": cookieName + "=" + alice.token()}}
	harness.NewClient(t, otherRealm.URL("gateway"), "").Do(request).Want(http.StatusUnauthorized)
}
