package core

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// onBothPaths runs a test where a login and the session that it replaces share a partition, and
// where they seldom do.
func onBothPaths(t *testing.T, test func(t *testing.T, store *harness.Store, api harness.API)) {
	t.Helper()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		for name, partitions := range map[string]int{"one script": 1, "several steps": 64} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				store := harness.NewStore(t, server)
				store.Partitions = partitions
				test(t, store, store.API())
			})
		}
	})
}

func visitor(api harness.API) harness.Grant {
	return api.Login(object{"attributes": object{"cart": []int{1}, "csrf": "x"}})
}

func TestG9ParallelAndLaterRepeatsOfALoginGiveOneSessionWithTheCart(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(t *testing.T, store *harness.Store, api harness.API) {
		replicas := []harness.API{api, store.API()}
		for i := range 10 {
			key, old := rand.Text(), visitor(api).Token
			body := object{"userId": user(i), "replaces": old, "requireReplaced": i%2 == 0, "attributes": object{"csrf": nil, "role": "buyer"}}
			grants := make([]harness.Grant, 6)
			harness.Parallel(t, 6, 6, func(n int) { grants[n] = replicas[n%2].CreateOnce(key, body).Granted() })

			for _, grant := range grants {
				assert.Equal(t, grants[0].Token, grant.Token)
				assert.True(t, grant.Carried)
				assert.Equal(t, attributes{"cart": "[1]", "role": `"buyer"`}, grant.Session.Attributes)
			}
			assert.Len(t, api.Sessions(user(i)), 1)
			requireEnded(t, api, old)

			// A late repeat with another body neither undoes a change nor ends another session.
			api.Patch(grants[0].Token, object{"cart": nil}).Want(200)
			bystander := visitor(api).Token
			late := api.CreateOnce(key, object{"userId": user(i), "replaces": bystander, "attributes": object{"role": "admin"}}).Granted()
			assert.Equal(t, grants[0].Token, late.Token)
			assert.Equal(t, attributes{"role": `"buyer"`}, late.Session.Attributes)
			api.Validate(bystander).Want(200)
		}
		assert.Equal(t, map[string]int{"replaced": 10}, api.Replay().Reasons())
	})
}

func TestG9ARepeatRevivesNothing(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		for name, end := range map[string]func(harness.Grant){
			"logout":     func(g harness.Grant) { api.Logout(g.Token).Want(204) },
			"revoke-all": func(g harness.Grant) { api.Delete(harness.UserPath(g.Session.UserID) + "/sessions").Want(200) },
			"lock":       func(g harness.Grant) { api.Put(harness.UserPath(g.Session.UserID)+"/lock", object{}).Want(200) },
			"expiry":     func(g harness.Grant) { store.AwaitTime(api.SetIdleTimeout(g.Token, 1).Session().ExpiresAt) },
			"replaced":   func(g harness.Grant) { api.Login(object{"replaces": g.Token}) },
		} {
			key, body := rand.Text(), object{"userId": name}
			end(api.CreateOnce(key, body).Granted())

			api.CreateOnce(key, body).WantProblem(409, "session_ended")
			assert.Empty(t, api.Sessions(name), name)
		}

		key := rand.Text()
		api.Rotate(api.CreateOnce(key, alice).Granted().Token, 0).Want(200)
		api.CreateOnce(key, alice).WantProblem(409, "session_ended")
	})
}

func TestAKeyCountsForEachUserApartAndARefusalDoesNotUseItUp(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		key, tokens := rand.Text(), map[string]bool{}
		api.Put("/v1/users/bob/lock", object{}).Want(200)
		api.CreateOnce(key, bob).WantProblem(403, "user_locked")
		api.Delete("/v1/users/bob/lock").Want(204)

		for range 2 {
			for _, body := range []object{alice, bob, {}} {
				tokens[api.CreateOnce(key, body).Granted().Token] = true
			}
		}
		assert.Len(t, tokens, 3)
	})
}

func TestG9ARepeatAfterTooFewReplicasFinishesTheLogin(t *testing.T) {
	t.Parallel()
	for name, partitions := range map[string]int{"one script": 1, "several steps": 64} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := harness.NewStore(t, redistest.Start(t, redistest.Options{Replicas: 1}))
			store.Partitions = partitions
			api, replica, key := store.API("--wait-replicas=1"), store.Redis.Nodes()[1], rand.Text()
			bobs := api.Login(bob).Token
			body := object{"userId": "alice", "replaces": bobs}

			replica.Freeze()
			for range 2 {
				api.CreateOnce(key, body).WantProblem(503, "store_unavailable")
			}
			replica.Thaw()

			var answer harness.Response
			harness.Await(t, "the login", func() bool { answer = api.CreateOnce(key, body); return answer.Status != 503 })
			requireEnded(t, api, bobs)
			assert.Equal(t, []string{answer.Granted().Session.ID}, ids(api.Sessions("alice")))
			assert.NotContains(t, types(api.Pages("/v1/users/alice/events?limit=100")[0].Events), "session.revoked")
		})
	}
}

func TestRequireReplacedMakesNothingUnlessTheOldSessionIsLive(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		own, others, live := api.Login(alice).Token, api.Login(bob).Token, api.Login(object{"userId": "carol"}).Token
		api.Delete("/v1/users/alice/sessions").Want(200)
		api.Logout(others).Want(204)
		before := len(api.Events())

		for _, old := range []any{own, others, withWrongSecret(live), "junk", "a-token-that-was-never-imported", ""} {
			body := object{"userId": "alice", "replaces": old, "requireReplaced": true}
			api.Create(body).WantProblem(404, "session_not_found")
			api.CreateOnce(rand.Text(), body).WantProblem(404, "session_not_found")
		}

		assert.Len(t, api.Events(), before)
		api.Login(object{"userId": "alice", "replaces": live, "requireReplaced": true})
		requireEnded(t, api, live)
	})
}

func TestCarryFalseLeavesTheAttributesBehind(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		for _, old := range []harness.Grant{visitor(api), api.Login(object{"userId": "alice", "attributes": object{"cart": 1}})} {
			grant := api.CreateOnce(rand.Text(), object{"userId": "alice", "replaces": old.Token, "carry": false, "attributes": object{"a": 1}}).Granted()

			assert.False(t, grant.Carried)
			assert.Equal(t, attributes{"a": "1"}, grant.Session.Attributes)
			requireEnded(t, api, old.Token)
		}
	})
}

func TestOnlyTheRealTokenOfAJustReplacedSessionHearsSo(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(t *testing.T, store *harness.Store, api harness.API) {
		old, loggedOut := visitor(api).Token, visitor(api).Token
		api.Logout(loggedOut).Want(204)
		api.Login(object{"userId": "alice", "replaces": old})

		assert.True(t, api.Validate(old).Replaced())
		assert.True(t, api.Patch(old, object{"a": 1}).Replaced())
		assert.True(t, api.Create(object{"userId": "bob", "replaces": old, "requireReplaced": true}).Replaced())
		assert.False(t, api.Validate(withWrongSecret(old)).Replaced())
		assert.False(t, api.Validate(loggedOut).Replaced())

		markers := store.Keys("x:*")
		require.Len(t, markers, 1)
		assert.InDelta(t, 5, store.Redis.Client.PTTL(t.Context(), markers[0]).Val().Seconds(), 5)
	})
}

func TestABadIdempotencyKeyIsNamedAndMakesNothing(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()

	for _, key := range []string{"", "hunter2", strings.Repeat("k", 21), strings.Repeat("k", 256)} {
		refusal := api.CreateOnce(key, alice).WantProblem(422, "invalid_request")
		assert.Contains(t, refusal.Detail, "Idempotency-Key")
		assert.NotContains(t, refusal.Detail, "hunter2")
	}
	assert.Empty(t, store.Leftovers())
	api.CreateOnce(strings.Repeat("k", 22), alice).Want(201)
	api.CreateOnce(strings.Repeat("k", 255), alice).Want(201)
}

func TestG8RedisHoldsNeitherKeyNorTokenOfARepeatableLoginOrAnImport(t *testing.T) {
	t.Parallel()
	store := harness.NewStore(t, redistest.Start(t, redistest.Options{Config: []string{"rdbcompression no"}}))
	api, key, foreign := store.API("--log-level=debug"), rand.Text(), rand.Text()
	api.Import(object{"token": foreign}).Want(201)
	token := api.CreateOnce(key, object{"userId": "alice", "replaces": foreign}).Granted().Token

	held := api.Log()
	for _, name := range store.Redis.Keys(t, "*") {
		held += name + store.Redis.Client.Dump(t.Context(), name).Val()
	}
	require.Contains(t, held, "alice")
	for _, secret := range []string{key, foreign, token[len(token)-secretLength:]} {
		assert.NotContains(t, held, secret)
	}
}

func TestDoctorKnowsMarkersAndAliasesAndGivesThemBackALostExpiry(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), harness.NewStore(t, redistest.Start(t, redistest.Options{}))
	api := store.API()
	api.Import(object{"token": rand.Text()}).Want(201)
	api.CreateOnce(rand.Text(), alice).Want(201)
	doctor := func(flags ...string) string {
		p := store.Start(append([]string{"doctor"}, flags...)...)
		p.Wait()
		return p.Output()
	}
	assert.Contains(t, doctor(), "2 markers of logins and imports and 1 alias expire by themselves")

	keys := store.Keys("[aim]:*")
	for _, key := range keys {
		require.True(t, store.Redis.Client.Persist(ctx, key).Val(), "%s had an expiry", key)
	}
	assert.Contains(t, doctor("--fix"), "keys without their expiry or timer: 3")
	for _, key := range keys {
		assert.Positive(t, store.Redis.Client.PTTL(ctx, key).Val())
	}
}
