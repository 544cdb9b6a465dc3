package console

import (
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// chart is a stacked bar chart. A bar is one unit wide, and the scale's top is 100 units high.
type chart struct {
	Title  string
	Total  int64
	Top    int64 // of the scale
	Bars   int
	Blocks []block
	Legend []legendEntry
	Times  []session.Time // for the axis, evenly spread
}

type block struct {
	series
	Count     int64
	X         int
	Y, Height float64
}

type legendEntry struct {
	series
	Total int64
}

// newChart draws the series from first up to end.
func newChart(title string, bars []counts, first, end int, times []session.Time) chart {
	c := chart{Title: title, Bars: len(bars), Times: times}
	var totals counts
	var tallest int64
	for _, bar := range bars {
		var height int64
		for i := first; i < end; i++ {
			totals[i] += bar[i]
			height += bar[i]
		}
		c.Total, tallest = c.Total+height, max(tallest, height)
	}
	c.Top = roundUp(tallest)
	for x, bar := range bars {
		y := 100.0
		for i := first; i < end; i++ {
			if height := 100 * float64(bar[i]) / float64(c.Top); bar[i] > 0 {
				y -= height
				c.Blocks = append(c.Blocks, block{allSeries[i], bar[i], x, y, height})
			}
		}
	}
	for i := first; i < end && end-first > 1; i++ {
		if totals[i] > 0 {
			c.Legend = append(c.Legend, legendEntry{allSeries[i], totals[i]})
		}
	}
	return c
}

// Middle is the value halfway up the scale.
func (c chart) Middle() int64 { return c.Top / 2 }

// roundUp returns a round and even number that is at least n.
func roundUp(n int64) int64 {
	for unit := int64(1); ; unit *= 10 {
		for _, top := range []int64{2 * unit, 4 * unit, 6 * unit, 10 * unit} {
			if top >= n {
				return top
			}
		}
	}
}
