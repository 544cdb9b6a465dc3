package commands_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// e2e/spring runs the audit against a real Spring application.
func TestTheAuditFailsOnlyWhileFindingsAreLeft(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	keyspace, redis := store.Prefix, store.Redis.Client
	for key, member := range map[string]string{"": "hunter2", ":userId:alice": "hunter2", ":hunter2:idx": keyspace + ":userId:alice"} {
		require.NoError(t, redis.SAdd(t.Context(), keyspace+key, member).Err())
	}
	audit := auditOf(keyspace)

	found := run(t, store, 1, audit...)
	assert.Contains(t, found.Output(), "Findings left: 3. --fix removes 3 of them.")
	assert.NotContains(t, found.Output()+found.Log(), "hunter2")
	assert.Contains(t, run(t, store, 0, append(audit, "--fix", "--json")...).Output(), `"removed": 1`)
	assert.Empty(t, store.Redis.Keys(t, keyspace+"*"))
	assert.Contains(t, run(t, store, 1, audit...).Log(), "check --keyspace")
}

func TestTheAuditNamesABadFlag(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	assert.Contains(t, run(t, store, 1, auditOf("")...).Log(), "--keyspace must be")
	for flag, value := range map[string]string{"--rate": "0", "--settle": "0s", "--index": "k:userId"} {
		assert.Contains(t, run(t, store, 1, "spring", "audit", "--keyspace", store.Prefix, flag, value).Log(), flag+" must be")
	}
}

func auditOf(keyspace string, flags ...string) []string {
	return append([]string{"spring", "audit", "--keyspace", keyspace, "--settle", "10ms"}, flags...)
}

func write(t *testing.T, store *harness.Store, command, suffix string, args ...any) {
	t.Helper()
	require.NoError(t, store.Redis.Client.Do(t.Context(), append([]any{command, store.Prefix + suffix}, args...)...).Err())
}

func TestALoneIDSetIsNoSuccessUntilItIsVouchedFor(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	write(t, store, "sadd", "", "a", "b")

	refused := run(t, store, 1, auditOf(store.Prefix, "--fix")...)
	assert.Contains(t, refused.Log(), "run again with --id-set")
	assert.NotContains(t, refused.Output(), "Findings left: 0")
	assert.Len(t, store.Redis.Keys(t, store.Prefix+"*"), 1)

	run(t, store, 0, auditOf(store.Prefix, "--fix", "--id-set")...)
	assert.Empty(t, store.Redis.Keys(t, store.Prefix+"*"))
}

func TestTheAuditNamesSpringSessionAndAsksBeforeDeletingMostOfIt(t *testing.T) {
	t.Parallel()
	store := sharedStore(t)
	namespace := store.Prefix + ":session"
	write(t, store, "hset", ":session:sessions:hunter2", "lastAccessedTime", 1)

	assert.Contains(t, run(t, store, 1, auditOf(store.Prefix)...).Log(), `Run again with --keyspace "`+namespace+`"`)
	refused := run(t, store, 1, auditOf(namespace, "--fix")...)
	assert.Contains(t, refused.Output(), "of Spring Session")
	assert.Contains(t, refused.Log(), "run again with --many-halves")
	assert.NotContains(t, refused.Output()+refused.Log(), "hunter2")
	assert.Len(t, store.Redis.Keys(t, namespace+"*"), 1)

	run(t, store, 0, auditOf(namespace, "--fix", "--many-halves")...)
	assert.Empty(t, store.Redis.Keys(t, namespace+"*"))
}
