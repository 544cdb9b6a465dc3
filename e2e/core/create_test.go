package core

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestCreateReturnsTheSessionThatEveryReadShows(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		before := store.Now().Truncate(time.Millisecond)
		answer := api.Create(`{"userId": "alice", "attributes": {"cart": [1,2]}, "client": {"ip": "203.0.113.7", "userAgent": "Firefox"}}`)
		grant := harness.Decode[harness.Grant](answer, 201)

		now := grant.Session.CreatedAt
		want := harness.Session{
			ID: grant.Session.ID, UserID: "alice", Policy: "default", Version: 1, IdleTimeoutSeconds: 1800, Attributes: attributes{"cart": "[1,2]"},
			CreatedAt: now, LastSeenAt: now, ExpiresAt: now.Add(30 * time.Minute), AbsoluteExpiresAt: now.Add(12 * time.Hour),
			Realm: "default", Application: "default", AuthenticatedAt: now,
		}
		want.Client.IP, want.Client.UserAgent = "203.0.113.7", "Firefox"
		assert.Equal(t, want, grant.Session)
		assert.WithinRange(t, now, before, store.Now())
		assert.Regexp(t, `^[A-Za-z0-9_-]{40}$`, grant.Token, "a token is cookie-safe, and fits a column of 40 characters")
		assert.Contains(t, string(answer.Body), `"carried":false`)

		assert.Equal(t, want, api.Validate(grant.Token).Session())
		assert.Equal(t, want, api.Get("/v1/sessions/"+want.ID).Session())
		assert.Equal(t, []harness.Session{want}, api.Sessions("alice"))
	})
}

func TestASessionIsSpelledAsDocumented(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	grant := api.Login(object{"userId": "alice", "client": object{"ip": "203.0.113.7", "userAgent": "Firefox"}})

	answer := api.Validate(grant.Token)

	const layout = "2006-01-02T15:04:05.000Z"
	now := grant.Session.CreatedAt
	assert.JSONEq(t, fmt.Sprintf(`{"id": %q, "userId": "alice", "policy": "default", "version": 1,
		"realm": "default", "application": "default", "createdAt": %q, "authenticatedAt": %[2]q,
		"lastSeenAt": %[2]q, "expiresAt": %q, "absoluteExpiresAt": %q, "idleTimeoutSeconds": 1800,
		"client": {"ip": "203.0.113.7", "userAgent": "Firefox"}, "attributes": {}}`,
		grant.Session.ID, now.Format(layout), now.Add(30*time.Minute).Format(layout), now.Add(12*time.Hour).Format(layout),
	), string(answer.Body))
	assert.Equal(t, "application/json", answer.Header.Get("Content-Type"))
	assert.Equal(t, `"1"`, answer.Header.Get("ETag"))
}

func TestASessionWithoutAUserIsAnonymous(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		for _, body := range []any{object{}, nil} {
			token := api.Login(body).Token
			assert.NotContains(t, string(api.Validate(token).Want(200).Body), "userId")
			assert.Equal(t, attributes{"cart": "1"}, api.Patch(token, object{"cart": 1}).Session().Attributes)
			api.Logout(token).Want(204)
			requireEnded(t, api, token)
		}
		store.RequireClean()
	})
}

func TestACreateMayShortenButNotLengthenAStoredPolicysTimeouts(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		api.Put("/v1/policies/default", object{}).Want(200)
		api.Create(object{"userId": "alice", "idleTimeoutSeconds": 1801}).WantProblem(422, "invalid_request")
		api.Create(object{"userId": "alice", "absoluteTimeoutSeconds": 43201}).WantProblem(422, "invalid_request")
		assert.Empty(t, api.Sessions("alice"))

		short := api.Login(object{"idleTimeoutSeconds": 100, "absoluteTimeoutSeconds": 200}).Session
		assert.Equal(t, 100*time.Second, short.ExpiresAt.Sub(short.CreatedAt))
		assert.Equal(t, 200*time.Second, short.AbsoluteExpiresAt.Sub(short.CreatedAt))
		capped := api.Login(object{"absoluteTimeoutSeconds": 200}).Session
		assert.Equal(t, capped.AbsoluteExpiresAt, capped.ExpiresAt)
	})
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		users := []string{
			"alice", "Alice", "alice@example.com", "auth0|5f7c", "a/b", "a%2Fb", "a b", "a+b", "a?b#c", "{a}", "}{", "a:u:b", "*", "[a]",
			`"a"\`, "<b>&", "...", "../x", "a/", "lock", "caf\u00e9", "cafe\u0301", "山田", "🙂", strings.Repeat("é", 128),
		}
		for _, id := range users {
			api.Login(object{"userId": id, "client": object{"userAgent": id}, "attributes": object{id: id}})
		}
		for _, id := range users {
			sessions := api.Sessions(id)
			require.Len(t, sessions, 1, id)
			assert.Equal(t, id, sessions[0].UserID)
			assert.Equal(t, id, sessions[0].Client.UserAgent)
			assert.Contains(t, sessions[0].Attributes, id)
			assert.Equal(t, 1, api.Delete(harness.UserPath(id)+"/sessions").Revoked(), id)
		}
		assert.Len(t, api.Replay().Ended, len(users))
		store.RequireClean()
	})
}

func TestStoresWithDifferentPrefixesSeeNothingOfEachOther(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		neighbour := harness.NewStore(t, store.Redis)
		neighbour.Prefix, neighbour.Partitions = store.Prefix+":more", 0
		other := neighbour.API()
		grant := api.Login(alice)
		api.Put("/v1/policies/staff", object{}).Want(200)

		requireEnded(t, other, grant.Token)
		assert.Empty(t, other.Events())
		other.Get("/v1/policies/staff").WantProblem(404, "not_found")
		assert.Zero(t, other.Put("/v1/users/alice/lock", object{}).Revoked())
		store.Janitor("--scan-interval=1s").AwaitMetric(1, "sojourn_janitor_scans_total")

		api.Validate(grant.Token).Want(200)
		api.Login(alice)
		other.Get("/v1/users/alice/lock").Want(200)
	})
}
