//go:build keycloak

package keycloak

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

// goodbye is where a sign-out returns to. It is a page that needs no session.
const goodbye = "/oauth2/signed_out?from=test"

// signOut presses the sign-out button of one of the application's pages.
func (u *user) signOut() provider.Page {
	u.site.t.Helper()
	return u.arrive(u.browser.Post(u.site.url+"/oauth2/sign_out", url.Values{"rd": {goodbye}}))
}

// requireSignInNeedsPassword requires that a user who is signed out everywhere gets back in, by giving the password once.
func (u *user) requireSignInNeedsPassword() {
	u.site.t.Helper()
	before := u.passwords.Load()
	u.dropCookie()
	u.requireApplication(u.open("/back"), "/back")
	require.Equal(u.site.t, before+1, u.passwords.Load())
}

func TestSignOutEndsKeycloaksSession(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		setup   setup
		returns bool
	}{
		"the callback is a post-logout URI": {setup{}, true},
		"only rd is a post-logout URI":      {setup{postLogout: "/oauth2/signed_out*"}, true},
		// Keycloak then takes the redirect URIs.
		"the post-logout URIs are left empty": {setup{client: object{"attributes": object{}}}, true},
		"no post-logout URI is allowed":       {setup{postLogout: "-"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, test.setup)
			alice := s.signIn(s.addUser("alice", nil))
			cookie := alice.cookie()

			page := alice.signOut()
			assert.Equal(t, http.StatusOK, page.Status, describe(page))
			if test.returns {
				assert.Equal(t, s.url+goodbye, page.URL, describe(page))
			} else {
				assert.Contains(t, words(page), "You are logged out")
			}
			assert.Zero(t, alice.logoutConfirmations.Load())
			assert.Empty(t, s.sessionsOf(alice.account))
			s.get("/oauth2/auth", cookie).Want(http.StatusUnauthorized)
			alice.requireSignInNeedsPassword()
		})
	}
}

func TestSignOutAfterTheGatewaysSessionHasGone(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.signIn(s.addUser("alice", nil))
	s.revoke(alice.account)
	require.Len(t, s.sessionsOf(alice.account), 1)

	// The ID token went with the session, so Keycloak asks whether to log out.
	page := alice.signOut()
	assert.Equal(t, s.url+goodbye, page.URL, describe(page))
	assert.EqualValues(t, 1, alice.logoutConfirmations.Load())
	assert.Empty(t, s.sessionsOf(alice.account))

	page = alice.signOut()
	assert.Equal(t, s.url+goodbye, page.URL, "with no session on either side: %s", describe(page))
}

func TestSignOutAfterKeycloaksSessionHasGone(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{client: object{"attributes": object{}}}) // without a back-channel logout URI
	alice := s.signIn(s.addUser("alice", nil))
	s.admin.Post(alice.path()+"/logout", nil).Want(http.StatusNoContent)
	alice.check("").Want(http.StatusAccepted)

	page := alice.signOut()
	assert.Equal(t, s.url+goodbye, page.URL, describe(page))
}

func TestAnAdministratorsLogoutEndsEachOfTheUsersSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.addUser("alice", nil)
	laptop, phone, tablet, bob := s.signIn(alice), s.signIn(alice), s.signIn(alice), s.signIn(s.addUser("bob", nil))

	sid := s.store.API().Get("/v1/sessions/" + tablet.sessionID()).Session().Upstream.SID
	s.admin.Delete("/sessions/" + sid).Want(http.StatusNoContent)
	tablet.awaitCheck("", http.StatusUnauthorized)
	laptop.check("").Want(http.StatusAccepted)

	s.admin.Post(alice.path()+"/logout", nil).Want(http.StatusNoContent)
	laptop.awaitCheck("", http.StatusUnauthorized)
	phone.awaitCheck("", http.StatusUnauthorized)
	bob.check("").Want(http.StatusAccepted)
	assert.Equal(t, 3, s.backchannelLogouts("ok"))
	assert.Contains(t, words(laptop.open("/")), "Your identity provider ended your session")
	laptop.requireSignInNeedsPassword()
}

func TestALogoutFromAnotherClientEndsThatBrowsersSession(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	wiki := serve(t, http.HandlerFunc(echoHeaders)) + "/"
	s.create("/clients", object{"clientId": "wiki", "redirectUris": []string{wiki}})
	alice := s.addUser("alice", nil)
	laptop, phone := s.signIn(alice), s.signIn(alice)

	for _, endpoint := range []string{
		"auth?client_id=wiki&response_type=code&scope=openid&redirect_uri=",
		"logout?client_id=wiki&post_logout_redirect_uri=",
	} {
		laptop.check("").Want(http.StatusAccepted)
		page := laptop.arrive(laptop.browser.Open(s.issuer + "/protocol/openid-connect/" + endpoint + url.QueryEscape(wiki)))
		require.True(t, strings.HasPrefix(page.URL, wiki), describe(page))
	}
	laptop.awaitCheck("", http.StatusUnauthorized)
	phone.check("").Want(http.StatusAccepted)
	laptop.requireSignInNeedsPassword()
}

func TestALogoutTokenWithoutASIDEndsAllTheUsersSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{logoutWithoutSID: true})
	alice := s.addUser("alice", nil)
	laptop, phone, bob := s.signIn(alice), s.signIn(alice), s.signIn(s.addUser("bob", nil))

	laptop.signOut()
	phone.awaitCheck("", http.StatusUnauthorized)
	bob.check("").Want(http.StatusAccepted)
	assert.Len(t, s.sessionsOf(alice), 1, "Keycloak has ended only the laptop's session")
}

// The admin console turns front-channel logout on for a new client.
func TestFrontChannelLogoutTurnsTheBackChannelOff(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{client: object{"frontchannelLogout": true}, flags: []string{refreshOften}})
	alice := s.signIn(s.addUser("alice", nil))

	s.admin.Post(alice.path()+"/logout", nil).Want(http.StatusNoContent)
	alice.awaitCheck("", http.StatusUnauthorized)
	assert.Zero(t, s.backchannelLogouts("ok"))
	assert.Equal(t, 1, s.refreshes("refused"))
}
