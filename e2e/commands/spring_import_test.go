package commands_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// move is a repository, written as Spring Data Redis writes it, and an API. e2e/spring moves a real application.
type move struct {
	t        *testing.T
	old      *harness.Store // only its Redis and its prefix, which is the keyspace
	api      harness.API
	sessions *harness.Store
}

func newMove(t *testing.T, topology redistest.Topology) move {
	t.Helper()
	sessions := sharedStore(t)
	return move{t, harness.NewStore(t, redistest.Shared(t, topology)), sessions.API(), sessions}
}

// cookie is an id of a usable length. Every id of these tests holds "hunter2", which no output may.
func cookie(name string) string { return "hunter2-0123456789-" + name }

func (m move) save(id, user string, seconds int, fields ...any) {
	m.t.Helper()
	write(m.t, m.old, "hset", ":"+id, append([]any{"_class", "com.example.Session", "id", id}, fields...)...)
	write(m.t, m.old, "sadd", "", id)
	if user != "" {
		write(m.t, m.old, "hset", ":"+id, "userId", user)
		write(m.t, m.old, "sadd", ":userId:"+user, id)
		write(m.t, m.old, "sadd", ":"+id+":idx", m.old.Prefix+":userId:"+user)
	}
	if seconds > 0 {
		write(m.t, m.old, "expire", ":"+id, seconds)
		write(m.t, m.old, "hset", ":"+id+":phantom", "_class", "com.example.Session", "id", id, "userId", user)
	}
}

func (m move) exists(id string) bool {
	n, err := m.old.Redis.Client.Exists(m.t.Context(), m.old.Prefix+":"+id).Result()
	require.NoError(m.t, err)
	return n == 1
}

func (m move) run(exitCode int, flags ...string) string {
	m.t.Helper()
	args := []string{"spring", "import"}
	for flag, value := range map[string]string{"--keyspace": m.old.Prefix, "--user-field": "userId", "--url": m.api.Base, "--api-key": m.sessions.Key} {
		if !slices.Contains(flags, flag) {
			args = append(args, flag, value)
		}
	}
	p := run(m.t, m.old, exitCode, append(args, flags...)...)
	assert.NotContains(m.t, p.Output()+p.Log(), "hunter2")
	return p.Output() + p.Log()
}

func (m move) counts(exitCode int, flags ...string) map[string]int {
	m.t.Helper()
	var report struct {
		Outcomes []struct {
			Outcome string
			Count   int
		}
	}
	require.NoError(m.t, json.NewDecoder(strings.NewReader(m.run(exitCode, append(flags, "--json")...))).Decode(&report))
	counts := map[string]int{}
	for _, o := range report.Outcomes {
		if o.Count > 0 {
			counts[o.Outcome] = o.Count
		}
	}
	return counts
}

func TestAnImportTakesLiveEntitiesAndNothingElse(t *testing.T) {
	t.Parallel()
	m := newMove(t, redistest.Cluster)
	m.save(cookie("alice"), "alice", 600, "client.ip", "203.0.113.7", "client.os", "Linux", "roles.[0]", "a", "roles.[1]", "<b>",
		"prefs.[a.b]", "5", "prefs.[a.b]._class", "java.lang.Integer", "cart.[0].sku", "x", "sparse.[1]", "y", "blob", "\xac\xed\x00")
	m.save(cookie("long"), "bob", 86400)
	m.save(cookie("forever"), "bob", 0)
	m.save(cookie("visitor"), "", 600)
	m.save(cookie("expired"), "carol", 600)
	write(t, m.old, "del", ":"+cookie("expired"))
	write(t, m.old, "hset", ":"+cookie("half"), "client.os", "Linux")
	write(t, m.old, "hset", ":"+cookie("half-with-user"), "userId", "carol")
	write(t, m.old, "hset", ":"+cookie("saved-half"), "_class", "com.example.Session", "id", cookie("saved-half"))
	write(t, m.old, "hset", ":admin:"+cookie("nested"), "_class", "com.example.Admin", "userId", "root")
	write(t, m.old, "sadd", ":admin", cookie("nested"))

	want := map[string]int{"imported": 4, "half": 3, "unrecognised": 1}
	assert.Equal(t, want, m.counts(0, "--dry-run", "--remove"))
	assert.Contains(t, m.run(0, "--dry-run", "--url", ""), "Sessions without a user: 1. Most sessions of one user: 2.")
	assert.Empty(t, m.sessions.Leftovers())
	assert.Equal(t, want, m.counts(0, "--ip-field", "client.ip"))

	alice := m.api.Peek(cookie("alice")).Session()
	assert.Equal(t, "alice", alice.UserID)
	assert.Equal(t, "203.0.113.7", alice.Client.IP)
	assert.InDelta(t, 570, alice.IdleTimeoutSeconds, 30)
	assert.Equal(t, harness.Attributes{
		"client": `{"os":"Linux"}`, "roles": `["a","<b>"]`, "prefs": `{"a.b":"5"}`, "cart": `[{"sku":"x"}]`,
		"sparse": `{"1":"y"}`, "blob": `{"base64":"rO0A"}`,
	}, alice.Attributes)
	assert.InDelta(t, 86400-60, m.api.Peek(cookie("long")).Session().IdleTimeoutSeconds, 60)
	assert.Equal(t, 1800, m.api.Peek(cookie("forever")).Session().IdleTimeoutSeconds)
	assert.Empty(t, m.api.Peek(cookie("visitor")).Session().UserID)
	for _, dead := range []string{"expired", "half", "half-with-user", "saved-half", "nested"} {
		m.api.Peek(cookie(dead)).Want(http.StatusNotFound)
	}

	m.api.Logout(cookie("long")).Want(http.StatusNoContent)
	assert.Equal(t, map[string]int{"already_imported": 3, "ended": 1, "half": 3, "unrecognised": 1}, m.counts(0))
	m.api.Peek(cookie("long")).Want(http.StatusNotFound)
	assert.False(t, m.exists(cookie("long")))
	assert.True(t, m.exists(cookie("alice")))

	m.run(0, "--remove")
	assert.Empty(t, m.old.Redis.Keys(t, m.old.Prefix+":*alice*"))
	assert.Equal(t, []string{cookie("expired")}, m.old.Redis.Client.SMembers(t.Context(), m.old.Prefix).Val())
	assert.Contains(t, m.run(1), "no live entity")
}

func TestAnImportNamesWhatItLeavesBehindWithoutItsID(t *testing.T) {
	t.Parallel()
	m := newMove(t, redistest.Standalone)
	m.api.Put("/v1/policies/one", harness.Object{"maxSessionsPerUser": 1, "onLimit": "reject"}).Want(http.StatusOK)
	m.api.Put(harness.UserPath("locked")+"/lock", harness.Object{}).Want(http.StatusOK)
	m.api.Import(harness.Object{"token": cookie("taken"), "userId": "other"}).Want(http.StatusCreated)
	for id, user := range map[string]string{
		"hunter2": "short", cookie("a;b"): "unsafe", cookie("locked"): "locked", cookie("1"): "twice", cookie("2"): "twice",
		cookie("space"): "space ", cookie("taken"): "taken", cookie("self"): cookie("self"),
	} {
		m.save(id, user, 600)
	}
	m.save(cookie("large"), "large", 600, "text", strings.Repeat("x", 70_000))

	assert.Equal(t, map[string]int{"imported": 1, "user_locked": 1, "unusable_id": 2, "session_limit": 1, "refused": 4}, m.counts(1, "--policy", "one"))
	m.api.Delete(harness.UserPath("locked") + "/lock").Want(http.StatusNoContent)
	output := m.run(1, "--policy", "one")
	for _, text := range []string{`"short": its id has 7 bytes`, `"unsafe": its id`, `"large": the session's attributes would exceed`, `"twice"`, "left behind: 7"} {
		assert.Contains(t, output, text)
	}
	m.api.Peek(cookie("locked")).Want(http.StatusNotFound)
	assert.True(t, m.exists(cookie("large")))
}

func TestAnImportAfterTheAbsoluteDeadlineRevivesNothing(t *testing.T) {
	t.Parallel()
	m := newMove(t, redistest.Standalone)
	m.api.Put("/v1/policies/brief", harness.Object{"idleTimeoutSeconds": 6, "absoluteTimeoutSeconds": 6}).Want(http.StatusOK)
	m.save(cookie("forever"), "alice", 0)
	m.save(cookie("long"), "alice", 86400)

	assert.Equal(t, map[string]int{"imported": 2}, m.counts(0, "--policy", "brief"))
	m.sessions.AwaitTime(m.sessions.Now().Add(6 * time.Second))
	assert.Empty(t, m.counts(1, "--policy", "brief"))
	assert.Empty(t, m.api.Sessions("alice"))
}

func TestAnImportKeepsTheTimeOfLogin(t *testing.T) {
	t.Parallel()
	m := newMove(t, redistest.Standalone)
	login := time.Now().Add(-time.Hour).Truncate(time.Minute).UTC()
	paris := login.In(time.FixedZone("", 3600))
	forms := []any{login.UnixMilli(), login.Unix(), login.Format(time.RFC3339Nano), paris.Format("2006-01-02T15:04Z07:00") + "[Europe/Paris]"}
	for i, form := range forms {
		m.save(cookie(fmt.Sprint(i)), "alice", 600, "at", form, "theme", "dark")
	}
	m.save(cookie("old"), "bob", 600, "at", login.Add(-24*time.Hour).UnixMilli())
	m.save(cookie("local"), "bob", 600, "at", "2020-01-01T10:00:00")

	counts := m.counts(1, "--created-field", "at", "--full-idle-timeout", "--attribute-prefix", "spring:")
	assert.Equal(t, map[string]int{"imported": len(forms), "ended": 1, "refused": 1}, counts)
	for _, session := range m.api.Sessions("alice") {
		assert.WithinDuration(t, login, session.CreatedAt, 0)
		assert.Equal(t, 1800, session.IdleTimeoutSeconds)
		assert.Equal(t, harness.Attributes{"spring:theme": `"dark"`}, session.Attributes)
	}
	assert.True(t, m.exists(cookie("old")), "a longer policy could still take it")
}

func TestAnImportKeepsToItsRate(t *testing.T) {
	t.Parallel()
	m := newMove(t, redistest.Standalone)
	for i := range 9 {
		m.save(cookie(fmt.Sprint(i)), "alice", 600)
	}
	began := time.Now()
	assert.Equal(t, map[string]int{"imported": 9}, m.counts(0, "--rate", "4"))
	assert.GreaterOrEqual(t, time.Since(began), 2*time.Second)
}

func TestAMistakenImportChangesNothing(t *testing.T) {
	t.Parallel()
	m := newMove(t, redistest.Standalone)
	m.save(cookie("alice"), "alice", 600)
	write(t, m.old, "hset", "-boot:sessions:"+cookie("bob"), "creationTime", 1)

	for cause, flags := range map[string][]string{
		`no entity has the field "userid"; their fields are ["_class" "id" "userId"]`: {"--user-field", "userid"},

		`no entity has the field "at"`: {"--created-field", "at"},
		"--user-field must be":         {"--user-field", ""},
		"--rate must be":               {"--rate", "0"},
		"with --url":                   {"--url", ""},
		"cannot reach the API":         {"--url", "http://" + harness.ReserveAddr(t)},
		"401 unauthorized":             {"--api-key", "hunter2"},
		"unknown_policy":               {"--policy", "none"},
		"check --keyspace":             {"--keyspace", m.old.Prefix + ":"},
		"sojourn.move-over":            {"--keyspace", m.old.Prefix + "-boot"},
	} {
		assert.Contains(t, m.run(1, append(flags, "--remove")...), cause)
	}
	assert.True(t, m.exists(cookie("alice")))
	assert.Empty(t, m.sessions.Leftovers())
}
