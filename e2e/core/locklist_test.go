package core

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func lockPath(user string) string { return harness.UserPath(user) + "/lock" }

func lockedUsers(locks []harness.Lock) (users []string) {
	for _, held := range locks {
		users = append(users, held.UserID)
	}
	return users
}

// lockInTurn locks each user in a later millisecond than the last, and returns the locks newest first.
func lockInTurn(store *harness.Store, api harness.API, users ...string) (locks []harness.Lock) {
	for i, name := range users {
		api.Put(lockPath(name), []object{{}, {"reason": "fraud", "durationSeconds": 3600 - i}}[i%2]).Want(200)
		locks = slices.Insert(locks, 0, harness.Decode[harness.Lock](api.Get(lockPath(name)), 200))
		store.AwaitTime(locks[0].LockedAt)
	}
	return locks
}

func TestLocksAreListedNewestFirst(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		assert.JSONEq(t, `{"locks": []}`, string(api.Get("/v1/locks").Want(200).Body))
		users := []string{"zoë {7}/}{", "+", "-", "(a"}
		for i := range 26 {
			users = append(users, user(i))
		}
		want := lockInTurn(store, api, users...)

		for limit, pages := range map[string]int{"1": 30, "7": 5, "15": 2, "30": 1, "1000": 1} {
			var got []harness.Lock
			listed := api.Pages("/v1/locks?limit=" + limit)
			for _, page := range listed {
				got = append(got, page.Locks...)
			}
			assert.Equal(t, want, got, limit)
			assert.Len(t, listed, pages, limit)
		}

		api.Put(lockPath("+"), object{"reason": "for good"}).Want(200)
		want[28] = harness.Lock{UserID: "+", Reason: "for good", LockedAt: want[28].LockedAt}
		assert.Equal(t, want, api.Locks(), "a longer lock keeps its place")
		for _, name := range users {
			api.Delete(lockPath(name)).Want(204)
		}
		assert.Empty(t, store.Leftovers())
		assert.Empty(t, api.Locks())
	})
}

func TestPagesOfLocksSkipAndRepeatNothingWhileLocksChange(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		lockInTurn(store, api, strings.Fields("a b c d e f g h i")...)
		first := harness.Decode[harness.Page](api.Get("/v1/locks?limit=3"), 200)
		require.Equal(t, []string{"i", "h", "g"}, lockedUsers(first.Locks))

		for _, name := range []string{"h", "g", "e", "c"} { // g is the cursor's own
			api.Delete(lockPath(name)).Want(204)
		}
		lockInTurn(store, api, "new", "g", "c", "d")

		rest := harness.Decode[harness.Page](store.API().Get("/v1/locks?cursor="+first.NextCursor), 200)
		assert.Equal(t, []string{"f", "d", "b", "a"}, lockedUsers(rest.Locks))
		assert.Equal(t, strings.Fields("c g new i f d b a"), lockedUsers(api.Locks()))
	})
}

func TestLocksThatHaveEndedAreNotListedAndLeaveNoKeys(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	store.Partitions = 1
	api := store.API()
	lockBriefly := func(count int) {
		harness.Parallel(t, 8, count, func(i int) { api.Put(lockPath(user(i)), object{"durationSeconds": 2}).Want(200) })
		harness.Await(t, "the locks to end", func() bool { return len(store.Keys("l:user-*")) == 0 })
	}
	lasting := lockInTurn(store, api, "alice")

	lockBriefly(600) // more than one script looks at

	first := harness.Decode[harness.Page](api.Get("/v1/locks?limit=1"), 200)
	assert.Equal(t, harness.Page{Locks: lasting}, first)
	for _, list := range store.Keys("lock*") {
		assert.EqualValues(t, 1, store.Redis.Client.ZCard(t.Context(), list).Val(), list)
	}

	api.Delete(alicesLock).Want(204)
	lockBriefly(3)
	store.RequireClean()
}

func TestABadCursorOfLocksIsRefused(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	api.Login(alice)
	api.Login(alice)
	ofSessions := api.Pages("/v1/users/alice/sessions?limit=1")[0].NextCursor
	lockInTurn(store, api, "a", "b")
	good := api.Pages("/v1/locks?limit=1")[0].NextCursor
	for _, query := range []string{"cursor=x", "cursor=%ff", "cursor=" + good[1:], "cursor=" + good[:len(good)-2], "cursor=" + ofSessions, "limit=0", "limit=1001", "user=a"} {
		api.Get("/v1/locks?" + query).WantInvalid()
	}
	assert.Len(t, harness.Decode[harness.Page](api.Get("/v1/locks?cursor="), 200).Locks, 2)
}
