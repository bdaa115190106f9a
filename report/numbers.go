package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/spark"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

// known formats a figure, or gives "" for one that is unknown.
func known(n *int64, format func(int64) string) string {
	if n == nil {
		return ""
	}
	return format(*n)
}

// nonzero formats a figure for which zero means unknown or none.
func nonzero(n int64, format func(int64) string) string {
	if n == 0 {
		return ""
	}
	return format(n)
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return units.Count(n) + " " + noun + "s"
}

// share is part over whole, kept between 0 and 1.
func share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return clamp(float64(part) / float64(whole))
}

func clamp(share float64) float64 {
	if math.IsNaN(share) {
		return 0
	}
	return min(max(share, 0), 1)
}

func percent(share float64) string {
	if share > 0 && share < 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*clamp(share))
}

const barCells = 10

func bar(share float64) string {
	full := int(math.Round(clamp(share) * barCells))
	return strings.Repeat("█", full) + strings.Repeat("░", barCells-full)
}

// sparkline draws a series on a scale of its own.
func sparkline(series []int64, cells int) string { return spark.Line(series, 0, cells) }
