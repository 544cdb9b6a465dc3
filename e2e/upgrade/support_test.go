//go:build upgrade

package upgrade_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// eachUpgrade has the release fill a store on each topology, and runs the check that it returns on today's API.
func eachUpgrade(t *testing.T, fill func(store *harness.Store, release harness.Client) check) {
	t.Helper()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		store := harness.NewStore(t, redistest.Start(t, redistest.Options{Topology: topology, Config: []string{harness.Uncompressed}}))
		store.Binary = releasedProgram(t, "sojourn")
		api := store.API()
		check := fill(store, api.Client)
		api.Replace(harness.Binary(t))
		check(t, api.Client)
	})
}

func TestTheReleasesLocksAreListed(t *testing.T) {
	t.Parallel()
	eachUpgrade(t, func(store *harness.Store, release harness.Client) check {
		var want []harness.Lock
		lock := func(api harness.Client, user string, body harness.Object) {
			api.Put(harness.UserPath(user)+"/lock", body).Revoked()
			want = slices.Insert(want, 0, harness.Decode[harness.Lock](api.Get(harness.UserPath(user)+"/lock"), http.StatusOK))
			store.AwaitTime(want[0].LockedAt)
		}
		lock(release, "pardoned", harness.Object{})
		lock(release, "banned", harness.Object{"reason": "fraud"})
		lock(release, "zoë {7}:a/b", harness.Object{"reason": "reset", "durationSeconds": 600})
		return func(t *testing.T, today harness.Client) {
			lock(today, "latecomer", harness.Object{})
			today.Delete("/v1/users/pardoned/lock").Want(http.StatusNoContent)
			assert.Equal(t, want[:3], today.Locks())
			for _, held := range want {
				today.Delete(harness.UserPath(held.UserID) + "/lock").Want(http.StatusNoContent)
			}
			assert.Empty(t, today.Locks())
			store.RequireClean()
		}
	})
}

func TestAUserOfTheReleaseIsErased(t *testing.T) {
	t.Parallel()
	const user, secret = "zoë {7}:a/b", "personal-data-of-the-user"
	eachUpgrade(t, func(store *harness.Store, release harness.Client) check {
		login := harness.Object{"userId": user, "attributes": harness.Object{"a": secret}, "client": harness.Object{"ip": secret, "userAgent": secret}}
		token := release.Login(login).Token
		release.Patch(token, harness.Object{"b": secret}).Want(http.StatusOK)
		release.Refresh(token).Want(http.StatusOK)
		release.Rotate(token, 0).Want(http.StatusOK)
		release.Put(harness.UserPath(user)+"/lock", harness.Object{"reason": secret}).Revoked()
		release.Delete(harness.UserPath(user) + "/lock").Want(http.StatusNoContent)
		for range 20 {
			release.Login(login)
		}
		release.Put("/v1/users/banned/lock", harness.Object{"reason": secret}).Revoked()
		bystander := release.Login(harness.Object{"userId": "bystander", "attributes": harness.Object{"cart": "tea"}})
		return func(t *testing.T, today harness.Client) {
			require.Contains(t, store.Snapshot(), secret)
			history, events := today.History("bystander"), len(today.History(user))

			assert.Equal(t, 20, today.Delete(harness.UserPath(user)).Revoked())
			assert.Zero(t, today.Delete("/v1/users/banned").Revoked())

			assert.NotContains(t, string(today.Get(harness.UserPath(user)+"/events").Want(http.StatusOK).Body), secret)
			store.RequireErased(secret)
			assert.Len(t, today.History(user), events+21)
			assert.Equal(t, history, today.History("bystander"))
			assert.Equal(t, map[string]int{"locked": 1, "admin": 20}, today.Replay().Reasons())
			today.Peek(bystander.Token).Want(http.StatusOK)
			today.Create(harness.Object{"userId": "banned"}).WantProblem(http.StatusForbidden, "user_locked")
		}
	})
}

func TestEraseWaitsForTheUpgradeOfTheAPI(t *testing.T) {
	t.Parallel()
	store := harness.NewStore(t, redistest.Shared(t, redistest.Standalone))
	store.Binary = releasedProgram(t, "sojourn")
	release := store.API()
	release.Login(harness.Object{"userId": "alice"})

	store.Binary = harness.Binary(t)
	assert.Contains(t, store.Start("erase", "--user", "alice", "--yes").Refusal(), "upgrade the API first")
	assert.Len(t, release.History("alice"), 1)
}
