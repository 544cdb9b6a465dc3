package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// dropLogs empties every log, as retention does while no janitor runs.
func dropLogs(t *testing.T, store *harness.Store) {
	t.Helper()
	for _, key := range store.Keys("log") {
		require.NoError(t, store.Redis.Client.XTrimMaxLen(t.Context(), key, 0).Err())
	}
}

func TestG6SessionsWhoseCreationWasDroppedEndThoughTheScanRateIsLow(t *testing.T) {
	t.Parallel()
	store, node := ownRedis(t, "enable-debug-command yes")
	store.Partitions, store.Env = 1, []string{"SOJOURN_LINGER=20s"}
	send(t, node, "debug", "populate", 20_000) // at 100 keys a second, ten times the linger time
	api := store.API()
	api.Login(alice)
	janitor := store.Janitor()
	janitor.AwaitMetric(1, "sojourn_sessions_live")
	janitor.Stop()
	const visitors = 100
	harness.Parallel(t, 8, visitors, func(int) { api.Login(object{"idleTimeoutSeconds": 1}) })
	dropLogs(t, store)

	janitor = store.Janitor("--scan-rate=100")

	janitor.AwaitMetric(visitors, "sojourn_sessions_ended_total", `reason="idle"`)
	janitor.AwaitMetric(1, "sojourn_janitor_scans_total")
	assert.Zero(t, janitor.Metrics().Sum("sojourn_janitor_late_scans_total"))
}

func TestAScanThatComesTooLateForDroppedCreationsIsReported(t *testing.T) {
	t.Parallel()
	for name, laterLogins := range map[string]int{"the log is empty": 0, "the log has recent events": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, _ := ownRedis(t)
			store.Partitions, store.Env = 1, []string{"SOJOURN_LINGER=3s"}
			api := store.API()
			visit := api.Login(object{"idleTimeoutSeconds": 1})
			dropLogs(t, store)
			store.AwaitTime(visit.Session.ExpiresAt.Add(3 * time.Second))
			for range laterLogins {
				api.Login(alice)
			}

			janitor := store.Janitor()

			janitor.AwaitWarning("may have no end event")
			janitor.AwaitMetric(1, "sojourn_janitor_late_scans_total")
		})
	}
}
