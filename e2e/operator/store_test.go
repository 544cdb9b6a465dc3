package operator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestEveryNodeIsPreparedAndRepaired(t *testing.T) {
	t.Parallel()
	for topology, reachable := range map[redistest.Topology]string{redistest.Standalone: "2/2", redistest.Sentinel: "2/2", redistest.Cluster: "6/6"} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			redis := redistest.Start(t, redistest.Options{Topology: topology, Replicas: 1, Config: []string{flagsSetting + " Kl"}})
			ns := controlplane.New(t)
			operator := ns.Operator()
			store := ns.Store("main", specFor(redis))

			nodes := redis.Nodes()
			awaitPrepared(t, "KlExe", nodes...)
			ns.Await(store, "NotificationsEnabled", "True", "FlagsSet")
			ns.Await(store, "ScriptsLoaded", "True", "Preloaded")
			ns.Await(store, "EvictionDisabled", "True", "NoEviction")
			ns.Await(store, "Ready", "True", "Reachable")
			assert.EqualValues(t, topology, store.Status.Topology)
			assert.Equal(t, reachable, store.Status.ReachableNodes)
			roles := map[string]int{}
			for _, node := range store.Status.Nodes {
				roles[node.Role]++
				assert.Regexp(t, `^(redis|valkey) \d+\.\d+`, node.Server)
			}
			assert.Equal(t, map[string]int{"primary": len(nodes) / 2, "replica": len(nodes) / 2}, roles)
			assert.Regexp(t, `main +True +`+string(topology)+` +`+reachable+` +FlagsSet +NoEviction +\S+ +every node answers`,
				ns.Kubectl(t, "get", "sessionstores"))

			require.NoError(t, nodes[0].Client.ScriptFlush(t.Context()).Err())
			nodes[len(nodes)-1].Restart(t)
			awaitPrepared(t, "KlExe", nodes...)
			operator.AwaitMetric(float64(len(nodes)+1), "sojourn_operator_repairs_total", `kind="notifications"`)
			operator.AwaitMetric(float64(len(nodes)+2), "sojourn_operator_repairs_total", `kind="scripts"`)
			awaitEvent(t, ns, "Normal FlagsAdded")
			awaitEvent(t, ns, "Normal ScriptsLoaded")
		})
	}
}

func TestNewcomersAreFoundAndAFailoverOfTheNamedNodeIsFollowed(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{Topology: redistest.Cluster, Replicas: 1, FailAfter: 3 * time.Second})
	ns := controlplane.New(t)
	ns.Operator()
	store := ns.Store("main", specFor(redis))
	ns.Await(store, "Ready", "True", "Reachable")

	redis.AddShard(t)
	awaitPrepared(t, "Exe", redis.Nodes()...)

	named, others := redis.Nodes()[0], redis.Nodes()[1:]
	named.Kill()
	harness.Eventually(t, func(c *assert.CollectT) {
		require.Equal(c, "Reachable", ns.Read(c, store).Conditions[0].Reason)
		require.Equal(c, "7/7", store.Status.ReachableNodes, "the Cluster has given the node up")
	})
	for _, node := range others {
		require.NoError(t, node.Client.ScriptFlush(t.Context()).Err())
	}
	awaitPrepared(t, "Exe", others...)
}

func TestAManagedRedisStaysReady(t *testing.T) {
	t.Parallel()
	managed := []string{`rename-command CONFIG ""`, "maxmemory 100mb", "maxmemory-policy volatile-lru"}
	notifying := redistest.Start(t, redistest.Options{Topology: redistest.Cluster, Config: append(managed, flagsSetting+" Ex")})
	silent := redistest.Start(t, redistest.Options{Config: managed})
	ns := controlplane.New(t)
	operator := ns.Operator()
	good, lacking := ns.Store("good", specFor(notifying)), ns.Store("lacking", specFor(silent))

	ns.Await(good, "NotificationsEnabled", "True", "CanaryHeard")
	assert.Contains(t, ns.Await(lacking, "NotificationsEnabled", "False", "FlagsMissing"), silent.Nodes()[0].Addr)
	assert.Contains(t, ns.Await(good, "EvictionDisabled", "False", "Evicting"), "volatile-lru")
	assert.Contains(t, ns.Await(good, "Ready", "True", "Reachable"), "but the services refuse a primary that evicts unless they have --allow-eviction")
	ns.Await(lacking, "Ready", "True", "Reachable")
	assert.True(t, good.Status.Nodes[0].ConfigRefused)
	operator.AwaitMetric(2, "sojourn_operator_store_evicting")
	awaitEvent(t, ns, "Warning Evicting")
}

func TestVerifyAndOffLeaveTheFlagsAlone(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	ns := controlplane.New(t)
	ns.Operator()
	store := ns.Store("main", specFor(redis)+"notifications: Verify")
	ns.Await(store, "NotificationsEnabled", "False", "FlagsMissing")

	// To YAML this Off is the boolean false.
	ns.Apply(t, "apiVersion: sojourn.dev/v1alpha1\nkind: SessionStore\nmetadata: {name: main}\nspec: {notifications: Off}",
		"--server-side", "--force-conflicts")
	ns.Await(store, "NotificationsEnabled", "Unknown", "NotChecked")
	awaitPrepared(t, "", redis.Nodes()...)
}

func TestASuspendedStoreIsLeftAlone(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	ns := controlplane.New(t)
	operator := ns.Operator()
	store := ns.Store("main", specFor(redis)+"suspend: true")
	policy := ns.Policy("admin", "storeRef: {name: main}")

	ns.Await(store, "Suspended", "True", "Suspended")
	assert.Contains(t, ns.Await(policy, "Suspended", "True", "Suspended"), "SessionStore main")
	awaitChecks(operator, "sessionstore")
	assert.Empty(t, flagsOf(t, redis.Nodes()[0]))
	assert.Empty(t, redis.Keys(t, "*"))
	assert.NotContains(t, string(operator.Ops().Get("/metrics").Body), "sojourn_operator_store_ready")
	assert.EqualValues(t, 1, operator.Metrics().Sum("sojourn_operator_store_watched"))

	patch(t, ns, store, `{"spec": {"suspend": false}}`)
	awaitPrepared(t, "Exe", redis.Nodes()...)
	ns.Await(policy, "Ready", "True", "Stored")
	assert.Len(t, policy.Status.Conditions, 1)
}

func TestStatusAndEventsChangeOnlyWhenRedisDoes(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	ns := controlplane.New(t)
	operator := ns.Operator()
	store := ns.Store("main", specFor(redis))
	requireQuiet := func(event string) {
		t.Helper()
		awaitEvent(t, ns, event)
		awaitChecks(operator, "sessionstore")
		ns.Read(t, store)
		version, before := store.ResourceVersion, events(t, ns)
		awaitChecks(operator, "sessionstore")
		ns.Read(t, store)
		assert.Equal(t, version, store.ResourceVersion)
		assert.ElementsMatch(t, before, events(t, ns))
	}
	requireQuiet("Normal Reachable")

	redis.Nodes()[0].Kill()
	ns.Await(store, "Ready", "False", "Unreachable")
	ns.Await(store, "Reconciling", "True", "Unreachable")
	requireQuiet("Warning Unreachable")
	assert.Zero(t, operator.Metrics().Sum("sojourn_operator_store_ready"))

	redis.Nodes()[0].Restart(t)
	ns.Await(store, "Ready", "True", "Reachable")
	awaitPrepared(t, "Exe", redis.Nodes()...)

	require.NoError(t, ns.Client.Delete(t.Context(), store))
	harness.Eventually(t, func(c *assert.CollectT) {
		assert.NotContains(c, string(operator.Ops().Get("/metrics").Body), "sojourn_operator_")
		assert.Equal(c, "1", redis.Nodes()[0].Info(t, "connected_clients"), "only the test's own connection is left")
	})
}

func TestAFrozenRedisDoesNotHoldUpAnother(t *testing.T) {
	t.Parallel()
	frozen, healthy := redistest.Start(t, redistest.Options{}), redistest.Start(t, redistest.Options{})
	frozen.Nodes()[0].Freeze()
	ns := controlplane.New(t)
	ns.Operator()
	stuck := ns.Store("frozen", specFor(frozen))
	ns.Store("healthy", specFor(healthy))

	awaitPrepared(t, "Exe", healthy.Nodes()...)
	assert.Contains(t, ns.Await(stuck, "Ready", "False", "Unreachable"), "timeout")
	frozen.Nodes()[0].Thaw()
	ns.Await(stuck, "Ready", "True", "Reachable")
}

func TestASilentReplicaLeavesTheStoreReady(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{Replicas: 1})
	replica := redis.Nodes()[1]
	ns := controlplane.New(t)
	ns.Operator()
	replica.Freeze()
	store := ns.Store("main", specFor(redis))

	assert.Contains(t, ns.Await(store, "Ready", "True", "ReplicaUnreachable"), replica.Addr)
	assert.Equal(t, "1/2", store.Status.ReachableNodes)
}
