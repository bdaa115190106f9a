package fleetreport

import (
	"embed"
	"io"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/cli/render"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

//go:embed history.html
var templateFiles embed.FS

var pages = render.NewPages(templateFiles, "history.html")

// The points in an instance's chart and in a row's small one. In a history of a week, each stands
// for one hour and three hours.
const chartCells, rowCells = 168, 56

func writeHTML(w io.Writer, v *view) error {
	type card struct {
		instanceView
		Charts []*render.Chart
	}
	type row struct {
		instanceView
		Path string
	}
	return pages.Write(w, "history.html", struct {
		*view
		Cards []card
		Table []row
	}{
		v,
		lists.Map(v.Full, func(in instanceView) card { return card{in, v.charts(in)} }),
		lists.Map(v.Rows, func(in instanceView) row {
			return row{in, render.Silhouette(v.cells(in.curve(in.instance.Shown), rowCells))}
		}),
	})
}

// charts draws the instance's memory and, apart from it, its goroutines.
func (v *view) charts(in instanceView) []*render.Chart {
	h := v.history
	times := make([]time.Time, chartCells)
	for i := range times {
		times[i] = h.Start.Add(h.End.Sub(h.Start) / chartCells * time.Duration(i+1))
	}
	of := func(q fleet.Quantity, class string, band bool) *render.Series {
		return &render.Series{Name: quantityTitles[q], Class: class, Band: band, Points: v.cells(in.curve(q), chartCells)}
	}
	memory := []*render.Series{of(fleet.Heap, "heap", true), of(fleet.Resident, "rss", false), of(fleet.WorkingSet, "c1", false), of(fleet.UsedHeap, "c3", false)}
	// Native memory is a difference of other metrics, and mostly noise unless it is what leaks.
	if in.instance.Kind == analyze.NativeGrowth {
		memory = slices.Insert(memory, 1, of(fleet.Native, render.NativeClass, true))
	}
	charts := render.Draw(in.instance.LimitBytes, render.NewChart("Memory", times, memory...))
	if goroutines := render.CountChart("Goroutines", times, of(fleet.Goroutines, "c2", true)); goroutines != nil {
		charts = append(charts, goroutines)
	}
	for _, c := range charts {
		c.XTicks = c.EndTicks()
	}
	return charts
}
