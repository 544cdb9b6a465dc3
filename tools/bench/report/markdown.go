package report

import (
	"fmt"
	"os"
	"strings"
)

// Table holds a heading and then the rows.
type Table [][]string

// Add appends a row, unless nothing in it was measured.
func (t *Table) Add(label string, cells ...string) {
	if strings.Join(cells, "") != "" {
		*t = append(*t, append([]string{label}, cells...))
	}
}

// Markdown returns the table with its figures aligned to the right, or nothing if it has no row.
func (t Table) Markdown() string {
	if len(t) == 1 {
		return ""
	}
	var out strings.Builder
	for i, cells := range t {
		out.WriteString("| " + strings.Join(cells, " | ") + " |\n")
		if i == 0 {
			out.WriteString("|---|" + strings.Repeat("--:|", len(cells)-1) + "\n")
		}
	}
	return out.String()
}

// Block is the generated text between the comments "bench:Name" and "/bench:Name" of a page.
type Block struct{ Name, Text string }

// Rewrite replaces blocks of a page, and leaves its prose alone.
func Rewrite(path string, blocks ...Block) error {
	content, err := os.ReadFile(path) //nolint:gosec // a file of the checkout
	if err != nil {
		return err
	}
	page := string(content)
	for _, block := range blocks {
		begin, end := "<!-- bench:"+block.Name+" -->\n", "<!-- /bench:"+block.Name+" -->"
		before, rest, _ := strings.Cut(page, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return fmt.Errorf("%s lacks the markers of the block %q", path, block.Name)
		}
		page = before + begin + "\n" + block.Text + "\n" + end + after
	}
	return os.WriteFile(path, []byte(page), 0o644) //nolint:gosec // a file of the checkout
}
