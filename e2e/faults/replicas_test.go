//go:build faults

package faults

import (
	"crypto/rand"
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
				s.rejoin(func() { s.primary.Restart(t) })
				harness.Await(t, "a logout to be acknowledged", func() bool { return api.Logout(late).Status == http.StatusNoContent })
			})
			s.verify(checker.Model{})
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
			return api.CreateOnce("repeated-"+g.Session.ID, harness.Object{"userId": "stranger", "replaces": g.Token})
		},
		func(g harness.Grant) harness.Response {
			return api.CreateOnce("repeated-"+g.Session.ID, harness.Object{"userId": g.Session.UserID, "replaces": g.Token})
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

// Neither login ends a user's session, so neither needs the replica.
func TestWaitReplicasHoldsUpNoLoginWithAVisitorsOrADeadCookie(t *testing.T) {
	t.Parallel()
	r := newRun(t, redistest.Options{Replicas: 1})
	r.store.Partitions = 2 // so that cookies lie both in and outside the partitions of their users
	api := r.store.API("--wait-replicas=1")
	const logins = 24
	var dead [logins]string
	for i := range dead {
		dead[i] = api.Login(harness.Object{"userId": fmt.Sprint("user-", i)}).Token
		api.Logout(dead[i]).Want(http.StatusNoContent)
	}
	r.redis.Nodes()[1].Kill()

	harness.Parallel(t, 8, logins, func(i int) {
		visitor := api.Login(harness.Object{"attributes": harness.Object{"cart": i}}).Token
		user := fmt.Sprint("user-", i/2*2) // half of the dead cookies are another user's
		for _, cookie := range []string{visitor, dead[i]} {
			var token string
			switch login := (harness.Object{"userId": user, "replaces": cookie}); i % 3 {
			case 0:
				token = api.Login(login).Token
			case 1:
				token = api.CreateOnce(rand.Text(), login).Granted().Token
			default:
				token = commit(t, api, harness.Object{"intent": "login", "userId": user, "cookies": []string{cookie}})
			}
			session := api.Validate(token).Session()
			require.Equal(t, user, session.UserID)
			if cookie == visitor {
				require.Equal(t, fmt.Sprint(i), session.Attributes["cart"])
			}
		}
	})
}

// commit makes a browser's commit, requires that it sets a cookie, and returns that.
func commit(t *testing.T, api harness.API, item harness.Object) string {
	t.Helper()
	item["nonce"] = rand.Text()
	response := api.Post("/v1/browser/commit", harness.Object{"items": []harness.Object{item}})
	answer := harness.Decode[struct {
		Results []struct{ Cookie struct{ Value string } }
	}](response, http.StatusOK)
	require.NotEmpty(t, answer.Results[0].Cookie.Value, "%s", response.Body)
	return answer.Results[0].Cookie.Value
}
