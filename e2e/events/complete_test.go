package events

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func completeSince(api harness.API, user string) time.Time {
	return harness.Decode[harness.Page](api.Get(harness.UserPath(user)+"/events?limit=1"), 200).CompleteSince
}

func TestAHistoryCanBeginWithTheNewestEvent(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		store := harness.NewStore(t, server)
		store.Partitions = 1
		api := store.API()
		for range 12 {
			api.Login(alice)
			logins(api, 3, object{"userId": "alice2"})
		}
		want := api.History("alice")
		slices.Reverse(want)

		for _, limit := range []string{"1", "5", "12", "1000"} {
			var got []harness.Event
			for _, page := range api.Pages("/v1/users/alice/events?order=newest&limit=" + limit) {
				got = append(got, page.Events...)
			}
			assert.Equal(t, want, got, limit)
		}

		newest, oldest := api.Pages("/v1/users/alice/events?order=newest&limit=5")[0].NextCursor, api.Pages("/v1/users/alice/events?limit=5")[0].NextCursor
		api.Login(alice)
		assert.Equal(t, want[5:], harness.Decode[harness.Page](api.Get("/v1/users/alice/events?order=newest&cursor="+newest), 200).Events)
		for _, query := range []string{"cursor=" + newest, "order=newest&cursor=" + oldest, "order=random", "order="} {
			api.Get("/v1/users/alice/events?" + query).WantInvalid()
		}
		api.Get("/v1/users/alice2/events?order=newest&cursor=" + newest).WantInvalid()
		assert.Contains(t, string(api.Get("/v1/users/nobody/events?order=newest").Want(200).Body), `"events":[]`)
	})
}

func TestAHistoryIsCompleteSinceTheLastEventThatWasDropped(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		store := harness.NewStore(t, server)
		began := store.Now().Truncate(time.Millisecond)
		api := store.API()
		fresh := completeSince(api, "alice")
		assert.WithinRange(t, fresh, began, store.Now(), "a new store knows nothing of the time before it")
		first := api.Login(alice).Session
		assert.WithinRange(t, completeSince(api, "alice"), began, first.CreatedAt)
		logins(api, 3, alice)
		dropped := api.History("alice")[3]

		ageOut(t, store)

		assert.Equal(t, dropped.Time.Add(time.Millisecond), completeSince(api, "alice"))
		api.Delete("/v1/users/alice").Want(200)
		assert.Equal(t, dropped.Time.Add(time.Millisecond), completeSince(api, "alice"), "an erasure drops no event")
	})
}

func TestAHistoryIsNotCompleteAcrossARestartOfRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	store := harness.NewStore(t, server)
	api, node := store.API(), server.Nodes()[0]
	saved := logins(api, 1, alice)
	require.NoError(t, node.Client.Save(t.Context()).Err())
	lost := api.Login(alice).Session

	node.Restart(t)

	harness.Await(t, "a history", func() bool { return api.Get("/v1/users/alice/events").Status == 200 })
	assert.WithinRange(t, completeSince(api, "alice"), lost.CreatedAt.Add(time.Millisecond), store.Now().Add(time.Second))
	assert.Equal(t, saved, subjects(api.History("alice"))[:1])
}
