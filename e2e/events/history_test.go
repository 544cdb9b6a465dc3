package events

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestHistoryIsOneUsersEventsOldestFirst(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		store := harness.NewStore(t, server)
		store.Partitions = 1
		api := store.API()
		var want []string
		for range 12 {
			want = append(want, logins(api, 1, alice)...)
			logins(api, 3, object{"userId": "alice2"})
			api.Login(object{})
		}

		var got []string
		for _, page := range api.Pages("/v1/users/alice/events?limit=5") {
			assert.LessOrEqual(t, len(page.Events), 5)
			got = append(got, subjects(page.Events)...)
		}

		assert.Equal(t, want, got)
		assert.Contains(t, string(api.Get("/v1/users/nobody/events").Want(200).Body), `"events":[]`)
	})
}

func TestEachEventHasTheDocumentedFields(t *testing.T) {
	t.Parallel()
	store := onCluster(t)
	api := store.API()
	token := api.Login(alice).Token
	api.Patch(token, object{"a": nil}).Want(200)
	api.Refresh(token).Want(200)
	api.Rotate(token, 30).Want(200)
	api.Login(object{"userId": "alice", "replaces": token, "idleTimeoutSeconds": 1})
	store.Janitor()
	store.RequireClean()
	api.Put("/v1/users/alice/lock", object{"reason": "fraud", "durationSeconds": 600}).Want(200)
	api.Delete("/v1/users/alice/lock").Want(204)

	fields := map[string]string{}
	for _, event := range harness.Decode[struct{ Events []object }](api.Get("/v1/users/alice/events"), 200).Events {
		data := event["data"].(object)
		assert.Equal(t, "1.0", event["specversion"])
		assert.Equal(t, data["sessionId"], event["subject"])
		assert.Equal(t, "default", data["realm"])
		delete(data, "realm")
		fields[event["type"].(string)] = strings.Join(slices.Sorted(maps.Keys(data)), " ")
	}

	assert.Equal(t, map[string]string{
		"session.created":   "actor session sessionId userId",
		"session.updated":   "actor attributes expiresAt idleTimeoutSeconds lastSeenAt sessionId userId version",
		"session.refreshed": "actor expiresAt lastSeenAt sessionId userId",
		"session.rotated":   "actor expiresAt lastSeenAt sessionId userId version",
		"session.revoked":   "actor reason replacedBy session sessionId userId",
		"session.expired":   "actor reason session sessionId userId",
		"user.locked":       "actor expiresAt reason userId",
		"user.unlocked":     "actor reason userId",
	}, fields)
}
