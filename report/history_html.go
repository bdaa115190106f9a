package report

import (
	"io"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

// The points in an instance's chart and in a row's small one. In a history of a week, each stands
// for one hour and three hours.
const chartCells, rowCells = 168, 56

func writeHistoryHTML(w io.Writer, v *historyView) error {
	type card struct {
		instanceView
		Charts []*chart
	}
	type row struct {
		instanceView
		Path string
	}
	return execute(w, "history.html", struct {
		*historyView
		Cards []card
		Table []row
	}{
		v,
		mapSlice(v.Full, func(in instanceView) card { return card{in, v.charts(in)} }),
		mapSlice(v.Rows, func(in instanceView) row { return row{in, v.path(in)} }),
	})
}

// charts draws the instance's memory and, apart from it, its goroutines.
func (v *historyView) charts(in instanceView) []*chart {
	h := v.history
	times := make([]analyze.Point, chartCells)
	for i := range times {
		times[i].Time = h.Start.Add(h.End.Sub(h.Start) / chartCells * time.Duration(i+1))
	}
	of := func(q fleet.Quantity, class string, band bool) *series {
		return &series{Name: quantityTitles[q], Class: class, Band: band, bytes: v.cells(in.curve(q), chartCells), format: formatOf(q)}
	}
	memory := []*series{of(fleet.Heap, "heap", true), of(fleet.Resident, "rss", false), of(fleet.WorkingSet, "c1", false)}
	// Native memory is a difference of other metrics, and mostly noise unless it is what leaks.
	if in.instance.Kind == analyze.NativeGrowth {
		memory = slices.Insert(memory, 1, of(fleet.Native, rssClass(nativePart), true))
	}
	charts := draw(in.instance.LimitBytes, newChart("Memory", times, memory...))
	if goroutines := newChart("Goroutines", times, of(fleet.Goroutines, "c2", true)); goroutines != nil {
		charts = append(charts, goroutines.drawCounts())
	}
	for _, c := range charts {
		c.XTicks = []tick{{0, c.Times[0]}, {100, c.Times[chartCells-1]}}
	}
	return charts
}

// drawCounts is draw for a chart of one series that is not in bytes.
func (c *chart) drawCounts() *chart {
	const steps = 4
	step := int64(1)
	for i := 0; float64(steps*step) < c.peakBytes(); i++ {
		step = step * []int64{4, 5, 4}[i%3] / 2 // 1, 2, 5, 10 and so on
	}
	for n := range int64(steps + 1) {
		c.YTicks = append(c.YTicks, tick{float64(100 - 100*n/steps), units.Count(n * step)})
	}
	c.Series[0].trace(c.X, make([]float64, len(c.X)), float64(steps*step))
	return c
}

// path draws the curve that the verdict rests on, from zero, in a box of 100 by 100.
func (v *historyView) path(in instanceView) string {
	s := &series{Band: true, bytes: v.cells(in.curve(in.instance.Shown), rowCells)}
	if !slices.ContainsFunc(s.bytes, func(b *int64) bool { return b != nil }) {
		return ""
	}
	c := &chart{Series: []*series{s}}
	for i := range rowCells {
		c.X = append(c.X, rounded(100*float64(i)/(rowCells-1)))
	}
	s.trace(c.X, make([]float64, rowCells), max(c.peakBytes(), 1))
	return s.Area
}
