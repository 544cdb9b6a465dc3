//go:build upgrade

package upgrade_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// change is one entry of oasdiff's changelog.
type change struct {
	ID, Text, Operation, Path string
	Level                     int
}

const errorLevel = 3

// oasdiff rates some removals below an error, such as that of an optional field. A program may rely on those too.
var removal = regexp.MustCompile(`(property|parameter|header|status|enum-value|operation-id|schema|webhook)-removed`)

func (c change) breaks() bool {
	if strings.HasSuffix(c.ID, "enum-value-added") {
		return false // events may gain types and reasons
	}
	return c.Level == errorLevel || removal.MatchString(c.ID)
}

func specOf(t *testing.T, binary string) string { return output(t, "", binary, "openapi") }

// specBreaks returns the changes from the released spec that could break a program written against it.
func specBreaks(t *testing.T, spec string) (breaks []string) {
	t.Helper()
	before := harness.File(t, specOf(t, releasedProgram(t, "sojourn")))
	changelog := output(t, "", "oasdiff", "changelog", "--format=json", "--allow-external-refs=false", before, harness.File(t, spec))
	for _, c := range parse[[]change](t, changelog) {
		if c.breaks() {
			breaks = append(breaks, fmt.Sprintf("%s %s: %s (%s)", c.Operation, c.Path, c.Text, c.ID))
		}
	}
	return breaks
}

// specWithout returns the released spec without one member, whose path is given as words.
func specWithout(t *testing.T, path string) string {
	t.Helper()
	spec := parse[harness.Object](t, specOf(t, releasedProgram(t, "sojourn")))
	names := strings.Fields(path)
	parent, last := spec, names[len(names)-1]
	for _, name := range names[:len(names)-1] {
		parent = parent[name].(harness.Object)
	}
	require.Contains(t, parent, last)
	delete(parent, last)
	text, err := json.Marshal(spec)
	require.NoError(t, err)
	return string(text)
}

func TestTheSpecKeepsEveryReleasedOperationAndField(t *testing.T) {
	t.Parallel()
	assert.Empty(t, specBreaks(t, specOf(t, harness.Binary(t))))
}

func TestTheSpecCheckNoticesARemovedOperationOrField(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"paths /v1/users/{userId}/lock delete":                         "api-removed-without-deprecation",
		"paths /v1/session patch requestBody content application/json": "request-body-media-type-removed",
		"components schemas Session properties userId":                 "response-optional-property-removed",
		"components schemas CreateRequest properties replaces":         "request-property-removed",
	} {
		assert.Contains(t, strings.Join(specBreaks(t, specWithout(t, path)), "\n"), want)
	}
}

func TestTheSpecCheckPassesAHarmlessChange(t *testing.T) {
	t.Parallel()
	assert.Empty(t, specBreaks(t, specWithout(t, "components schemas ImportRequest required")))
}
