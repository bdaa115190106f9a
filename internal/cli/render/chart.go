package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A Chart is sizes over time, laid out in percent of the plot so that it
// stretches to any screen while its text does not.
type Chart struct {
	Title  string
	Series []*Series
	// X places each snapshot, and Times names it.
	X              []float64
	Times          []string
	XTicks, YTicks []Tick
	// JudgedFrom places the first judged snapshot, if others came before it.
	JudgedFrom float64
	// Limit is the memory limit, and LimitY its place if it is on the scale.
	Limit        string
	LimitY       float64
	LimitOnScale bool
}

// A Tick is a label on an axis.
type Tick struct {
	At    float64
	Label string
}

// NativeClass is the style sheet's class for native memory.
const NativeClass = "part4"

// A Series is a band, stacked on the bands before it, or else a line.
type Series struct {
	Name  string
	Class string
	Band  bool
	// Points has a value for each snapshot, nil where it is unknown.
	Points []*int64
	// Area and Edge are SVG paths, and Values the sizes in words.
	Area, Edge string
	Values     []string
}

// Latest is the last value in words.
func (s *Series) Latest() string { return s.Values[len(s.Values)-1] }

// NewChart returns nil when there is no curve to draw. Call [Draw] to finish it.
func NewChart(title string, times []time.Time, all ...*Series) *Chart {
	all = slices.DeleteFunc(all, func(s *Series) bool {
		return !slices.ContainsFunc(s.Points, func(b *int64) bool { return b != nil && *b > 0 })
	})
	if len(times) < 2 || len(all) == 0 {
		return nil
	}
	c := &Chart{Title: title, Series: all}
	window := Span(times)
	for i, t := range times {
		x, label := float64(i)/float64(len(times)-1), fmt.Sprintf("snapshot %d", i+1)
		if window > 0 {
			x, label = Clamp(float64(t.Sub(times[0]))/float64(window)), t.UTC().Format(clockLayout(window))
		}
		c.X, c.Times = append(c.X, Rounded(100*x)), append(c.Times, label)
	}
	c.XTicks = c.EndTicks()
	if window > 0 {
		middle := times[0].Add(window / 2).UTC().Format(clockLayout(window))
		c.XTicks = []Tick{{0, strings.TrimSuffix(c.Times[0], zone)}, {50, strings.TrimSuffix(middle, zone)}, c.XTicks[1]}
	}
	return c
}

const zone = " UTC"

func clockLayout(window time.Duration) string {
	if window >= 24*time.Hour {
		return "Jan 2 15:04" + zone
	}
	return "15:04:05" + zone
}

// Rounded keeps two decimals.
func Rounded(x float64) float64 { return math.Round(x*100) / 100 }

// peakBytes is the highest point of the stacked bands and of the lines.
func (c *Chart) peakBytes() float64 {
	var peak float64
	for i := range c.X {
		var stacked float64
		for _, s := range c.Series {
			if s.Points[i] == nil {
				continue
			}
			bytes := float64(max(*s.Points[i], 0))
			if s.Band {
				stacked += bytes
			}
			peak = max(peak, stacked, bytes)
		}
	}
	return peak
}

// Draw lays out the charts that are not nil on one scale, and returns them.
func Draw(limitBytes int64, charts ...*Chart) []*Chart {
	charts = slices.DeleteFunc(charts, func(c *Chart) bool { return c == nil })
	var peak float64
	for _, c := range charts {
		peak = max(peak, c.peakBytes())
	}
	// A limit further off than this would flatten the curves.
	const reach = 2.5
	onScale := limitBytes > 0 && float64(limitBytes) <= reach*peak
	if onScale {
		peak = max(peak, float64(limitBytes))
	}
	top, ticks := scale(peak)
	for _, c := range charts {
		c.YTicks, c.Limit, c.LimitOnScale = ticks, Nonzero(limitBytes, units.Bytes), onScale
		c.LimitY = Rounded(100 - 100*float64(limitBytes)/top)
		base := make([]float64, len(c.X))
		for _, s := range c.Series {
			s.trace(c.X, base, top, units.Bytes)
		}
	}
	return charts
}

// scale picks at most five steps, each a round number of a binary unit.
func scale(peakBytes float64) (top float64, ticks []Tick) {
	const mostSteps = 5
	least := min(max(peakBytes, mostSteps), 1<<60) / mostSteps
	unit := math.Pow(1024, math.Floor(math.Log2(least)/10))
	multiples := []float64{1, 2, 5, 10, 20, 50, 100, 200, 512, 1024}
	i, _ := slices.BinarySearch(multiples, least/unit)
	step := unit * multiples[min(i, len(multiples)-1)]
	steps := math.Ceil(least * mostSteps / step)
	for n := 0.0; n <= steps; n++ {
		ticks = append(ticks, Tick{Rounded(100 - 100*n/steps), strings.Replace(units.Bytes(int64(n*step)), ".0 ", " ", 1)})
	}
	ticks[0].Label = "0"
	return steps * step, ticks
}

// trace makes the series' SVG paths through the values that are known. base has the height of the
// bands stacked so far: a band is drawn on top of it, and then added to it.
func (s *Series) trace(x, base []float64, top float64, format func(int64) string) {
	var upper, lower []string
	at := func(i int, bytes float64) string { return fmt.Sprintf("%g,%g", x[i], Rounded(100-100*bytes/top)) }
	for i, bytes := range s.Points {
		s.Values = append(s.Values, Known(bytes, format))
		if bytes == nil {
			continue
		}
		height := float64(max(*bytes, 0))
		if s.Band {
			lower = append(lower, at(i, base[i]))
			base[i] += height
			height = base[i]
		}
		upper = append(upper, at(i, height))
	}
	s.Edge = "M" + strings.Join(upper, " ")
	if s.Band {
		slices.Reverse(lower)
		s.Area = s.Edge + " " + strings.Join(lower, " ") + "Z"
	}
}

// CountChart returns a finished chart of one band that is not in bytes, or nil if there is no curve.
func CountChart(title string, times []time.Time, band *Series) *Chart {
	c := NewChart(title, times, band)
	if c == nil {
		return nil
	}
	const steps = 4
	step := int64(1)
	for i := 0; float64(steps*step) < c.peakBytes(); i++ {
		step = step * []int64{4, 5, 4}[i%3] / 2 // 1, 2, 5, 10 and so on
	}
	for n := range int64(steps + 1) {
		c.YTicks = append(c.YTicks, Tick{float64(100 - 100*n/steps), units.Count(n * step)})
	}
	band.trace(c.X, make([]float64, len(c.X)), float64(steps*step), units.Count)
	return c
}

// Silhouette returns an SVG path that fills a box of 100 by 100 from zero up to the values.
func Silhouette(values []*int64) string {
	if !slices.ContainsFunc(values, func(b *int64) bool { return b != nil }) {
		return ""
	}
	s := &Series{Band: true, Points: values}
	c := &Chart{Series: []*Series{s}}
	for i := range values {
		c.X = append(c.X, Rounded(100*float64(i)/float64(len(values)-1)))
	}
	s.trace(c.X, make([]float64, len(values)), max(c.peakBytes(), 1), units.Bytes)
	return s.Area
}

// EndTicks names the first and the last time.
func (c *Chart) EndTicks() []Tick { return []Tick{{0, c.Times[0]}, {100, c.Times[len(c.Times)-1]}} }

// Span is the time from the first to the last, or zero if any is unknown.
func Span(times []time.Time) time.Duration {
	if len(times) == 0 || slices.ContainsFunc(times, time.Time.IsZero) {
		return 0
	}
	return times[len(times)-1].Sub(times[0])
}
