//go:build signin

package signin

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestASignInMakesAnOrdinarySession(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, redis *redistest.Server) {
		s := newSite(t, setup{store: harness.NewStore(t, redis)})
		api := s.store.API()
		alice := s.browser("alice")
		callback := alice.untilCallback("/reports?year=2026&q=a%26b")
		assert.Empty(t, s.store.Leftovers(), "a visitor costs Redis nothing")
		assert.Equal(t, "/reports?year=2026&q=a%26b", alice.reach(callback).Target)

		sessions := api.Sessions("alice")
		require.Len(t, sessions, 1)
		assert.Equal(t, "sojourn gateway", sessions[0].Application)
		assert.Equal(t, s.provider.Issuer, sessions[0].Upstream.Issuer)
		assert.Equal(t, s.provider.Issued()[0].SID, sessions[0].Upstream.SID)
		assert.Equal(t, "127.0.0.1", sessions[0].Client.IP)
		assert.Empty(t, sessions[0].Attributes)

		before := s.provider.Counts().Total
		for range 2 { // once on each replica
			checked := s.check(alice.token(), "")
			require.Equal(t, http.StatusAccepted, checked.status)
			for name, want := range map[string]string{
				"X-Auth-Request-User": "alice", "X-Auth-Request-Email": "alice@example.com", "X-Auth-Request-Groups": "staff",
				"X-Auth-Request-Preferred-Username": "alice", "X-Auth-Request-Groups-Omitted": "",
				"X-Session-User": "alice", "X-Session-Id": sessions[0].ID, "X-Session-Policy": "default",
			} {
				assert.Equal(t, []string{want}, checked.header[name], name)
			}
		}
		assert.Equal(t, before, s.provider.Counts().Total, "a check asks the provider nothing")
		assert.JSONEq(t, `{"user":"alice","email":"alice@example.com","preferredUsername":"alice","groups":["staff"]}`, alice.open("/oauth2/userinfo").Body)
	})
}

func TestTheCookiesAreStrictAndTheFlowUsesPKCE(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	started := s.send(http.MethodGet, "/oauth2/start?rd=%2Fsecret-page", "", "",
		"X-Forwarded-Host", "evil.test", "X-Forwarded-Proto", "https", "Forwarded", "host=evil.test")
	require.Equal(t, http.StatusFound, started.status)
	location, err := url.Parse(started.header.Get("Location"))
	require.NoError(t, err)
	assert.Equal(t, s.url+"/oauth2/callback", location.Query().Get("redirect_uri"), "no header changes it")
	assert.Equal(t, "S256", location.Query().Get("code_challenge_method"))
	assert.NotContains(t, location.RawQuery, "secret-page")

	alice := s.browser("alice")
	page, err := alice.OpenUntil(alice.untilCallback("/home"), s.url+"/home")
	require.NoError(t, err)
	for _, line := range []string{started.header.Get("Set-Cookie"), page.Header.Get("Set-Cookie")} {
		assert.Regexp(t, `^__Host-sojourn-sso[^;]*; Path=/; Max-Age=\d+; HttpOnly; Secure; SameSite=Lax$`, line)
	}
}

func TestTabsSignInTogetherWithoutPilingUpCookies(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	api := s.store.API()
	alice := s.browser("alice")

	// A restored window's tabs all start before any has a cookie.
	var atProvider []string
	address, _ := url.Parse(s.url)
	for i := range 5 {
		started := s.send(http.MethodGet, fmt.Sprint("/tab", i), "", "")
		cookie, err := http.ParseSetCookie(started.header.Get("Set-Cookie"))
		require.NoError(t, err)
		alice.Jar.SetCookies(address, []*http.Cookie{cookie})
		atProvider = append(atProvider, started.header.Get("Location"))
	}
	var callbacks []string
	for _, address := range atProvider {
		page, err := alice.OpenUntil(address, s.url+"/oauth2/callback")
		require.NoError(t, err)
		callbacks = append(callbacks, page.URL)
	}

	// Four callbacks overlap, so none brings another's cookie. The fifth comes later.
	s.provider.Hold(provider.Token, provider.After)
	var tabs sync.WaitGroup
	for i, callback := range callbacks[:4] {
		tabs.Go(func() { assert.Equal(t, fmt.Sprint("/tab", i), alice.reach(callback).Target) })
	}
	s.provider.AwaitHeld(provider.Token, 4)
	s.provider.Release(provider.Token)
	tabs.Wait()
	first := alice.token()
	assert.Equal(t, "/tab4", alice.reach(callbacks[4]).Target)
	assert.Equal(t, first, alice.token(), "the other tabs' cookie stays valid")
	assert.Len(t, api.Sessions("alice"), 1)

	bob := s.browser("")
	for range 50 {
		_, err := bob.OpenUntil(s.url+"/", s.provider.Issuer)
		require.NoError(t, err)
	}
	assert.Len(t, bob.cookies(), 1)
}

func TestABadCallbackGetsAPageWithAWayOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	edit := func(name, value string) func(user, string) string {
		return func(_ user, callback string) string {
			address, _ := url.Parse(callback)
			query := address.Query()
			if query.Set(name, value); value == "" {
				query.Del(name)
			}
			address.RawQuery = query.Encode()
			return address.String()
		}
	}
	for name, c := range map[string]struct {
		spoil  func(u user, callback string) string
		status int
	}{
		"no state":       {edit("state", ""), http.StatusBadRequest},
		"a forged state": {edit("state", strings.Repeat("A", 200)), http.StatusBadRequest},
		"no code":        {edit("code", ""), http.StatusBadRequest},
		"a forged code":  {edit("code", "forged"), http.StatusBadRequest},
		"a huge code":    {edit("code", strings.Repeat("A", 30_000)), http.StatusBadRequest},
		"another issuer": {edit("iss", "https://other.test"), http.StatusBadRequest},
		"no issuer":      {edit("iss", ""), http.StatusBadRequest},
		"a refusal":      {edit("error", "access_denied"), http.StatusForbidden},
		"markup":         {edit("error", "<script>"), http.StatusForbidden},
		"a broken query": {func(user, string) string { return s.url + "/oauth2/callback?%zz;state" }, http.StatusBadRequest},
		"another browser's": {
			func(user, string) string { return s.browser("mallory").untilCallback("/") }, http.StatusBadRequest,
		},
	} {
		alice := s.browser("alice")
		page := alice.open(c.spoil(alice, alice.untilCallback("/")))
		assert.Equal(t, c.status, page.Status, name)
		assert.Len(t, page.Visited, 1, name)
		assert.NotContains(t, page.Body, "<script>", name)
		assert.Empty(t, alice.token(), name)
		assert.Equal(t, "alice", alice.reach(linkIn(t, page.Body, "Try again")).Header.Get("X-Forwarded-User"), name)
	}
	assert.Len(t, s.store.Keys("j:*"), 11, "only the sign-ins that worked have left a marker")
}

func TestARepeatedCallbackNeverReachesTheProvider(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--cookie-refresh=100ms"}})
	alice := s.browser("alice")
	callback := alice.untilCallback("/home")
	alice.reach(callback)
	page := alice.open(callback)
	assert.Equal(t, http.StatusBadRequest, page.Status)
	assert.Equal(t, 1, s.provider.Counts().Grants[provider.CodeGrant])
	s.awaitRefreshes(alice, 1) // a second use of the code would have revoked the refresh token
	assert.Equal(t, "/home", alice.reach(linkIn(t, page.Body, "Try again")).Target)
}

func TestAWrongIDTokenSignsNobodyIn(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	for name, claims := range map[string]provider.Claims{
		"another nonce": {"nonce": "other"}, "no nonce": {"nonce": nil},
		"another audience": {"aud": "other"}, "two audiences": {"aud": []string{s.provider.ClientID, "other"}, "azp": nil},
		"another party": {"azp": "other"}, "another issuer": {"iss": "https://other.test"},
		"expired":    {"exp": time.Now().Add(-time.Minute).Unix()},
		"no subject": {"sub": nil}, "a subject of two lines": {"sub": "alice\r\nX-Admin: 1"}, "a subject with a space": {"sub": "alice "},
	} {
		s.provider.RewriteIDTokens(claims)
		alice := s.browser("alice")
		page := alice.open("/")
		assert.Equal(t, http.StatusBadGateway, page.Status, name)
		linkIn(t, page.Body, "Try again")
		assert.Empty(t, alice.token(), name)
	}
	assert.Empty(t, s.store.Leftovers())
}

func TestAFailedTokenRequestIsSentOnce(t *testing.T) {
	t.Parallel()
	for _, method := range []provider.AuthMethod{provider.SecretBasic, provider.SecretPost} {
		s := newSite(t, setup{provider: provider.Options{AuthMethod: method}})
		s.provider.Fail(provider.Token, http.StatusUnauthorized, "invalid_client")
		assert.Equal(t, http.StatusBadGateway, s.browser("alice").open("/").Status)
		assert.Equal(t, 1, s.provider.Counts().Endpoints[provider.Token])
		assert.Contains(t, s.logs(), "invalid_client")
		s.provider.Recover(provider.Token)
		s.signIn("alice")
	}
}

func TestRdNeverLeadsToAnotherSite(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--whitelist-domain=.friend.test"}})
	alice := s.signIn("alice")
	for rd, want := range map[string]string{
		"/a?b=c&d=%2F": "/a?b=c&d=%2F", s.url + "/a": s.url + "/a", "https://wiki.friend.test/a": "https://wiki.friend.test/a",
		"https://evil.test/": "/", "//evil.test": "/", `/\evil.test`: "/", "/\t/evil.test": "/", "https://friend.test.evil.test": "/",
		"https://friend.test@evil.test": "/", "javascript:alert(1)": "/", "/oauth2/sign_out": "/", "/a/../oauth2/start": "/",
		"/long?" + strings.Repeat("a", 5000): "/long",
	} {
		callback := alice.untilCallback("/oauth2/start?prompt=&rd=" + url.QueryEscape(rd))
		page, err := alice.OpenUntil(callback, "http")
		require.NoError(t, err)
		assert.Equal(t, want, page.Header.Get("Location"), rd)
	}
}

func TestASignedInUserIsNotSentRoundInCircles(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--whitelist-domain=.friend.test"}})
	alice := s.signIn("alice")
	for _, path := range []string{"/oauth2/sign_in?rd=/admin", "/oauth2/start?rd=https://wiki.friend.test/"} {
		page := alice.open(path)
		assert.Len(t, page.Visited, 1, path)
		assert.Contains(t, page.Body, "alice@example.com", path)
		linkIn(t, page.Body, "Continue")
	}
}

func TestPoliciesAndLocksApply(t *testing.T) {
	t.Parallel()
	store := harness.NewStore(t, redistest.Shared(t, redistest.Standalone))
	api := store.API()
	api.Put("/v1/policies/one", harness.Object{"maxSessionsPerUser": 1}).Want(http.StatusOK)
	s := newSite(t, setup{store: store, flags: []string{"--policy=one"}})

	laptop, phone := s.signIn("alice"), s.signIn("alice")
	page := laptop.open("/report")
	assert.Equal(t, http.StatusUnauthorized, page.Status)
	assert.Contains(t, page.Body, "You signed in on too many devices")
	assert.Equal(t, http.StatusAccepted, phone.status(), "the page signs nobody in")
	assert.Equal(t, "/report", laptop.reach(linkIn(t, page.Body, "Sign in again")).Target)

	api.Put(harness.UserPath("alice")+"/lock", harness.Object{}).Revoked()
	page = laptop.open("/")
	assert.Contains(t, page.Body, "locked your account")
	page = laptop.open(linkIn(t, page.Body, "Sign in again"))
	assert.Equal(t, http.StatusForbidden, page.Status)
	assert.Contains(t, page.Body, "locked your account")

	api.Put("/v1/policies/one", harness.Object{"maxSessionsPerUser": 1, "onLimit": "reject"}).Want(http.StatusOK)
	s.signIn("bob")
	harness.Await(t, "both replicas to know the policy", func() bool {
		return strings.Contains(s.browser("bob").open("/").Body, "Sign out on one of them first")
	})
}

func TestWhenRedisIsDownTheAnswerIs503AndTheCookieStays(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	s := newSite(t, setup{store: harness.NewStore(t, redis)})
	alice, bob := s.signIn("alice"), s.browser("bob")
	callback := bob.untilCallback("/home")

	redis.Nodes()[0].Freeze()
	paths := []string{"/oauth2/auth", "/", "/oauth2/start", "/oauth2/userinfo", "/oauth2/devices", "/oauth2/sign_out"}
	harness.Parallel(t, len(paths), len(paths), func(i int) {
		got := s.send(http.MethodGet, paths[i], alice.token(), "")
		assert.Equal(t, http.StatusServiceUnavailable, got.status, paths[i])
		assert.Empty(t, got.header["Set-Cookie"], paths[i])
	})
	assert.Equal(t, http.StatusServiceUnavailable, bob.open(callback).Status)
	assert.Equal(t, http.StatusUnauthorized, s.check("", "").status, "no cookie needs no Redis")

	redis.Nodes()[0].Thaw()
	s.awaitStatus(alice.token(), http.StatusAccepted)
	harness.Await(t, "a reload to finish the sign-in", func() bool { return bob.open(callback).Status != http.StatusServiceUnavailable })
	assert.NotEmpty(t, bob.token())
}

func TestAProviderThatRefusesTheScopeGroupsIsAskedWithout(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.browser("alice")
	page, err := alice.OpenUntil(s.url+"/home", s.provider.Issuer)
	for _, scope := range []string{"openid email profile groups", "openid email profile"} {
		require.NoError(t, err)
		asked, _ := url.Parse(page.URL)
		require.Equal(t, scope, asked.Query().Get("scope"))
		page, err = alice.OpenUntil(s.url+"/oauth2/callback?error=invalid_scope&state="+asked.Query().Get("state"), s.provider.Issuer)
	}
	assert.Contains(t, page.Body, "invalid_scope")
}
