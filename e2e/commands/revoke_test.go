package commands_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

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
	assert.Contains(t, run(t, store, 0, "revoke", "--user", "alice").Log(), "in the realm default alone")
	assert.Contains(t, store.Start("revoke", "--everyone", "--yes", "--realm", "").Refusal(), "--realm: a realm is")
}
