package core

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// contents returns the store's keys and all that they hold.
func contents(t *testing.T, store *harness.Store) string {
	t.Helper()
	read := map[string][]any{
		"string": {"get", ""}, "hash": {"hgetall", ""}, "zset": {"zrange", "", 0, -1}, "stream": {"xrange", "", "-", "+"},
		"none": {"get", ""}, // it has expired since the scan
	}
	var text strings.Builder
	for _, key := range store.Keys("*") {
		command := read[store.Redis.Client.Type(t.Context(), key).Val()]
		require.NotNil(t, command, "the type of %s", key)
		command[1] = key
		value, err := store.Redis.Client.Do(t.Context(), command...).Result()
		if !errors.Is(err, redis.Nil) {
			require.NoError(t, err)
		}
		fmt.Fprintln(&text, key, value)
	}
	return text.String()
}

func TestG8NothingButTheAnswerHoldsAToken(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		store := harness.NewStore(t, server)
		api, janitor := store.API("--log-level=debug"), store.Janitor("--log-level=debug")
		anonymous := api.Login(object{}).Token
		first := api.Login(object{"userId": "alice", "replaces": anonymous}).Token
		second := api.Rotate(first, 300).Rotated()
		api.Patch(first, object{"a": 1}).Want(200)

		places := map[string]string{}
		for i, answer := range []harness.Response{
			api.Validate(second.Token), api.Get("/v1/users/alice/sessions"), api.Get("/v1/users/alice/events"),
			api.Validate(anonymous), api.Validate(first + "x"), api.Get("/v1/sessions/" + first), api.Get("/" + first + "?token=" + first),
			api.WithKey(first).Get("/v1/policies"), api.Create(object{"policy": first}), api.Create(`{"replaces": "` + first),
			api.Create(object{"replaces": []string{first}}), patchIf(api, first, first, object{}),
			api.Ops().Get("/metrics"), janitor.Ops().Get("/metrics"),
		} {
			places["answer "+strconv.Itoa(i)] = fmt.Sprint(answer.Header, string(answer.Body))
		}
		places["Redis"], places["the logs"] = contents(t, store), api.Log()+janitor.Log()

		require.Contains(t, places["Redis"], second.Session.ID)
		for _, token := range []string{anonymous, first, second.Token} {
			stem, text := token[:len(token)-secretLength], token[len(token)-secretLength:]
			secret, err := base64.RawURLEncoding.DecodeString(text)
			require.NoError(t, err)
			for place, content := range places {
				for _, spelling := range []string{text, string(secret), hex.EncodeToString(secret), base64.RawStdEncoding.EncodeToString(secret)} {
					assert.NotContains(t, content, spelling, "%s holds a secret", place)
				}
			}
			hash := sha256.Sum256(secret)
			requireEnded(t, api, stem+base64.RawURLEncoding.EncodeToString(hash[:]))
		}
	})
}
