package events

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const personal = "personal-data-of-alice"

var aliceWithData = object{"userId": "alice", "attributes": object{"a": personal}, "client": object{"ip": personal, "userAgent": personal}}

func eventsOf(user string, events []harness.Event) []harness.Event {
	return slices.DeleteFunc(slices.Clone(events), func(event harness.Event) bool { return event.Data.UserID != user })
}

// assertErasure asserts that alice's events end with one ending for each session, and then user.erased.
func assertErasure(t *testing.T, sessions []string, events []harness.Event) {
	t.Helper()
	events = eventsOf("alice", events)
	require.NotEmpty(t, events)
	last := events[len(events)-1]
	assert.Equal(t, []string{"user.erased", "ann", "ticket"}, []string{last.Type, last.Data.Operator, last.Data.Note})
	assert.ElementsMatch(t, sessions, subjects(slices.DeleteFunc(events, func(event harness.Event) bool { return !event.Ends() })))
}

func TestSubscribersLoseNothingToAnErasure(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		store := harness.NewStore(t, redistest.Start(t, redistest.Options{Topology: topology, Config: []string{harness.Uncompressed}}))
		store.Partitions = 1
		api := store.API()
		for _, name := range []string{"prompt", "away", "halfway"} {
			api.Subscribe(name)
		}
		api.Put("/v1/subscriptions/erasures", object{"types": []string{"user.erased"}}).Want(200)
		var sessions []string
		for range 20 {
			sessions = append(sessions, logins(api, 1, aliceWithData)...)
			api.Login(object{"userId": "bob", "attributes": object{"own": 1}})
		}
		bobs, held := api.History("bob"), api.Pull("halfway", 10, 5)
		require.Len(t, held.Events, 10)

		api.Delete("/v1/users/alice?operator=ann&note=ticket").Want(200)

		prompt, lost := api.Drain("prompt")
		assert.Zero(t, lost)
		assertErasure(t, sessions, prompt)
		assert.NotContains(t, fmt.Sprint(sessionsIn(prompt)), personal)
		assert.Equal(t, bobs, eventsOf("bob", prompt))

		store.RequireErased(personal)
		api.Ack("halfway", held.AckToken).Want(204)
		for name, want := range map[string][]harness.Event{"away": prompt, "halfway": prompt[10:], "erasures": prompt[len(prompt)-1:]} {
			events, lost := api.Drain(name)
			assert.Equal(t, want, events, name)
			assert.Zero(t, lost, name)
		}
	})
}

func sessionsIn(events []harness.Event) (sessions []harness.Session) {
	for _, event := range events {
		if event.Data.Session != nil {
			sessions = append(sessions, *event.Data.Session)
		}
	}
	return sessions
}

func TestWebhooksAndStreamsGoOnThroughAnErasure(t *testing.T) {
	t.Parallel()
	store := harness.NewStore(t, redistest.Start(t, redistest.Options{Config: []string{harness.Uncompressed}}))
	store.Partitions = 1
	api := store.API()
	receiver := newReceiver(t, nil)
	hook := webhook(t, "crm", receiver.url)
	startWebhooks(t, store, api, hook).Stop()
	sessions := logins(api, 3, aliceWithData)
	live := openStream(t, api, "")

	api.Delete("/v1/users/alice?operator=ann&note=ticket").Want(200)

	streamed := live.events(4)
	assertErasure(t, sessions, streamed)
	assert.NotContains(t, fmt.Sprint(sessionsIn(streamed)), personal)
	store.RequireErased(personal)
	assert.Equal(t, logins(api, 1, bob), subjects(live.events(1)), "the stream follows the new log")

	startWebhooks(t, store, api, hook)
	posted := receiver.await(t, 8)
	assertErasure(t, sessions, posted)
	assert.NotContains(t, fmt.Sprint(sessionsIn(posted)), personal)
}
