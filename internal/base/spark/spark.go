// Package spark draws a series in block characters. Its scales start at zero, so
// that a wobble does not look like a climb.
package spark

import (
	"math"
	"slices"
)

// blocks are a cell filled by zero to eight eighths.
var blocks = []rune(" ▁▂▃▄▅▆▇█")

const eighths = 8

// Line draws a series in at most the given cells, on a scale that reaches at
// least top. One value is no curve, and gives nothing.
func Line(series []int64, top int64, cells int) string {
	if len(series) < 2 {
		return ""
	}
	var line []rune
	for _, share := range sample(series, top, min(cells, len(series))) {
		// Even zero has a block, or the line would have gaps.
		line = append(line, blocks[1+int(math.Round(share*(eighths-1)))])
	}
	return string(line)
}

// Chart is like [Line], but fills the columns and has rows, the top one first.
func Chart(series []int64, top int64, columns, rows int) []string {
	chart := make([]string, rows)
	for _, share := range sample(series, top, columns) {
		height := int(math.Ceil(share * float64(rows*eighths)))
		for row := range chart {
			chart[row] += string(blocks[min(max(height-(rows-1-row)*eighths, 0), eighths)])
		}
	}
	return chart
}

// sample returns n evenly spaced values, both ends among them, as shares of the scale.
func sample(series []int64, top int64, n int) (shares []float64) {
	if len(series) == 0 {
		return nil
	}
	top = max(top, slices.Max(series), 1)
	for i := range n {
		at := math.Round(float64(i*(len(series)-1)) / float64(max(n-1, 1)))
		shares = append(shares, float64(max(series[int(at)], 0))/float64(top))
	}
	return shares
}
