//go:build upgrade

package upgrade_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

// clientBreaks returns what apidiff finds incompatible between the released client and the one in a directory.
func clientBreaks(t *testing.T, dir string) (report string) {
	t.Helper()
	for _, pkg := range []string{".", "./middleware"} {
		exports := filepath.Join(t.TempDir(), "exports")
		output(t, released(t, "client"), "apidiff", "-w", exports, pkg)
		report += output(t, dir, "apidiff", "-incompatible", exports, pkg)
	}
	return report
}

func TestTheClientKeepsEveryReleasedName(t *testing.T) {
	t.Parallel()
	assert.Empty(t, clientBreaks(t, "../../client"))
}

func TestTheClientCheckNoticesARemovedName(t *testing.T) {
	t.Parallel()
	assert.Contains(t, clientBreaks(t, editedCopy(t, "client", "users.go", ") UnlockUser(", ") other(")), "UnlockUser: removed")
}
