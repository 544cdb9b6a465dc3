//go:build signin

package signin

import (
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
)

// signOut follows a link of the application's own page, and stops before an address with the prefix.
func (u user) signOut(query, stopBefore string) provider.Page {
	u.site.t.Helper()
	u.Header.Set("Sec-Fetch-Site", "same-origin")
	defer u.Header.Del("Sec-Fetch-Site")
	page, err := u.OpenUntil(u.site.url+"/oauth2/sign_out?"+query, stopBefore)
	require.NoError(u.site.t, err)
	return page
}

// assertNeedsPassword shows that the provider's own session does not let a browser back in.
func (u user) assertNeedsPassword(address string) {
	u.site.t.Helper()
	before := u.LoginForms()
	u.reach(address)
	assert.Equal(u.site.t, before+1, u.LoginForms())
}

func (s *site) postLogout(token string) int {
	return s.send(http.MethodPost, "/oauth2/backchannel-logout", "", "logout_token="+url.QueryEscape(token)).status
}

func TestASignOutAlsoEndsTheProvidersSession(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice, phone := s.signIn("alice"), s.signIn("alice")
	token := alice.token()
	page := alice.signOut("", "")
	assert.Equal(t, s.url+"/oauth2/signed_out", page.URL)
	assert.Contains(t, page.Body, "You signed out")
	assert.Empty(t, alice.token())
	assert.Equal(t, http.StatusUnauthorized, s.check(token, "").status)
	assert.Equal(t, http.StatusAccepted, phone.status())
	require.Len(t, s.provider.Logouts(), 1)
	assert.Equal(t, http.StatusOK, s.provider.Logouts()[0].Status, "for a session that has already ended")
	alice.assertNeedsPassword("/")

	written := s.provider.Issuer + "/session/end?post_logout_redirect_uri=" + url.QueryEscape(s.url+"/bye")
	for rd, want := range map[string]string{"/bye?a=b": "/bye?a=b", written: "/bye", "https://evil.test": "/oauth2/signed_out"} {
		assert.Equal(t, s.url+want, s.signIn("bob").signOut("rd="+url.QueryEscape(rd), s.url+"/bye").URL)
	}
}

func TestASignOutHoldsWhateverTheProviderDoes(t *testing.T) {
	t.Parallel()
	t.Run("the browser never gets there", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, setup{})
		alice := s.signIn("alice")
		alice.signOut("", s.provider.Issuer)
		alice.assertNeedsPassword("/")
	})
	t.Run("the gateway's session has already gone", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, setup{})
		alice := s.signIn("alice")
		s.store.API().Logout(alice.token()).Want(http.StatusNoContent)
		alice.signOut("", s.provider.Issuer)
		assert.Contains(t, alice.open("/").Body, "You signed out", "before the provider has heard of it")
		alice.signOut("", "")
		alice.assertNeedsPassword("/")
	})
	t.Run("it knows no address to return to", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, setup{noPostLogout: true})
		page := s.signIn("alice").signOut("rd=/bye", "")
		assert.Equal(t, http.StatusOK, page.Status, page.Body)
		assert.Len(t, s.provider.Logouts(), 1)
	})
	t.Run("it refuses a logout without an ID token, like Okta", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, setup{})
		alice := s.signIn("alice")
		s.provider.Fail(provider.EndSession, http.StatusBadRequest, "invalid_request")
		logout, err := url.Parse(alice.signOut("", s.provider.Issuer).URL)
		require.NoError(t, err)
		assert.Equal(t, s.url+"/oauth2/callback", logout.Query().Get("post_logout_redirect_uri"))
		assert.NotEmpty(t, logout.Query().Get("id_token_hint"))

		page := alice.signOut("rd=/home", "") // now without a session
		assert.Contains(t, page.Body, "You signed out")
		alice.assertNeedsPassword(linkIn(t, page.Body, "Sign in again"))
	})
	t.Run("it has no logout, sid or auth_time, like Google", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, setup{provider: provider.Options{NoEndSession: true, NoSID: true}})
		s.provider.RewriteIDTokens(provider.Claims{"auth_time": nil})
		alice := s.signIn("alice")
		page := alice.signOut("rd=/home", "")
		assert.Contains(t, page.Body, "You signed out")
		assert.Contains(t, alice.open("/").Body, "You signed out", "no visit signs the browser back in")
		assert.Equal(t, "/home", alice.reach(linkIn(t, page.Body, "Sign in again")).Target)
		alice.reach("/")
	})
}

func TestAnotherSiteCannotSignAUserOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.signIn("alice")
	for _, attempt := range [][]string{
		{http.MethodGet, "Sec-Fetch-Site", "cross-site"},
		{http.MethodGet, "Sec-Fetch-Site", "same-site"},
		{http.MethodGet, "Sec-Fetch-Site", "none"},
		{http.MethodGet, "Sec-Fetch-Site", "same-origin", "Sec-Fetch-Dest", "image"},
		{http.MethodGet, "Sec-Fetch-Site", "same-origin", "Sec-Purpose", "prefetch"},
		{http.MethodGet, "Referer", "http://evil.test/"},
		{http.MethodGet, "User-Agent", "Mozilla/5.0"},
		{http.MethodHead},
		{http.MethodPost, "Sec-Fetch-Site", "cross-site"},
		{http.MethodPost, "Origin", "http://evil.test"},
		{http.MethodPost, "Origin", "null"},
	} {
		got := s.send(attempt[0], "/oauth2/sign_out", alice.token(), "", attempt[1:]...)
		assert.Empty(t, got.header["Set-Cookie"], attempt)
		assert.Empty(t, got.header["Location"], attempt)
		require.Equal(t, http.StatusAccepted, alice.status(), attempt)
	}

	token := alice.token()
	page, err := alice.Submit(alice.open("/oauth2/sign_out"))
	require.NoError(t, err)
	assert.Contains(t, page.Body, "You signed out")
	assert.Equal(t, http.StatusUnauthorized, s.check(token, "").status)
}

func TestARevokedBrowserIsNotSignedStraightBackIn(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]provider.Options{"with a sid": {}, "without": {NoSID: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, setup{provider: options})
			api := s.store.API()
			for user, revoke := range map[string]func(user, id string){
				"all": func(user, _ string) { api.Delete(harness.UserPath(user) + "/sessions").Revoked() },
				"one": func(_, id string) { api.Delete("/v1/sessions/" + id).Want(http.StatusNoContent) },
				"owned": func(user, id string) {
					api.Delete(harness.UserPath(user) + "/sessions/" + id).Want(http.StatusNoContent)
				},
			} {
				thief, bystander := s.signIn(user), s.signIn("bystander")
				revoke(user, api.Sessions(user)[0].ID)
				assert.Equal(t, http.StatusUnauthorized, thief.status())
				assert.Equal(t, http.StatusAccepted, bystander.status())
				assert.Contains(t, thief.open("/").Body, "This device was signed out")
				thief.assertNeedsPassword("/") // not by the page's link, and without the dead cookie
			}
		})
	}
}

func TestAProviderThatWillNotAskAgainGetsNoLoop(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	s.provider.IgnoreReauthentication(true)
	s.provider.RewriteIDTokens(provider.Claims{"auth_time": time.Now().Add(-time.Minute).Unix()})
	alice := s.signIn("alice")
	s.store.API().Delete(harness.UserPath("alice") + "/sessions").Revoked()
	page := alice.open("/oauth2/start?prompt=")
	assert.Equal(t, http.StatusForbidden, page.Status)
	assert.Contains(t, page.Body, "did not ask you for a new one")
}

func TestABackChannelLogoutEndsWhatItNames(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	laptop, phone, tablet, bob := s.signIn("alice"), s.signIn("alice"), s.signIn("alice"), s.signIn("bob")
	onlySID := s.provider.LogoutClaims("alice", s.provider.Issued()[0].SID)
	delete(onlySID, "sub")
	delete(onlySID, "exp") // as Ory Hydra's are
	assert.Equal(t, http.StatusOK, s.postLogout(s.provider.Sign(onlySID)))
	assert.Equal(t, []int{401, 202, 202}, []int{laptop.status(), phone.status(), tablet.status()})

	s.provider.LogOut("alice")
	assert.Equal(t, []int{401, 401, 202}, []int{phone.status(), tablet.status(), bob.status()})
	assert.Contains(t, phone.open("/").Body, "Your identity provider ended your session")
}

func TestAReplayedLogoutSparesANewerLogin(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	for name, sid := range map[string]func() string{
		"whole-user": func() string { return "" },
		"same-sid":   func() string { return s.provider.Issued()[len(s.provider.Issued())-1].SID },
	} {
		u := s.signIn(name)
		token := s.provider.Sign(s.provider.LogoutClaims(name, sid()))
		require.Equal(t, http.StatusOK, s.postLogout(token))
		require.Equal(t, http.StatusUnauthorized, u.status(), name)
		u.assertNeedsPassword("/oauth2/start?prompt=")
		for range 2 {
			s.postLogout(token)
			assert.Equal(t, http.StatusAccepted, u.status(), name)
		}
	}

	late := s.provider.LogoutClaims("alice", "")
	late["iat"] = time.Now().Add(-time.Minute).Unix()
	alice := s.signIn("alice")
	assert.Equal(t, http.StatusOK, s.postLogout(s.provider.Sign(late)))
	assert.Equal(t, http.StatusAccepted, alice.status(), "a logout that was issued before the login")
}

func TestALogoutThatOvertakesTheCallbackHolds(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	api := s.store.API()
	for name, logOut := range map[string]func(string){
		"by-sid":     s.provider.LogOut,
		"by-subject": func(user string) { s.postLogout(s.provider.Sign(s.provider.LogoutClaims(user, ""))) },
	} {
		u := s.browser(name)
		callback := u.untilCallback("/")
		u.User = "" // it stops at the next login form
		s.provider.Hold(provider.Token, provider.After)
		var opening sync.WaitGroup
		opening.Go(func() { _, _ = u.Open(callback) })
		s.provider.AwaitHeld(provider.Token, 1)
		logOut(name)
		s.provider.Release(provider.Token)
		opening.Wait()
		assert.Empty(t, u.token(), name)
		assert.Empty(t, api.Sessions(name), name)
		assert.Equal(t, 2, u.LoginForms(), name)
	}
}

func TestAWrongLogoutTokenEndsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.signIn("alice")
	with := func(name string, value any) string {
		claims := s.provider.LogoutClaims("alice", "")
		if claims[name] = value; value == nil {
			delete(claims, name)
		}
		return s.provider.Sign(claims)
	}
	valid := strings.Split(with("jti", "one"), ".")
	for name, token := range map[string]string{
		"nothing": "", "text": "hello", "an ID token": s.provider.Issued()[0].IDToken, "a huge one": strings.Repeat("a", 100<<10),
		"another key": s.provider.SignForeign(s.provider.LogoutClaims("alice", "")), "no signature": "eyJhbGciOiJub25lIn0." + valid[1] + ".",
		"another audience": with("aud", "other"), "another issuer": with("iss", "https://other.test"),
		"no event": with("events", nil), "a nonce": with("nonce", "n"), "no jti": with("jti", nil), "nobody": with("sub", nil),
		"old": with("iat", time.Now().Add(-time.Hour).Unix()), "from the future": with("iat", time.Now().Add(time.Hour).Unix()),
		"no iat": with("iat", nil), "expired": with("exp", time.Now().Add(-time.Minute).Unix()),
	} {
		assert.Equal(t, http.StatusBadRequest, s.postLogout(token), name)
	}
	assert.Equal(t, http.StatusAccepted, alice.status())

	before := s.provider.Counts().Endpoints[provider.JWKS]
	forged := s.provider.SignForeign(s.provider.LogoutClaims("alice", ""))
	for range 50 {
		s.postLogout(forged)
	}
	assert.Less(t, s.provider.Counts().Endpoints[provider.JWKS]-before, 25, "a forged token must not cost the provider a request")
}

func TestABarHoldsWithoutASIDWhenTheProvidersClockIsBehind(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{provider: provider.Options{NoSID: true}})
	api := s.store.API()
	behind := time.Now().Add(-time.Minute).Unix()
	s.provider.RewriteIDTokens(provider.Claims{"auth_time": behind, "iat": behind})
	alice := s.browser("alice")
	alice.reach("/oauth2/start?prompt=login") // so the session's time is the gateway's own
	api.Delete("/v1/sessions/" + alice.sessionID()).Want(http.StatusNoContent)
	alice.assertNeedsPassword("/oauth2/start?prompt=")
}
