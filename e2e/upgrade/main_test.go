//go:build upgrade

// Package upgrade_test holds today's build to the release: it takes over the release's store, and no released
// name is gone. It looks at programs and rendered charts, so source files are free to move.
package upgrade_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
)

var (
	releasedRoot = flag.String("released", "", "the directory with the release's source, and its programs in bin")
	seed         = flag.Uint64("seed", rand.Uint64N(1e9), "fixes the clients' operations")
)

func TestMain(m *testing.M) { controlplane.Main(m) }

// released returns the path of a file of the release.
func released(t testing.TB, path string) string {
	t.Helper()
	require.NotEmpty(t, *releasedRoot, "run `make test-upgrade`, which builds the release")
	return filepath.Join(*releasedRoot, path)
}

// releasedProgram returns the path of the release's sojourn or sojourn-operator.
func releasedProgram(t testing.TB, name string) string {
	t.Helper()
	return released(t, filepath.Join("bin", runtime.GOOS+"-"+runtime.GOARCH, name))
}

// gone returns, in order, the names that are in before and not in after.
func gone(before, after []string) []string {
	missing := slices.DeleteFunc(slices.Clone(before), func(name string) bool { return slices.Contains(after, name) })
	slices.Sort(missing)
	return slices.Compact(missing)
}

// output runs a program in a directory, outside the Go workspace, and requires that it succeeds.
func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off"), &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s %v\n%s", program, args, &stderr)
	return string(stdout)
}

// editedCopy copies a directory of the release, and replaces a text throughout one of its files.
func editedCopy(t *testing.T, dir, file, text, replacement string) string {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(released(t, dir))))
	path := filepath.Join(copied, file)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(content), text)
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(content), text, replacement)), 0o600))
	return copied
}
