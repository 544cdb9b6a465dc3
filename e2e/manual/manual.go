// Package manual reads the code out of the docs, so that tests run what readers see.
package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Page is the text of a Markdown file, or a part of it.
type Page string

// Read returns the page at a path.
func Read(t testing.TB, path string) Page {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return Page(text)
}

// Example returns a file of docs/examples. The test's package must lie directly below e2e.
func Example(t testing.TB, name string) string {
	t.Helper()
	return string(Read(t, "../../docs/examples/"+name))
}

// Opening returns what stands above the page's first section.
func (p Page) Opening() Page {
	opening, _, _ := strings.Cut(string(p), "\n## ")
	return Page(opening)
}

// Blocks returns the page's fenced blocks in a language, and requires at least one.
func (p Page) Blocks(t testing.TB, language string) []string {
	t.Helper()
	fenced := regexp.MustCompile("(?ms)^```" + regexp.QuoteMeta(language) + "\n(.*?)^```$")
	var blocks []string
	for _, match := range fenced.FindAllStringSubmatch(string(p), -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(t, blocks, "the page has no %s block", language)
	return blocks
}
