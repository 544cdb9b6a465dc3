package core

import (
	"crypto/rand"
	"maps"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// withPartitions runs a test on a store in which a visitor and a user nearly always share a partition, and on one in which they seldom do.
func withPartitions(t *testing.T, test func(t *testing.T, store *harness.Store, api harness.API)) {
	t.Helper()
	for name, partitions := range map[string]int{"one partition": 1, "many partitions": 256} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := standalone(t)
			store.Partitions = partitions
			test(t, store, store.API())
		})
	}
}

func TestEachClickGetsItsOwnSessionAndEitherWorks(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app := shop(t, api)
		for _, onLimit := range []string{"reject", "evictOldest"} {
			api.Put("/v1/policies/default", object{"maxSessionsPerUser": 1, "onLimit": onLimit}).Want(200)
			for _, timing := range []string{"after the first", "both have read", "at once"} {
				for kept := range 2 {
					for _, start := range []func() string{app.visitor, func() string { return app.login(app.visitor()) }} {
						old := start()
						read, tokens := app.read(old), make([]string, 2)
						harness.Parallel(t, map[bool]int{true: 2, false: 1}[timing == "at once"], 2, func(i int) {
							if timing == "after the first" {
								read = app.read(old)
							}
							tokens[i] = app.grant(read, intent("login", alice))
						})
						require.NotEqual(t, tokens[0], tokens[1])
						assert.Len(t, api.Sessions("alice"), 1)

						seen := app.read(tokens[kept])
						require.Equal(t, "user", seen.State, "%s, %s, click %d", onLimit, timing, kept+1)
						assert.Equal(t, theCart, seen.Session.Attributes)
						assert.Equal(t, 30*time.Minute, seen.Session.ExpiresAt.Sub(seen.Session.LastSeenAt))
						assert.Equal(t, []string{seen.Session.ID}, ids(api.Sessions("alice")))

						spare := api.Get("/v1/sessions/" + tokens[1-kept][4:18]).Session()
						assert.True(t, spare.Spare)
						assert.Equal(t, 50*time.Second, spare.ExpiresAt.Sub(spare.LastSeenAt))
						api.Delete("/v1/users/alice/sessions").Want(200)
					}
				}
			}
		}
	})
}

func TestASpareEndsUnlessItIsPresented(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	store.Janitor()
	app := shop(t, api)
	var kept, spares []string
	for keep := range 2 {
		read := app.read(app.visitor())
		tokens := []string{app.grant(read, intent("login", alice)), app.grant(read, intent("login", alice))}
		app.read(tokens[keep])
		kept, spares = append(kept, tokens[keep]), append(spares, tokens[1-keep][4:18])
	}
	store.AwaitTime(api.Get("/v1/sessions/" + spares[1]).Session().ExpiresAt)

	harness.Eventually(t, func(c *assert.CollectT) {
		var expired []string
		for _, event := range api.History("alice") {
			if event.Type == "session.expired" && event.Data.Session.Spare {
				expired = append(expired, event.Subject)
			}
		}
		assert.ElementsMatch(c, spares, expired)
	})
	for _, token := range kept {
		assert.Equal(t, "user", app.read(token).State)
	}
}

func TestTwoBrowsersWithOneCookieShareNeitherASessionNorAPlace(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	app := shop(t, api)
	for _, planted := range []string{app.visitor(), "a-cookie-that-was-made-up"} {
		first := app.grant(app.read(app.login(planted)), intent("renew", object{"authMethods": []string{"otp"}, "set": object{"shop:verified": true}}))
		second := app.read(app.login(planted)).Session
		assert.Empty(t, second.AuthMethods)
		assert.NotContains(t, second.Attributes, "shop:verified")
		assert.Equal(t, []string{"otp"}, app.read(first).Session.AuthMethods)
		assert.Equal(t, 2, api.Delete("/v1/users/alice/sessions").Revoked())
	}

	for onLimit, want := range map[string][]string{"reject": {"user", "none"}, "evictOldest": {"none", "user"}} {
		api.Put("/v1/policies/default", object{"maxSessionsPerUser": 1, "onLimit": onLimit}).Want(200)
		planted := app.visitor()
		first, second := app.login(planted), app.login(planted)
		app.read(first)
		app.read(second)
		assert.Equal(t, want, []string{app.read(first).State, app.read(second).State}, onLimit)
		assert.Equal(t, 1, api.Delete("/v1/users/alice/sessions").Revoked())
	}
}

func TestEveryUseOfASparesTokenMeetsTheLimit(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	app := shop(t, api)
	api.Put("/v1/policies/default", object{"maxSessionsPerUser": 1, "onLimit": "reject"}).Want(200)
	read := app.read(app.visitor())
	click := func() string { return app.grant(read, intent("login", alice)) }
	first, spares := click(), []string{click(), click(), click()}
	app.read(first)
	api.Refresh(spares[0]).Want(404)
	api.Patch(spares[1], object{"a": 1}).Want(404)
	api.Rotate(spares[2], 0).Want(404)
	assert.Equal(t, 1, api.Delete("/v1/users/alice/sessions").Revoked())

	// Each click may go on to save and to record a second factor before it answers.
	for kept := range 2 {
		read, tokens := app.read(app.visitor()), make([]string, 2)
		for i := range tokens {
			saved := app.commit(app.commit(read, intent("login", alice)).view, intent("save", object{"set": object{"shop:a": 1}}))
			tokens[i] = app.grant(saved.view, intent("renew", object{"authMethods": []string{"otp"}}))
		}
		require.Equal(t, "user", app.read(tokens[kept]).State)
		assert.Equal(t, []string{tokens[kept][4:18]}, ids(api.Sessions("alice")))
		api.Delete("/v1/users/alice/sessions").Want(200)
	}
}

func TestAVisitorOutlivesItsLoginOnlyToBeRead(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app := shop(t, api)
		visitor := app.visitor()
		user := app.login(visitor)
		late := app.read(visitor)
		require.Equal(t, "late", late.State)
		assert.Equal(t, theCart, late.Session.Attributes)
		assert.Equal(t, "none", app.read(withWrongSecret(visitor)).State)
		for _, item := range []object{intent("save", object{"set": object{"shop:a": 1}}), intent("renew", nil), intent("logout", nil)} {
			assert.Equal(t, []string{"dropped", "replaced", "keep"}, app.commit(late, item).summary())
		}
		assert.Equal(t, theCart, app.read(user).Session.Attributes)

		renewed := app.visitor()
		app.grant(app.read(renewed), intent("renew", nil))
		assert.Nil(t, app.read(renewed).Session, "a change of id shuts the old cookie out at once")

		// A user's session is not shown, and does not carry over once its successor has ended.
		app.login(user)
		assert.Equal(t, "late", app.read(user).State)
		assert.Nil(t, app.read(user).Session)
		api.Delete("/v1/users/alice/sessions").Want(200)
		assert.Empty(t, app.read(app.login(user)).Session.Attributes)
	})
}

func TestARenewalChangesOnlyTheIDAndALogoutFollowsIt(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		app := shop(t, api)
		api.Put("/v1/policies/brief", object{"idleTimeoutSeconds": 60, "absoluteTimeoutSeconds": 60}).Want(200)
		token := app.grant(app.read(app.visitor()), intent("login", object{
			"userId": "alice", "policy": "brief", "client": object{"ip": "203.0.113.7"}, "authMethods": []string{"pwd"},
			"upstream": object{"issuer": "https://id.example.com", "sid": "1"},
		}))
		later, read := api.Login(alice).Session.ID, app.read(token)

		results := make([]committed, 4)
		harness.Parallel(t, 4, 4, func(i int) { results[i] = app.commit(read, intent("renew", object{"client": object{"ip": "other"}})) })
		var summaries [][]string
		var renewed string
		for _, result := range results {
			summaries, renewed = append(summaries, result.summary()), renewed+result.Cookie.Value
		}
		lost := []string{"dropped", "replaced", "keep"}
		require.ElementsMatch(t, [][]string{{"saved", "", "set"}, lost, lost, lost}, summaries)
		requireEnded(t, api, token)
		want, got := *read.Session, *app.read(renewed).Session
		assert.NotEqual(t, want.ID, got.ID)
		want.ID, want.LastSeenAt = got.ID, got.LastSeenAt
		assert.Equal(t, want, got)
		assert.Equal(t, []string{later, got.ID}, ids(api.Sessions("alice")), "it keeps its place in the order of eviction")

		renewed = app.grant(app.read(renewed), intent("renew", object{"policy": "default"}))
		assert.Equal(t, []string{"dropped", "ended", "keep"}, app.commit(app.read(withWrongSecret(token)), intent("logout", nil)).summary())
		assert.Equal(t, []string{"saved", "", "clear"}, app.commit(app.read(token), intent("logout", nil)).summary())
		requireEnded(t, api, renewed)
		assert.Equal(t, 1, api.Delete("/v1/users/alice/sessions").Revoked())
		store.Janitor()
		require.NoError(t, store.AwaitOnlyMarkers(harness.Patience))
	})
}

func TestARenewalCanOnlyBringTheDeadlineForward(t *testing.T) {
	t.Parallel()
	app := shop(t, standalone(t).API())
	app.api.Put("/v1/policies/default", object{}).Want(200)
	shorter := app.commit(app.read(app.login()), intent("renew", object{"absoluteTimeoutSeconds": 300, "idleTimeoutSeconds": 99_999_999}))
	assert.InDelta(t, 300, shorter.Cookie.MaxAge, 1)
	assert.Equal(t, 1800, shorter.Session.IdleTimeoutSeconds, "the policy cuts it")
	longer := app.commit(shorter.view, intent("renew", object{"absoluteTimeoutSeconds": 3000}))
	assert.Equal(t, shorter.Session.AbsoluteExpiresAt, longer.Session.AbsoluteExpiresAt)
}

func TestASlowRequestLeavesANewerLoginAlone(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	app := shop(t, api)
	for _, next := range []object{alice, bob} {
		slow := app.read(app.login())
		newer := app.grant(slow, intent("login", next))
		loggedOut := app.commit(slow, intent("logout", nil))
		assert.Equal(t, []string{"dropped", "ended", "keep"}, loggedOut.summary())
		assert.Equal(t, []string{"dropped", "ended", "keep"}, app.commit(loggedOut.view, intent("save", object{"set": object{"shop:flash": 1}})).summary())
		assert.Equal(t, "user", app.read(newer).State)
	}

	// Were the renewal's answer to arrive last, the browser would go back to the old login.
	for _, next := range []object{alice, bob} {
		slow := app.read(app.login())
		renewed := app.grant(slow, intent("renew", nil))
		app.grant(slow, intent("login", next))
		requireEnded(t, api, renewed)
	}
	old := app.login()
	renewed := app.grant(app.read(old), intent("renew", nil))
	app.login(old)
	assert.Equal(t, "user", app.read(renewed).State, "a second browser's login does not log the first one out")
	app.grant(app.read(old), intent("login", bob))
	requireEnded(t, api, renewed)
}

func TestARepeatedCommitHappensOnce(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app, read, cookie := shop(t, api), view{}, ""
		for _, item := range []object{
			intent("save", object{"set": object{"shop:cart": []int{1}}}), intent("login", alice), intent("renew", object{"authMethods": []string{"otp"}}),
		} {
			cookie = app.grant(read, item)
			assert.Equal(t, cookie, app.grant(read, item), item["intent"])
			read = app.read(cookie)
			assert.Equal(t, theCart, read.Session.Attributes)
		}
		assert.Equal(t, 1, len(api.Sessions("alice")))

		unread := func() object {
			return object{"intent": "renew", "nonce": "the nonce of both of these tries", "cookies": []string{cookie}}
		}
		first := only[committed](app, commitPath, unread())
		assert.Equal(t, first.Cookie.Value, only[committed](app, commitPath, unread()).Cookie.Value)
		read = app.read(first.Cookie.Value)

		// An item that was slow in its list runs beside its repeat.
		for i := range 20 {
			visitor, item, tokens := app.read(app.visitor()), intent("renew", object{"userId": user(i)}), make([]string, 2)
			harness.Parallel(t, 2, 2, func(try int) { tokens[try] = app.grant(visitor, maps.Clone(item)) })
			assert.Equal(t, tokens[0], tokens[1])
			assert.Equal(t, theCart, api.Validate(tokens[0]).Session().Attributes)
		}

		older := intent("save", object{"set": object{"shop:cart": "older"}})
		app.commit(read, older)
		app.commit(read, intent("save", object{"set": object{"shop:cart": "newer"}}))
		assert.Equal(t, attributes{"shop:cart": `"newer"`}, app.commit(read, older).Session.Attributes)
	})
}

func TestARefusedLoginLeavesTheVisitor(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app := shop(t, api)
		api.Put("/v1/policies/default", object{"maxSessionsPerUser": 1, "onLimit": "reject"}).Want(200)
		api.Put("/v1/users/bob/lock", object{}).Want(200)
		app.login()
		for reason, login := range map[string]object{"session_limit": alice, "user_locked": bob} {
			result := app.commit(app.read(app.visitor()), intent("login", login))
			assert.Equal(t, []string{"refused", reason, "keep"}, result.summary())
			assert.Equal(t, "visitor", result.State)
			assert.Equal(t, theCart, result.Session.Attributes)
		}
	})
}

func TestAnotherApplicationsLoginNeedsTheOptIn(t *testing.T) {
	t.Parallel()
	api := apiWithKeys(t, harness.File(t, keyEntry("shop", "validate, write, import")+keyEntry("blog", "validate, write")+keyEntry("tool", "import")))
	own := adapter{t, api.WithKey(keyOf("shop")), "shop", true}
	for _, other := range []adapter{{t, api.WithKey(keyOf("blog")), "shop", false}, {t, own.api, "blog", false}} {
		token := own.login(own.visitor())
		assert.False(t, own.read(token).Shared, "its own login is never to be made up")
		assert.Equal(t, "none", other.read(token).State)
		assert.Nil(t, other.read(token).Session)

		assert.Contains(t, api.Log(), "docs/several-applications.md")
		imported := rand.Text()
		own.api.Post("/v1/sessions/import", object{"token": imported, "userId": "alice"}).Want(201)
		assert.Equal(t, "none", adapter{t: t, api: api.WithKey(keyOf("blog"))}.read(imported).State)

		api.WithKey(keyOf("tool")).Post("/v1/sessions/import", object{"token": imported + "2", "userId": "alice"}).Want(201)
		assert.Equal(t, "user", other.read(imported+"2").State, "a tool's import is for whichever adapter finds its own login in it")

		sharing := other
		sharing.shared = true
		read := sharing.read(token)
		assert.True(t, read.Shared)
		token = other.grant(read, intent("renew", nil)) // the visit remembers the opt-in
		assert.False(t, own.read(token).Shared, "a renewal leaves the login its maker's")

		for range 2 { // for each click
			assert.Empty(t, other.read(other.login(token)).Session.Attributes)
		}
		assert.Nil(t, own.read(token).Session)
	}
}

func TestForwardAuthCanRequireAMethod(t *testing.T) {
	t.Parallel()
	api, auth := gateway(t, standalone(t))
	app := shop(t, api)
	password := app.grant(view{}, intent("login", object{"userId": "alice", "authMethods": []string{"pwd"}}))
	status := func(token, path string) int { return auth.Do(request{Method: "GET", Path: path, Token: token}).Status }
	assert.Equal(t, 200, status(password, "/method/pwd"))
	assert.Equal(t, 403, status(password, "/method/otp"))

	verified := app.grant(app.read(password), intent("renew", object{"authMethods": []string{"otp"}}))
	assert.Equal(t, 401, status(password, "/method/otp"))
	for path, want := range map[string]int{
		"/method/otp": 200, "/method/otp/method/pwd/page": 200, "/policy/default/method/otp": 200, "/method/otp/policy/default": 200,
		"/policy/default/policy/terms": 200, "/method/otp/policy/admin": 403, "/policy/default/method/hwk": 403,
		"/Method/hwk": 403, "/methods/hwk": 403, "/method/OTP": 403, "/method": 403, "/method/": 403, "//method//otp": 403, "/method/" + url.PathEscape("pwd otp"): 403,
	} {
		assert.Equal(t, want, status(verified, path), path)
	}
	assert.Equal(t, []string{"dropped", "ended", "keep"},
		app.commit(app.read(app.visitor()), intent("renew", object{"authMethods": []string{"otp"}})).summary(), "a visitor has no second factor")
}
