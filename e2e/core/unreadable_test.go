package core

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestARecordThatCannotBeReadGetsNoVerdictAndIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]string{
		"a newer format":       `redis.call("SETRANGE", KEYS[1], 0, "\3")`,
		"cut short":            `redis.call("SET", KEYS[1], redis.call("GETRANGE", KEYS[1], 0, 50), "KEEPTTL")`,
		"its fields cut short": `redis.call("SET", KEYS[1], redis.call("GETRANGE", KEYS[1], 0, -2), "KEEPTTL")`,
		"empty":                `redis.call("SET", KEYS[1], "", "KEEPTTL")`,
		"another type":         `redis.call("DEL", KEYS[1]); redis.call("HSET", KEYS[1], "format", 2)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, store := t.Context(), harness.NewStore(t, redistest.Start(t, redistest.Options{})) // doctor --fix configures it
			api := store.API()
			grant, other := api.Login(object{"userId": "alice", "idleTimeoutSeconds": 1}), api.Login(alice)
			token, id := grant.Token, grant.Session.ID
			key := store.Keys("s:" + id)[0]
			require.ErrorIs(t, store.Redis.Client.Eval(ctx, damage, []string{key}).Err(), redis.Nil)
			damaged := store.Redis.Client.Dump(ctx, key).Val()

			for _, r := range []request{
				{Method: "GET", Path: "/v1/session", Token: token},
				{Method: "POST", Path: "/v1/session/refresh", Token: token},
				{Method: "POST", Path: "/v1/session/rotate", Token: token},
				{Method: "PATCH", Path: "/v1/session", Token: token, Body: object{"attributes": object{"a": 1}}},
				{Method: "DELETE", Path: "/v1/session", Token: token},
				{Method: "DELETE", Path: "/v1/sessions/" + id},
				{Method: "POST", Path: "/v1/sessions", Body: object{"userId": "alice", "replaces": token}},
				{Method: "GET", Path: "/v1/users/alice/sessions"},
				{Method: "DELETE", Path: "/v1/users/alice/sessions"},
			} {
				assert.Contains(t, api.Do(r).WantProblem(503, "store_unavailable").Detail, "unknown format")
			}
			requireEnded(t, api, other.Token) // revoke-all did what it could
			assert.Contains(t, store.Start("revoke", "--everyone", "--yes").Refusal(), "unknown format")

			store.AwaitTime(grant.Session.ExpiresAt)
			api.Put("/v1/policies/one", object{"maxSessionsPerUser": 1}).Want(200)
			for range 2 {
				api.Login(object{"userId": "alice", "policy": "one"})
			}
			api.Login(object{"userId": "alice", "idleTimeoutSeconds": 1})
			janitor := store.Janitor("--scan-interval=200ms")
			janitor.AwaitMetric(1, "sojourn_sessions_reaped_total") // the one behind it in the schedule
			janitor.AwaitMetric(1, "sojourn_janitor_scans_total")
			doctor := store.Start("doctor", "--fix")
			assert.Equal(t, 1, doctor.Wait())
			assert.Contains(t, doctor.Output(), "Cannot read 1 record")
			api.Put("/v1/users/alice/lock", object{}).Want(503)
			api.Create(alice).WantProblem(403, "user_locked")

			assert.Equal(t, damaged, store.Redis.Client.Dump(ctx, key).Val())
			assert.Equal(t, []string{id}, store.Redis.Client.ZRange(ctx, store.Keys("u:alice")[0], 0, -1).Val())
		})
	}
}
