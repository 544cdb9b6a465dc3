package core

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// revocations end all of a user's sessions, and let them log in again.
var revocations = map[string]func(api harness.API, user string){
	"revoke-all": func(api harness.API, user string) { api.Delete(harness.UserPath(user) + "/sessions").Want(200) },
	"lock": func(api harness.API, user string) {
		api.Put(harness.UserPath(user)+"/lock", object{}).Want(200)
		api.Delete(harness.UserPath(user) + "/lock").Want(204)
	},
}

func TestARevocationRefusesEveryLoginThatRestsOnAnEarlierOne(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	app := shop(t, api)
	for user, revoke := range revocations {
		earlier := api.Login(object{"userId": user}).Session.CreatedAt.Add(-time.Millisecond)
		remembered := object{"userId": user, "authenticatedAt": earlier}
		app.grant(view{}, intent("login", remembered))
		revoke(api, user)

		visitor := app.visitor()
		assert.Equal(t, []string{"refused", "ended", "keep"}, app.commit(app.read(visitor), intent("login", remembered)).summary())
		assert.Equal(t, "refused", app.commit(app.read(visitor), intent("renew", remembered)).Outcome)
		assert.Equal(t, theCart, app.read(visitor).Session.Attributes)
		api.Create(remembered).WantProblem(409, "session_ended")
		api.Create(object{"userId": user, "authenticatedAt": time.Unix(0, 0)}).WantProblem(409, "session_ended")
		for _, field := range []string{"createdAt", "authenticatedAt", "lastSeenAt"} {
			api.Post("/v1/sessions/import", object{"token": rand.Text(), "userId": user, field: earlier}).WantProblem(409, "session_ended")
		}
		assert.Empty(t, api.Sessions(user))

		later := api.Login(object{"userId": user}).Session.AuthenticatedAt
		api.Login(object{"userId": user, "authenticatedAt": later})
		api.Post("/v1/sessions/import", object{"token": rand.Text(), "userId": user, "createdAt": earlier, "authenticatedAt": later}).Want(201)
		api.Login(object{"userId": "a neighbour", "authenticatedAt": earlier})
	}
}

func TestARevocationMakesRoomForAnImportThatGivesNoTime(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	api.Put("/v1/policies/single", object{"maxSessionsPerUser": 1, "onLimit": "reject"}).Want(200)
	api.Login(object{"userId": "alice", "policy": "single"})
	imported := object{"token": rand.Text(), "userId": "alice", "policy": "single"}
	api.Post("/v1/sessions/import", imported).WantProblem(409, "session_limit")
	api.Delete("/v1/users/alice/sessions").Want(200)
	api.Post("/v1/sessions/import", imported).Want(201)
}

func TestTheSessionThatARevocationSparesGoesOn(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	app := shop(t, api)
	api.Put("/v1/policies/staff", object{}).Want(200)
	kept := app.commit(view{}, intent("login", object{"userId": "alice", "authenticatedAt": time.Now().Add(-time.Hour)}))
	api.Delete("/v1/users/alice/sessions?except=" + kept.Session.ID).Want(200)
	for _, change := range []object{nil, {"policy": "staff"}, bob, alice} {
		kept = app.commit(kept.view, intent("renew", change))
		require.Equal(t, "saved", kept.Outcome, change)
	}
}

func TestARevocationIsKeptAsLongAsAnApplicationRemembers(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	for _, c := range []struct{ remembered, kept int }{{day, 30 * day}, {365 * day, 365 * day}, {60 * day, 365 * day}, {1 << 40, 400 * day}} {
		shop(t, api).grant(view{}, intent("login", object{"userId": "bob", "rememberSeconds": c.remembered}))
		api.Delete("/v1/users/alice/sessions").Want(200)
		assert.InDelta(t, c.kept, store.Redis.Client.TTL(t.Context(), store.Keys("b:alice")[0]).Val().Seconds(), 60)
	}
}

func TestAnImpersonationEndsWithEitherUser(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app := shop(t, api)
		admin := object{"userId": "admin", "authMethods": []string{"otp"}, "upstream": object{"issuer": "idp", "sid": "1"}}
		impersonate := func(users ...string) committed {
			result := app.commit(view{}, intent("login", admin))
			for _, user := range users {
				result = app.commit(result.view, intent("renew", object{"userId": user}))
			}
			return result
		}
		for name, revoke := range revocations {
			for _, user := range []string{"admin", "bob"} {
				own, acting := api.Login(bob), impersonate("alice", "bob", "bob")
				assert.Equal(t, []string{"bob", "admin"}, []string{acting.Session.UserID, acting.Session.Impersonator})
				revoke(api, user)
				api.Peek(acting.Cookie.Value).Want(404)
				api.Peek(own.Token).Want(map[string]int{"admin": 200, "bob": 404}[user])
				assert.NotEqual(t, "saved", app.commit(acting.view, intent("renew", object{"userId": "admin"})).Outcome, name)
				assert.Empty(t, api.Sessions("admin"))
			}
		}

		impersonate("bob")
		assert.Equal(t, 1, api.Delete("/v1/upstream/sessions?issuer=idp&sid=1").Revoked())
		back := impersonate("bob", "admin").Session
		assert.Equal(t, []any{"admin", "", []string{"otp"}}, []any{back.UserID, back.Impersonator, back.AuthMethods})
	})
}

func TestALoginAsTheImpersonatedUserKeepsNoWayBack(t *testing.T) {
	t.Parallel()
	app := shop(t, standalone(t).API())
	admin := app.commit(view{}, intent("login", object{"userId": "admin"}))
	acting := app.commit(admin.view, intent("renew", object{"userId": "bob", "set": object{"shop:back": "admin"}}))
	for range 2 { // a double click
		own := app.commit(acting.view, intent("login", bob)).Session
		assert.Empty(t, own.Impersonator)
		assert.Empty(t, own.Attributes)
	}
}

func TestALogoutFollowsAChangeOfUserAndASocketDoesNot(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app := shop(t, api)
		for _, users := range [][]string{{"bob"}, {"admin", "bob", "bob"}, {"bob", "alice", "admin"}} {
			first := app.commit(view{}, intent("login", object{"userId": "admin"}))
			last := first
			for _, user := range users {
				last = app.commit(last.view, intent("renew", object{"userId": user}))
			}
			assert.False(t, watch(api, first.Session.ID, false).Live, users)
			api.Logout(withWrongSecret(first.Cookie.Value)).Want(204)
			api.Peek(last.Cookie.Value).Want(200)

			assert.Equal(t, "clear", app.commit(app.read(first.Cookie.Value), intent("logout", nil)).Cookie.Action, users)
			api.Peek(last.Cookie.Value).Want(404)
		}
	})
}

func TestARevocationInTheMillisecondOfAnImpersonationRefusesTheWayBack(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	app := shop(t, api)
	api.Delete("/v1/users/admin/sessions").Want(200)
	admin := app.commit(view{}, intent("login", object{"userId": "admin"}))
	asBob := app.commit(admin.view, intent("renew", object{"userId": "bob"}))

	// This is the state after a revoke-all's first step, which has yet to end the impersonations.
	require.NoError(t, store.Redis.Client.Set(t.Context(), store.Keys("b:admin")[0], asBob.Session.CreatedAt.UnixMilli(), time.Hour).Err())
	assert.Equal(t, "refused", app.commit(asBob.view, intent("renew", object{"userId": "admin"})).Outcome)
	assert.Empty(t, api.Sessions("admin"))
}

func TestNoChangeOfUserOutrunsTheImpersonatorsRevocation(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app := shop(t, api)
		for round := range 60 {
			steps := [][]string{{"bob"}, {"bob", "admin"}, {"bob", "alice"}}[round%3]
			last := app.commit(view{}, intent("login", object{"userId": "admin"}))
			for _, user := range steps[:len(steps)-1] {
				last = app.commit(last.view, intent("renew", object{"userId": user}))
			}
			harness.Parallel(t, 2, 2, func(i int) {
				if i == 0 {
					app.commit(last.view, intent("renew", object{"userId": steps[len(steps)-1]}))
				} else {
					api.Delete("/v1/users/admin/sessions").Want(200)
				}
			})
			for _, user := range []string{"admin", "alice", "bob"} {
				require.Empty(t, api.Sessions(user), steps)
			}
		}
	})
}
