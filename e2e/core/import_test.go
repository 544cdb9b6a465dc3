package core

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestAnImportedTokenWorksWhereverSojournsOwnDo(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		gateway := harness.NewClient(t, store.API("--forward-auth-listen=127.0.0.1:0").URL("forward-auth"), "")
		token, began := "s%3AYjNm+MGM1/ZTIt.OWQ0MS00YQ==", store.Now().Add(-time.Hour).Truncate(time.Millisecond)

		made := api.Import(object{"token": token, "userId": "alice", "createdAt": began, "idleTimeoutSeconds": 600, "attributes": object{"a": 1}}).Granted().Session

		assert.True(t, began.Equal(made.CreatedAt))
		assert.Equal(t, 12*time.Hour, made.AbsoluteExpiresAt.Sub(made.CreatedAt))
		assert.Equal(t, 10*time.Minute, made.ExpiresAt.Sub(made.LastSeenAt))
		assert.Equal(t, made, api.Peek(token).Session())
		assert.Equal(t, []harness.Session{made}, api.Sessions("alice"))
		assert.Equal(t, "alice", gateway.Do(request{Method: "GET", Path: "/", Header: map[string]string{"Cookie": "__Host-session=" + token}}).Want(200).Header.Get("X-Session-User"))
		api.Refresh(token).Want(200)
		api.Patch(token, object{"b": 2}).Want(200)
		requireEnded(t, api, token+"x", strings.ToLower(token))

		own := api.Rotate(token, 0).Rotated().Token
		assert.Regexp(t, harness.TokenPattern, own)
		assert.Equal(t, attributes{"a": "1", "b": "2"}, api.Validate(own).Session().Attributes)
		requireEnded(t, api, token)
		api.Logout(token).Want(204) // the previous token can still log out
		requireEnded(t, api, own)

		anonymous := rand.Text()
		api.Import(object{"token": anonymous, "attributes": object{"cart": 1}}).Want(201)
		assert.Equal(t, attributes{"cart": "1"}, api.Login(object{"userId": "bob", "replaces": anonymous}).Session.Attributes)
		assert.True(t, api.Validate(anonymous).Replaced())
		api.Replay()
	})
}

func TestG9ImportsOfOneTokenMakeOneSessionAndReviveNothing(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		replicas, token := []harness.API{api, store.API()}, rand.Text()
		body, statuses := object{"token": token, "userId": "alice"}, make([]int, 8)

		harness.Parallel(t, 8, 8, func(i int) { statuses[i] = replicas[i%2].Import(body).Status })

		assert.ElementsMatch(t, []int{201, 200, 200, 200, 200, 200, 200, 200}, statuses)
		api.Import(object{"token": token, "userId": "alice", "attributes": object{"a": 1}}).Want(200)
		api.Import(object{"token": token, "userId": "bob"}).WantProblem(409, "token_in_use")
		api.Import(object{"token": token}).WantProblem(409, "token_in_use")
		assert.Empty(t, api.Validate(token).Session().Attributes)
		assert.Len(t, api.Events(), 1)

		assert.Equal(t, 1, api.Delete("/v1/users/alice/sessions").Revoked())
		api.Import(body).WantProblem(409, "session_ended")
		requireEnded(t, api, token)
	})
}

func TestACancelledTokenOpensNothingHoweverFarItsImportHadCome(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		unseen, claimed, imported := rand.Text(), rand.Text(), rand.Text()
		api.Put("/v1/users/alice/lock", object{}).Want(200)
		api.Import(object{"token": claimed, "userId": "alice"}).WantProblem(403, "user_locked") // leaves the alias alone
		api.Delete("/v1/users/alice/lock").Want(204)
		api.Import(object{"token": imported, "userId": "alice"}).Want(201)

		for _, token := range []string{unseen, claimed, imported} {
			for range 2 {
				api.CancelImport(token).Want(204)
				requireEnded(t, api, token)
				api.Import(object{"token": token, "userId": "alice"}).WantProblem(409, "session_ended")
			}
		}
		assert.Contains(t, api.Import(object{"token": unseen}).WantProblem(409, "session_ended").Detail, "cancelled")
		assert.Len(t, api.Events(), 4, "the lock, the unlock, and the imported session's beginning and end")
		assert.Equal(t, map[string]int{"logout": 1}, api.Replay().Reasons())
		api.CancelImport(api.Login(alice).Token).WantProblem(422, "invalid_request")
		api.Post("/v1/sessions/import/cancel", object{"token": unseen, "userId": "bob"}).WantProblem(422, "invalid_request")
	})
}

func TestACancellationReachesARotatedSessionAndOutlastsItsDeadline(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		token := rand.Text()
		api.Import(object{"token": token, "userId": "alice"}).Want(201)
		rotated := api.Rotate(api.Rotate(token, 0).Rotated().Token, 0).Rotated().Token
		api.CancelImport(token).Want(204)
		requireEnded(t, api, rotated)

		api.Put("/v1/policies/brief", object{"idleTimeoutSeconds": 5, "absoluteTimeoutSeconds": 5}).Want(200)
		body := object{"token": rand.Text(), "policy": "brief"}
		deadline := api.Import(body).Granted().Session.AbsoluteExpiresAt
		api.CancelImport(body["token"].(string)).Want(204)
		harness.Await(t, "the deadline", func() bool { return store.Now().After(deadline) })
		api.Import(body).WantProblem(409, "session_ended")
	})
}

func TestACancellationWinsAgainstParallelImports(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		other := store.API()
		for range 30 {
			token := rand.Text()
			harness.Parallel(t, 3, 3, func(i int) {
				if i == 1 {
					api.CancelImport(token).Want(204)
					requireEnded(t, api, token)
				} else {
					other.Import(object{"token": token, "userId": "alice"})
				}
			})
			requireEnded(t, api, token)
		}
		assert.Empty(t, api.Sessions("alice"))
	})
}

func TestLocksAndLimitsApplyToAnImport(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		api.Put("/v1/policies/one", object{"maxSessionsPerUser": 1, "onLimit": "reject"}).Want(200)
		api.Put("/v1/users/alice/lock", object{}).Want(200)
		body := object{"token": rand.Text(), "userId": "alice", "policy": "one"}

		api.Import(body).WantProblem(403, "user_locked")
		requireEnded(t, api, body["token"].(string))
		api.Delete("/v1/users/alice/lock").Want(204)
		api.Import(body).Want(201)
		api.Import(object{"token": rand.Text(), "userId": "alice", "policy": "one"}).WantProblem(409, "session_limit")
	})
}

func TestAnImportLeavesNothingOnceItsDeadlineHasPassed(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		store.Janitor()
		api.Put("/v1/policies/brief", object{"idleTimeoutSeconds": 3, "absoluteTimeoutSeconds": 3}).Want(200)
		api.Import(object{"token": rand.Text(), "userId": "alice", "policy": "brief"}).Want(201)

		store.RequireClean()
		assert.Equal(t, map[string]int{"absolute": 1}, api.Replay().Reasons())
	})
}

func TestABadImportNamesItsFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api, good := store.API(), "hunter2-hunter2-hunter2"
	api.Put("/v1/policies/default", object{}).Want(200)

	for _, c := range []struct {
		field string
		body  object
	}{
		{"token", object{}},
		{"token", object{"token": "hunter2-hunter2"}},
		{"token", object{"token": strings.Repeat("hunter2-", 64) + "x"}},
		{"token", object{"token": "sjn_" + good}},
		{"token", object{"token": good + " x"}},
		{"token", object{"token": good + ";"}},
		{"token", object{"token": good + ","}},
		{"token", object{"token": `"` + good + `"`}},
		{"token", object{"token": good + "é"}},
		{"createdAt", object{"token": good, "createdAt": store.Now().Add(time.Minute)}},
		{"createdAt", object{"token": good, "createdAt": "yesterday"}},
		{"idleTimeoutSeconds", object{"token": good, "idleTimeoutSeconds": 1801}},
		{"userId", object{"token": good, "userId": " alice"}},
	} {
		refusal := api.Import(c.body).WantProblem(422, "invalid_request")
		assert.Contains(t, refusal.Detail, c.field)
		assert.NotContains(t, string(refusal.Body), "hunter2")
	}
	for _, longAgo := range []any{store.Now().Add(-13 * time.Hour), "1970-01-01T00:00:00Z", "0001-01-01T00:00:00Z"} {
		api.Import(object{"token": good, "createdAt": longAgo}).WantProblem(409, "session_ended")
	}
	require.Empty(t, store.Leftovers())

	api.Import(object{"token": strings.Repeat("x", 16), "createdAt": store.Now().Add(2 * time.Second)}).Want(201) // clocks differ a little
	api.Import(object{"token": strings.Repeat("x", 512)}).Want(201)
}
