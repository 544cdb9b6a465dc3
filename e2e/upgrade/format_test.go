//go:build upgrade

package upgrade_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// releasedStore returns an empty store that starts the released binary. Its Redis is ready for the upgrade.
func releasedStore(t *testing.T, topology redistest.Topology) *harness.Store {
	t.Helper()
	store := storeWithReleasedACL(t, topology)
	extendACL(t, store)
	return store
}

// extendACL adds the rights that the changelog names.
func extendACL(t *testing.T, store *harness.Store) {
	t.Helper()
	changelog := manual.Read(t, "../../CHANGELOG.md")
	step := regexp.MustCompile("A Redis ACL . Add `(.+?)` and the channel `(.+?)`").FindStringSubmatch(string(changelog))
	require.NotNil(t, step)
	onEveryNode(t, store.Redis, "ACL SETUSER sojourn "+step[1]+" "+strings.Replace(step[2], "<prefix>", store.Prefix, 1))
}

func onEveryNode(t *testing.T, redis *redistest.Server, command string) {
	t.Helper()
	var words []any
	for word := range strings.FieldsSeq(command) {
		words = append(words, word)
	}
	for _, node := range redis.Nodes() {
		require.NoError(t, node.Client.Do(t.Context(), words...).Err())
	}
}

// storeWithReleasedACL returns an empty store that starts the released binary, with only the rights that the release documents.
func storeWithReleasedACL(t *testing.T, topology redistest.Topology) *harness.Store {
	t.Helper()
	redis := redistest.Start(t, redistest.Options{Topology: topology, Password: "root", Config: []string{"notify-keyspace-events Exe"}})
	onEveryNode(t, redis, manual.Read(t, released(t, "docs/security.md")).Blocks(t, "redis")[0])
	store := harness.NewStore(t, redis)
	store.Prefix, store.URL = "sojourn", redis.URLAs("sojourn", "PASSWORD")
	store.Binary, store.Env = releasedProgram(t, "sojourn"), []string{"SOJOURN_SCAN_INTERVAL=1s"}
	return store
}

func storedFormat(t *testing.T, store *harness.Store) string {
	t.Helper()
	format, err := store.Redis.Client.HGet(t.Context(), store.Prefix+":{meta}:meta", "format").Result()
	require.NoError(t, err)
	return format
}

// requireFormatRefusal requires that a released process ends, and says why.
func requireFormatRefusal(t *testing.T, process *harness.Process) {
	t.Helper()
	require.Positive(t, process.Wait())
	require.Contains(t, process.Output()+process.Log(), "it has format version 2 and this release reads version 1, so upgrade Sojourn")
}

func TestTheReleaseRefusesARaisedStore(t *testing.T) {
	t.Parallel()
	store := releasedStore(t, redistest.Standalone)
	api, janitor := store.API(), store.Janitor()
	grant := api.Login(harness.Object{"userId": "alice"})
	api.Replace(harness.Binary(t))

	requireFormatRefusal(t, janitor)
	for _, command := range []string{"api", "janitor", "doctor --fix", "revoke --user alice", "revoke --everyone --yes"} {
		requireFormatRefusal(t, store.Start(strings.Fields(command)...))
	}
	assert.Equal(t, "2", storedFormat(t, store))
	api.Validate(grant.Token).Want(http.StatusOK)
}

func TestTheReleaseServesOnUntilTheACLIsExtended(t *testing.T) {
	t.Parallel()
	store := storeWithReleasedACL(t, redistest.Standalone)
	serving := store.API()
	token := serving.Login(harness.Object{"userId": "alice"}).Token

	store.Binary = harness.Binary(t)
	for _, command := range []string{"api", "janitor"} {
		refused := store.Start(command)
		require.Positive(t, refused.Wait())
		assert.Contains(t, refused.Log(), "give this user the ACL of docs/security.md")
	}
	assert.Equal(t, "1", storedFormat(t, store))
	serving.Validate(token).Want(http.StatusOK)

	extendACL(t, store)
	store.API().Validate(token).Want(http.StatusOK)
}

func TestAnAPIThatCannotStartLeavesTheFormatAlone(t *testing.T) {
	t.Parallel()
	const withoutRealms = `
- {name: shop, key: the-key-of-the-shop-for-this-test, scopes: [validate, write]}
- {name: wiki, key: the-key-of-the-wiki-for-this-test, scopes: [validate, write]}`
	keys, store := harness.File(t, withoutRealms), releasedStore(t, redistest.Standalone)
	serving := store.API("--api-keys-file", keys)
	shop := serving.WithKey("the-key-of-the-shop-for-this-test")
	grant := shop.Login(harness.Object{"userId": "alice"})

	store.Binary = harness.Binary(t)
	for cause, flags := range map[string][]string{
		"realm: default": {"--api-keys-file", keys},
		"partitions":     {"--partitions", "32"},
		"listener":       {"--listen", strings.TrimPrefix(serving.Base, "http://")},
	} {
		assert.Contains(t, store.Start(append([]string{"api"}, flags...)...).Refusal(), cause)
	}
	require.Equal(t, "1", storedFormat(t, store))

	// The upgrade step. The released API does not know the field, and keeps the keys that it has.
	harness.Rewrite(t, keys, strings.ReplaceAll(withoutRealms, "key:", "realm: default, key:"))
	serving.AwaitMetric(1, "sojourn_api_keys_file_bad")
	shop.Validate(grant.Token).Want(http.StatusOK)
	store.API("--api-keys-file", keys).WithKey(shop.Key).Validate(grant.Token).Want(http.StatusOK)
}
