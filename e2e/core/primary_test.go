package core

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestADemotedNodeGivesNoVerdict(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Replicas: 1})
	old, promoted := server.Nodes()[0], server.Nodes()[1]
	moved, behind := redistest.NewAddress(t, old), redistest.NewAddress(t, old)
	store := harness.NewStore(t, server)
	writer, reader := store.API("--redis-url", moved.URL()), store.API("--redis-url", behind.URL())
	dead := writer.Login(object{"userId": "alice"}).Token
	reader.Peek(dead).Want(200)

	old.Demote(t, promoted)
	moved.PointAt(promoted)
	writer.Logout(dead).Want(204)
	live := writer.Login(object{"userId": "alice"}).Token
	harness.Parallel(t, 3, 3, func(i int) {
		if i == 0 {
			reader.Get(harness.UserPath("alice") + "/sessions").Want(503)
		} else {
			reader.Peek([]string{dead, live}[i-1]).Want(503)
		}
	})

	behind.PointAt(promoted)
	reader.Peek(dead).Want(404)
	reader.Peek(live).Want(200)
}

func TestTheJanitorListensToTheNodeThatTheAddressHasMovedTo(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Replicas: 1, Config: []string{notificationsOn}})
	old, promoted := server.Nodes()[0], server.Nodes()[1]
	address, store := redistest.NewAddress(t, old), harness.NewStore(t, server)
	store.URL = address.URL()
	store.Janitor().AwaitMetric(1, "sojourn_janitor_listening_nodes")

	address.PointAt(promoted)
	old.Demote(t, promoted)
	harness.Eventually(t, func(c *assert.CollectT) {
		assert.Empty(c, old.Client.PubSubChannels(t.Context(), "__keyevent*").Val())
		assert.Len(c, promoted.Client.PubSubChannels(t.Context(), "*").Val(), 3, "expiries, evictions and endings")
	})
}

func TestNoRequestFailsAfterRedisClosesItsTLSConnections(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{TLS: true})
	api := harness.NewStore(t, server).API()
	closeAll := func() { require.NoError(t, server.Client.ClientKillByFilter(t.Context(), "type", "normal").Err()) }
	for i := range 5 {
		closeAll()
		token := api.Login(object{"userId": user(i)}).Token
		closeAll()
		api.Validate(token).Want(200)
	}
}
