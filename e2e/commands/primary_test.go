package commands_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestRevokeEveryoneCoversAClusterThatCallsItselfStandalone(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{Topology: redistest.Cluster, Config: []string{"user blind on >pw ~* &* +@all -cluster"}})
	api := store.API()
	harness.Parallel(t, 8, 100, func(i int) { api.Login(harness.Object{"userId": fmt.Sprint("user-", i)}) })
	proxy := redistest.NewAddress(t, store.Redis.Nodes()[0])
	proxy.HideCluster()

	store.URL = "redis://blind:pw@" + proxy.Addr
	assert.Contains(t, run(t, store, 1, "revoke", "--everyone", "--yes").Log(), "leads to a Cluster")
	store.URL = proxy.URL()
	assert.Equal(t, "Revoked 100 sessions.\n", run(t, store, 0, "revoke", "--everyone", "--yes").Output())
}

func TestCommandsRefuseAReplicaThatTakesWrites(t *testing.T) {
	t.Parallel()
	store := ownStore(t, redistest.Options{Replicas: 1, Config: []string{"replica-read-only no"}})
	store.API().Login(alice)
	store.Redis.Nodes()[0].Demote(t, store.Redis.Nodes()[1])

	for _, args := range [][]string{{"revoke", "--user", "alice"}, {"revoke", "--everyone", "--yes"}, {"spring", "audit", "--keyspace", "session"}} {
		assert.Contains(t, store.Start(args...).Refusal(), "replica")
	}
}
