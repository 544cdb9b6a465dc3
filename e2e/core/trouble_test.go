package core

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestG7TroubleIsNeverAVerdict(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology, Password: "hunter2", Config: []string{"appendonly yes"}})
		store := harness.NewStore(t, server)
		api, auth := gateway(t, store)
		janitor := store.Janitor()
		grant, ended := api.Login(alice), api.Login(alice).Token
		api.Logout(ended).Want(204)
		for _, node := range server.Nodes() {
			require.NoError(t, node.Client.Ping(t.Context()).Err())
			node.Kill()
		}

		all := append(operations(grant), operation{request: request{Method: "GET", Path: "/v1/session", Token: ended}})
		harness.Parallel(t, len(all), len(all), func(i int) {
			// The best of a few tries, since a busy machine can stretch any one.
			for try := 1; ; try++ {
				began := time.Now()
				answer := api.Do(all[i].request)
				if strings.HasPrefix(all[i].Path, "/v1/browser/") && all[i].Method == http.MethodPost { // each item of a list has its own error
					assert.Regexp(t, `^\{"results":\[\{"error":\{"title":"Service Unavailable","status":503,[^}]*\}\}\]\}`, string(answer.Body))
				} else {
					assert.NotEmpty(t, answer.WantProblem(503, "store_unavailable").Header.Get("Retry-After"))
				}
				assert.NotContains(t, string(answer.Body), "hunter2")
				if time.Since(began) < 3*time.Second {
					return
				}
				require.Less(t, try, 5, "%s %s is never refused within 3 s", all[i].Method, all[i].Path)
			}
		})
		auth.Validate(grant.Token).Want(503)
		for _, process := range []*harness.Process{api.Process, janitor} {
			process.Ops().Get("/healthz").Want(200)
			process.Ops().Get("/readyz").Want(200)
			assert.NotContains(t, process.Log(), "hunter2")
		}

		for _, node := range server.Nodes() {
			node.Restart(t)
		}
		harness.Await(t, "service to resume", func() bool { return api.Peek(grant.Token).Status != 503 })
		assert.Equal(t, grant.Session, api.Peek(grant.Token).Session())
		requireEnded(t, api, ended)
	})
}

func TestServicesStartedBeforeRedisWaitForIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	server.Nodes()[0].Kill()
	store := harness.NewStore(t, server)
	api, janitor := store.Start("api"), store.Start("janitor")
	client := harness.NewClient(t, api.URL("api"), harness.APIKey)

	client.Create(alice).WantProblem(503, "store_unavailable")
	for _, process := range []*harness.Process{api, janitor} {
		process.Ops().Get("/healthz").Want(200)
		process.Ops().Get("/readyz").Want(503)
	}

	server.Nodes()[0].Restart(t)
	api.AwaitReady()
	janitor.AwaitReady()
	client.Login(object{"userId": "alice", "idleTimeoutSeconds": 1})
	store.RequireClean()
}

func TestValidationWorksWhileASlotMoves(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Topology: redistest.Cluster})
	store := harness.NewStore(t, server)
	api := store.API()
	var grants []harness.Grant
	for range 10 {
		grants = append(grants, api.Login(object{"userId": "alice", "idleTimeoutSeconds": 60}))
	}
	ended := api.Login(alice).Token
	api.Logout(ended).Want(204)
	records := store.Keys("s:*")
	move := server.BeginMove(t, server.Slot(t, records[0]), nil)
	move.Keys(t, records[:5]...)
	store.AwaitTime(grants[9].Session.LastSeenAt.Add(6 * time.Second)) // so that each validation wants to write

	harness.Parallel(t, 10, 10, func(i int) { assert.Equal(t, grants[i].Session, api.Validate(grants[i].Token).Session()) })
	requireEnded(t, api, ended)
	api.Delete("/v1/users/alice/sessions").WantProblem(503, "store_unavailable")

	move.Finish(t)
	assert.Equal(t, 10, api.Delete("/v1/users/alice/sessions").Revoked())
	assert.Empty(t, store.Leftovers())
}

func TestValidationRefreshAndRevocationWorkWhenRedisIsFull(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology})
		store := harness.NewStore(t, server)
		api := store.API()
		grants := []harness.Grant{api.Login(alice), api.Login(alice), api.Login(alice), api.Login(alice), api.Login(bob)}
		api.Import(object{"token": importedToken, "userId": "carol"}).Want(201)
		for _, node := range server.Nodes() {
			require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
		}

		api.Create(alice).WantProblem(503, "store_unavailable")
		api.Validate(grants[0].Token).Want(200)
		api.Refresh(grants[0].Token).Want(200)
		api.Logout(grants[0].Token).Want(204)
		api.Delete("/v1/sessions/" + grants[1].Session.ID).Want(204)
		api.Delete("/v1/users/alice/sessions/" + grants[2].Session.ID).Want(204)
		assert.Equal(t, 1, api.Delete("/v1/users/alice/sessions").Revoked())
		assert.Equal(t, 1, api.Put("/v1/users/bob/lock", object{}).Revoked())
		api.CancelImport(importedToken).Want(204)
		api.CancelImport(importedToken + "-unused").Want(204)

		requireEnded(t, api, importedToken)
		for _, grant := range grants {
			requireEnded(t, api, grant.Token)
		}
	})
}
