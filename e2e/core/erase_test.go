package core

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// erasure is a user who is about to be erased. All their personal data holds the secret.
type erasure struct {
	t            *testing.T
	store        *harness.Store
	api          harness.API
	user, secret string
}

func newErasure(t *testing.T, store *harness.Store, api harness.API) *erasure {
	return &erasure{t, store, api, "alice", "secret-" + rand.Text()}
}

func (e *erasure) path() string { return harness.UserPath(e.user) }

func (e *erasure) device() object { return object{"ip": e.secret, "userAgent": e.secret} }

// login is the body of a login with each kind of personal data, and further fields.
func (e *erasure) login(fields object) object {
	body := object{
		"userId": e.user, "attributes": object{e.secret: e.secret}, "client": e.device(),
		"upstream": object{"issuer": provider, "subject": e.secret, "sid": e.secret + rand.Text()},
	}
	maps.Copy(body, fields)
	return body
}

func (e *erasure) visitor(fields object) harness.Grant {
	body := object{"attributes": object{"cart": e.secret}, "client": e.device()}
	maps.Copy(body, fields)
	return e.api.Login(body)
}

// commit is a browser's commit that stores the secret, and lets its events show it.
func (e *erasure) commit(name string, fields object) object {
	item := intent(name, object{"set": object{"shop:" + name: e.secret}, "client": e.device(), "eventAttributes": "all"})
	maps.Copy(item, fields)
	return item
}

// run erases the user, and requires that no read shows the secret from then on, and that Redis drops it.
func (e *erasure) run() {
	e.t.Helper()
	require.True(e.t, strings.Contains(e.store.Snapshot(), e.secret), "the snapshot must show what Redis holds") //nolint:testifylint // too long to print
	live, before := e.api.Sessions(e.user), e.api.History(e.user)

	assert.GreaterOrEqual(e.t, e.api.Delete(e.path()+"?operator=ann&note=ticket").Revoked(), len(live))

	for _, read := range []string{"/events?limit=1000", "/events?limit=1000&order=newest", "/sessions", "/lock"} {
		assert.NotContains(e.t, string(e.api.Get(e.path()+read).Body), e.secret, read)
	}
	hidden := e.api.History(e.user)
	e.store.RequireErased(e.secret)
	after := e.api.History(e.user)
	assert.Equal(e.t, hidden, after, "readers see the same before and after the log is copied")

	for i, event := range before {
		assert.Equal(e.t, []any{event.ID, event.Type, event.Time, event.Data.Operator}, []any{after[i].ID, after[i].Type, after[i].Time, after[i].Data.Operator})
	}
	last := after[len(after)-1]
	assert.Equal(e.t, []string{"user.erased", "ann", "ticket"}, []string{last.Type, last.Data.Operator, last.Data.Note})
	for _, event := range after[:len(after)-1] {
		assert.Empty(e.t, event.Data.Note)
		assert.Equal(e.t, event.Subject != "", event.Data.Erased, event.Type)
	}
	state, err := harness.Replay(after)
	require.NoError(e.t, err)
	assert.Empty(e.t, state.Live)
	for _, session := range live {
		assert.Equal(e.t, "admin", state.Ended[session.ID].Data.Reason)
	}
	assert.Empty(e.t, slices.Concat(e.store.Keys("o:*"), e.store.Keys("e:*"), e.store.Keys("q:*")))
}

// entriesOfBystanders returns the stored entries of the users whose ids begin "user-", by log and id.
func entriesOfBystanders(t *testing.T, store *harness.Store) map[string]any {
	t.Helper()
	found := map[string]any{}
	for _, log := range store.Keys("log") {
		entries, err := store.Redis.Client.XRange(t.Context(), log, "-", "+").Result()
		require.NoError(t, err)
		for _, entry := range entries {
			if name, _ := entry.Values["user"].(string); strings.HasPrefix(name, "user-") {
				found[log+entry.ID] = entry.Values
			}
		}
	}
	return found
}

var personalData = map[string]func(e *erasure){
	"every kind of event": func(e *erasure) {
		remark := "?operator=bob&note=" + e.secret
		token := e.api.Login(e.login(nil)).Token
		e.api.Patch(token, object{"more": e.secret, e.secret: nil}).Want(200)
		e.api.Refresh(token).Want(200)
		e.api.Login(e.login(object{"replaces": e.api.Rotate(token, 0).Rotated().Token}))
		e.api.Delete("/v1/sessions/" + e.api.Login(e.login(object{"eventAttributes": "final"})).Session.ID + remark).Want(204)
		e.api.Put(e.path()+"/lock"+remark, object{"reason": e.secret}).Want(200)
		e.api.Delete(e.path() + "/lock" + remark).Want(204)
		e.api.Login(e.login(object{"eventAttributes": "none"}))
	},
	"a lock, and braces in the id": func(e *erasure) {
		e.user = "zoë {7}/}{"
		e.api.Login(e.login(nil))
		e.api.Put(e.path()+"/lock", object{"reason": e.secret}).Want(200)
	},
	"more sessions than one script ends": func(e *erasure) {
		for range 17 {
			e.api.Login(e.login(nil))
		}
	},
	"the most sessions that a user can have": func(e *erasure) {
		harness.Parallel(e.t, 8, scaled(1000), func(int) { e.api.Login(e.login(nil)) })
	},
	"sessions that have expired but are not reaped": func(e *erasure) {
		e.api.Login(e.login(nil))
		var last harness.Session
		for range 20 {
			last = e.api.Login(e.login(object{"idleTimeoutSeconds": 2})).Session
		}
		e.store.AwaitTime(last.ExpiresAt)
	},
	"a browser's visitors and their renewals": func(e *erasure) {
		app := shop(e.t, e.api)
		for range 4 {
			token := app.grant(view{}, e.commit("save", nil))
			for range 3 {
				token = app.grant(app.read(token), e.commit("renew", nil))
			}
			read := app.read(token)
			app.grant(read, e.commit("login", object{"userId": e.user, "label": e.secret}))
			token = app.grant(read, e.commit("login", object{"userId": e.user})) // a double click
			app.grant(app.read(token), e.commit("renew", nil))
		}
	},
	"a browser's second login": func(e *erasure) {
		app := shop(e.t, e.api)
		app.grant(app.read(app.grant(view{}, e.commit("login", alice))), e.commit("login", alice))
	},
	"keyed logins that replace visitors": func(e *erasure) {
		for range 4 {
			visitor := e.visitor(object{"replaces": e.visitor(nil).Token})
			e.api.Patch(visitor.Token, object{"more": e.secret}).Want(200)
			e.api.CreateOnce(rand.Text(), e.login(object{"replaces": visitor.Token})).Granted()
			e.api.CreateOnce(rand.Text(), e.login(object{"replaces": e.visitor(nil).Token, "carry": false})).Granted()
		}
	},
	"keyed logins that change the user": func(e *erasure) {
		for i := range 4 {
			next := object{"userId": user(i), "attributes": object{"own": i}, "replaces": e.api.Login(e.login(nil)).Token}
			e.api.CreateOnce(rand.Text(), e.login(object{"replaces": e.api.CreateOnce(rand.Text(), next).Granted().Token})).Granted()
		}
	},
	"imports": func(e *erasure) {
		for _, token := range []string{importedToken, secondImportedToken} {
			e.api.Import(object{"token": token, "userId": e.user, "attributes": object{"a": e.secret}, "client": e.device()}).Granted()
		}
		e.api.Post("/v1/sessions/import/cancel?note="+e.secret, object{"token": importedToken}).Want(204)
	},
}

func TestAnErasureLeavesNothingInASnapshot(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology, Config: []string{harness.Uncompressed}})
		for name, fill := range personalData {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				store := harness.NewStore(t, server)
				store.Partitions = 4
				e := newErasure(t, store, store.API())
				for i := range 12 {
					id := e.api.Login(object{"userId": user(i), "attributes": object{"own": i}}).Session.ID
					e.api.Delete("/v1/sessions/" + id + "?note=own").Want(204)
				}
				stranger := e.api.Login(object{"attributes": object{"own": 0}}).Session
				fill(e)
				bystanders := entriesOfBystanders(t, store)

				e.run()

				assert.Equal(t, bystanders, entriesOfBystanders(t, store))
				assert.Equal(t, stranger, e.api.Replay().Live[stranger.ID], "a visitor who is not the user")
			})
		}
	})
}

func withSnapshots(t *testing.T, topology redistest.Topology) *harness.Store {
	t.Helper()
	return harness.NewStore(t, redistest.Start(t, redistest.Options{Topology: topology, Config: []string{harness.Uncompressed}}))
}

func TestAnErasedUserStaysLockedAndMayLogInAfterwards(t *testing.T) {
	t.Parallel()
	store := withSnapshots(t, redistest.Standalone)
	e := newErasure(t, store, store.API())
	api, old := e.api, e.api.Login(e.login(nil))
	api.Put(alicesLock, object{"reason": e.secret, "durationSeconds": 600}).Want(200)
	want := api.Locks()
	want[0].Reason = ""

	api.Delete("/v1/users/alice").Want(200)

	assert.Equal(t, want, api.Locks())
	assert.Positive(t, store.Redis.Client.TTL(t.Context(), store.Keys("l:alice")[0]).Val())
	api.Create(alice).WantProblem(403, "user_locked")
	api.Delete(alicesLock).Want(204)
	api.Create(object{"userId": "alice", "authenticatedAt": "1970-01-01T00:00:01Z"}).WantProblem(409, "session_ended")
	again := api.Login(object{"userId": "alice", "attributes": object{"cart": "tea"}, "client": object{"ip": "::1"}})
	store.RequireErased(e.secret)
	requireEnded(t, api, old.Token)
	assert.Equal(t, again.Session, api.Peek(again.Token).Session())
	assert.Equal(t, again.Session, api.Replay().Live[again.Session.ID])

	assert.Equal(t, 1, api.Delete("/v1/users/alice").Revoked())
	assert.Zero(t, api.Delete("/v1/users/nobody").Revoked())
	store.RequireErased(`"tea"`)
	store.RequireClean()
}

// For ten seconds after a login, the old cookie still shows the application the session that it replaced.
func TestAReplacedCookieShowsNothingOfAnErasedUser(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	e := newErasure(t, store, store.API())
	app := shop(t, e.api)
	old := app.grant(view{}, e.commit("login", alice))
	app.login(old)
	require.NotEmpty(t, store.Keys("p:*"))

	e.api.Delete(e.path()).Want(200)

	assert.Empty(t, store.Keys("p:*"))
	assert.Nil(t, app.read(old).Session)
}

func TestAnErasureKeepsToItsRealm(t *testing.T) {
	t.Parallel()
	store := withSnapshots(t, redistest.Standalone)
	store.Key, store.Partitions = "", 1
	api := store.API("--api-keys-file", harness.File(t, realmEntry("shop", "shop")+realmEntry("wiki", "default")))
	var namesakes []*erasure
	for _, name := range []string{"shop", "wiki"} {
		api.Client = api.WithKey(keyOf(name))
		e := newErasure(t, store, api)
		api.Login(e.login(object{"replaces": e.visitor(nil).Token, "upstream": nil}))
		namesakes = append(namesakes, e)
	}
	before := api.Events()

	namesakes[0].run()

	assert.Equal(t, before, api.Events())
	namesakes[1].run()
}

func TestAnImpersonationsEndEventLacksTheNoteAboutTheImpersonator(t *testing.T) {
	t.Parallel()
	for _, route := range []string{"DELETE /v1/users/alice", "DELETE /v1/users/alice/sessions", "PUT /v1/users/alice/lock"} {
		api := standalone(t).API()
		app := shop(t, api)
		token := app.grant(app.read(app.login()), intent("renew", object{"userId": "bob", "set": object{"shop:own": 1}, "eventAttributes": "all"}))
		require.Equal(t, "alice", app.read(token).Session.Impersonator)

		method, path, _ := strings.Cut(route, " ")
		assert.Equal(t, 1, api.Do(harness.Request{Method: method, Path: path + "?operator=ann&note=ticket"}).Revoked())

		history := api.History("bob")
		end := history[len(history)-1]
		assert.Equal(t, []any{"session.revoked", "ann", "", false}, []any{end.Type, end.Data.Operator, end.Data.Note, end.Data.Erased}, route)
	}
}

func TestALongChainOfVisitorsIsErasedWithinTheMinute(t *testing.T) {
	t.Parallel()
	store := withSnapshots(t, redistest.Standalone)
	e := newErasure(t, store, store.API())
	token := e.visitor(nil).Token
	for i := range 100 { // a key moves each to another partition
		token = e.api.CreateOnce(fmt.Sprint("the-idempotency-key-number-", i), object{"replaces": token}).Granted().Token
	}
	e.api.Login(e.login(object{"replaces": token}))
	e.run()
}

func TestAJanitorFinishesTheErasureOfAnAPIThatDied(t *testing.T) {
	t.Parallel()
	store := withSnapshots(t, redistest.Standalone)
	e := newErasure(t, store, store.API())
	for range 4 {
		e.api.Login(e.login(object{"replaces": e.visitor(nil).Token}))
	}
	e.api.Delete(e.path()).Want(200)
	e.api.Kill()

	store.Janitor()

	store.RequireErased(e.secret)
	require.NoError(t, store.AwaitOnlyMarkers(harness.Patience))
	assert.Empty(t, store.Keys("o:*"))
}

func TestAFullRedisErases(t *testing.T) {
	t.Parallel()
	store := withSnapshots(t, redistest.Standalone)
	e := newErasure(t, store, store.API())
	for range 20 {
		e.api.Login(e.login(object{"replaces": e.visitor(nil).Token}))
	}
	require.NoError(t, store.Redis.Client.SetRange(t.Context(), "ballast", 8<<20, "x").Err())
	require.NoError(t, store.Redis.Client.ConfigSet(t.Context(), "maxmemory", "8mb").Err())
	e.api.Create(bob).WantProblem(503, "store_unavailable")

	e.run()
}

// A path that lacks an id must not become the erasure of the user "sessions", or of alice.
func TestNoSlipInAPathErasesAUser(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	for _, path := range []string{"", "/sessions", "/lock", "alice/", "alice/sessions/", "alice/sessions/..", "alice/."} {
		api.Delete("/v1/users/"+path).WantProblem(404, "not_found")
	}
	for _, path := range []string{"%20alice", "alice?except=x"} {
		api.Delete("/v1/users/"+path).WantProblem(422, "invalid_request")
	}
	assert.Empty(t, api.Events())
}
