package core

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestAPatchChangesTheIdleTimeoutUpToThePolicys(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		api.Put("/v1/policies/staff", object{"idleTimeoutSeconds": 900}).Want(200)
		grant := api.Login(object{"userId": "alice", "policy": "staff", "idleTimeoutSeconds": 60, "attributes": object{"a": 1}})
		assert.Equal(t, 60, grant.Session.IdleTimeoutSeconds)

		longer := api.SetIdleTimeout(grant.Token, 900).Session()
		assert.Equal(t, 900, longer.IdleTimeoutSeconds)
		assert.Equal(t, 15*time.Minute, longer.ExpiresAt.Sub(longer.LastSeenAt))
		assert.Equal(t, grant.Session.AbsoluteExpiresAt, longer.AbsoluteExpiresAt)
		assert.Equal(t, grant.Session.Attributes, longer.Attributes)

		refusal := api.Do(request{Method: "PATCH", Path: "/v1/session", Token: grant.Token, Body: object{"idleTimeoutSeconds": 901, "attributes": object{"a": 2}}})
		assert.Contains(t, refusal.WantProblem(422, "invalid_request").Detail, "idleTimeoutSeconds")
		assert.Equal(t, 900, harness.Decode[struct{ MaxIdleTimeoutSeconds int }](refusal, 422).MaxIdleTimeoutSeconds)
		api.SetIdleTimeout(grant.Token, 0).WantInvalid()
		api.SetIdleTimeout(withWrongSecret(grant.Token), 901).Want(404)
		assert.Equal(t, longer, api.Peek(grant.Token).Session())

		api.Delete("/v1/policies/staff").Want(204)
		shorter := api.SetIdleTimeout(grant.Token, 600).Session()
		api.SetIdleTimeout(grant.Token, 601).Want(422)
		assert.Equal(t, shorter, api.Replay().Live[grant.Session.ID])
	})
}

// Notifications are off and the next scan is far away, so only the schedule can end them.
func TestAShortenedTimeoutEndsTheSessionOnTime(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		janitor := store.Janitor("--scan-rate=1000000") // its first scan also walks other tests' keys
		janitor.AwaitMetric(1, "sojourn_janitor_scans_total")
		janitor.Signal(syscall.SIGSTOP)
		beforeArming := api.Login(alice)
		api.SetIdleTimeout(beforeArming.Token, 5).Want(200)
		janitor.Signal(syscall.SIGCONT)
		afterArming, alreadyIdle := api.Login(bob), api.Login(object{"userId": "carol"})
		janitor.AwaitMetric(2, "sojourn_sessions_live")
		api.SetIdleTimeout(afterArming.Token, 1).Want(200)

		store.AwaitTime(alreadyIdle.Session.LastSeenAt.Add(time.Second))
		api.Do(request{Method: "PATCH", Path: "/v1/sessions/" + alreadyIdle.Session.ID, Body: object{"idleTimeoutSeconds": 1}}).Want(200)
		requireEnded(t, api, alreadyIdle.Token)

		store.RequireClean()
		require.Equal(t, map[string]int{"idle": 3}, api.Replay().Reasons())
		assert.Zero(t, janitor.Metrics().Sum("sojourn_sessions_reaped_total", `path="scan"`))
	})
}
