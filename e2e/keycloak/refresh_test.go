//go:build keycloak

package keycloak

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// stayActiveUntil makes requests, each of which must be let in, until done is true.
func (u *user) stayActiveUntil(what string, done func() bool) {
	u.site.t.Helper()
	harness.Await(u.site.t, what, func() bool {
		u.check("").Want(http.StatusAccepted)
		return done()
	})
}

func (u *user) awaitRefresh() {
	u.site.t.Helper()
	before := u.site.refreshes("ok")
	u.stayActiveUntil("a refresh", func() bool { return u.site.refreshes("ok") > before })
}

func TestParallelChecksRedeemARefreshTokenOnce(t *testing.T) {
	t.Parallel()
	const interval = 8 * time.Second // longer than a burst of checks takes
	s := newSite(t, setup{
		realm: object{"revokeRefreshToken": true, "eventsEnabled": true, "enabledEventTypes": []string{"REFRESH_TOKEN", "REFRESH_TOKEN_ERROR"}},
		flags: []string{fmt.Sprint("--cookie-refresh=", interval)},
	})
	alice := s.signIn(s.addUser("alice", nil))

	// Each round after the first works only with the token that the round before has stored.
	for round := 1; round <= 3; round++ {
		s.store.AwaitTime(s.store.Now().Add(interval))
		harness.Parallel(t, 32, 32, func(int) { assert.Equal(t, http.StatusAccepted, alice.check("").Status) })
		harness.Await(t, "the refresh", func() bool { return s.refreshes("ok") >= round && len(s.list("/events")) >= round })
		require.Len(t, s.list("/events?type=REFRESH_TOKEN"), round)
		require.Empty(t, s.list("/events?type=REFRESH_TOKEN_ERROR"))
	}
}

func TestARefreshUpdatesTheGroups(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{realm: object{"revokeRefreshToken": true}, client: groupsMapper("false"), flags: []string{refreshOften}})
	alice := s.signIn(s.addUser("alice", nil))
	membership := alice.path() + "/groups/" + s.create("/groups", object{"name": "admins"})
	alice.check("allowed_groups=admins").Want(http.StatusForbidden)

	s.admin.Put(membership, nil).Want(http.StatusNoContent)
	alice.awaitCheck("allowed_groups=admins", http.StatusAccepted)

	// For a user without groups, Keycloak leaves the claim out instead of sending an empty list.
	s.admin.Delete(membership).Want(http.StatusNoContent)
	alice.awaitCheck("allowed_groups=admins", http.StatusForbidden)
	assert.Empty(t, alice.groups())
}

func TestADisabledUsersSessionEndsAtTheNextRefresh(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{refreshOften}})
	alice, bob := s.signIn(s.addUser("alice", nil)), s.signIn(s.addUser("bob", nil))

	s.admin.Put(alice.path(), object{"enabled": false}).Want(http.StatusNoContent)
	alice.awaitCheck("", http.StatusUnauthorized)
	assert.Equal(t, 1, s.refreshes("refused"))
	assert.Zero(t, s.backchannelLogouts("ok"), "Keycloak announces nothing when a user is disabled")
	assert.Contains(t, words(alice.open("/")), "your account may have been disabled")
	bob.awaitRefresh()
}

func TestARotatedClientSecretSignsNobodyOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{realm: object{"revokeRefreshToken": true}, flags: []string{refreshOften}})
	alice := s.signIn(s.addUser("alice", nil))

	secret := secretIn(s.admin.Post(s.clientPath+"/client-secret", nil))
	alice.stayActiveUntil("refreshes to fail", func() bool { return s.refreshes("failed") >= 2 })
	bob := s.newBrowser(s.addUser("bob", nil))
	failure := bob.open("/")
	assert.Equal(t, http.StatusBadGateway, failure.Status, describe(failure))

	harness.Rewrite(t, s.secretFile, secret)
	alice.awaitRefresh()
	assert.Zero(t, s.refreshes("refused"))
	bob.requireApplication(bob.click(failure, "Try again"), "/")
}

func TestKeycloaksIdleTimeoutEndsOnlyAnIdleSession(t *testing.T) {
	t.Parallel()
	const idleSeconds = 15
	s := newSite(t, setup{realm: object{"ssoSessionIdleTimeout": idleSeconds}, flags: []string{refreshOften}})
	alice, bob := s.addUser("alice", nil), s.addUser("bob", nil)
	idle, active := s.signIn(alice), s.signIn(bob)

	timedOut := time.Now().Add((idleSeconds + 2) * time.Second)
	active.stayActiveUntil("Keycloak's idle timeout", func() bool { return time.Now().After(timedOut) })
	idle.awaitCheck("", http.StatusUnauthorized)
	assert.Zero(t, s.backchannelLogouts("ok"), "Keycloak announces nothing when a session times out")

	idle.requireApplication(idle.click(idle.open("/back"), "Sign in again"), "/back")
	assert.EqualValues(t, 2, idle.passwords.Load())
}
