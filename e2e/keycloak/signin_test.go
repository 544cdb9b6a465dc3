//go:build keycloak

package keycloak

import (
	"html"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

func TestASignInReturnsToThePage(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.newBrowser(s.addUser("alice", nil))
	alice.check("").Want(http.StatusUnauthorized)

	const path = "/reports/a%2Fb?year=2026&q=x+y"
	headers := alice.requireApplication(alice.open(path), path)
	assert.Equal(t, "alice@example.com", headers.Get("X-Forwarded-Email"))
	assert.Equal(t, "alice", headers.Get("X-Forwarded-Preferred-Username"))
	assert.Empty(t, headers.Get("X-Forwarded-Groups"))
	for range s.replicas {
		alice.check("").Want(http.StatusAccepted)
	}

	sessions := s.store.API().Sessions(alice.id)
	require.Len(t, sessions, 1)
	assert.Equal(t, s.sessionsOf(alice.account)[0]["id"], sessions[0].Upstream.SID)

	// Nobody has revoked anything, so Keycloak's session is enough to sign in again.
	alice.dropCookie()
	alice.requireApplication(alice.open("/again"), "/again")
	assert.EqualValues(t, 1, alice.passwords.Load())
}

func TestAnUnverifiedAddressIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.newBrowser(s.addUser("alice", object{"emailVerified": false}))

	page := alice.open("/")
	assert.Equal(t, http.StatusForbidden, page.Status)
	assert.Contains(t, words(page), "has not said that your email address is verified")
	assert.Empty(t, alice.cookie())

	s.admin.Put(alice.path(), object{"emailVerified": true}).Want(http.StatusNoContent)
	alice.requireApplication(alice.open("/"), "/")
}

func TestTwoTabsBothSignIn(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.newBrowser(s.addUser("alice", nil))
	alice.withoutPassword = true
	first, second := alice.open("/first"), alice.open("/second")
	alice.requirePasswordForm(first)
	alice.requirePasswordForm(second)

	alice.withoutPassword = false
	alice.requireApplication(alice.arrive(alice.browser.Submit(second)), "/second")
	alice.requireApplication(alice.arrive(alice.browser.Submit(first)), "/first")
	assert.Len(t, s.store.API().Sessions(alice.id), 1)
}

// refusedUser returns a browser that has a session at Keycloak and is on the gateway's refusal page for /wanted.
func refusedUser(s *site) (*user, provider.Page) {
	u := s.newBrowser(s.addUser("guest", object{"email": "guest@example.org"}))
	page := u.open("/wanted")
	require.Equal(s.t, http.StatusForbidden, page.Status, describe(page))
	return u, page
}

func TestUseAnotherAccountAsksWhichOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	u, refusal := refusedUser(s)

	u.account, u.withoutPassword = s.addUser("alice", nil), true
	form := u.click(refusal, "Use another account")
	u.requirePasswordForm(form)
	require.NotContains(t, words(form), "Please re-authenticate", "Keycloak asks for the refused account's password")
	u.requireApplication(u.arrive(u.browser.Submit(form)), "/wanted")
}

var restartButton = regexp.MustCompile(`/realms/[^"']*/login-actions/restart[^"']*skip_logout=false`)

// When Keycloak asks a user to authenticate again, its form has their name filled in, beside a button that starts over.
func TestRestartingKeycloaksLoginSwitchesTheAccount(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	u := s.signIn(s.addUser("alice", nil))
	earlier := u.cookie()

	u.withoutPassword = true
	form := u.open("/oauth2/start?rd=/wanted&max_age=0&prompt=login")
	u.requirePasswordForm(form)
	restart := html.UnescapeString(restartButton.FindString(form.Body))
	require.NotEmpty(t, restart, form.Body)

	u.account, u.withoutPassword = s.addUser("bob", nil), false
	_, serverURL := adminAPI(t)
	u.requireApplication(u.arrive(u.browser.Open(serverURL+restart)), "/wanted")
	s.get("/oauth2/auth", earlier).Want(http.StatusUnauthorized)
}

func TestARefusedUserCanSignOutAndUseAnotherAccount(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	u, refusal := refusedUser(s)

	signedOut := u.click(refusal, "Sign out")
	assert.Empty(t, s.sessionsOf(u.account))
	u.account = s.addUser("alice", nil)
	u.requireApplication(u.click(signedOut, "Sign in again"), "/")
}
