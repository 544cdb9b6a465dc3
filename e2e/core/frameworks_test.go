package core

import (
	"crypto/rand"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestNoStoredValueKeepsABrowserFromLoggingIn(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app := shop(t, api)
		manyKeys := object{"shop:draft": "the largest"}
		for i := range 254 {
			manyKeys["shop:"+strconv.Itoa(i)] = 1
		}
		for _, stored := range []object{{"shop:draft": strings.Repeat("x", 63<<10)}, manyKeys} {
			for _, name := range []string{"login", "renew"} {
				stored["shop:cart"] = []int{1}
				visitor := app.commit(view{}, intent("save", object{"set": stored}))
				item := intent(name, object{"set": object{"shop:user": strings.Repeat("u", 2<<10)}})
				if name == "login" {
					item["userId"] = "alice"
				}
				result := app.commit(visitor.view, item)
				require.Equal(t, "saved", result.Outcome)
				assert.Equal(t, []string{"shop:draft"}, result.Omitted)
				assert.Len(t, result.Session.Attributes, len(stored))
				assert.Equal(t, "[1]", result.Session.Attributes["shop:cart"])
				if name == "login" {
					item["nonce"] = rand.Text()
					secondClick := app.commit(app.read(visitor.Cookie.Value), item)
					assert.Equal(t, result.Session.Attributes, secondClick.Session.Attributes)
				}
			}
		}
	})
}

func TestTheStoredLoginIsTheLastValueToGo(t *testing.T) {
	t.Parallel()
	app := shop(t, standalone(t).API())
	for _, login := range []string{"SPRING_SECURITY_CONTEXT", "passport", "_auth_user_hash", "_user_id"} {
		stored := object{"shop:" + login: strings.Repeat("x", 900), "shop:draft": "the next largest"}
		for i := range 254 {
			stored["shop:"+strconv.Itoa(i)] = 1
		}
		full := app.commit(view{}, intent("login", object{"userId": "alice", "set": stored}))
		assert.Equal(t, []string{"shop:draft"}, app.commit(full.view, intent("renew", object{"set": object{"shop:otp": true}})).Omitted)
	}
}

func TestATokenCountsInsideExpressSessionsEnvelope(t *testing.T) {
	t.Parallel()
	app := shop(t, standalone(t).API())
	token := app.login()
	for cookie, want := range map[string]string{"s:" + token + ".c2ln": "user", "s%3A" + token + ".c2%2Bn": "user", "s:" + withWrongSecret(token) + ".c2ln": "none"} {
		assert.Equal(t, want, app.read(cookie).State)
	}
}

func labelled(api harness.API, label string) []string {
	return ids(harness.Decode[struct{ Sessions []harness.Session }](api.Get("/v1/browser/labelled?label="+label), 200).Sessions)
}

func TestALabelLeadsToAUsersLiveSession(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	store.Janitor()
	app := shop(t, api)
	api.Put("/v1/policies/staff", object{}).Want(200)
	last := app.commit(view{}, intent("login", object{"userId": "alice", "label": "first"}))
	for _, change := range []object{nil, {"policy": "staff"}} {
		last = app.commit(last.view, intent("renew", change))
		assert.Equal(t, []string{last.Session.ID}, labelled(api, "first"))
	}
	app.commit(last.view, intent("renew", object{"label": "second"}))
	assert.Empty(t, labelled(api, "first"))
	api.Import(object{"token": rand.Text(), "userId": "alice", "label": "second"}).Want(201)
	assert.ElementsMatch(t, ids(api.Sessions("alice")), labelled(api, "second"))

	api.Delete("/v1/users/alice/sessions").Want(200)
	assert.Empty(t, labelled(api, "second"))
	harness.Eventually(t, func(c *assert.CollectT) { assert.Empty(c, store.Keys("o:*")) })
}

func TestADisplacedBrowserIsToldSoUntilItLogsOut(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	app := shop(t, api)
	token := app.login()
	api.Delete("/v1/sessions/" + token[4:18] + "?displaced=true").Want(204)
	api.Validate(token).WantProblem(404, "session_not_found")
	assert.False(t, app.read(withWrongSecret(token)).Displaced)

	read := app.read(token)
	assert.Equal(t, view{State: "none", Displaced: true, Visit: read.Visit}, read)
	assert.Equal(t, []string{"saved", "", "clear"}, app.commit(read, intent("logout", nil)).summary())
	assert.False(t, app.read(token).Displaced)
}
