package core

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestStartUpAndDoctorNameTheCommandThatRedisRefuses(t *testing.T) {
	t.Parallel()
	const user = "user default on nopass &* +@all "
	for name, c := range map[string]struct{ config, command string }{
		"TIME forbidden":    {user + "~* -time", "TIME"},
		"TIME removed":      {`rename-command TIME ""`, "TIME"},
		"WAIT removed":      {`rename-command WAIT ""`, "WAIT"},
		"WAIT forbidden":    {user + "~* -wait", "WAIT"},
		"no scripts":        {user + "~* -@scripting", "EVAL"},
		"no EVALSHA":        {user + "~* -evalsha", "EVALSHA"},
		"no DEL":            {user + "~* -del", "DEL"},
		"no RENAME":         {user + "~* -rename", "RENAME"},
		"no PUBLISH":        {user + "~* -publish", "PUBLISH"},
		"no SUBSCRIBE":      {user + "~* -subscribe", "SUBSCRIBE"},
		"no channels":       {user + "~* resetchannels", "PUBLISH"},
		"a rare command":    {user + "~* -xrevrange", "XREVRANGE"},
		"other keys' owner": {user + "~other:*", "EVAL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := harness.NewStore(t, redistest.Start(t, redistest.Options{Config: []string{c.config}}))

			assert.Contains(t, store.Start("api", "--wait-replicas=1").Refusal(), "Redis refuses "+c.command+" (")
			doctor := store.Start("doctor", "--wait-replicas=1")
			require.Equal(t, 1, doctor.Wait())
			assert.Contains(t, doctor.Output(), "Redis refuses "+c.command+" (")
			assert.NotContains(t, doctor.Output(), "No janitor")
			assert.Empty(t, store.Redis.Keys(t, store.Prefix+":{*"))
		})
	}
}

func TestStartUpProvesEveryPrimaryOfACluster(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Topology: redistest.Cluster})
	require.NoError(t, server.Nodes()[2].Client.ACLSetUser(t.Context(), "default", "-zrandmember").Err())

	assert.Contains(t, harness.NewStore(t, server).Start("janitor").Refusal(), "Redis refuses ZRANDMEMBER")
}

func TestINFOIsNeeded(t *testing.T) {
	t.Parallel()
	store, _ := ownRedis(t, "user app on >secret ~* &* +@all -@dangerous")
	store.URL = store.Redis.URLAs("app", "secret")

	assert.Contains(t, store.Start("api").Refusal(), "add +info")
	assert.Empty(t, store.Redis.Keys(t, "*"))
}

func TestWaitIsNotNeededWithoutAReplica(t *testing.T) {
	t.Parallel()
	api := harness.NewStore(t, redistest.Start(t, redistest.Options{Config: []string{`rename-command WAIT ""`}})).API()

	api.Logout(api.Login(alice).Token).Want(204)
}

func TestWaitIsNeededWithAReplica(t *testing.T) {
	t.Parallel()
	store := harness.NewStore(t, redistest.Start(t, redistest.Options{Replicas: 1, Config: []string{`rename-command WAIT ""`}}))

	assert.Contains(t, store.Start("api").Refusal(), "allow WAIT for this user, or set --wait-replicas to 0")
	store.API("--wait-replicas=0")
}

func TestAnEvictingRedisIsServedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"volatile-lru", "allkeys-lfu", "volatile-ttl"} {
		store, _ := ownRedis(t, "maxmemory 1gb", "maxmemory-policy "+policy, `rename-command CONFIG ""`)

		for _, service := range []string{"api", "janitor"} {
			refusal := store.Start(service).Refusal()
			assert.Contains(t, refusal, "maxmemory-policy "+policy)
			assert.Contains(t, refusal, "--allow-eviction")
		}
		assert.Empty(t, store.Redis.Keys(t, "*"))

		store.API("--allow-eviction").Login(alice)
		assert.Zero(t, store.Start("revoke", "--user", "alice").Wait(), "a revocation is never refused for it")
	}
}

func TestANodeThatBeginsToEvictIsNoLongerServed(t *testing.T) {
	t.Parallel()
	store, node := ownRedis(t, "maxmemory-policy volatile-lru") // which evicts nothing without a limit
	api := store.API()
	token := api.Login(alice).Token

	send(t, node, "config", "set", "maxmemory", "1gb")
	harness.Await(t, "a refusal", func() bool { return api.Peek(token).Status != 200 })
	assert.Contains(t, api.Create(alice).WantProblem(503, "store_unavailable").Detail, "evict")

	send(t, node, "config", "set", "maxmemory-policy", "noeviction")
	harness.Await(t, "service to resume", func() bool { return api.Peek(token).Status == 200 })
}

func TestACommandRefusedAfterStartUpIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	api := harness.NewStore(t, server).API()
	require.NoError(t, server.Nodes()[0].Client.ACLSetUser(t.Context(), "default", "-xlen").Err())

	assert.Contains(t, api.Create(alice).WantProblem(503, "store_unavailable").Detail, "refused a command")
}

func TestAnAPIStartedWhileTheMetasShardIsDownServesTheOtherShards(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Topology: redistest.Cluster, Config: []string{"cluster-require-full-coverage no", "appendonly yes"}})
	store := harness.NewStore(t, server)
	first := store.API()
	var metaNode *redistest.Node
	for _, node := range server.Nodes() {
		if len(node.Client.Keys(t.Context(), "*{meta}*").Val()) > 0 {
			metaNode = node
		}
	}
	var healthy []string
	var stranded string
	for i := 0; len(healthy) < 8 || stranded == ""; i++ {
		grant := first.Login(object{"userId": user(i)})
		if len(metaNode.Client.Keys(t.Context(), "*:s:"+grant.Session.ID).Val()) == 0 {
			healthy = append(healthy, grant.Token)
		} else {
			stranded = grant.Token
		}
	}
	metaNode.Kill()

	// One API finds the shard silent. The others start once the Cluster has marked it as failed.
	early := store.API()
	for _, node := range server.Primaries(t) {
		require.NoError(t, node.Client.ConfigSet(t.Context(), "cluster-node-timeout", "3000").Err())
	}
	for _, node := range server.Primaries(t) {
		harness.Await(t, "the mark", func() bool { return strings.Contains(node.Client.ClusterNodes(t.Context()).Val(), "master,fail ") })
	}
	api, miscounting := store.API(), store.API("--partitions=7")

	for _, token := range healthy {
		early.Validate(token).Want(200)
		api.Validate(token).Want(200)
		api.Refresh(token).Want(200)
		assert.NotEqual(t, 404, miscounting.Validate(token).Status)
		assert.NotEqual(t, 404, miscounting.Refresh(token).Status)
	}
	api.Validate(stranded).Want(503)
	api.Validate(withWrongSecret(healthy[0])).Want(404)
	api.Logout(healthy[0]).Want(204)
	first.Validate(healthy[0]).Want(404)
	miscounting.Delete(harness.UserPath(user(0)) + "/sessions").Want(503)
	miscounting.Get(harness.UserPath(user(0)) + "/lock").Want(503)

	metaNode.Restart(t)
	harness.Await(t, "a login", func() bool { return api.Create(alice).Status == 201 })
	api.Validate(healthy[0]).Want(404)
	assert.Equal(t, 1, miscounting.Wait())
}

func TestAServiceGivenAReplicaIsNeverReadyAndSaysSo(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Replicas: 1})
	store := harness.NewStore(t, server)
	store.API() // so that the replica holds a store that could be opened
	store.URL = "redis://" + server.Nodes()[1].Addr

	process := store.Start("api")

	process.Ops().Get("/readyz").Want(503)
	require.Equal(t, 1, process.Wait())
	assert.Contains(t, process.Log(), "give --redis-url the primary's address")
}
