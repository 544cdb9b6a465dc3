//go:build upgrade

package upgrade_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const webhookSecret = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"

func subjects(events []harness.Event) (ids []string) {
	for _, event := range events {
		ids = append(ids, event.Subject)
	}
	return ids
}

func TestSubscriptionsKeepTheirTypesPositionsAndBatches(t *testing.T) {
	t.Parallel()
	binary, store := harness.Binary(t), releasedStore(t, redistest.Standalone)
	api, alice := store.API(), harness.Object{"userId": "alice"}
	names := []string{"acknowledges", "crashes"}
	for _, name := range names {
		api.Put("/v1/subscriptions/"+name, harness.Object{"types": []string{"session.created"}}).Want(http.StatusOK)
	}
	handled := api.Login(alice)
	for _, name := range names {
		api.Drain(name)
	}
	pulled := api.Login(alice).Session.ID
	batch := api.Pull("acknowledges", 100, 0)
	require.Equal(t, []string{pulled}, subjects(batch.Events))
	require.Equal(t, []string{pulled}, subjects(api.Pull("crashes", 100, 0).Events))
	unread := api.Login(alice).Session.ID
	api.Logout(handled.Token).Want(http.StatusNoContent)
	shown := api.Get("/v1/subscriptions")

	api.Replace(binary)
	assertKeeps(t, shown, api.Get("/v1/subscriptions"))
	later := api.Login(alice).Session.ID
	api.Ack("acknowledges", batch.AckToken).Want(http.StatusNoContent)
	events, lost := api.Drain("acknowledges")
	assert.Equal(t, []string{unread, later}, subjects(events))
	assert.Zero(t, lost)

	assert.Empty(t, api.Pull("crashes", 100, 0).Events, "the batch is held for 30 s")
	events, lost = api.Drain("crashes")
	assert.Equal(t, []string{pulled, unread, later}, subjects(events))
	assert.Zero(t, lost)
}

func TestWebhooksGoOnWhereTheyWere(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	delivered := make(chan harness.Event, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event harness.Event
		switch {
		case r.URL.Path == "/gone":
			w.WriteHeader(http.StatusGone)
		case down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case assert.NoError(t, json.NewDecoder(r.Body).Decode(&event)):
			delivered <- event
		}
	}))
	t.Cleanup(receiver.Close)
	webhooks := harness.File(t, fmt.Sprintf("- {name: audit, url: %[1]s/audit, secretFile: %[2]q}\n- {name: gone, url: %[1]s/gone, secretFile: %[2]q}",
		receiver.URL, harness.File(t, webhookSecret)))

	binary, store := harness.Binary(t), releasedStore(t, redistest.Standalone)
	api, janitor := store.API(), store.Janitor("--webhooks-file", webhooks)
	for _, name := range []string{"audit", "gone"} {
		harness.Await(t, "the webhook "+name, func() bool { return api.Get("/v1/subscriptions/webhook:"+name).Status == http.StatusOK })
	}
	awaitDelivery := func() {
		harness.Await(t, "an empty backlog", func() bool { return api.Subscription("webhook:audit").Backlog == 0 })
	}
	first := api.Login(harness.Object{"userId": "alice"})
	awaitDelivery()
	janitor.AwaitMetric(1, "sojourn_webhook_disabled", `webhook="gone"`)
	down.Store(true)
	api.Logout(first.Token).Want(http.StatusNoContent)
	janitor.AwaitMetric(1, "sojourn_webhook_deliveries_total", `webhook="audit"`, `result="error"`)
	janitor.Stop()
	expiring := api.Login(harness.Object{"userId": "alice", "idleTimeoutSeconds": 1, "attributes": harness.Object{"cart": "tea"}})

	api.Replace(binary)
	down.Store(false)
	store.Binary = binary
	janitor = store.Janitor("--webhooks-file", webhooks)
	janitor.AwaitMetric(1, "sojourn_sessions_reaped_total")
	awaitDelivery()

	history := api.History("alice")
	require.Equal(t, []string{first.Session.ID, first.Session.ID, expiring.Session.ID, expiring.Session.ID}, subjects(history))
	assert.Equal(t, expiring.Session.Attributes, history[3].Data.Session.Attributes, "today's janitor gives a released session's final state")
	require.Len(t, delivered, len(history))
	for _, event := range history {
		assert.Equal(t, event.ID, (<-delivered).ID)
	}
	janitor.AwaitMetric(1, "sojourn_webhook_disabled", `webhook="gone"`)
	assert.Zero(t, janitor.Metrics().Sum("sojourn_webhook_deliveries_total", `webhook="gone"`), "a 410 outlasts the upgrade")
}
