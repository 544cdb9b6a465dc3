package commands_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0"

func runJSON[T any](t *testing.T, store *harness.Store, args ...string) (answer T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(run(t, store, 0, append(args, "--json")...).Output()), &answer))
	return answer
}

type lockList struct {
	Locks []struct {
		UserID, Reason      string
		LockedAt, ExpiresAt time.Time
	}
}

func TestSupportLooksLocksAndUnlocksFromATerminal(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		grant := api.Login(harness.Object{
			"userId": "alice", "authMethods": []string{"pwd"}, "attributes": harness.Object{"card": "hunter2"},
			"client": harness.Object{"ip": "203.0.113.7", "userAgent": firefox},
		})
		assert.Regexp(t, `^SESSION +DEVICE +ADDRESS +METHOD +SIGNED IN +LAST USED\n`+grant.Session.ID+` +Firefox on Linux +203.0.113.7 +password +20`,
			run(t, store, 0, "sessions", "--user", "alice").Output())
		for _, command := range []string{"sessions", "history"} {
			hidden := run(t, store, 0, command, "--user", "alice", "--json").Output()
			assert.Contains(t, hidden, `"card"`)
			assert.NotContains(t, hidden, "hunter2")
		}
		assert.Equal(t, api.Sessions("alice"), runJSON[harness.Page](t, store, "sessions", "--user", "alice", "--values").Sessions)

		locked := run(t, store, 0, "lock", "--user", "alice", "--user", "bob", "--duration", "1h", "--note", "ticket 7", "--operator", "ann")
		assert.Regexp(t, `^alice: locked until 20.* Ended 1 session.\nbob: locked until 20.* Ended 0 sessions.\n$`, locked.Output())
		assert.Contains(t, locked.Log(), "the 2nd --user", "bob is unknown, which may be a mistake")
		api.Create(alice).WantProblem(403, "user_locked")
		locks := runJSON[lockList](t, store, "locks")
		assert.Equal(t, harness.Decode[lockList](api.Get("/v1/locks"), 200), locks)
		require.Len(t, locks.Locks, 2)
		assert.Equal(t, time.Hour, locks.Locks[0].ExpiresAt.Sub(locks.Locks[0].LockedAt))
		assert.Regexp(t, `\nalice +20.* ticket 7\n`, run(t, store, 0, "locks").Output())

		assert.Equal(t, "alice: unlocked.\nbob: unlocked.\n", run(t, store, 0, "unlock", "--user", "alice", "--user", "bob", "--user", "bob").Output())
		assert.Equal(t, "alice: was not locked.\n", run(t, store, 0, "unlock", "--user", "alice").Output())
		assert.Equal(t, "Nobody is locked in the realm default.\n", run(t, store, 0, "locks").Output())
		api.Login(alice)
		run(t, store, 0, "revoke", "--user", "alice", "--note", "new password", "--operator", "ben")

		assert.Regexp(t, `(?s)Signed in with password\..*Locked for 1 hour by ann through sojourn lock\. “ticket 7”.*Unlocked by sojourn unlock\.`+
			`.*Session ended by ben through sojourn revoke\. “new password”\nNothing is missing since 20`, run(t, store, 0, "history", "--user", "alice").Output())
		assert.Equal(t, api.History("alice"), runJSON[harness.Page](t, store, "history", "--user", "alice", "--values").Events)
	})
}

func TestEraseReturnsOnlyOnceRedisHasDroppedTheData(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api := store.API()
	visitor := api.Login(harness.Object{"attributes": harness.Object{"cart": "hunter2"}})
	api.Login(harness.Object{"userId": "alice", "replaces": visitor.Token, "client": harness.Object{"userAgent": "hunter2"}})
	api.Login(harness.Object{"userId": "bob", "attributes": harness.Object{"cart": "kept-for-bob"}})
	api.Stop() // so that nothing else can finish the erasure

	assert.Equal(t, "alice: erased. Ended 1 session.\n", run(t, store, 0, "erase", "--user", "alice", "--yes").Output())
	var logs string
	for _, key := range store.Keys("log") {
		entries, err := store.Redis.Nodes()[0].Client.XRange(t.Context(), key, "-", "+").Result()
		require.NoError(t, err)
		logs += fmt.Sprint(entries)
	}
	assert.NotContains(t, logs, "hunter2")
	assert.Contains(t, logs, "kept-for-bob")
	assert.Contains(t, logs, "user.erased")
}

func TestSupportCommandsKeepToTheirRealm(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	store.Key = ""
	const shopKey, staffKey = "the-key-of-the-shop-0123456789", "the-key-of-the-staff-0123456789"
	api := store.API("--api-keys-file", harness.File(t, fmt.Sprintf(
		"- {name: shop, realm: default, key: %s, scopes: [write, validate]}\n- {name: desk, realm: staff, key: %s, scopes: [write, validate]}", shopKey, staffKey)))
	shop, staff := api.WithKey(shopKey), api.WithKey(staffKey)
	customer, employee := shop.Login(alice), staff.Login(alice)

	listed := runJSON[harness.Page](t, store, "sessions", "--user", "alice", "--realm", "staff").Sessions
	require.Len(t, listed, 1)
	assert.Equal(t, employee.Session.ID, listed[0].ID)
	run(t, store, 0, "lock", "--user", "alice", "--realm", "staff")
	run(t, store, 0, "erase", "--user", "alice", "--realm", "staff", "--yes")
	run(t, store, 0, "unlock", "--user", "alice")

	shop.Validate(customer.Token).Want(200)
	staff.Create(alice).WantProblem(403, "user_locked")
	assert.Empty(t, runJSON[lockList](t, store, "locks").Locks)
	assert.Len(t, runJSON[harness.Page](t, store, "history", "--user", "alice").Events, 1)
}

func TestUsersTextCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api := store.API()
	const user, hostile = "mal\u202elory", "a\x1b[2J\u009b31m\r\nforged\trow\u202e"
	api.Login(harness.Object{"userId": user, "client": harness.Object{"ip": hostile, "userAgent": hostile}})
	printed := run(t, store, 0, "sessions", "--user", user).Output()
	printed += run(t, store, 0, "lock", "--user", user, "--note", hostile).Output()
	printed += run(t, store, 0, "locks").Output() + run(t, store, 0, "history", "--user", user).Output()

	assert.Equal(t, 2+1+2+5, strings.Count(printed, "\n"), printed)
	assert.NotContains(t, printed, "\nforged")
	assert.False(t, strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }), "%q", printed)
}

func TestAMistakeInASupportCommandChangesNothing(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api := store.API()
	token := api.Login(alice).Token
	for cause, args := range map[string][]string{
		"say which user":              {"lock"},
		"name a user with --user ID":  {"sessions", "alice"},
		"--user must be given once":   {"history", "--user", "alice", "--user", "bob"},
		"add --yes":                   {"erase", "--user", "alice"},
		"begins or ends with a space": {"erase", "--yes", "--user", "alice "},
		"looks like a list":           {"erase", "--yes", "--user", "alice", "--user", "alice,bob"},
		"is a session's token":        {"lock", "--user", token},
		"no session or event of the":  {"locks", "--realm", "typo"},
		"written like 90s":            {"lock", "--user", "alice", "--duration", "15"},
		"--duration must be":          {"lock", "--user", "alice", "--duration", ""},
		"400 days at most":            {"lock", "--user", "alice", "--duration", "401d"},
		"--note is longer":            {"lock", "--user", "alice", "--note", strings.Repeat("x", 1025)},
		"--operator must be one line": {"unlock", "--user", "alice", "--operator", "a\nb"},
		"along with --json":           {"sessions", "--user", "alice", "--values"},
		"cannot carry them":           {"revoke", "--everyone", "--yes", "--note", "breach"},
	} {
		refusal := store.Start(args...).Refusal()
		assert.Contains(t, refusal, cause)
		assert.NotContains(t, refusal, token)
	}
	assert.Len(t, api.History("alice"), 1)
}
