package redisnode_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisnode"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/lua"
)

const setting = "notify-keyspace-events"

var repair = redisnode.NotificationOptions{Repair: true, Primary: true, KeyPrefix: "sojourn"}

func start(t *testing.T, config ...string) *redistest.Node {
	t.Helper()
	return redistest.Start(t, redistest.Options{Config: config}).Nodes()[0]
}

// as returns a client of database 3 for a new ACL user who has every right but the given ones.
func as(t *testing.T, node *redistest.Node, limits ...string) *redis.Client {
	t.Helper()
	user := redistest.Prefix()
	require.NoError(t, node.Client.ACLSetUser(t.Context(), user, append([]string{"on", ">pw", "~sojourn:*", "&*", "+@all"}, limits...)...).Err())
	client := redis.NewClient(&redis.Options{Addr: node.Addr, Username: user, Password: "pw", DB: 3})
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

func notifications(t *testing.T, c *redis.Client, opts redisnode.NotificationOptions) redisnode.Notifications {
	t.Helper()
	found, err := redisnode.CheckNotifications(t.Context(), c, opts)
	require.NoError(t, err)
	return found
}

func TestOnlyMissingFlagsAreAddedAndOnlyOnce(t *testing.T) {
	t.Parallel()
	node := start(t)
	for flags, missing := range map[string]string{"": "Exe", "Kg$": "Exe", "Ex": "e", "KA": "E", "EAn": "", "exE": ""} {
		require.NoError(t, node.Client.ConfigSet(t.Context(), setting, flags).Err())
		assert.Equal(t, missing != "", notifications(t, node.Client, redisnode.NotificationOptions{}).State == redisnode.Missing, flags)
		before := node.Client.ConfigGet(t.Context(), setting).Val()[setting]

		found := notifications(t, node.Client, repair)
		assert.Equal(t, redisnode.Notifications{State: redisnode.OK, AddedFlags: missing}, found)
		assert.ElementsMatch(t, []rune(before+missing), []rune(node.Client.ConfigGet(t.Context(), setting).Val()[setting]))

		require.NoError(t, node.Client.ConfigResetStat(t.Context()).Err())
		assert.Equal(t, redisnode.OK, notifications(t, node.Client, repair).State)
		assert.Empty(t, node.Info(t, "cmdstat_config|set"), flags)
	}
}

func TestACanaryStandsInForRefusedConfig(t *testing.T) {
	t.Parallel()
	// Many keys with a TTL keep Redis from noticing the canary's expiry by itself.
	node := start(t)
	noConfig := as(t, node, "-config")
	require.NoError(t, noConfig.Eval(t.Context(), `for i = 1, 20000 do redis.call("SET", "sojourn:"..i, "", "EX", 3600) end return 0`, nil).Err())

	assert.Equal(t, redisnode.Notifications{State: redisnode.Missing, ConfigRefused: true}, notifications(t, noConfig, repair))
	assert.Equal(t, redisnode.Notifications{State: redisnode.Missing, ConfigRefused: true},
		notifications(t, as(t, node, "-config|set"), repair))

	require.NoError(t, node.Client.ConfigSet(t.Context(), setting, "Ex").Err())
	assert.Equal(t, redisnode.Notifications{State: redisnode.OK, ConfigRefused: true}, notifications(t, noConfig, repair))
	assert.EqualValues(t, 20000, noConfig.DBSize(t.Context()).Val())

	assert.Equal(t, redisnode.Unknown, notifications(t, as(t, node, "-config", "-@pubsub"), repair).State)
	assert.Equal(t, redisnode.Unknown, notifications(t, noConfig, redisnode.NotificationOptions{}).State, "a replica")
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	assert.Equal(t, redisnode.Unknown, notifications(t, noConfig, repair).State, "memory is full")
}

func TestTheCanaryFindsASlotOfEachPrimary(t *testing.T) {
	t.Parallel()
	cluster := redistest.Start(t, redistest.Options{Topology: redistest.Cluster, Config: []string{`rename-command CONFIG ""`, setting + " Ex"}})
	for _, node := range cluster.Nodes() {
		assert.Equal(t, redisnode.OK, notifications(t, node.Client, repair).State)
	}
	assert.Equal(t, redisnode.Unknown, notifications(t, cluster.AddShard(t).Client, repair).State, "a node without slots")
}

func TestScriptsAreLoadedOnRequest(t *testing.T) {
	t.Parallel()
	node := start(t)
	check := func(c *redis.Client, repair bool) redisnode.Scripts {
		found, err := redisnode.CheckScripts(t.Context(), c, repair)
		require.NoError(t, err)
		return found
	}
	all := lua.All()
	require.NoError(t, node.Client.ScriptLoad(t.Context(), all[0].Source).Err())

	assert.Equal(t, redisnode.Scripts{State: redisnode.Missing}, check(node.Client, false))
	assert.Equal(t, redisnode.Missing, check(as(t, node, "-script|load"), true).State)
	assert.Equal(t, redisnode.Unknown, check(as(t, node, "-script"), true).State)
	assert.Equal(t, redisnode.Scripts{State: redisnode.OK, Loaded: len(all) - 1}, check(node.Client, true))
	assert.Equal(t, redisnode.Scripts{State: redisnode.OK}, check(node.Client, true))
}

func TestOnlyAPolicyWithALimitEvicts(t *testing.T) {
	t.Parallel()
	node := start(t, "maxmemory-policy volatile-lru")
	describe := func(c *redis.Client) redisnode.Server {
		server, err := redisnode.Describe(t.Context(), c)
		require.NoError(t, err)
		assert.Equal(t, node.Info(t, server.Name+"_version"), server.Version)
		return server
	}
	assert.Equal(t, "volatile-lru", describe(node.Client).MemoryPolicy())
	assert.False(t, describe(node.Client).Info.Evicts())
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "1gb").Err())
	assert.True(t, describe(node.Client).Info.Evicts())
	assert.Empty(t, describe(as(t, node, "-@dangerous")).MemoryPolicy())
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory-policy", "noeviction").Err())
	assert.False(t, describe(node.Client).Info.Evicts())
}

func TestADeadNodeIsAnErrorAndNoFinding(t *testing.T) {
	t.Parallel()
	node := start(t)
	node.Kill()
	_, err := redisnode.Describe(t.Context(), node.Client)
	require.Error(t, err)
	_, err = redisnode.CheckScripts(t.Context(), node.Client, true)
	require.Error(t, err)
	_, err = redisnode.CheckNotifications(t.Context(), node.Client, repair)
	require.Error(t, err)
}
