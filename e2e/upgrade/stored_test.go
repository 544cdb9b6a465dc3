//go:build upgrade

package upgrade_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// A storedCase stores something through a released API, and returns the check to run on today's.
type storedCase func(release harness.Client) check

type check func(t *testing.T, today harness.Client)

const otherRealmsKey = "the-key-of-an-application-in-another-realm"

func TestWhatTheReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	binary, store := harness.Binary(t), releasedStore(t, redistest.Standalone)
	release := store.API()
	checks := map[string]check{}
	for name, prepare := range map[string]storedCase{
		"a session": aSession, "a visitor": aVisitor, "a rotated token": aRotatedToken, "imported tokens": importedTokens,
		"repeatable logins": repeatableLogins, "a just-replaced token": aJustReplacedToken, "locks": locks, "a policy": aPolicy,
		"a history": aHistory,
	} {
		checks[name] = prepare(release.Client)
	}

	store.Binary = binary
	today := store.API("--api-keys-file", harness.File(t, "- {name: wiki, realm: staff, key: "+otherRealmsKey+", scopes: [validate, read, write]}"))
	for name, check := range checks {
		t.Run(name, func(t *testing.T) { check(t, today.For(t)) })
	}
	today.Replay() // the events of both formats give each session's state
}

// assertKeeps asserts that today's answer has all that the release's had. It may have further fields.
func assertKeeps(t *testing.T, release, today harness.Response) {
	t.Helper()
	decode := func(answer harness.Response) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(answer.Body))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&value))
		return value
	}
	require.Less(t, release.Status, http.StatusMultipleChoices, "%s", release.Body)
	want := decode(release)
	assert.Equal(t, want, withFieldsOf(want, decode(today.Want(release.Status))))
}

// withFieldsOf removes from a JSON value, at every depth, the fields that model lacks.
func withFieldsOf(model, value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields, _ := model.(map[string]any)
		for name := range value {
			if field, found := fields[name]; found {
				withFieldsOf(field, value[name])
			} else {
				delete(value, name)
			}
		}
	case []any:
		items, _ := model.([]any)
		for i := range min(len(items), len(value)) {
			withFieldsOf(items[i], value[i])
		}
	}
	return value
}

func aSession(release harness.Client) check {
	const user = "zoë {7}:a/b"
	token := release.Login(harness.Object{
		"userId": user, "absoluteTimeoutSeconds": 7200, "client": harness.Object{"ip": "203.0.113.7", "userAgent": strings.Repeat("é", 300)},
		"attributes": json.RawMessage(`{"big": 9007199254740993, "empty": [], "text": "\u0000\u0002ü", "nested": {"a": [{}]}}`),
	}).Token
	release.SetIdleTimeout(token, 900).Want(http.StatusOK)
	shown, listed := release.Peek(token), release.Get(harness.UserPath(user)+"/sessions")
	return func(t *testing.T, today harness.Client) {
		assertKeeps(t, shown, today.Peek(token))
		assertKeeps(t, listed, today.Get(harness.UserPath(user)+"/sessions"))
		assert.Equal(t, "default", harness.Decode[struct{ Realm string }](today.Peek(token), http.StatusOK).Realm)
		stranger := today.WithKey(otherRealmsKey)
		stranger.Peek(token).WantProblem(http.StatusNotFound, "session_not_found")
		assert.Empty(t, stranger.Sessions(user))

		read := today.Post("/v1/browser/read", harness.Object{"items": []harness.Object{{"cookies": []string{token}, "namespace": "express"}}})
		assert.Equal(t, "user", harness.Decode[struct{ Results []struct{ State string } }](read, http.StatusOK).Results[0].State)

		want := shown.Session().WithoutSliding()
		want.Version, want.Attributes["cart"] = want.Version+1, `"tea"`
		patched := today.Patch(token, harness.Object{"cart": "tea"}).Session()
		assert.Equal(t, []any{want.Version, want.Attributes, want.Client, want.AbsoluteExpiresAt, 900},
			[]any{patched.Version, patched.Attributes, patched.Client, patched.AbsoluteExpiresAt, patched.IdleTimeoutSeconds})

		today.Login(harness.Object{"userId": user})
		assert.Equal(t, 2, today.Delete(harness.UserPath(user)+"/sessions").Revoked(), "revoke-all finds both formats")
		today.Peek(token).Want(http.StatusNotFound)
	}
}

func aVisitor(release harness.Client) check {
	visitor := release.Login(harness.Object{"attributes": harness.Object{"cart": "tea"}})
	return func(t *testing.T, today harness.Client) {
		login := today.Login(harness.Object{"userId": "shopper", "replaces": visitor.Token})
		assert.Equal(t, visitor.Session.Attributes, login.Session.Attributes)
		assert.True(t, today.Peek(visitor.Token).Replaced())
	}
}

func aRotatedToken(release harness.Client) check {
	previous, stale := release.Login(harness.Object{"userId": "rotator"}).Token, release.Login(harness.Object{"userId": "rotator"}).Token
	current, successor := release.Rotate(previous, 300).Rotated(), release.Rotate(stale, 0).Rotated().Token
	return func(t *testing.T, today harness.Client) {
		assert.Equal(t, current.Session.ID, today.Peek(previous).Session().ID)
		assert.Equal(t, current.Token, today.Rotate(previous, 300).Rotated().Token, "a repeat within the grace")
		today.Patch(current.Token, harness.Object{"step": 1}).Want(http.StatusOK)
		assert.Equal(t, current.Token, today.Rotate(previous, 300).Rotated().Token, "a repeat after the record was written again")
		next := today.Rotate(current.Token, 300).Rotated().Token
		assert.Equal(t, next, today.Rotate(current.Token, 300).Rotated().Token)
		assert.Equal(t, current.Session.ID, today.Peek(next).Session().ID)
		today.Peek(previous).Want(http.StatusNotFound)

		today.Peek(stale).Want(http.StatusNotFound)
		today.Peek(successor).Want(http.StatusOK)
		today.Logout(stale).Want(http.StatusNoContent) // all that a token can do after its grace
		today.Peek(successor).Want(http.StatusNotFound)
	}
}

func importedTokens(release harness.Client) check {
	const live, rotated, ended = "a-live-token-of-another-system", "a-rotated-token-of-another-system", "an-ended-token-of-another-system"
	body := func(token string) harness.Object { return harness.Object{"token": token, "userId": "immigrant"} }
	for _, token := range []string{live, rotated, ended} {
		release.Import(body(token)).Granted()
	}
	shown, exchanged := release.Peek(live), release.Rotate(rotated, 300).Rotated().Token
	release.Logout(ended).Want(http.StatusNoContent)
	return func(t *testing.T, today harness.Client) {
		assertKeeps(t, shown, today.Peek(live))
		today.WithKey(otherRealmsKey).Peek(live).Want(http.StatusNotFound)
		today.Import(body(live)).Want(http.StatusOK)
		today.Import(harness.Object{"token": live, "userId": "another"}).WantProblem(http.StatusConflict, "token_in_use")
		today.Import(body(ended)).WantProblem(http.StatusConflict, "session_ended")
		assert.Equal(t, exchanged, today.Rotate(rotated, 300).Rotated().Token)
		today.Peek(exchanged).Want(http.StatusOK)
	}
}

func repeatableLogins(release harness.Client) check {
	const liveKey, endedKey, visitorKey = "the-key-of-a-login-that-lives", "the-key-of-a-login-that-ended", "the-key-of-a-visitors-session"
	login := harness.Object{"userId": "repeater", "replaces": release.Login(harness.Object{"attributes": harness.Object{"cart": "tea"}}).Token}
	first, visitor := release.CreateOnce(liveKey, login).Granted(), release.CreateOnce(visitorKey, harness.Object{}).Granted()
	release.Logout(release.CreateOnce(endedKey, login).Granted().Token).Want(http.StatusNoContent)
	return func(t *testing.T, today harness.Client) {
		repeat := today.CreateOnce(liveKey, login).Granted()
		assert.Equal(t, first.Token, repeat.Token)
		assert.Equal(t, first.Session.Attributes, repeat.Session.Attributes)
		assert.Equal(t, visitor.Token, today.CreateOnce(visitorKey, harness.Object{}).Granted().Token)
		today.CreateOnce(endedKey, login).WantProblem(http.StatusConflict, "session_ended")
		assert.Len(t, today.Sessions("repeater"), 1)
	}
}

// The marker lasts for ten seconds, of which the upgrade takes two.
func aJustReplacedToken(release harness.Client) check {
	old := release.Login(harness.Object{"userId": "latecomer"}).Token
	current := release.Login(harness.Object{"userId": "latecomer", "replaces": old}).Token
	return func(t *testing.T, today harness.Client) {
		assert.True(t, today.Peek(old).Replaced())
		assert.False(t, today.WithKey(otherRealmsKey).Peek(old).Replaced())
		today.Peek(current).Want(http.StatusOK)
	}
}

func locks(release harness.Client) check {
	shown := map[string]harness.Response{}
	for user, lock := range map[string]harness.Object{"banned": {"reason": "fraud"}, "paused": {"reason": "reset", "durationSeconds": 600}} {
		release.Put(harness.UserPath(user)+"/lock", lock).Revoked()
		shown[user] = release.Get(harness.UserPath(user) + "/lock")
	}
	return func(t *testing.T, today harness.Client) {
		for user, lock := range shown {
			assertKeeps(t, lock, today.Get(harness.UserPath(user)+"/lock"))
			today.Create(harness.Object{"userId": user}).WantProblem(http.StatusForbidden, "user_locked")
			today.WithKey(otherRealmsKey).Login(harness.Object{"userId": user})
			today.Delete(harness.UserPath(user) + "/lock").Want(http.StatusNoContent)
			today.Login(harness.Object{"userId": user})
		}
	}
}

func aPolicy(release harness.Client) check {
	shown := release.Put("/v1/policies/strict", harness.Object{
		"idleTimeoutSeconds": 600, "absoluteTimeoutSeconds": 3600, "maxSessionsPerUser": 1, "onLimit": "reject",
		"revokeOnTokenReuse": true, "logActivity": true,
	})
	login := harness.Object{"userId": "teller", "policy": "strict"}
	stolen := release.Login(login).Token
	current := release.Rotate(stolen, 0).Rotated().Token
	return func(t *testing.T, today harness.Client) {
		assertKeeps(t, shown, today.Get("/v1/policies/strict"))
		today.Create(login).WantProblem(http.StatusConflict, "session_limit")
		today.Validate(stolen).Want(http.StatusNotFound)
		today.Peek(current).Want(http.StatusNotFound) // the reuse has ended it
		assert.Equal(t, 600, today.Login(login).Session.IdleTimeoutSeconds)
	}
}

// aHistory has every type of event that an API writes.
func aHistory(release harness.Client) check {
	const user = "chronicler"
	token := release.Login(harness.Object{"userId": user, "attributes": harness.Object{"cart": "tea"}, "client": harness.Object{"ip": "::1"}}).Token
	release.Patch(token, harness.Object{"cart": nil, "coupon": 5}).Want(http.StatusOK)
	release.Refresh(token).Want(http.StatusOK)
	release.Login(harness.Object{"userId": user, "replaces": release.Rotate(token, 0).Rotated().Token})
	release.Put(harness.UserPath(user)+"/lock", harness.Object{"reason": "reset", "durationSeconds": 600}).Revoked()
	release.Delete(harness.UserPath(user) + "/lock").Want(http.StatusNoContent)
	shown := release.Get(harness.UserPath(user) + "/events")
	return func(t *testing.T, today harness.Client) {
		assertKeeps(t, shown, today.Get(harness.UserPath(user)+"/events"))
		assert.Len(t, today.History(user), 9)
	}
}
