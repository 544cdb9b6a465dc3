//go:build signin

package signin

import (
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

var oftenRefreshed = []string{"--cookie-refresh=200ms"}

func (s *site) refreshes(result string) float64 {
	return s.metric("sojourn_gateway_provider_requests_total", `operation="refresh"`, `result="`+result+`"`)
}

// awaitRefreshes checks a user's session, which must stay valid, until so many more refreshes have worked.
func (s *site) awaitRefreshes(u user, more int) {
	s.t.Helper()
	want := s.refreshes("ok") + float64(more)
	harness.Await(s.t, "refreshes", func() bool {
		require.Equal(s.t, http.StatusAccepted, u.status())
		return s.refreshes("ok") >= want
	})
}

// holdRefresh returns when the provider has rotated a session's refresh token, and is keeping the answer back.
// The request that began the refresh has gone by then. It went to the first replica.
func (s *site) holdRefresh(u user) {
	s.t.Helper()
	s.provider.Hold(provider.Token, provider.After)
	impatient := http.Client{Timeout: 100 * time.Millisecond}
	harness.Await(s.t, "a refresh", func() bool {
		request, _ := http.NewRequest(http.MethodGet, s.replicas[0].URL("gateway")+"/oauth2/auth", nil)
		request.Header.Set("Cookie", cookieName+"="+u.token())
		if response, err := impatient.Do(request); err == nil {
			response.Body.Close()
		}
		return s.provider.Held(provider.Token) > 0
	})
}

func TestASlowRefreshHappensOnceAcrossReplicas(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, redis *redistest.Server) {
		s := newSite(t, setup{store: harness.NewStore(t, redis), flags: oftenRefreshed})
		alice := s.signIn("alice")
		s.holdRefresh(alice)
		before := s.provider.Counts().Grants[provider.RefreshGrant]

		// These outwait any short lock, and are then served from what is known.
		harness.Parallel(t, 40, 40, func(int) { assert.Equal(t, http.StatusAccepted, alice.status()) })
		assert.Equal(t, before, s.provider.Counts().Grants[provider.RefreshGrant])
		s.provider.Release(provider.Token)
		s.awaitRefreshes(alice, 3)
		assert.Zero(t, s.refreshes("refused"))
	})
}

func TestConstantChecksNeverUseARefreshTokenTwice(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--cookie-refresh=100ms"}})
	alice := s.signIn("alice")
	harness.Parallel(t, 12, 12, func(i int) {
		for s.provider.Counts().Grants[provider.RefreshGrant] < 15 && !t.Failed() {
			if i == 0 { // these write to the session too
				assert.Equal(t, http.StatusUnauthorized, s.check(alice.token(), "acr_values=a"+time.Now().Format("05.000")).status)
			} else {
				assert.Equal(t, http.StatusAccepted, alice.status())
			}
		}
	})
	assert.Zero(t, s.refreshes("refused")+s.refreshes("failed"))
}

func TestARefreshUpdatesGroupsAndOffboards(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]provider.Options{
		"rotation": {}, "no rotation": {NoRotation: true}, "claims at userinfo": {ClaimsOnlyAtUserinfo: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, setup{provider: options, rule: []string{"--allowed-group=staff"}, flags: oftenRefreshed})
			api := s.store.API()
			alice := s.signIn("alice")
			s.provider.RewriteIDTokens(provider.Claims{"nonce": nil}) // as Keycloak's refreshed ones are

			s.provider.SetClaims("alice", provider.Claims{"groups": []string{"staff", "admins"}})
			harness.Await(t, "the new group", func() bool { return s.check(alice.token(), "allowed_groups=admins").status == http.StatusAccepted })
			s.provider.SetClaims("alice", provider.Claims{"groups": nil})
			s.awaitStatus(alice.token(), http.StatusForbidden)

			s.provider.Disable("alice")
			s.awaitStatus(alice.token(), http.StatusUnauthorized)
			history := api.History("alice")
			assert.Equal(t, "upstream", history[len(history)-1].Data.Reason)
			assert.Contains(t, alice.open("/").Body, "Your identity provider ended your session")
		})
	}
}

func TestAFailingProviderLogsNobodyOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ fail, mend func(s *site) }{
		"an outage": {
			func(s *site) { s.provider.Fail(provider.Token, http.StatusServiceUnavailable, "invalid_grant") },
			func(s *site) { s.provider.Recover(provider.Token) },
		},
		"an expired client secret": {
			func(s *site) { s.provider.SetClientSecret("the-next-client-secret") },
			func(s *site) { harness.Rewrite(s.t, s.clientSecretFile, "the-next-client-secret") },
		},
		"no userinfo after the token has rotated": {
			func(s *site) { s.provider.Fail(provider.Userinfo, http.StatusBadGateway, "") },
			func(s *site) { s.provider.Recover(provider.Userinfo) },
		},
		"a refusal at userinfo, which gave the claims": {
			func(s *site) { s.provider.Fail(provider.Userinfo, http.StatusForbidden, "") },
			func(s *site) { s.provider.Recover(provider.Userinfo) },
		},
		"a bad request": {
			func(s *site) { s.provider.Fail(provider.Token, http.StatusBadRequest, "invalid_request") },
			func(s *site) { s.provider.Recover(provider.Token) },
		},
		"a bad ID token after the token has rotated": {
			func(s *site) { s.provider.RewriteIDTokens(provider.Claims{"aud": "other"}) },
			func(s *site) { s.provider.RewriteIDTokens(nil) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := provider.Options{ClaimsOnlyAtUserinfo: true}
			patient := newSite(t, setup{provider: options, flags: oftenRefreshed})
			alice := patient.signIn("alice")
			c.fail(patient)
			harness.Await(t, "failures", func() bool {
				require.Equal(t, http.StatusAccepted, alice.status())
				return patient.refreshes("failed") >= 2
			})
			c.mend(patient)
			patient.awaitRefreshes(alice, 2)

			strict := newSite(t, setup{provider: options, flags: []string{"--cookie-refresh=200ms", "--provider-grace=300ms"}})
			bob := strict.signIn("bob")
			c.fail(strict)
			strict.awaitStatus(bob.token(), http.StatusServiceUnavailable)
			page := bob.open("/")
			assert.Contains(t, page.Body, "Your identity provider cannot be reached")
			linkIn(t, page.Body, "Sign in again")
			c.mend(strict)
			strict.awaitStatus(bob.token(), http.StatusAccepted)
		})
	}
}

func TestARefreshRevivesNoEndedSession(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: oftenRefreshed})
	api := s.store.API()
	alice := s.signIn("alice")
	s.holdRefresh(alice)
	assert.Equal(t, 1, api.Delete(harness.UserPath("alice")+"/sessions").Revoked())
	assert.Equal(t, http.StatusUnauthorized, alice.status())
	s.provider.Release(provider.Token)
	s.replicas[0].Stop() // which waits for the refresh
	assert.Empty(t, api.Sessions("alice"))
	assert.Empty(t, s.store.Keys("s:*"))
}

func TestARotatedTokenOutlastsAShutdownAndARedisOutage(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	s := newSite(t, setup{store: harness.NewStore(t, redis), flags: oftenRefreshed})
	alice := s.signIn("alice")

	s.holdRefresh(alice)
	s.replicas[0].Signal(syscall.SIGTERM)
	harness.Await(t, "the replica to stop listening", func() bool { return alice.site.send(http.MethodGet, "/ping", "", "").status == http.StatusBadGateway })
	s.provider.Release(provider.Token)
	require.Zero(t, s.replicas[0].Wait())
	s.replicas[0].Restart()
	s.awaitRefreshes(alice, 2)

	s.holdRefresh(alice)
	redis.Nodes()[0].Freeze()
	s.provider.Release(provider.Token)
	for range 2 {
		assert.Equal(t, http.StatusServiceUnavailable, alice.status())
	}
	redis.Nodes()[0].Thaw()
	s.awaitStatus(alice.token(), http.StatusAccepted)
	s.awaitRefreshes(alice, 2)
	assert.Zero(t, s.refreshes("refused"))
}

func TestARefreshThatNamesAnotherUserEndsTheSession(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: oftenRefreshed})
	alice := s.signIn("alice")
	s.provider.RewriteIDTokens(provider.Claims{"sub": "bob"})
	s.awaitStatus(alice.token(), http.StatusUnauthorized)
}

func TestWithoutARefreshTokenASessionEndsWithItsIDToken(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{provider: provider.Options{NoRefreshTokens: true, IDTokenLifetime: 10 * time.Minute}, flags: oftenRefreshed})
	s.signIn("alice")
	made := s.store.API().Sessions("alice")[0]
	assert.WithinDuration(t, made.CreatedAt.Add(10*time.Minute), made.AbsoluteExpiresAt, time.Minute)
	assert.Contains(t, s.logs(), "offline_access")
}

func TestDexsRefusalOfARefreshTokenEndsTheSession(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: oftenRefreshed})
	alice := s.signIn("alice")
	s.provider.Fail(provider.Token, http.StatusBadRequest, "invalid_request: Refresh token is invalid or has already been claimed by another client.")
	s.awaitStatus(alice.token(), http.StatusUnauthorized)
}

func TestWhoeverTakesALapsedLeaseLetsItsHolderFinish(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	s := newSite(t, setup{store: harness.NewStore(t, redis), flags: oftenRefreshed})
	alice := s.signIn("alice")
	signInMarker := s.store.Keys("j:*")
	s.holdRefresh(alice)
	leases := slices.DeleteFunc(s.store.Keys("j:*"), func(key string) bool { return slices.Contains(signInMarker, key) })
	require.Len(t, leases, 1)

	node := redis.Nodes()[0].Client
	require.NoError(t, node.HSet(t.Context(), leases[0], "until", 0, "failed", 1).Err()) // as after a failure, and then a long outage of Redis
	var waiting sync.WaitGroup
	waiting.Go(func() { assert.Equal(t, http.StatusAccepted, alice.status()) })
	harness.Await(t, "the lease to be taken", func() bool { return node.HGet(t.Context(), leases[0], "until").Val() != "0" })
	s.provider.Release(provider.Token)
	waiting.Wait()
	s.awaitRefreshes(alice, 2)
	assert.Zero(t, s.refreshes("refused"))
}

func TestPastTheGraceTimeAProviderThatHangsMeans503(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--cookie-refresh=200ms", "--provider-grace=0s"}})
	alice := s.signIn("alice")
	s.provider.Hold(provider.Token, provider.After)
	s.awaitStatus(alice.token(), http.StatusServiceUnavailable)
	assert.Zero(t, s.refreshes("failed"), "the request did not wait for the refresh to time out")
	s.provider.Release(provider.Token)
	s.awaitStatus(alice.token(), http.StatusAccepted)
}
