//go:build adapters

package adapters

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const monthSeconds = 30 * 24 * 60 * 60

func lifetimeSetting(seconds int) string { return "LIFETIME_SECONDS=" + strconv.Itoa(seconds) }

// requireLifetime checks when a session ends if nothing more happens. A read may have moved lastSeenAt and left the end as it was.
func (s scene) requireLifetime(b *browser, seconds int) {
	s.t.Helper()
	session := s.stored(b)
	require.InDelta(s.t, seconds, session.ExpiresAt.Sub(session.LastSeenAt).Seconds(), harness.Patience.Seconds())
}

// lifetimeWarning returns the sentence with which Sojourn says that its policy cuts a lifetime, if it does.
func (s scene) lifetimeWarning(seconds int) string {
	s.t.Helper()
	return harness.Decode[struct{ Warning string }](s.sojourn.Get(fmt.Sprintf("/v1/browser/lifetime?seconds=%d", seconds)), 200).Warning
}

func theApplicationsLifetimeCounts(_ *testing.T, s scene) {
	b := s.visitor()
	for _, p := range []page{loginPage(s.user), notePage, changeID, secondFactorPage(), loginPage(s.user)} {
		b.open(p).Want(204)
		s.requireLifetime(b, monthSeconds)
	}
}

func aLifetimeSetAfterTheLoginCounts(_ *testing.T, s scene) {
	s.run("in the login's request", func(_ *testing.T, s scene) {
		b := s.visitor()
		b.open(loginPage(s.user).with("seconds", strconv.Itoa(3*monthSeconds))).Want(204)
		s.requireLifetime(b, 3*monthSeconds)
	})
	s.run("in a later request", func(_ *testing.T, s scene) {
		b := s.loggedIn()
		for _, seconds := range []int{600, 3 * monthSeconds, 3600} {
			b.open(timeoutPage(strconv.Itoa(seconds))).Want(204)
			b.open(setPage("my_asked", strconv.Itoa(seconds))).Want(204) // a later write keeps the lifetime
			s.requireLifetime(b, seconds)
		}
	})
}

func aStoredPolicyCutsTheLifetime(t *testing.T, s scene) {
	warning := s.lifetimeWarning(monthSeconds)
	require.NotEmpty(t, warning)
	b := s.loggedIn()
	b.open(notePage).Want(204)
	s.requireLifetime(b, policyIdleSeconds)
	for _, instance := range s.instances {
		assert.Equal(t, 1, strings.Count(instance.log(), warning), "how often the application says: %s", warning)
	}
}

// theStartWarnsOfACutLifetime must run before any session is made, so that no request can be what caused the warning.
func theStartWarnsOfACutLifetime(t *testing.T, s scene) {
	warning := s.lifetimeWarning(monthSeconds)
	require.NotEmpty(t, warning)
	for _, instance := range s.instances {
		harness.Await(t, "the warning in the log", func() bool { return strings.Contains(instance.log(), warning) })
	}
}

func aPassiveRequestKeepsNobodyLoggedIn(t *testing.T, s scene) {
	read, write := getPage("/passive/me"), page{"/passive/set", notePage.form}
	b := s.loggedIn()
	before := s.stored(b)
	b.open(write).Want(204)
	assert.Equal(t, seen{s.user, map[string]any{"my_cart": "lantern", "my_note": 1.0}}, harness.Decode[seen](b.open(read), 200))
	assert.Equal(t, []time.Time{before.LastSeenAt, before.ExpiresAt}, []time.Time{s.stored(b).LastSeenAt, s.stored(b).ExpiresAt})

	s.sojourn.Do(harness.Request{Method: "PATCH", Path: "/v1/session", Token: b.token, Body: harness.Object{"idleTimeoutSeconds": 2}}).Want(200)
	polls := 0
	harness.Await(t, "the polling browser to be logged out", func() bool {
		polls++
		b.open(write.with("value", strconv.Itoa(polls))).Want(204)
		return harness.Decode[seen](b.open(read), 200).User == ""
	})
	assert.Empty(t, s.sojourn.Sessions(s.user))
}
