package lua_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/lua"
)

func TestEveryFileIsAScriptThatRedisKnowsByItsSHA(t *testing.T) {
	t.Parallel()
	client := redistest.Shared(t, redistest.Standalone).Client
	files, err := filepath.Glob("*.lua")
	require.NoError(t, err)
	var loaded []string
	for _, script := range lua.All() {
		loaded = append(loaded, script.Name+".lua")
		sha, err := client.ScriptLoad(t.Context(), script.Source).Result()
		require.NoError(t, err, script.Name)
		assert.Equal(t, sha, script.SHA)
		assert.NotContains(t, script.Source, "require(", script.Name)
		assert.NotContains(t, script.Source, "cjson", "%s: it rounds numbers and turns [] into {}", script.Name)
	}
	assert.ElementsMatch(t, files, loaded)
}

// A script without a shebang would start, and fail at its first write.
func TestFullMemoryRefusesOnlyWhatAddsDataAndBeforeTheyStart(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, redistest.Options{Config: []string{"maxmemory 1"}}).Client
	var refused []string
	for _, script := range lua.All() {
		shebang, _, _ := strings.Cut(script.Source, "\n")
		err := client.Eval(t.Context(), shebang+"\nreturn 1", nil).Err()
		if redis.IsOOMError(err) {
			refused = append(refused, script.Name)
		} else {
			require.NoError(t, err, script.Name)
		}
	}
	assert.Equal(t, []string{"claim", "create", "finish", "link_upstream", "patch", "renew", "swap_record"}, refused)
	assert.NoError(t, client.Eval(t.Context(), "#!lua flags=allow-oom\nreturn redis.call('SET', 'a', 'b')", nil).Err())
}

func TestTheProbeRunsEveryCommandOfTheScripts(t *testing.T) {
	t.Parallel()
	command := regexp.MustCompile(`(?:redis\.p?call|fetch)\("(\w+)"`)
	for _, script := range lua.All() {
		for _, use := range command.FindAllStringSubmatch(script.Source, -1) {
			if use[1] == "PUBLISH" { // it takes a channel, so script.Prove tries it
				continue
			}
			assert.Contains(t, lua.Load("probe").Source, `{ "`+use[1]+`"`, "%s uses it", script.Name)
		}
	}
}
