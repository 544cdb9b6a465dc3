package events

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// ageOut has all events in alice's partition dropped, by an API that keeps them for a second.
// Then it logs her in once more, and returns that session's id.
func ageOut(t *testing.T, store *harness.Store) string {
	t.Helper()
	strict := store.API("--log-retention=1s")
	harness.Await(t, "the events to be dropped", func() bool { return len(strict.History("alice")) == 0 })
	strict.Stop()
	return store.API().Login(alice).Session.ID
}

func TestLostIsExactAndRepeatsUntilAcknowledged(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		api.Subscribe("partly")
		api.Put("/v1/subscriptions/locks", object{"types": []string{"user.locked"}}).Want(200)
		logins(api, 10, alice)
		api.Ack("partly", api.Pull("partly", 3, 5).AckToken).Want(204)
		api.Put("/v1/subscriptions/current", object{}).Want(200)

		survivor := ageOut(t, store)

		assert.Equal(t, []string{survivor}, subjects(api.History("alice")), "retention holds with no janitor")
		api.Subscribe("later")
		for name, want := range map[string]int{"partly": 7, "locks": 10, "current": 0, "later": 0} {
			batch := api.Pull(name, 100, 5)
			assert.Equal(t, want, batch.Lost, name)
			assert.Equal(t, want, api.Subscription(name).Lost, name)
			api.Ack(name, batch.AckToken).Want(204)
			assert.Zero(t, api.Pull(name, 100, 0).Lost, name)
			assert.Zero(t, api.Subscription(name).Lost, name)
		}
	})
}

func TestAJanitorDropsOldEventsFromQuietLogs(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		api.Subscribe("absent")
		token := api.Login(alice).Token
		for i := range 29 {
			api.Login(object{"userId": user(i)})
		}
		lenient := store.Janitor()
		lenient.AwaitMetric(1, "sojourn_log_reach_seconds")
		lenient.Stop()

		janitor := store.Janitor("--log-retention=1s")

		janitor.AwaitMetric(30, "sojourn_subscription_lost_events", `subscription="absent"`)
		for _, log := range store.Keys("log") {
			assert.Zero(t, store.Redis.Client.XLen(t.Context(), log).Val())
		}
		events, lost := api.Drain("absent")
		assert.Empty(t, events)
		assert.Equal(t, 30, lost)
		api.Validate(token).Want(200)
	})
}

func TestASessionWhoseEventWasDroppedUnreadIsStillScheduled(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		store.Janitor().Stop()
		want := logins(api, 3, object{"userId": "alice", "idleTimeoutSeconds": 600})
		want = append(want, ageOut(t, store))

		janitor := store.Janitor()

		janitor.AwaitMetric(1, "sojourn_janitor_log_gaps_total")
		janitor.AwaitMetric(float64(len(want)), "sojourn_sessions_live")
		assert.EqualValues(t, len(want), store.Redis.Client.ZCard(t.Context(), store.Keys("schedule")[0]).Val())
	})
}

// This waits out the minute for which the budget spares an event, once for all its cases.
func TestTheBudgetIsTheWholeStores(t *testing.T) {
	t.Parallel()
	const budget, size, count = 256 << 10, 4 << 10, 200
	type small struct {
		store *harness.Store
		api   harness.API
		sent  []string
	}
	var overBudget [2]small
	for i := range overBudget {
		store := onCluster(t)
		store.Env = []string{"SOJOURN_LOG_BUDGET=256KiB"}
		api := store.API()
		api.Subscribe("absent")
		logins(api, 3, bob) // the oldest events, in a light partition
		sent := logins(api, count, object{"userId": "alice", "attributes": sized(size)})
		assert.Len(t, api.History("alice"), count, "none is a minute old")
		overBudget[i] = small{store, api, sent}
	}
	overBudget[0].store.Janitor()
	overBudget[0].api.Stop()

	store := withDefaults(t, redistest.Options{})
	api := store.API()
	store.Janitor()
	api.Put("/v1/subscriptions/away", object{"types": []string{"session.revoked"}}).Want(200)
	var loggedOut []string
	for range 10 {
		grant := api.Login(object{"userId": neighbourOf("alice")})
		api.Logout(grant.Token).Want(204)
		loggedOut = append(loggedOut, grant.Session.ID)
	}
	token := api.Login(alice).Token
	for range 60 {
		api.Patch(token, sized(20_000)).Want(200)
	}

	store.AwaitTime(store.Now().Add(71 * time.Second))

	api.Patch(token, sized(20_000)).Want(200)
	events, lost := api.Drain("away")
	assert.Zero(t, lost, "far over one partition's part, but within the budget")
	assert.Equal(t, loggedOut, subjects(events))

	for i, c := range overBudget {
		harness.Await(t, "the log to shrink", func() bool {
			var bytes int64
			for _, node := range c.store.Redis.Primaries(t) {
				bytes += logMemory(t, c.store, node)
			}
			return bytes < budget+2*8<<10 // each of the two streams has some unused room
		})
		if i == 0 {
			c.api = c.store.API()
		}
		assert.Len(t, c.api.History("bob"), 3, "the heaviest partition gives way first")
		kept := subjects(c.api.History("alice"))
		assert.Greater(t, len(kept)*size, budget/2)
		_, lost := c.api.Drain("absent")
		assert.Equal(t, c.sent[lost:], kept)
	}
}
