package core

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const notificationsOn = "notify-keyspace-events Exe"

func TestANotificationReapsBeforeAnySweep(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology, Config: []string{notificationsOn}})
		store := harness.NewStore(t, server)
		api, janitor := store.API(), store.Janitor("--sweep-interval=1h")
		expire := func(reaped float64) {
			janitor.AwaitMetric(float64(len(server.Primaries(t))), "sojourn_janitor_listening_nodes")
			janitor.AwaitMetric(float64(store.Partitions), "sojourn_janitor_partitions")
			for i := range 40 {
				api.Login(object{"userId": user(i), "idleTimeoutSeconds": 1})
			}
			janitor.AwaitMetric(reaped, "sojourn_sessions_reaped_total", `path="notification"`)
			assert.Empty(t, store.Keys("[stu]:*"))
			assert.Equal(t, map[string]int{"idle": int(reaped)}, api.Replay().Reasons())
		}

		expire(40)
		if topology == redistest.Cluster {
			server.MoveSlot(t, server.Slot(t, store.Keys("log")[0]), server.AddShard(t))
			expire(80)
		}

		assert.Zero(t, janitor.Metrics().Sum("sojourn_sessions_reaped_total", `path="sweep"`))
	})
}

func TestJanitorsShareThePartitionsAndTakeOver(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		first, second := store.Janitor(), store.Janitor()
		harness.Await(t, "a fair share", func() bool {
			a, b := first.Metrics().Sum("sojourn_janitor_partitions"), second.Metrics().Sum("sojourn_janitor_partitions")
			return a > 0 && b > 0 && int(a+b) == store.Partitions
		})

		first.Kill()
		for i := range 40 {
			api.Login(object{"userId": user(i), "idleTimeoutSeconds": 1})
		}

		store.RequireClean()
		state := api.Replay()
		assert.Equal(t, map[string]int{"idle": 40}, state.Reasons())
		for _, end := range state.Ended {
			assert.Equal(t, "janitor", end.Data.Actor)
		}
	})
}

func TestTheScanRepairsWhatTheLogDoesNotTell(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		unindexed, unscheduled := api.Login(alice), api.Login(object{"userId": "bob", "idleTimeoutSeconds": 5})
		first := store.Janitor()
		harness.Await(t, "the log to be read", func() bool {
			return first.Metrics().Sum("sojourn_janitor_lag_events") == 0 && len(store.Keys("schedule")) > 0
		})
		first.Stop()
		for _, key := range append(store.Keys("schedule"), store.Keys("u:alice")...) {
			require.NoError(t, store.Redis.Client.Del(t.Context(), key).Err())
		}

		janitor := store.Janitor("--scan-interval=1s")

		store.RequireClean()
		ended := api.Replay().Ended
		assert.Equal(t, "unindexed", ended[unindexed.Session.ID].Data.Reason)
		assert.Equal(t, "idle", ended[unscheduled.Session.ID].Data.Reason)
		janitor.AwaitMetric(1, "sojourn_janitor_repairs_total")
	})
}

// A partition's state tells the janitor that there is work. No later event comes to note the log's head there again.
func TestAQuietPartitionIsTendedAfterItsStateIsLost(t *testing.T) {
	t.Parallel()
	for name, lostKeys := range map[string][]string{
		"with its log":      {"[stu]:*", "state", "log"},
		"alone":             {"[stu]:*", "state"},
		"with its schedule": {"[stu]:*", "state", "schedule"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := harness.NewStore(t, redistest.Start(t, redistest.Options{}))
			api, first := store.API(), store.Janitor()
			api.Login(alice)
			harness.Await(t, "the log to be read", func() bool { return len(store.Keys("schedule")) > 0 })
			first.Stop()
			schedule := store.Keys("schedule")[0]
			passed := redis.Z{Score: 1, Member: store.Redis.Client.ZRange(t.Context(), schedule, 0, 0).Val()[0]}
			require.NoError(t, store.Redis.Client.ZAdd(t.Context(), schedule, passed).Err(), "the session's deadline passes")
			for _, pattern := range lostKeys {
				require.NoError(t, store.Redis.Client.Del(t.Context(), store.Keys(pattern)...).Err())
			}

			janitor := store.Janitor()

			janitor.AwaitMetric(1, "sojourn_sessions_ended_total", `reason="lost"`)
			store.RequireClean()
			assert.EqualValues(t, 1, janitor.Metrics().Sum("sojourn_sessions_ended_total"))
		})
	}
}

// spring-session 1103.
func TestEverythingWorksWithoutAdminCommandsOrNotifications(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology, Password: "root", Config: []string{
			"user app on >secret ~* resetchannels &*:endings:* +@all -@admin -@dangerous -config -keys +info",
		}})
		store := harness.NewStore(t, server)
		store.URL = server.URLAs("app", "secret")
		api := store.API()
		store.Janitor("--scan-interval=1s").AwaitMetric(1, "sojourn_janitor_scans_total")

		for _, op := range operations(api.Login(alice)) {
			api.Do(op.request).Want(op.status)
		}
		api.Login(object{"userId": "alice", "idleTimeoutSeconds": 1})

		store.RequireClean()
		assert.Equal(t, map[string]int{"admin": 2, "idle": 1}, api.Replay().Reasons())
	})
}
