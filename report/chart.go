package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A chart is sizes over time, laid out in percent of the plot so that it
// stretches to any screen while its text does not.
type chart struct {
	Title  string
	Series []*series
	// X places each snapshot, and Times names it.
	X              []float64
	Times          []string
	XTicks, YTicks []tick
	// JudgedFrom places the first judged snapshot, if others came before it.
	JudgedFrom float64
	// Limit is the memory limit, and LimitY its place if it is on the scale.
	Limit        string
	LimitY       float64
	LimitOnScale bool
}

type tick struct {
	At    float64
	Label string
}

// A series is a band, stacked on the bands before it, or else a line.
type series struct {
	Name  string
	Class string
	Band  bool
	// bytes has a value for each snapshot, nil where it is unknown.
	bytes []*int64
	// format writes a value that may not be a size. It is nil for one that is.
	format func(int64) string
	// Area and Edge are SVG paths, and Values the sizes in words.
	Area, Edge string
	Values     []string
}

// Latest is the last value in words.
func (s *series) Latest() string { return s.Values[len(s.Values)-1] }

// newChart returns nil when there is no curve to draw. Call draw to finish it.
func newChart(title string, points []analyze.Point, all ...*series) *chart {
	all = slices.DeleteFunc(all, func(s *series) bool {
		return !slices.ContainsFunc(s.bytes, func(b *int64) bool { return b != nil && *b > 0 })
	})
	if len(points) < 2 || len(all) == 0 {
		return nil
	}
	c := &chart{Title: title, Series: all}
	window := span(points)
	for i, p := range points {
		x, label := float64(i)/float64(len(points)-1), fmt.Sprintf("snapshot %d", i+1)
		if window > 0 {
			x, label = clamp(float64(p.Time.Sub(points[0].Time))/float64(window)), p.Time.UTC().Format(clockLayout(window))
		}
		c.X, c.Times = append(c.X, rounded(100*x)), append(c.Times, label)
	}
	c.XTicks = []tick{{0, c.Times[0]}, {100, c.Times[len(points)-1]}}
	if window > 0 {
		c.XTicks = []tick{{0, "0"}, {50, units.Duration(window / 2)}, {100, units.Duration(window)}}
	}
	return c
}

func clockLayout(window time.Duration) string {
	if window >= 24*time.Hour {
		return "Jan 2 15:04 UTC"
	}
	return "15:04:05 UTC"
}

func rounded(x float64) float64 { return math.Round(x*100) / 100 }

// peakBytes is the highest point of the stacked bands and of the lines.
func (c *chart) peakBytes() float64 {
	var peak float64
	for i := range c.X {
		var stacked float64
		for _, s := range c.Series {
			if s.bytes[i] == nil {
				continue
			}
			bytes := float64(max(*s.bytes[i], 0))
			if s.Band {
				stacked += bytes
			}
			peak = max(peak, stacked, bytes)
		}
	}
	return peak
}

// draw lays out the charts that are not nil on one scale, and returns them.
func draw(limitBytes int64, charts ...*chart) []*chart {
	charts = slices.DeleteFunc(charts, func(c *chart) bool { return c == nil })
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
		c.YTicks, c.Limit, c.LimitOnScale = ticks, nonzero(limitBytes, units.Bytes), onScale
		c.LimitY = rounded(100 - 100*float64(limitBytes)/top)
		floor := make([]float64, len(c.X))
		for _, s := range c.Series {
			s.trace(c.X, floor, top)
		}
	}
	return charts
}

// scale picks at most five steps, each a round number of a binary unit.
func scale(peakBytes float64) (top float64, ticks []tick) {
	const mostSteps = 5
	least := min(max(peakBytes, mostSteps), 1<<60) / mostSteps
	unit := math.Pow(1024, math.Floor(math.Log2(least)/10))
	multiples := []float64{1, 2, 5, 10, 20, 50, 100, 200, 512, 1024}
	i, _ := slices.BinarySearch(multiples, least/unit)
	step := unit * multiples[min(i, len(multiples)-1)]
	steps := math.Ceil(least * mostSteps / step)
	for n := 0.0; n <= steps; n++ {
		ticks = append(ticks, tick{rounded(100 - 100*n/steps), strings.Replace(units.Bytes(int64(n*step)), ".0 ", " ", 1)})
	}
	ticks[0].Label = "0"
	return steps * step, ticks
}

// trace makes the series' SVG paths through the values that are known. floor has the height of the
// bands stacked so far: a band is drawn on top of it, and then added to it.
func (s *series) trace(x, floor []float64, top float64) {
	var upper, lower []string
	at := func(i int, bytes float64) string { return fmt.Sprintf("%g,%g", x[i], rounded(100-100*bytes/top)) }
	format := s.format
	if format == nil {
		format = units.Bytes
	}
	for i, bytes := range s.bytes {
		s.Values = append(s.Values, known(bytes, format))
		if bytes == nil {
			continue
		}
		height := float64(max(*bytes, 0))
		if s.Band {
			lower = append(lower, at(i, floor[i]))
			floor[i] += height
			height = floor[i]
		}
		upper = append(upper, at(i, height))
	}
	s.Edge = "M" + strings.Join(upper, " ")
	if s.Band {
		slices.Reverse(lower)
		s.Area = s.Edge + " " + strings.Join(lower, " ") + "Z"
	}
}

// suspectBand puts a suspect's series beside the snapshots that it belongs to.
func suspectBand(r *analyze.Result, s suspectView) *series {
	band := &series{Name: fmt.Sprintf("%d. %s", s.Rank, s.Title), Class: s.Class(), Band: true, bytes: make([]*int64, len(r.Snapshots))}
	for i, snapshot := range judgedIndexes(r) {
		if i < len(s.SeriesBytes) {
			band.bytes[snapshot] = &s.SeriesBytes[i]
		}
	}
	return band
}

// suspectsChart stacks the suspects under lines for the heap and the resident set.
func suspectsChart(title string, r *analyze.Result, suspects []suspectView) *chart {
	all := mapSlice(suspects, func(s suspectView) *series { return suspectBand(r, s) })
	heap := &series{Name: "heap", Class: "heap", Band: len(suspects) == 0}
	rss := &series{Name: "resident (RSS)", Class: "rss"}
	for _, p := range r.Snapshots {
		heap.bytes = append(heap.bytes, p.HeapBytes)
		if p.RSSBytes > 0 {
			rss.bytes = append(rss.bytes, &p.RSSBytes)
		} else {
			rss.bytes = append(rss.bytes, nil)
		}
	}
	return newChart(title, r.Snapshots, append(all, heap, rss)...).markJudged(judgedIndexes(r))
}

// rssChart stacks the parts of the resident set.
func rssChart(r *analyze.Result) *chart {
	var parts []*series
	for i, name := range rssPartNames {
		part := &series{Name: name, Class: rssClass(i), Band: true, bytes: make([]*int64, len(r.Snapshots))}
		for j, p := range r.Snapshots {
			if p.RSS != nil {
				part.bytes[j] = new(rssPartBytes(p.RSS)[i])
			}
		}
		parts = append(parts, part)
	}
	return newChart("By kind of memory", r.Snapshots, parts...).markJudged(judgedIndexes(r))
}

// rssClass returns the style sheet's class for an index into rssPartNames.
func rssClass(part int) string { return fmt.Sprintf("part%d", part) }

func (c *chart) markJudged(indexes []int) *chart {
	if c != nil && len(indexes) > 0 && indexes[0] > 0 {
		c.JudgedFrom = c.X[indexes[0]]
	}
	return c
}
