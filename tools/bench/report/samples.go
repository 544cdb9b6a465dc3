// Package report keeps the benchmark's samples, and writes them into the docs as tables.
package report

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

type key struct{ row, figure string }

// Samples holds the rounds of every figure that was measured.
type Samples map[key]Rounds

// Add appends one round's value to a figure.
func (s Samples) Add(row, figure string, value float64) {
	s[key{row, figure}] = append(s.Get(row, figure), value)
}

// Get returns a figure's rounds.
func (s Samples) Get(row, figure string) Rounds { return s[key{row, figure}] }

// Medians returns one cell for each figure of a row.
func (s Samples) Medians(row string, figures ...string) []string {
	cells := make([]string, len(figures))
	for i, figure := range figures {
		if rounds := s.Get(row, figure); len(rounds) > 0 {
			cells[i] = number(rounds.median())
		}
	}
	return cells
}

// Rounds holds one value for each round, in their order. A figure that was not measured has none, and gives an empty cell.
type Rounds []float64

// Over divides round by round, so that a slow spell of the machine cancels out.
func (r Rounds) Over(divisors Rounds) Rounds {
	var ratios Rounds
	for i := range min(len(r), len(divisors)) {
		ratios = append(ratios, r[i]/divisors[i])
	}
	return ratios
}

// Ratio shows the median of ratios, with the lowest and the highest.
func (r Rounds) Ratio() string {
	if len(r) == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f× (%.2f–%.2f)", r.median(), slices.Min(r), slices.Max(r))
}

// MedianAndRange shows the median, with the lowest and the highest value.
func (r Rounds) MedianAndRange() string {
	if len(r) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s–%s)", number(r.median()), number(slices.Min(r)), number(slices.Max(r)))
}

// Total shows the sum of a count.
func (r Rounds) Total() string {
	if len(r) == 0 {
		return ""
	}
	var sum float64
	for _, count := range r {
		sum += count
	}
	return humanize.Comma(int64(sum))
}

func (r Rounds) median() float64 {
	sorted := slices.Sorted(slices.Values(r))
	return (sorted[(len(r)-1)/2] + sorted[len(r)/2]) / 2
}

// number keeps one decimal for a value below ten.
func number(value float64) string {
	if value < 10 {
		return humanize.FormatFloat("#,###.#", value)
	}
	return humanize.FormatFloat("#,###.", value)
}
