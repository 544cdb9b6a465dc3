package commands_test

import (
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestRevokeCountsWhatItEndsAndLeavesOtherStoresAlone(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		store, neighbour := harness.NewStore(t, server), harness.NewStore(t, server)
		neighbour.Prefix = store.Prefix + ":eu"
		api, other := store.API(), neighbour.API()
		kept := other.Login(alice).Token
		for _, login := range []harness.Object{alice, alice, bob, {}, {}} {
			api.Login(login)
		}
		store.Partitions = 0 // it takes the store's count

		assert.Equal(t, "Revoked 2 sessions.\n", run(t, store, 0, "revoke", "--user", "alice").Output())
		assert.Equal(t, "Revoked 3 sessions.\n", run(t, store, 0, "revoke", "--everyone", "--yes").Output())
		assert.Equal(t, "Revoked 0 sessions.\n", run(t, store, 0, "revoke", "--everyone", "--yes").Output())

		assert.Empty(t, store.Keys("[stu]:*"))
		other.Validate(kept).Want(200)
		events := api.Pages(harness.UserPath("bob") + "/events?limit=10")[0].Events
		require.Len(t, events, 2)
		assert.Equal(t, "sojourn revoke", events[1].Data.Actor)
		for _, user := range []string{"alice", "one who had only a remember-me cookie"} {
			remembered := harness.Object{"userId": user, "authenticatedAt": time.Now().Add(-time.Hour)}
			api.Create(remembered).WantProblem(409, "session_ended")
			other.Login(remembered)
		}
	})
}

func TestASlowRevokeShowsProgressSparesNewLoginsAndCanBeResumed(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{})
	api := store.API()
	harness.Parallel(t, 8, 200, func(i int) { api.Login(harness.Object{"userId": fmt.Sprint("user-", i)}) })
	underWay := func(rate string) *harness.Process {
		p := store.Start("revoke", "--everyone", "--yes", "--rate", rate)
		harness.Await(t, "progress", func() bool { return p.Log() != "" })
		assert.Contains(t, p.Log(), "keys so far")
		return p
	}

	interrupted := underWay("100")
	interrupted.Signal(syscall.SIGINT)
	require.Equal(t, 1, interrupted.Wait())
	assert.Contains(t, interrupted.Log(), "run it again")
	require.NotEmpty(t, store.Keys("s:*"))

	resumed := underWay("150")
	late := api.Login(alice).Token
	require.Zero(t, resumed.Wait())
	api.Validate(late).Want(200)
	assert.Len(t, store.Keys("s:*"), 1)
}

func TestRevokeFailsUntilReplicasHoldIt(t *testing.T) {
	t.Parallel()
	for name, whom := range map[string][]string{"user": {"--user", "alice"}, "everyone": {"--everyone", "--yes"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := ownStore(t, redistest.Options{Replicas: 1})
			store.API().Login(alice)
			args, replica := append([]string{"revoke", "--wait-replicas", "1"}, whom...), store.Redis.Nodes()[1]

			replica.Freeze()
			for range 2 { // the second run finds nothing left to revoke, and must not take that for success
				assert.Contains(t, store.Start(args...).Refusal(), "too few replicas")
			}
			replica.Thaw()
			harness.Await(t, "a confirmed revocation", func() bool { return store.Start(args...).Wait() == 0 })
			assert.Empty(t, replica.Client.Keys(t.Context(), "*}:s:*").Val())
		})
	}
}

func TestRevokeKeepsToItsRealm(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api := store.API("--api-keys-file", harness.File(t, "- {name: desk, realm: staff, key: the-staffs-key, scopes: [write]}"))
	for _, c := range []struct {
		args []string
		left int // of three sessions in the default realm
		want string
	}{
		{[]string{"--user", "alice"}, 2, "1 session"},
		{[]string{"--user", "alice", "--realm", "staff"}, 3, "1 session"},
		{[]string{"--everyone", "--yes", "--realm", "default"}, 0, "3 sessions"},
		{[]string{"--everyone", "--yes", "--realm", "staff"}, 3, "3 sessions"},
		{[]string{"--everyone", "--yes"}, 0, "6 sessions"},
	} {
		var tokens []string
		for _, login := range []harness.Object{alice, bob, {}} {
			tokens = append(tokens, api.Login(login).Token)
			api.WithKey("the-staffs-key").Login(login)
		}
		assert.Equal(t, "Revoked "+c.want+".\n", run(t, store, 0, append([]string{"revoke"}, c.args...)...).Output())
		assert.Len(t, slices.DeleteFunc(tokens, func(token string) bool { return api.Validate(token).Status != 200 }), c.left, c.args)
		run(t, store, 0, "revoke", "--everyone", "--yes")
	}
	assert.Contains(t, run(t, store, 0, "revoke", "--user", "alice").Log(), "in the realm default.")
	assert.Contains(t, store.Start("revoke", "--everyone", "--yes", "--realm", "").Refusal(), "--realm: a realm is")
}

func TestRevokeEndsEachUserThatItIsGiven(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api := store.API()
	assert.Equal(t, "Revoked 0 sessions.\n", run(t, store, 0, "revoke", "--user", "ann").Output(), "an empty store has the default realm")
	kept, args := api.Login(alice).Token, []string{"revoke", "--user", "nobody", "--user", "ann"}
	var tokens []string
	for _, user := range []string{"ann", "ben", "CN=Cy, O=Shop", `"di"`} {
		tokens, args = append(tokens, api.Login(harness.Object{"userId": user}).Token), append(args, "--user", user)
	}

	revoke := run(t, store, 0, args...)
	assert.Equal(t, "Revoked 4 sessions.\n", revoke.Output())
	assert.Equal(t, []string{"No session has the id of the 1st"}, regexp.MustCompile(`No session has the id of the \w+`).FindAllString(revoke.Log(), -1))
	for _, token := range tokens {
		api.Validate(token).Want(404)
	}
	api.Validate(kept).Want(200)
	assert.Equal(t, "Revoked 0 sessions.\n", run(t, store, 0, args...).Output(), "it is safe to run again")
}

func TestRevokeRefusesAnUnknownIDThatLooksMistyped(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api := store.API()
	token := api.Login(alice).Token
	for id, cause := range map[string]string{
		" bob": "space", "bob\r": "control", `"bob"`: "quotes", "'bob'": "quotes", "“bob”": "quotes",
		"ann,bob": "list", "ann;bob": "list", "ann bob": "list", "bob,": "list",
		"$USER_ID": "variable", "${USER_ID}": "variable", "user-$id": "variable", "%USER_ID%": "variable", "{{ user }}": "variable", "<id>": "placeholder", "null": "placeholder",
		"\ufeffbob": "invisible", "bob\u200b": "invisible", "b\u00adob": "invisible", "rene\u0301": "accent",
		"--yes": "flag", "[bob]": "brackets", "bob*": "wildcard", "bob%40example.com": "percent-encoded", token: "token",
	} {
		assert.Regexp(t, "the 2nd --user.*"+cause, store.Start("revoke", "--user", "alice", "--user", id).Refusal(), "%q", id)
	}
	api.Validate(token).Want(200)

	plain := []string{"revoke"}
	for _, id := range []string{"bob", "o'brien@example.com", "auth0|5f7c", "-100", "rené", `SHOP\bob`, "urn:user:7", "a+b/c=="} {
		plain = append(plain, "--user", id)
	}
	assert.Equal(t, "Revoked 0 sessions.\n", run(t, store, 0, plain...).Output())
}

func TestRevokeRefusesARealmOfWhichTheStoreHoldsNothing(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api := store.API("--api-keys-file", harness.File(t, "- {name: desk, realm: staff, key: the-staffs-key, scopes: [write, validate]}")).WithKey("the-staffs-key")
	visitor := api.Login(harness.Object{}).Token
	run(t, store, 0, "revoke", "--user", "bob", "--realm", "staff")
	// Without its events, only the visitor's record shows the realm.
	for _, log := range store.Keys("log") {
		require.NoError(t, store.Redis.Client.XTrimMaxLen(t.Context(), log, 0).Err())
	}
	run(t, store, 0, "revoke", "--user", "bob", "--realm", "staff")

	before := store.Keys("*")
	for _, args := range [][]string{
		{"--user", "alice"}, {"--user", "alice", "--realm", "Staff"}, {"--everyone", "--yes", "--realm", "staf"},
	} {
		assert.Contains(t, store.Start(append([]string{"revoke"}, args...)...).Refusal(), "one that it has (staff)")
	}
	assert.ElementsMatch(t, before, store.Keys("*"))
	api.Validate(visitor).Want(200)
	for _, want := range []string{"1 session", "0 sessions"} {
		assert.Equal(t, "Revoked "+want+".\n", run(t, store, 0, "revoke", "--everyone", "--yes", "--realm", "staff").Output())
	}
}
