//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestWaitReplicasKeepsRevocations(t *testing.T) {
	t.Parallel()
	for _, topology := range []redistest.Topology{redistest.Cluster, redistest.Sentinel} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			r := newRun(t, replicated(topology))
			r.setenv("SOJOURN_WAIT_REPLICAS=1")
			s := r.start().pickShard()
			api, login := s.apis[0], harness.Object{"userId": s.user("alice")}
			s.once(func() {
				s.sync()
				early, late := api.Login(login).Token, api.Login(login).Token
				api.Logout(early).Want(http.StatusNoContent)

				s.detach()
				api.Logout(late).WantProblem(http.StatusServiceUnavailable, "store_unavailable")
				s.fail((*redistest.Node).Kill)
				s.awaitService()

				api.Validate(early).Want(http.StatusNotFound)
				api.Validate(late).Want(http.StatusOK)
				s.rejoin(func() { s.primary.Restart(t) })
				harness.Await(t, "a logout to be acknowledged", func() bool { return api.Logout(late).Status == http.StatusNoContent })
			})
			s.verify(checker.Model{Replicated: true})
		})
	}
}

// A repeat finds nothing left to end, and still must not report what no replica holds.
func TestWaitReplicasCoversEveryRevocationAndItsRepeat(t *testing.T) {
	t.Parallel()
	r := newRun(t, redistest.Options{Replicas: 1})
	api := r.store.API("--wait-replicas=1")
	api.Put("/v1/policies/single", harness.Object{"maxSessionsPerUser": 1}).Want(http.StatusOK)
	require.NotEqual(t, r.partitionOf("user-0"), r.partitionOf("stranger"))
	revocations := []func(harness.Grant) harness.Response{
		func(g harness.Grant) harness.Response {
			return api.Create(harness.Object{"userId": "stranger", "replaces": g.Token})
		},
		func(g harness.Grant) harness.Response {
			return api.Create(harness.Object{"userId": g.Session.UserID, "replaces": g.Token})
		},
		func(g harness.Grant) harness.Response { return api.Logout(g.Token) },
		func(g harness.Grant) harness.Response { return api.Rotate(g.Token, 300) },
		func(g harness.Grant) harness.Response { return api.Delete("/v1/sessions/" + g.Session.ID) },
		func(g harness.Grant) harness.Response {
			return api.Delete(harness.UserPath(g.Session.UserID) + "/sessions/" + g.Session.ID)
		},
		func(g harness.Grant) harness.Response {
			return api.Delete(harness.UserPath(g.Session.UserID) + "/sessions")
		},
		func(g harness.Grant) harness.Response {
			return api.Put(harness.UserPath(g.Session.UserID)+"/lock", harness.Object{})
		},
	}
	r.redis.Nodes()[1].Kill()

	harness.Parallel(t, len(revocations), len(revocations), func(i int) {
		grant := api.Login(harness.Object{"userId": fmt.Sprint("user-", i)})
		for range 3 {
			revocations[i](grant).WantProblem(http.StatusServiceUnavailable, "store_unavailable")
		}
	})
	single := harness.Object{"userId": "alice", "policy": "single"}
	api.Login(single)
	api.Create(single).WantProblem(http.StatusServiceUnavailable, "store_unavailable")
}

// Each login evicts the one before, often while that one still waits for the replica.
func TestWaitReplicasRefusesNoRacingLogin(t *testing.T) {
	t.Parallel()
	api := newRun(t, redistest.Options{Replicas: 1}).store.API("--wait-replicas=1")
	api.Put("/v1/policies/single", harness.Object{"maxSessionsPerUser": 1}).Want(http.StatusOK)
	harness.Parallel(t, 8, 200, func(int) { api.Login(harness.Object{"userId": "alice", "policy": "single"}) })
	require.Len(t, api.Sessions("alice"), 1)
}

// The model allows the shard's users to go back to the moment at which the replica was cut off, and no more.
func TestFailoverWithoutWaitReplicasUndoesRevocations(t *testing.T) {
	t.Parallel()
	s := newRun(t, replicated(redistest.Cluster)).start().pickShard()
	api, alice := s.apis[0], s.user("alice")
	s.once(func() {
		loggedOut := api.Login(harness.Object{"userId": alice}).Token
		s.sync()
		s.detach()
		api.Logout(loggedOut).Want(http.StatusNoContent)
		loggedIn := api.Login(harness.Object{"userId": alice}).Token
		api.Put(harness.UserPath(s.user("mallory"))+"/lock", harness.Object{}).Want(http.StatusOK)
		s.advance(1000)
		s.fail((*redistest.Node).Kill)
		s.awaitService()

		api.Validate(loggedOut).Want(http.StatusOK)
		api.Validate(loggedIn).Want(http.StatusNotFound)
		api.Get(harness.UserPath(s.user("mallory")) + "/lock").Want(http.StatusNotFound)
		require.Equal(t, 1, api.Delete(harness.UserPath(alice)+"/sessions").Revoked(), "revoke-all still finds it")
	})
	s.verify(checker.Model{})
	require.ErrorAs(t, s.load.Linearizable(checker.Model{Replicated: true}), new(*checker.Violation))
}
