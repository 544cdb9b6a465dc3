package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

const notRun = "Not measured yet.\n"

// Table returns a scenario's medians in Markdown, and what they were measured on.
func (r Results) Table(scenario string) string {
	run, l := r[scenario], layouts[scenario]
	if run == nil {
		return notRun
	}
	l.rows = slices.DeleteFunc(slices.Clone(l.rows), func(w row) bool { return run.Samples[w.key] == nil })
	cells := [][]string{{""}}
	add := func(label string, cell func(row string) string) {
		texts := []string{label}
		for _, w := range l.rows {
			texts = append(texts, cell(w.key))
		}
		if strings.Join(texts[1:], "") != "" {
			cells = append(cells, texts)
		}
	}
	for _, w := range l.rows {
		cells[0] = append(cells[0], w.label)
	}
	for _, n := range l.lines {
		add(n.label, func(row string) string { return number(r.median(scenario, row, n.figure), n.decimals) })
		switch {
		case n.ranged:
			add("… its spread", func(row string) string { return r.samples(scenario, row, n.figure).spread(n.decimals) })
		case !n.compared:
		case l.subject != "":
			add("… Sojourn's to this", func(row string) string { return r.comparison(scenario, n.figure, l.subject, row) })
		default:
			add("… to the first column", func(row string) string { return r.comparison(scenario, n.figure, row, l.rows[0].key) })
		}
	}
	if l.sideways {
		cells = transpose(cells)
	}
	flags := fmt.Sprintf("--scenario %s --sessions %d", scenario, run.Sessions)
	if run.Rounds > 0 {
		flags += fmt.Sprintf(" --rounds %d --window %s", run.Rounds, run.Window)
	}
	return fmt.Sprintf("%s\n`%s` on %s; %s.\n", markdown(cells), flags, run.Machine, run.Date)
}

// comparison is the cell of a ratio. It is empty for a row beside itself, and for Redis's CPU beside a peer that has no Redis.
func (r Results) comparison(scenario, figure, row, base string) string {
	if row == base || base == "fixed" && strings.HasSuffix(figure, ".redis") {
		return ""
	}
	return r.ratio(scenario, figure, row, base).times()
}

func transpose(cells [][]string) [][]string {
	turned := make([][]string, len(cells[0]))
	for _, texts := range cells {
		for c, text := range texts {
			turned[c] = append(turned[c], text)
		}
	}
	return turned
}

func number(value float64, decimals int) string {
	if math.IsNaN(value) {
		return ""
	}
	return humanize.FormatFloat("#,###."+strings.Repeat("#", decimals), value)
}

// markdown lays out a table whose first row is its heading, aligned so that it also reads in a terminal.
func markdown(cells [][]string) string {
	widths := make([]int, len(cells[0]))
	for _, texts := range cells {
		for c, text := range texts {
			widths[c] = max(widths[c], len([]rune(text)), 3)
		}
	}
	var out strings.Builder
	for i, texts := range cells {
		fmt.Fprintf(&out, "| %-*s |", widths[0], texts[0])
		for c := 1; c < len(texts); c++ {
			fmt.Fprintf(&out, " %*s |", widths[c], texts[c])
		}
		if i == 0 {
			fmt.Fprintf(&out, "\n| %s |", strings.Repeat("-", widths[0]))
			for _, width := range widths[1:] {
				fmt.Fprintf(&out, " %s: |", strings.Repeat("-", width-1))
			}
		}
		out.WriteString("\n")
	}
	return out.String()
}
