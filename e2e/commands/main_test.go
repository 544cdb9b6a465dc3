// Package commands_test runs sojourn's one-shot commands as a user would.
package commands_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestMain(m *testing.M) { harness.Main(m) }

var alice, bob = harness.Object{"userId": "alice"}, harness.Object{"userId": "bob"}

func sharedStore(t *testing.T) *harness.Store {
	t.Helper()
	return harness.NewStore(t, redistest.Shared(t, redistest.Standalone))
}

func ownStore(t *testing.T, options redistest.Options) *harness.Store {
	t.Helper()
	return harness.NewStore(t, redistest.Start(t, options))
}

// run requires that a command ends with the exit code.
func run(t *testing.T, store *harness.Store, exitCode int, args ...string) *harness.Process {
	t.Helper()
	p := store.Start(args...)
	require.Equal(t, exitCode, p.Wait(), "sojourn %v\n%s%s", args, p.Output(), p.Log())
	return p
}

func TestAMistakeIsOneSentenceAndChangesNothing(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	api := store.API()
	token, nowhere := api.Login(alice).Token, "redis://:hunter2@"+harness.ReserveAddr(t)
	readOnly := harness.File(t, "- {name: report, key: hunter2, scopes: [read, validate]}")

	for cause, args := range map[string][]string{
		"either --user ID or --everyone":   {"revoke"},
		"say whose sessions":               {"revoke", "--user", "alice", "--everyone", "--yes"},
		"add --yes":                        {"revoke", "--everyone"},
		"--user: userId is empty":          {"revoke", "--user", ""},
		"begins or ends with a space":      {"revoke", "--user", "alice "},
		"neither a command nor a flag":     {"revoke", "--user", "alice", "bob"},
		`no store with the key prefix "x"`: {"revoke", "--user", "alice", "--key-prefix", "x"},
		"it has 16 partitions, not 8":      {"revoke", "--user", "alice", "--partitions", "8"},
		"--realm is given twice":           {"revoke", "--user", "alice", "--realm", "staff", "--realm", "default"},
		"--yes is given twice":             {"revoke", "--everyone", "--yes=false", "--yes"},
		"--rate is given twice":            {"doctor", "--rate", "100", "--rate", "200"},
		"--api-key is given twice":         {"smoke", "--api-key", "hunter2-old", "--api-key", "hunter2-new"},
		"--keyspace is given twice":        {"spring", "audit", "--keyspace", "a", "--keyspace", "b"},
		"cannot reach Redis":               {"revoke", "--user", "alice", "--redis-url", nowhere},
		"the key prefix must be":           {"doctor", "--key-prefix", "a*"},
		"--rate must be":                   {"doctor", "--rate", "0"},
		"must begin with redis://":         {"doctor", "--redis-url", "app:hunter2@cache"},
		"--keyspace must be":               {"spring", "audit"},
		"--settle must be":                 {"spring", "audit", "--keyspace", "session", "--settle", "soon"},
		"with --url":                       {"smoke"},
		"must look like http://":           {"smoke", "--url", "localhost:8080"},
		"needs a key":                      {"smoke", "--url", api.Base, "--api-key", ""},
		"both the scopes":                  {"smoke", "--url", api.Base, "--api-key", "", "--api-keys-file", readOnly},
		"the API said 401 unauthorized":    {"smoke", "--url", api.Base, "--api-key", "hunter2"},
		"connection refused":               {"smoke", "--url", "http://me:hunter2@" + harness.ReserveAddr(t)},
	} {
		refusal := store.Start(args...).Refusal()
		assert.Contains(t, refusal, cause)
		assert.NotContains(t, refusal, "hunter2")
	}
	run(t, store, 0, "revoke", "--user", "bob", "--rate", "100", "--rate", "100") // the same value twice drops nothing
	api.Validate(token).Want(200)
	assert.Empty(t, store.Redis.Keys(t, "x:*"))
}
