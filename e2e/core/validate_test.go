package core

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestUnknownMalformedExpiredAndRevokedTokensLookAlike(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		live, revoked, expired := api.Login(alice), api.Login(alice), api.Login(object{"userId": "alice", "idleTimeoutSeconds": 1})
		api.Logout(revoked.Token).Want(204)
		store.AwaitTime(expired.Session.ExpiresAt)

		want := string(api.Validate(revoked.Token).Body)
		for name, token := range map[string]string{
			"revoked": revoked.Token, "expired": expired.Token, "wrong secret": withWrongSecret(live.Token),
			"unknown": "sjn_" + strings.Repeat("z", 14) + strings.Repeat("A", 22), "of format 1": "sjn_" + live.Session.ID + "_" + strings.Repeat("A", 43),
			"the id": live.Session.ID, "cut short": live.Token[:39], "too long": live.Token + strings.Repeat("A", 200), "not ASCII": "ünï",
		} {
			for _, answer := range []harness.Response{
				api.Validate(token), api.Refresh(token), api.Patch(token, object{"a": 1}), api.Rotate(token, 30),
			} {
				assert.JSONEq(t, want, string(answer.WantProblem(404, "session_not_found").Body), name)
			}
			api.Logout(token).Want(204)
		}
		assert.Equal(t, live.Session, api.Peek(live.Token).Session())
	})
}

func TestValidationSlidesOncePerTouchInterval(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		const idle = 20 * time.Second
		grant, slow := api.Login(object{"userId": "alice", "idleTimeoutSeconds": idle.Seconds()}), api.Login(bob)
		store.AwaitTime(grant.Session.LastSeenAt.Add(idle / 10))

		assert.Equal(t, slow.Session, api.Validate(slow.Token).Session(), "its touch interval is a minute")
		assert.Equal(t, grant.Session, api.Peek(grant.Token).Session())
		assert.Equal(t, grant.Session, api.Get("/v1/sessions/"+grant.Session.ID).Session())

		slid := api.Validate(grant.Token).Session()
		assert.GreaterOrEqual(t, slid.LastSeenAt.Sub(slid.CreatedAt), idle/10)
		assert.Equal(t, slid.LastSeenAt.Add(idle), slid.ExpiresAt)
		assert.Equal(t, grant.Session.WithoutSliding(), slid.WithoutSliding())
		assert.Equal(t, slid, api.Peek(grant.Token).Session())
		assert.Equal(t, []string{"session.created"}, types(api.History("alice")))
	})
}

func TestRefreshPatchAndRotationSlideAtOnce(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		grant := api.Login(alice)
		last := grant.Session
		for i, change := range []func() harness.Session{
			func() harness.Session { return api.Refresh(grant.Token).Session() },
			func() harness.Session { return api.Patch(grant.Token, object{"a": 1}).Session() },
			func() harness.Session { return api.Rotate(grant.Token, 300).Rotated().Session },
		} {
			store.AwaitTime(last.LastSeenAt)
			session := change()
			assert.True(t, session.LastSeenAt.After(last.LastSeenAt))
			assert.Equal(t, session.LastSeenAt.Add(30*time.Minute), session.ExpiresAt)
			assert.Equal(t, i+1, session.Version, "patches and rotations count, refreshes do not")
			assert.Equal(t, session, api.Peek(grant.Token).Session())
			last = session
		}
		assert.Equal(t, []string{"session.created", "session.refreshed", "session.updated", "session.rotated"}, types(api.History("alice")))
	})
}

func TestASessionInUseLivesUntilItsAbsoluteDeadlineAndNoLonger(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		store.Janitor("--sweep-interval=100ms")
		grant := api.Login(object{"userId": "alice", "idleTimeoutSeconds": 4, "absoluteTimeoutSeconds": 6})
		deadline := grant.Session.AbsoluteExpiresAt

		harness.Await(t, "the session to expire", func() bool {
			asked := store.Now()
			answer := api.Validate(grant.Token)
			if answer.Status == 404 {
				return true
			}
			assert.False(t, answer.Session().ExpiresAt.After(deadline))
			assert.False(t, asked.After(deadline.Add(time.Millisecond)), "valid after its deadline")
			return false
		})

		assert.False(t, store.Now().Before(deadline), "expired early")
		store.RequireClean()
		assert.Equal(t, map[string]int{"absolute": 1}, api.Replay().Reasons())
	})
}

func TestASessionThatRevokeAllCannotSeeDoesNotLiveOn(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		uses := []func(token string) harness.Response{
			api.Validate, api.Peek, api.Refresh,
			func(token string) harness.Response { return api.Patch(token, object{"a": 1}) },
			func(token string) harness.Response { return api.Rotate(token, 30) },
		}
		var grants []harness.Grant
		for range uses {
			grants = append(grants, api.Login(object{"userId": "alice", "idleTimeoutSeconds": 20}))
		}
		require.NoError(t, store.Redis.Client.Del(t.Context(), store.Keys("u:alice")...).Err())
		store.AwaitTime(grants[len(uses)-1].Session.CreatedAt.Add(2 * time.Second))

		for i, use := range uses {
			use(grants[i].Token).WantProblem(404, "session_not_found")
		}
		assert.Equal(t, map[string]int{"unindexed": len(uses)}, api.Replay().Reasons())
	})
}
