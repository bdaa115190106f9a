package report

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"slices"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

//go:embed assets/*.html
var templateFiles embed.FS

var pages = render.NewPages(templateFiles, "assets/*.html")

// A page is the HTML report.
type page struct {
	*view
	Title    string
	Taken    string
	Figures  []figure
	Shares   *shareChart
	Charts   []*render.Chart
	Cards    []card
	Weak     []card
	Explorer *explorer
}

// A figure is one headline number.
type figure struct{ Label, Value string }

type card struct {
	suspectView
	// Anchor is unique in the page.
	Anchor string
	Curve  *render.Chart
}

func writeHTML(w io.Writer, r *analyze.Result, in *analyze.Inspection) error {
	v := newView(r)
	p := page{
		view:     v,
		Title:    render.Join(" · ", v.Headline, render.Inert(r.Target.Program), "leakhunt"),
		Figures:  figures(r),
		Shares:   newShareChart(v),
		Cards:    cards(r, v.Full, "suspect"),
		Weak:     cards(r, v.Brief, "suspect"),
		Explorer: newExplorer(in, r.Suspects),
	}
	p.Charts = memoryCharts(r, v.Full)
	if n := len(r.Snapshots); n > 0 && !r.Snapshots[n-1].Time.IsZero() {
		p.Taken = r.Snapshots[n-1].Time.UTC().Format("2006-01-02 15:04 UTC")
	}
	return pages.Write(w, "report.html", p)
}

func writeComparisonHTML(w io.Writer, c *comparison) error {
	type column struct {
		side
		Chart *render.Chart
		Cards []card
	}
	var columns []column
	for i, s := range c.Sides {
		columns = append(columns, column{s, suspectsChart("Memory over time", s.result, s.Full), cards(s.result, s.Full, fmt.Sprint("run", i+1))})
	}
	render.Draw(max(c.Sides[0].result.LimitBytes, c.Sides[1].result.LimitBytes), columns[0].Chart, columns[1].Chart)
	return pages.Write(w, "comparison.html", struct {
		*comparison
		Columns []column
	}{c, columns})
}

func cards(r *analyze.Result, suspects []suspectView, anchor string) []card {
	points := judged(r)
	return lists.Map(suspects, func(s suspectView) card {
		band := &render.Series{Name: "size", Class: s.Class(), Band: true, Points: make([]*int64, len(points))}
		for i := range min(len(points), len(s.SeriesBytes)) {
			band.Points[i] = &s.SeriesBytes[i]
		}
		curve := render.NewChart("Growth", timesOf(points), band)
		render.Draw(0, curve)
		return card{s, fmt.Sprintf("%s-%d", anchor, s.Rank), curve}
	})
}

func figures(r *analyze.Result) []figure {
	var heap, rss, goroutines string
	for _, p := range judged(r) {
		heap = cmp.Or(render.Known(p.HeapBytes, units.Bytes), heap)
		rss = cmp.Or(render.Nonzero(p.RSSBytes, units.Bytes), rss)
		goroutines = cmp.Or(render.Nonzero(p.Goroutines, units.Count), goroutines)
	}
	all := []figure{
		{"Heap", heap},
		{"Growth", render.Known(r.GrowthBytes, units.Change)},
		{"Resident", rss},
		{inTermsOf(r.Target, "Goroutines", "Threads"), goroutines},
		{"Limit", render.Nonzero(r.LimitBytes, units.Bytes)},
		{"Time to limit", render.Nonzero(r.SecondsToLimit, func(seconds int64) string { return "≈ " + render.Seconds(seconds) })},
	}
	if r.Verdict != analyze.Leak {
		all = append(all, figure{"Slowest leak that would show", render.Nonzero(r.DetectionFloorBytesPerSecond, units.Rate)})
	}
	return slices.DeleteFunc(all, func(f figure) bool { return f.Value == "" })
}

// colours is the number of classes c0, c1, ... in the style sheet.
const colours = 6

func colourClass(index int) string { return fmt.Sprintf("c%d", index%colours) }

// Class gives the suspect one colour throughout the page.
func (s suspectView) Class() string { return colourClass(s.Rank - 1) }

// A shareChart is a ring of the suspects or, without any, the largest holders.
type shareChart struct {
	Title  string
	Slices []slice
	// Share is the sum of the slices.
	Share float64
}

type slice struct {
	portion
	// Suspect is nil for a holder that is only large.
	Suspect *suspectView
	// Start and Length are in hundredths of the ring.
	Start, Length float64
}

func newShareChart(v *view) *shareChart {
	c := &shareChart{Title: "Suspects"}
	add := func(p portion, class string, s *suspectView) {
		length := min(render.Clamp(p.Share), 1-c.Share)
		p.Class = class
		c.Slices = append(c.Slices, slice{p, s, render.Rounded(100 * c.Share), render.Rounded(100 * length)})
		c.Share += length
	}
	for _, s := range v.Full {
		add(portion{Name: s.Name, Size: s.Size, Share: s.Share, Change: s.Rate}, s.Class(), &s)
	}
	if len(v.Full) == 0 {
		c.Title = v.LargestTitle
		for i, p := range v.Largest {
			add(p, colourClass(i), nil)
		}
	}
	if len(c.Slices) == 0 {
		return nil
	}
	return c
}
