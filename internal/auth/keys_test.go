package auth

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

const shopEntry = "- name: shop\n  scopes: [validate]\n  key: the-shops-key\n"

// reloadAs rewrites the keys file, and lets the ring read it once.
func reloadAs(t *testing.T, ring *Ring, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(ring.config.File, []byte(text), 0o600))
	_, _ = ring.reload()
}

func TestNoPartOfAFileThatIsBeingWrittenTakesEffect(t *testing.T) {
	t.Parallel()
	const file = "# The keys\n- name: desk\n  key: the-desks-key\n  scopes: [validate]\n" + shopEntry
	ring, err := openRing(t, file, Cluster{})
	require.NoError(t, err)
	for length := 0; length < len(file); length += 3 {
		reloadAs(t, ring, file[:length])
		assert.Empty(t, reasonOf(ring, "the-shops-key"), file[:length])
	}
}

func TestAFileThatIsEmptiedOnPurposeWithdrawsEveryKey(t *testing.T) {
	t.Parallel()
	for _, emptied := range []string{"[]", "\ufeff# none\r\n[ ]\r\n", "---\n[]\n", "# - name: shop\n#   key: the-shops-key\n", "#- {name: shop}"} {
		ring, err := openRing(t, shopEntry, Cluster{})
		require.NoError(t, err)
		reloadAs(t, ring, emptied)
		reloadAs(t, ring, emptied)
		assert.Equal(t, RemovedKey, reasonOf(ring, "the-shops-key"), emptied)

		_, err = openRing(t, emptied, Cluster{})
		assert.ErrorContains(t, err, "the API needs a key")
	}
}

func TestNoKeyThatTheDocsShowIsAccepted(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	shown := regexp.MustCompile(`(?:\bkey: |auth\.apiKey=)(\$\(.*?\)|[\w-]+)(?:, scopes| --set|(?: +#.*)?\n +scopes)`)
	count := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range shown.FindAllSubmatch(text, -1) {
			count++
			assert.True(t, configfile.IsPlaceholder(string(match[1])), "%s in %s", match[1], page)
		}
	}
	assert.Greater(t, count, 5)
}
