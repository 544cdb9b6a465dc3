package report_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/tools/bench/report"
)

func TestARatioIsTakenWithinEachRoundAndComesWithItsSpread(t *testing.T) {
	t.Parallel()
	// The ratio of the medians would be 3.
	sojourn, stock := report.Rounds{40_000, 30_000, 10_000}, report.Rounds{10_000, 15_000, 5000}
	assert.Equal(t, "2.00× (2.00–4.00)", sojourn.Over(stock).Ratio())
	assert.Empty(t, sojourn.Over(nil).Ratio())
}

func TestATableLeavesOutWhatWasNotMeasured(t *testing.T) {
	t.Parallel()
	samples := report.Samples{}
	samples.Add("create", "rate", 9000)
	samples.Add("create", "rate", 8000)
	table := report.Table{{"Call", "Rate", "p99"}}
	table.Add("Create", samples.Medians("create", "rate", "p99")...)
	table.Add("Patch", samples.Medians("patch", "rate", "p99")...)
	assert.Equal(t, "| Call | Rate | p99 |\n|---|--:|--:|\n| Create | 8,500 |  |\n", table.Markdown())
}

func TestRewritingAPageKeepsItsProse(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "page.md")
	require.NoError(t, os.WriteFile(path, []byte("Before\n<!-- bench:a -->\nold\n<!-- /bench:a -->\nAfter\n"), 0o600))
	require.NoError(t, report.Rewrite(path, report.Block{Name: "a", Text: "new\n"}))
	require.ErrorContains(t, report.Rewrite(path, report.Block{Name: "a"}, report.Block{Name: "b"}), `markers of the block "b"`)

	page, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "Before\n<!-- bench:a -->\n\nnew\n\n<!-- /bench:a -->\nAfter\n", string(page))
}
