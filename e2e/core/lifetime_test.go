package core

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const day = 24 * 60 * 60

// timeouts returns a session's idle and absolute timeouts, in seconds.
func timeouts(s *harness.Session) [2]int {
	return [2]int{s.IdleTimeoutSeconds, int(s.AbsoluteExpiresAt.Sub(s.CreatedAt).Seconds())}
}

func TestAnApplicationsLifetimeCountsUpToItsPolicy(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	app := shop(t, api)
	api.Put("/v1/policies/plain", object{}).Want(200)
	api.Put("/v1/policies/week", object{"longestTimeoutSeconds": 7 * day}).Want(200)
	api.Put("/v1/policies/hour", object{"longestTimeoutSeconds": 3600}).Want(200)
	for _, c := range []struct {
		policy string
		asked  int
		want   [2]int
	}{
		{"default", 0, [2]int{1800, 43200}},
		{"default", 600, [2]int{600, 43200}},
		{"default", 14 * day, [2]int{14 * day, 400 * day}},
		{"default", 1 << 40, [2]int{400 * day, 400 * day}},
		{"plain", 14 * day, [2]int{1800, 43200}},
		{"week", day, [2]int{day, 7 * day}},
		{"week", 14 * day, [2]int{7 * day, 7 * day}},
		{"hour", 14 * day, [2]int{3600, 43200}},
	} {
		login := object{"userId": "alice", "policy": c.policy}
		for _, later := range []string{"save", "renew"} {
			result := app.commit(app.commit(view{}, intent("login", login)).view, intent(later, object{"idleTimeoutSeconds": c.asked}))
			assert.Equal(t, c.want, timeouts(result.Session), "%v, in a %s", c, later)
		}
		login["idleTimeoutSeconds"] = c.asked
		assert.Equal(t, c.want, timeouts(app.commit(view{}, intent("login", login)).Session), c)

		told := harness.Decode[struct {
			IdleTimeoutSeconds, AbsoluteTimeoutSeconds int
			Warning                                    string
		}](api.Get(fmt.Sprintf("/v1/browser/lifetime?policy=%s&seconds=%d", c.policy, c.asked)), 200)
		assert.Equal(t, c.want, [2]int{told.IdleTimeoutSeconds, told.AbsoluteTimeoutSeconds}, c)
		assert.Equal(t, c.want[0] < min(c.asked, 400*day), told.Warning != "", "%v: %s", c, told.Warning)
	}
	assert.Contains(t, string(api.Get("/v1/browser/lifetime?policy=weak").WantProblem(422, "unknown_policy").Body), "weak")

	created := api.Login(object{"policy": "week", "idleTimeoutSeconds": day, "absoluteTimeoutSeconds": 2 * day}).Session
	assert.Equal(t, [2]int{day, 2 * day}, timeouts(&created))
	api.Create(object{"policy": "week", "idleTimeoutSeconds": 8 * day}).WantInvalid()
	api.Create(object{"policy": "week", "absoluteTimeoutSeconds": 8 * day}).WantInvalid()
}

func TestALongerIdleTimeoutLeavesTheApplicationsOwnAbsoluteOne(t *testing.T) {
	t.Parallel()
	app := shop(t, standalone(t).API())
	for _, later := range []string{"save", "renew"} {
		own := app.commit(view{}, intent("login", object{"userId": "alice", "idleTimeoutSeconds": 7200, "absoluteTimeoutSeconds": 28800}))
		assert.Equal(t, [2]int{9000, 28800}, timeouts(app.commit(own.view, intent(later, object{"idleTimeoutSeconds": 9000})).Session), later)
	}
	named := intent("renew", object{"idleTimeoutSeconds": 7200, "absoluteTimeoutSeconds": 10 * day})
	assert.Equal(t, [2]int{7200, 43200}, timeouts(app.commit(app.commit(view{}, intent("login", alice)).view, named).Session))
}

func TestALifetimeCountsFromTheLastWriteAndNotFromARead(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	app := shop(t, api)
	token := app.grant(view{}, intent("login", object{"userId": "alice", "lifetimeSeconds": 600}))
	for _, seconds := range []int{14 * day, 300} {
		result := app.commit(app.read(token), intent("save", object{"lifetimeSeconds": seconds, "resendCookie": true}))
		written := result.Session
		assert.Equal(t, seconds, result.Cookie.MaxAge)
		assert.WithinDuration(t, written.LastSeenAt.Add(time.Duration(seconds)*time.Second), written.AbsoluteExpiresAt, time.Second)
		assert.Equal(t, seconds, written.IdleTimeoutSeconds)
		assert.Equal(t, written.AbsoluteExpiresAt, api.Refresh(token).Session().AbsoluteExpiresAt)
	}

	api.Put("/v1/policies/plain", object{}).Want(200)
	cut := app.commit(view{}, intent("login", object{"userId": "alice", "policy": "plain", "lifetimeSeconds": 14 * day}))
	assert.Equal(t, [2]int{1800, 43200}, timeouts(app.commit(cut.view, intent("save", object{"lifetimeSeconds": 14 * day})).Session))
}

// Its alias, its links and its user's index would all have expired with the first deadline.
func TestASessionWithALaterDeadlineCanStillBeFoundAndEnded(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	app, token := shop(t, api), rand.Text()
	api.Post("/v1/sessions/import", object{
		"token": token, "userId": "alice", "namespace": "shop", "lifetimeSeconds": 600, "upstream": object{"issuer": "idp", "sid": "1"},
	}).Want(201)
	require.Equal(t, "saved", app.commit(app.read(token), intent("save", object{"lifetimeSeconds": day})).Outcome)
	for _, kind := range []string{"a", "m", "o", "u"} {
		keys := store.Keys(kind + ":*")
		require.Len(t, keys, 1)
		assert.Greater(t, store.Redis.Client.TTL(t.Context(), keys[0]).Val(), 23*time.Hour, kind)
	}
	assert.Equal(t, "user", app.read(token).State)
	assert.Equal(t, 1, api.Delete("/v1/upstream/sessions?issuer=idp&sid=1").Revoked())
}

func TestAnImportKeepsTheTimeThatItsSessionHadLeft(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	imported := func(fields object) *harness.Session {
		fields["token"], fields["namespace"] = rand.Text(), "shop"
		return new(harness.Decode[harness.Grant](api.Post("/v1/sessions/import", fields), 201).Session)
	}
	lastNight := time.Now().Add(-8 * time.Hour).Truncate(time.Second)
	assert.WithinDuration(t, lastNight.Add(24*time.Hour), imported(object{"idleTimeoutSeconds": day, "lastSeenAt": lastNight}).ExpiresAt, 0)
	assert.WithinDuration(t, time.Now().Add(time.Hour), imported(object{"lifetimeSeconds": 3600, "createdAt": lastNight}).AbsoluteExpiresAt, time.Minute)
	api.Post("/v1/sessions/import", object{"token": rand.Text(), "idleTimeoutSeconds": 3600, "lastSeenAt": lastNight}).WantProblem(409, "session_ended")

	api.Put("/v1/policies/default", object{}).Want(200)
	assert.Equal(t, [2]int{1800, 43200}, timeouts(imported(object{"idleTimeoutSeconds": day, "lastSeenAt": lastNight})))
}

func TestAPassiveSaveSlidesNothing(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	app := shop(t, store.API())
	login := app.commit(view{}, intent("login", alice))
	store.AwaitTime(login.Session.LastSeenAt.Add(5 * time.Millisecond))
	saved := app.commit(login.view, intent("save", object{"set": object{"shop:cart": []int{1}}, "touch": false})).Session
	assert.Equal(t, theCart, saved.Attributes)
	assert.Equal(t, login.Session.ExpiresAt, saved.ExpiresAt)
	assert.True(t, app.commit(login.view, intent("save", object{"set": object{"shop:a": 1}})).Session.ExpiresAt.After(saved.ExpiresAt))
}

func TestASaveWithoutValuesMovesTheDeadlineAndIsNoEvent(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	app := shop(t, api)
	login := app.commit(view{}, intent("login", object{"userId": "alice", "lifetimeSeconds": day}))
	store.AwaitTime(login.Session.CreatedAt.Add(time.Second))
	saved := app.commit(login.view, intent("save", object{"lifetimeSeconds": day})).Session
	assert.True(t, saved.AbsoluteExpiresAt.After(login.Session.AbsoluteExpiresAt))
	assert.Equal(t, saved.AbsoluteExpiresAt, api.Peek(login.Cookie.Value).Session().AbsoluteExpiresAt)
	assert.Len(t, api.History("alice"), 1)
}

type watched struct {
	Live      bool
	SessionID string
}

func watch(api harness.API, id string, touch bool) watched {
	return answerList[watched](api, watchPath, object{"sessionId": id, "touch": touch})[0]
}

func TestAWatchFollowsASessionToItsEnd(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	app := shop(t, api)
	first := app.commit(view{}, intent("login", object{"userId": "alice", "idleTimeoutSeconds": 30}))
	last := app.commit(app.commit(first.view, intent("renew", nil)).view, intent("renew", nil))
	store.AwaitTime(last.Session.LastSeenAt.Add(3 * time.Second))
	for _, touch := range []bool{false, true} {
		assert.Equal(t, watched{true, last.Session.ID}, watch(api, first.Session.ID, touch))
		assert.Equal(t, touch, api.Peek(last.Cookie.Value).Session().ExpiresAt.After(last.Session.ExpiresAt))
	}
	api.Logout(last.Cookie.Value).Want(204)
	assert.JSONEq(t, `{"results": [{"live": false}]}`, string(api.Post(watchPath, listOf(object{"sessionId": first.Session.ID})).Body))
}
