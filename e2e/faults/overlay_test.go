//go:build faults

package faults

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/lua"
)

// buildWith builds sojourn as if one file read otherwise, and leaves the file as it is.
// The edits are pairs of a passage and its replacement.
//
// Call it before t.Parallel, so that the compiler does not starve a test that is under load.
func buildWith(t *testing.T, file string, edits ...string) string {
	t.Helper()
	return buildWithEach(t, map[string][]string{file: edits})
}

// buildWithEach is buildWith for several files, each with its edits.
func buildWithEach(t *testing.T, edits map[string][]string) string {
	t.Helper()
	replacements := map[string]string{}
	for file := range edits {
		path, err := filepath.Abs(file)
		require.NoError(t, err)
		if edited := editedCopy(t, path, edits[file]); filepath.Ext(file) == ".lua" {
			maps.Copy(replacements, linkedWith(t, file, edited))
		} else {
			replacements[path] = edited
		}
	}
	overlay, err := json.Marshal(harness.Object{"Replace": replacements})
	require.NoError(t, err)
	return harness.Build(t, "-overlay", harness.File(t, string(overlay)))
}

// linkedWith links the scripts again, with an edited copy in place of one Lua file.
// It returns the path of each new script, by the path of the one that it replaces.
func linkedWith(t *testing.T, file, edited string) map[string]string {
	t.Helper()
	const luaDirectory = "../../lua"
	root := t.TempDir()
	sources := filepath.Join(root, "lua")
	require.NoError(t, os.CopyFS(sources, os.DirFS(luaDirectory)))
	text, err := os.ReadFile(edited)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(sources+strings.TrimPrefix(file, luaDirectory), text, 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "run", "../../tools/generate", sources, root).CombinedOutput()
	require.NoError(t, err, "%s", output)

	replacements := map[string]string{}
	for _, script := range lua.All() {
		original, err := filepath.Abs(filepath.Join(luaDirectory, "generated", script.Name+".lua"))
		require.NoError(t, err)
		replacements[original] = filepath.Join(sources, "generated", script.Name+".lua")
	}
	return replacements
}

func editedCopy(t *testing.T, file string, edits []string) (path string) {
	t.Helper()
	source, err := os.ReadFile(file)
	require.NoError(t, err)
	for edit := range slices.Chunk(edits, 2) {
		require.Equal(t, 1, strings.Count(string(source), edit[0]), "how often %s holds %q", file, edit[0])
	}

	return harness.File(t, strings.NewReplacer(edits...).Replace(string(source)))
}
