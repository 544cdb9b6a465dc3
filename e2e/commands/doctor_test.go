package commands_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

type check struct{ Name, Status, Summary, Action string }

// diagnosis is the doctor's checks by name.
type diagnosis struct {
	t      *testing.T
	checks map[string]check
}

// doctor requires that the exit code follows the problems, and that each problem says what to do.
func doctor(t *testing.T, store *harness.Store, flags ...string) diagnosis {
	t.Helper()
	p := store.Start(append([]string{"doctor", "--json"}, flags...)...)
	exitCode := p.Wait()
	var report struct {
		Problems int
		Checks   []check
	}
	require.NoError(t, json.Unmarshal([]byte(p.Output()), &report), p.Log())
	d := diagnosis{t, map[string]check{}}
	for _, c := range report.Checks {
		d.checks[c.Name] = c
		if c.Status == "problem" || c.Status == "advice" {
			assert.NotEmpty(t, c.Action, c.Name)
		}
	}
	require.Len(t, d.named("problem"), report.Problems)
	require.Equal(t, min(report.Problems, 1), exitCode)
	return d
}

func (d diagnosis) named(status string) (names []string) {
	for name, c := range d.checks {
		if c.Status == status {
			names = append(names, name)
		}
	}
	return names
}

// only requires that these checks, and no others, have the status.
func (d diagnosis) only(status string, names ...string) diagnosis {
	d.t.Helper()
	require.ElementsMatch(d.t, names, d.named(status), "%s in %+v", status, d.checks)
	return d
}

func (d diagnosis) says(name, status, text string) diagnosis {
	d.t.Helper()
	assert.Equal(d.t, status, d.checks[name].Status, "%s: %+v", name, d.checks[name])
	assert.Contains(d.t, d.checks[name].Summary+" "+d.checks[name].Action, text)
	return d
}

// tended starts a janitor that does not scan again, and waits until it has armed one session of alice.
func tended(t *testing.T, store *harness.Store) (harness.API, *harness.Process) {
	t.Helper()
	api, janitor := store.API(), store.Janitor("--sweep-interval", "50ms")
	api.Login(alice)
	harness.Await(t, "the janitor to read the log", func() bool { return len(store.Keys("schedule")) == 1 })
	return api, janitor
}

func configure(t *testing.T, node *redistest.Node, name, value string) {
	t.Helper()
	require.NoError(t, node.Client.ConfigSet(t.Context(), name, value).Err())
}

func TestDoctorOnlyAdvisesAHealthyStoreAndFixesEveryNode(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		store := ownStore(t, redistest.Options{Topology: topology, Replicas: 1, Config: []string{"notify-keyspace-events Kg"}})
		tended(t, store)
		store.Partitions = 0

		doctor(t, store).only("problem").only("unknown").
			says("notifications", "advice", "off on every node").says("scripts", "advice", "--fix").
			says("failover", "ok", "replicas that are connected").says("restart", "advice", "appendonly yes").says("recovery", "ok", "No ending").
			says("store", "ok", "16 partitions").says("janitor", "ok", "1 janitor is running").says("drift", "ok", "agree")
		doctor(t, store, "--wait-replicas", "0").only("problem").says("failover", "advice", "auto")
		doctor(t, store, "--fix").only("fixed", "notifications", "scripts")
		doctor(t, store, "--wait-replicas", "1").only("problem").
			says("notifications", "ok", "on").says("scripts", "ok", "loaded").says("failover", "ok", "1 replica")
		for _, node := range store.Redis.Nodes() {
			flags := node.Client.ConfigGet(t.Context(), "notify-keyspace-events").Val()["notify-keyspace-events"]
			assert.ElementsMatch(t, []rune("KgExe"), []rune(flags))
		}
	})
}

func TestDoctorCreatesNoStore(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{})
	output := run(t, store, 0, "doctor", "--fix").Output()
	assert.Regexp(t, `(?m)^advice +store +Redis holds no store .*\n +-> The first service`, output)
	assert.True(t, strings.HasSuffix(output, "\nNo problem found.\n"), output)
	assert.Empty(t, store.Redis.Keys(t, "*"))
}

func TestDoctorNamesWhatIsWrongWithRedis(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{Replicas: 1, Password: "hunter2"})
	primary, replica := store.Redis.Nodes()[0], store.Redis.Nodes()[1]

	doctor(t, store, "--wait-replicas", "2").only("problem", "failover")
	doctor(t, store, "--redis-url", "redis://:hunter2@"+replica.Addr).says("topology", "problem", "is a replica")
	doctor(t, store, "--redis-url", "redis://:hunter3@"+primary.Addr).says("topology", "problem", "refused the user or password")

	configure(t, replica, "maxmemory-policy", "volatile-lru")
	doctor(t, store).only("problem").says("eviction", "advice", "once maxmemory is set")
	configure(t, replica, "maxmemory", "1gb")
	doctor(t, store, "--fix").only("problem", "eviction").says("eviction", "problem", "volatile-lru on "+replica.Addr)
	doctor(t, store, "--allow-eviction").only("problem").says("eviction", "advice", "volatile-lru on "+replica.Addr)
	configure(t, primary, "maxmemory", "1")
	doctor(t, store).says("memory", "problem", "full on "+primary.Addr)

	replica.Freeze()
	doctor(t, store).says("topology", "advice", "No answer from the replica "+replica.Addr)
	primary.Kill()
	down := run(t, store, 1, "doctor")
	assert.Contains(t, down.Output(), "1 problem found.")
	assert.NotContains(t, down.Output()+down.Log(), "hunter")
}

func TestDoctorRefusesAnotherCountAndANewerFormat(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	store.API().Stop()
	doctor(t, store, "--partitions", "8").only("problem", "store").says("store", "problem", "16 partitions, not 8")
	require.NoError(t, store.Redis.Client.HSet(t.Context(), store.Keys("meta")[0], "format", 99).Err())
	doctor(t, store).only("problem", "store").says("store", "problem", "upgrade Sojourn")
}

func TestDoctorFindsDriftAndMendsItOnlyOnRequest(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		store := harness.NewStore(t, server)
		api, janitor := tended(t, store)
		janitor.Stop()
		unindexed, recordless := api.Login(bob), api.Login(alice)
		for _, key := range []string{"u:bob", "s:" + recordless.Session.ID} {
			require.NoError(t, server.Client.Del(t.Context(), store.Keys(key)[0]).Err())
		}
		before := store.Keys("*")

		doctor(t, store).only("problem", "janitor", "drift").says("janitor", "problem", "sojourn janitor").
			says("drift", "problem", "index entries without a record: 1; sessions missing from their user's index: 1.")
		require.Equal(t, before, store.Keys("*"))

		// Without CONFIG and SCRIPT, --fix leaves the shared server's settings alone.
		doctor(t, restricted(t, store, "-config", "-script"), "--fix").only("problem", "janitor").only("fixed", "drift")
		doctor(t, store).says("drift", "ok", "agree")
		api.Validate(unindexed.Token).Want(404)
		assert.Len(t, api.Sessions("alice"), 1)
		assert.Equal(t, map[string]int{"lost": 1, "unindexed": 1}, api.Replay().Reasons())
	})
}

// restricted returns the store as a new ACL user sees it.
func restricted(t *testing.T, store *harness.Store, rules ...any) *harness.Store {
	t.Helper()
	user := redistest.Prefix()
	for _, node := range store.Redis.Nodes() {
		args := append([]any{"acl", "setuser", user, "on", ">secret", "~" + store.Prefix + ":*", "&*", "+@all"}, rules...)
		require.NoError(t, node.Client.Do(t.Context(), args...).Err())
	}
	limited := *store
	limited.URL = store.Redis.URLAs(user, "secret")
	return &limited
}

func TestDoctorSaysWhatAnACLHidesFromIt(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{})
	tended(t, store)

	doctor(t, restricted(t, store, "-@dangerous")).only("problem", "commands").only("unknown", "eviction", "memory", "failover", "restart").
		says("eviction", "unknown", "noeviction").says("commands", "problem", "add +info")

	managed := restricted(t, store, "-@dangerous", "+info")
	doctor(t, managed, "--fix").only("problem").only("unknown").
		says("eviction", "ok", "noeviction").says("notifications", "advice", "CONFIG is refused").says("drift", "ok", "agree")
	configure(t, store.Redis.Nodes()[0], "notify-keyspace-events", "Exe")
	doctor(t, managed).says("notifications", "ok", "on")

	doctor(t, restricted(t, store, "-@dangerous", "+info", "-@pubsub", "-script")).only("problem", "commands").says("commands", "problem", "PUBLISH").
		says("notifications", "unknown", "CONFIG is refused").says("scripts", "unknown", "SCRIPT is refused")
	doctor(t, restricted(t, store, "-scan")).only("problem", "drift").says("drift", "problem", "NOPERM")
}

func TestDoctorSeesAJanitorThatIsBehindAndShowsProgress(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{})
	api := store.API()
	harness.Parallel(t, 8, 100, func(i int) { api.Login(harness.Object{"userId": fmt.Sprint("user-", i)}) })
	// What a janitor leaves that sends heartbeats, and last swept an hour ago.
	redis, now := store.Redis.Client, store.Now().UnixMilli()
	require.NoError(t, redis.Do(t.Context(), "zadd", store.Prefix+":{meta}:janitors", now+3_600_000, "stuck").Err())
	require.NoError(t, redis.HSet(t.Context(), store.Keys("state")[0], "armed", 1, "due", now-3_600_000).Err())

	slow := run(t, store, 1, "doctor", "--rate", "100")
	assert.Regexp(t, `problem +janitor +1 janitor is running, with 100 events to read\. A deadline passed 1h`, slow.Output())
	assert.Contains(t, slow.Log(), "keys so far")
}

func TestDoctorOnAClusterInTrouble(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{Topology: redistest.Cluster})
	server := store.Redis
	tended(t, store)
	doctor(t, store).only("problem").says("topology", "ok", "3 primaries").
		says("slots", "ok", "failover while a slot moves").says("coverage", "advice", "yes on every node")
	doctor(t, restricted(t, store, "-@dangerous", "+info")).only("problem").says("coverage", "unknown", "CONFIG is refused")

	move := server.HoldSlot(t, server.Slot(t, store.Keys("u:alice")[0]), nil)
	doctor(t, store).says("slots", "problem", fmt.Sprintf("slot %d.", move.Slot)).says("drift", "problem", "missed part")
	move.Finish(t)

	for _, node := range server.Nodes() {
		configure(t, node, "cluster-require-full-coverage", "no")
	}
	doctor(t, store).only("problem").says("coverage", "ok", "only its own users")

	// The node in the URL, and the one that holds the meta, stay up.
	victim := server.Nodes()[1]
	if victim == server.Owner(t, server.Slot(t, "{meta}")) {
		victim = server.Nodes()[2]
	}
	victim.Kill()
	doctor(t, store).says("topology", "problem", "No answer from the primary "+victim.Addr).says("store", "problem", "of 16 partitions cannot be read")
}

func TestDoctorSeesAReplicaThatIsCutOff(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{Topology: redistest.Sentinel, Replicas: 1})
	primary, replica := store.Redis.Nodes()[0], store.Redis.Nodes()[1]
	require.NoError(t, primary.Client.ACLSetUser(t.Context(), "default", "-psync", "-sync").Err())
	require.NoError(t, primary.Client.ClientKillByFilter(t.Context(), "type", "replica").Err())
	harness.Await(t, "the link to go down", func() bool { return replica.Info(t, "master_link_status") == "down" })

	doctor(t, store).says("failover", "advice", "down on "+replica.Addr)
}

func TestRevokeRefusesIfNoServiceCanHearIt(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{})
	api := store.API()
	token := api.Login(alice).Token

	assert.Contains(t, run(t, restricted(t, store, "-publish"), 1, "revoke", "--user", "alice").Log(), "refuses PUBLISH")
	api.Validate(token).Want(200)
}
