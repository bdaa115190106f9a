package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/spark"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

// Known formats a figure, or gives "" for one that is unknown.
func Known(n *int64, format func(int64) string) string {
	if n == nil {
		return ""
	}
	return format(*n)
}

// Nonzero formats a figure for which zero means unknown or none.
func Nonzero(n int64, format func(int64) string) string {
	if n == 0 {
		return ""
	}
	return format(n)
}

// Seconds writes a length of time. A Duration overflows at 292 years, so it stops at a century.
func Seconds[T int64 | float64](seconds T) string {
	const century = 100 * 365 * 24 * 3600
	return units.Duration(time.Duration(min(float64(seconds), century) * float64(time.Second)))
}

// Counted writes "1 object" or "2 objects".
func Counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return units.Count(n) + " " + noun + "s"
}

// Share is part over whole, kept between 0 and 1.
func Share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return Clamp(float64(part) / float64(whole))
}

// Clamp keeps a share between 0 and 1.
func Clamp(share float64) float64 {
	if math.IsNaN(share) {
		return 0
	}
	return min(max(share, 0), 1)
}

// Percent writes a share.
func Percent(share float64) string {
	if share > 0 && share < 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*Clamp(share))
}

const barCells = 10

// Bar draws a share.
func Bar(share float64) string {
	full := int(math.Round(Clamp(share) * barCells))
	return strings.Repeat("█", full) + strings.Repeat("░", barCells-full)
}

// Sparkline draws a series on a scale of its own.
func Sparkline(series []int64, cells int) string { return spark.Line(series, 0, cells) }

// Present drops the facts that are unknown.
func Present(facts []string) []string {
	return slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
}
