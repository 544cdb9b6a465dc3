package core

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const lostPartitions = "sojourn_redis_lost_partitions_total"

// ownRedis returns a store on a standalone Redis that the test may harm.
func ownRedis(t *testing.T, config ...string) (*harness.Store, *redistest.Node) {
	t.Helper()
	server := redistest.Start(t, redistest.Options{Password: "root", Config: config})
	return harness.NewStore(t, server), server.Nodes()[0]
}

func send(t *testing.T, node *redistest.Node, args ...any) {
	t.Helper()
	require.NoError(t, node.Client.Do(t.Context(), args...).Err(), "%v", args)
}

// awaitCall waits until Redis has run a command once more.
func awaitCall(t *testing.T, node *redistest.Node, command string) {
	t.Helper()
	before := node.Info(t, "cmdstat_"+command)
	harness.Await(t, "a call of "+command, func() bool { return node.Info(t, "cmdstat_"+command) != before })
}

func TestAWipeOfOneShardIsReportedThoughWritesResume(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology})
		store := harness.NewStore(t, server)
		api := store.API()
		api.Login(alice)
		shard := server.Primaries(t)[0]
		held := len(shard.Client.Keys(t.Context(), "*:state").Val())
		assert.Zero(t, api.Metrics().Sum(lostPartitions), "a first start is no wipe")

		send(t, shard, "flushall")
		for i := range 50 {
			api.Login(object{"userId": user(i)})
		}

		api.AwaitWarning("partitions were wiped")
		api.AwaitMetric(float64(held), lostPartitions, `kind="wipe"`)
		assert.EqualValues(t, held, api.Metrics().Sum(lostPartitions))
	})
}

func TestAJanitorAloneReportsARestartWithoutData(t *testing.T) {
	t.Parallel()
	store, node := ownRedis(t)
	janitor := store.Janitor()

	node.Restart(t)

	janitor.AwaitWarning("partitions were wiped")
	janitor.AwaitMetric(float64(store.Partitions), lostPartitions, `kind="wipe"`)
	harness.Await(t, "new marks", func() bool { return len(store.Keys("state")) == store.Partitions })
}

func TestARewindIsReported(t *testing.T) {
	t.Parallel()
	for name, loginsAfter := range map[string]int{"no writes follow": 0, "writes catch up": 1, "writes overtake": 5} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, node := ownRedis(t)
			api := store.API()
			api.Login(alice)
			send(t, node, "save")
			lost := api.Login(alice).Token
			janitor := store.Janitor()

			janitor.Signal(syscall.SIGSTOP) // so that it sees only the outcome
			node.Restart(t)
			harness.Await(t, "the login to be lost", func() bool { return api.Peek(lost).Status == 404 })
			for range loginsAfter {
				harness.Await(t, "a login", func() bool { return api.Create(alice).Status == 201 })
			}
			janitor.Signal(syscall.SIGCONT)

			janitor.AwaitWarning("went back in time")
			janitor.AwaitMetric(1, lostPartitions, `kind="rewind"`)
			assert.EqualValues(t, 1, janitor.Metrics().Sum(lostPartitions))
		})
	}
}

func TestTrimmingAndARestartWithAllDataAreNoLoss(t *testing.T) {
	t.Parallel()
	store, node := ownRedis(t)
	store.Partitions = 1
	writer := store.API()
	writer.Login(alice)
	watcher := store.API()

	watcher.Signal(syscall.SIGSTOP)
	writer.Login(alice)
	writer.Stop()
	send(t, node, "xtrim", store.Keys("log")[0], "maxlen", 1)
	send(t, node, "save")
	node.Restart(t)
	watcher.Signal(syscall.SIGCONT)

	harness.Await(t, "the log to be compared", func() bool { return node.Info(t, "cmdstat_xrange") != "" })
	awaitCall(t, node, "hgetall")
	assert.Zero(t, watcher.Metrics().Sum(lostPartitions))
}

// evictAll has a volatile policy drop every key that expires.
func evictAll(t *testing.T, node *redistest.Node) {
	t.Helper()
	send(t, node, "config", "set", "maxmemory", 1)
	harness.Await(t, "Redis to evict", func() bool { return strings.Contains(node.Info(t, "db0"), ",expires=0,") })
	send(t, node, "config", "set", "maxmemory", "1gb")
}

func TestAnEvictedLockIsReportedWithNotificationsOff(t *testing.T) {
	t.Parallel()
	store, node := ownRedis(t, "maxmemory 1gb", "maxmemory-policy volatile-lru")
	api, janitor := store.API("--allow-eviction"), store.Janitor("--allow-eviction", "--notifications=false")
	janitor.AwaitMetric(1, "sojourn_janitor_scans_total")
	api.Put(alicesLock, object{"durationSeconds": 86400}).Want(200)

	evictAll(t, node)

	api.Login(alice)
	for _, process := range []*harness.Process{api.Process, janitor} {
		process.AwaitWarning("Redis will evict")
		process.AwaitWarning("Redis evicted keys, so")
		process.AwaitMetric(1, "sojourn_redis_evicted_keys_total")
		process.AwaitMetric(1<<30, "sojourn_redis_memory_max_bytes", `node="`+node.Addr+`"`)
		process.AwaitMetric(1, "sojourn_redis_memory_used_bytes")
		process.AwaitMetric(1, "sojourn_redis_may_evict")
	}
	janitor.AwaitMetric(2, "sojourn_janitor_scans_total")
	assert.Zero(t, janitor.Metrics().Sum("sojourn_evicted_keys_total"), "it counts only what Redis announces")
}

func TestAnEvictedSessionIsReportedLost(t *testing.T) {
	t.Parallel()
	store, node := ownRedis(t, "maxmemory-policy volatile-lru")
	store.API("--allow-eviction").Login(object{"idleTimeoutSeconds": 3})

	evictAll(t, node)
	janitor := store.Janitor("--allow-eviction", "--notifications=false")

	janitor.AwaitWarning("keys were missing")
	janitor.AwaitMetric(1, "sojourn_sessions_ended_total", `reason="lost"`)
	janitor.AwaitMetric(2, "sojourn_janitor_scans_total")
}
