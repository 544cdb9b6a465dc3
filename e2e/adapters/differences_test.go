//go:build adapters

package adapters

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// difference is one fact in which the two stores differ.
type difference struct{ step, fact, stock, sojourn string }

// listedDifference is a row of differences.md, for one of its steps.
type listedDifference struct {
	difference

	steps    *regexp.Regexp
	occurred atomic.Bool
}

// differenceList holds the rows of differences.md for one framework.
type differenceList struct {
	framework string
	rows      []*listedDifference
}

// readDifferences reads the tables below the first heading of the second level. The text above each table is its reason.
func readDifferences(t *testing.T, framework string) differenceList {
	t.Helper()
	text, err := os.ReadFile("differences.md")
	require.NoError(t, err)
	list := differenceList{framework: framework}
	for _, section := range strings.Split(string(text), "\n## ")[1:] {
		require.Regexp(t, `^.+\n\n[^|\n]`, section, "a section of differences.md must begin with its reason")
		for line := range strings.Lines(section) {
			if !strings.HasPrefix(line, "| ") || strings.HasPrefix(line, "| In |") {
				continue
			}
			cells := strings.Split(strings.Trim(line, "| \n"), " | ")
			require.Len(t, cells, 5, line)
			named := strings.Split(cells[0], ", ")
			require.Subset(t, features.stockStore, named, line)
			if !slices.Contains(named, framework) {
				continue
			}
			for step := range strings.SplitSeq(cells[1], "; ") {
				pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(step), "…", ".*") + "$"
				list.rows = append(list.rows, &listedDifference{
					difference: difference{step, cells[2], cells[3], cells[4]}, steps: regexp.MustCompile(pattern),
				})
			}
		}
	}
	return list
}

func (l differenceList) requireListed(t *testing.T, differences []difference) {
	t.Helper()
	for _, found := range differences {
		listed := false
		for _, row := range l.rows {
			if row.steps.MatchString(found.step) && row.difference == (difference{row.step, found.fact, found.stock, found.sojourn}) {
				row.occurred.Store(true)
				listed = true
			}
		}
		if !listed {
			t.Errorf("differences.md does not list %s", l.format(found))
		}
	}
}

func (l differenceList) requireAllOccurred(t *testing.T) {
	t.Helper()
	for _, row := range l.rows {
		if !row.occurred.Load() {
			t.Errorf("differences.md lists what no longer occurs: %s", l.format(row.difference))
		}
	}
}

func (l differenceList) format(d difference) string {
	return fmt.Sprintf("| %s | %s | %s | %s | %s |", l.framework, d.step, d.fact, d.stock, d.sojourn)
}
