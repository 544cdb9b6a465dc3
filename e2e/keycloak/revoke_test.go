//go:build keycloak

package keycloak

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// revoke runs `sojourn revoke`.
func (s *site) revoke(a account) {
	command := s.store.Start("revoke", "--user", a.id)
	require.Zero(s.t, command.Wait(), command.Log())
}

// endFromAnotherDevice signs the user in on a second browser, and presses a button of its devices page.
func (u *user) endFromAnotherDevice(button string) {
	other := u.site.signIn(u.account)
	page := other.arrive(other.browser.Post(u.site.url+"/oauth2/devices", url.Values{"session": {other.sessionID()}, "end": {button}}))
	require.Equal(u.site.t, http.StatusOK, page.Status, describe(page))
}

func TestAfterARevocationOnlyThePasswordLetsABrowserBackIn(t *testing.T) {
	t.Parallel()
	for name, revoke := range map[string]func(*user){
		"sojourn revoke":        func(u *user) { u.site.revoke(u.account) },
		"the API, by user":      func(u *user) { u.site.store.API().Delete(harness.UserPath(u.id) + "/sessions").Revoked() },
		"the API, by session":   func(u *user) { u.site.store.API().Delete("/v1/sessions/" + u.sessionID()).Want(http.StatusNoContent) },
		"one device":            func(u *user) { u.endFromAnotherDevice(u.sessionID()) },
		"all the other devices": func(u *user) { u.endFromAnotherDevice("others") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, setup{})
			revokedUser := func(name string) *user {
				u := s.signIn(s.addUser(name, nil))
				revoke(u)
				u.check("").Want(http.StatusUnauthorized)
				require.NotEmpty(t, s.sessionsOf(u.account), "Keycloak's session lives on")
				return u
			}

			alice := revokedUser("alice")
			alice.requireApplication(alice.click(alice.open("/back"), "Sign in again"), "/back")
			assert.EqualValues(t, 2, alice.passwords.Load())

			// Whoever holds the browser need not follow that link. Without its cookie, the browser looks like a new visitor.
			bob := revokedUser("bob")
			bob.dropCookie()
			bob.withoutPassword = true
			form := bob.open("/back")
			bob.requirePasswordForm(form)
			bob.check("").Want(http.StatusUnauthorized)

			// auth_time is in whole seconds, so a later sign-in can rely on it only if it lies in a second after the revocation's.
			s.store.AwaitTime(s.store.Now().Truncate(time.Second).Add(time.Second))
			bob.requireApplication(bob.arrive(bob.browser.Submit(form)), "/back")

			// The new authentication is as good as any, though Keycloak keeps the id of its session.
			bob.dropCookie()
			bob.requireApplication(bob.open("/later"), "/later")
		})
	}
}
