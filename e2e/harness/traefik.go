package harness

import (
	"path/filepath"
	"strings"
	"testing"
)

// StartTraefik runs a shell's command line for Traefik, with this text as its traefik.yaml, and waits for nothing.
func StartTraefik(t testing.TB, command, text string) *Process {
	t.Helper()
	config := filepath.Join(t.TempDir(), "traefik.yaml")
	Rewrite(t, config, text)
	words := strings.Fields(strings.NewReplacer("traefik.yaml", config, "\\\n", "").Replace(command))
	return Start(t, words[0], nil, append(words[1:], "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false")...)
}
