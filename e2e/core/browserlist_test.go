package core

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// answerList sends a list, and sends each item that got a 503 again by itself, as an adapter does.
func answerList[T any](api harness.API, path string, items ...any) []T {
	var results []T
	for i, text := range harness.Decode[struct{ Results []json.RawMessage }](api.Post(path, listOf(items...)), 200).Results {
		var result T
		if _ = json.Unmarshal(text, &result); len(items) > 1 && strings.Contains(string(text), `"store_unavailable"`) {
			result = answerList[T](api, path, items[i])[0]
		}
		results = append(results, result)
	}
	return results
}

func TestOneBadItemFailsAlone(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	raw := func(fields string) json.RawMessage {
		return json.RawMessage(`{"nonce": "a nonce of twenty-two characters", "intent": "save", ` + fields + `}`)
	}
	bad := []struct {
		item   any
		status int
		cause  string
	}{
		{7, 422, "expected object"}, {nil, 422, "expected object"}, {object{}, 422, "intent"},
		{intent("delete", nil), 422, "item.intent"}, {intent("save", object{"nonce": "short"}), 422, "item.nonce"},
		{intent("save", object{"userid": "a"}), 422, "item.userid"}, {intent("login", nil), 422, "needs userId"},
		{intent("login", object{"userId": "shop\x1falice"}), 422, "control character"},
		{intent("login", object{"userId": "alice", "policy": "nope"}), 422, "no policy"},
		{intent("login", object{"userId": "alice", "authMethods": []string{"a b"}}), 422, "authMethods[0]"},
		{intent("login", object{"userId": "alice", "upstream": object{"issuer": "a"}}), 422, "subject, sid or both"},
		{intent("save", object{"authMethods": []string{"otp"}}), 422, "login or renew"},
		{intent("save", object{"visit": "forged"}), 422, "visit"},
		{intent("save", object{"set": object{"a": strings.Repeat("x", 66_000)}}), 413, "64 KiB"},
		{raw(`"set": {"a": "\ud800"}`), 400, "surrogate"}, {raw(`"set": {"a": 1, "a": 2}`), 400, "repeats a key"},
	}
	var items []any
	for _, c := range bad {
		items = append(items, c.item, intent("login", alice))
	}
	// What a browser can send must not keep it from logging in.
	items = append(items, json.RawMessage(`{"nonce": "a nonce of twenty-two characters", "intent": "login", "userId": "alice",
		"cookies": ["\ud800", ""], "set": [], "client": {"userAgent": "\ud800`+strings.Repeat("é", 9000)+`"}}`))

	results := answerList[committed](api, commitPath, items...)
	for i, c := range bad {
		if failure := results[2*i].Error; assert.NotNil(t, failure, c.cause) {
			assert.Equal(t, c.status, failure.Status, c.cause)
			assert.Contains(t, failure.Detail, c.cause)
		}
		assert.Equal(t, "saved", results[2*i+1].Outcome)
	}
	assert.Len(t, results[2*len(bad)].Session.Client.UserAgent, 511)
	assert.Len(t, api.Sessions("alice"), len(bad)+1)
}

func TestAListHasALimit(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	for path, item := range map[string]any{readPath: object{}, commitPath: intent("login", alice)} {
		assert.Contains(t, api.Post(path, listOf(slices.Repeat([]any{item}, 65)...)).WantProblem(413, "too_large").Detail, "64 items")
		api.Post(path, listOf(object{"cookies": []string{strings.Repeat("x", 128<<10)}})).WantProblem(413, "too_large")
		for _, body := range []string{"", `{"items": []}`, `{"items": {}}`, `{"items": [{}], "more": 1}`, `{"items": [{}]`, `{"items": [{}]} {}`} {
			assert.Contains(t, api.Post(path, body).WantInvalid().Detail, "items")
		}
	}
	assert.Empty(t, api.Sessions("alice"))
	assert.Len(t, answerList[view](api, readPath, slices.Repeat([]any{object{}}, 64)...), 64)
}

func TestASilentShardDoesNotHoldUpItsList(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Topology: redistest.Cluster})
	store := harness.NewStore(t, server)
	api, frozen := store.API(), server.Primaries(t)[0]
	var items []any
	var onFrozen []bool
	for i := range 24 {
		grant := api.Login(object{"userId": user(i)})
		items = append(items, object{"cookies": []string{grant.Token}})
		onFrozen = append(onFrozen, frozen.Client.Exists(t.Context(), store.Keys("s:" + grant.Session.ID)[0]).Val() == 1)
	}
	require.Contains(t, onFrozen, true)
	require.Contains(t, onFrozen, false)
	frozen.Freeze()
	defer frozen.Thaw()

	// The wording shows that the list did not wait for Redis's time-out.
	harness.Eventually(t, func(c *assert.CollectT) {
		for i, result := range harness.Decode[struct{ Results []view }](api.Post(readPath, listOf(items...)), 200).Results {
			if !onFrozen[i] {
				assert.Equal(c, "user", result.State)
			} else if assert.NotNil(c, result.Error) {
				assert.Contains(c, result.Error.Detail, "longer than the rest of its list")
			}
		}
	})
}
