package report

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

var (
	//go:embed assets/*.html
	templateFiles embed.FS
	//go:embed assets/report.css
	styleSheet string
	//go:embed assets/report.js
	script string
)

var templates = sync.OnceValue(func() *template.Template {
	// A browser hashes a script after making its line ends LF, and a checkout on
	// Windows may not have them so.
	script := strings.ReplaceAll(script, "\r\n", "\n")
	hash := sha256.Sum256([]byte(script))
	policy := fmt.Sprintf("default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-%s'", base64.StdEncoding.EncodeToString(hash[:]))
	return template.Must(template.New("").Funcs(template.FuncMap{
		"policy":     func() string { return policy },
		"styleSheet": func() template.CSS { return template.CSS(styleSheet) },
		"script":     func() template.JS { return template.JS(script) },
		"percent":    percent,
		"width":      func(share float64) float64 { return rounded(100 * clamp(share)) },
		"spans":      spans,
		"breakable":  breakable,
		"json": func(value any) (string, error) {
			encoded, err := json.Marshal(value)
			return string(encoded), err
		},
	}).ParseFS(templateFiles, "assets/*.html"))
})

func execute(w io.Writer, name string, data any) error {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		return fmt.Errorf("rendering the report: %w", err)
	}
	_, err := page.WriteTo(w)
	return err
}

// A page is the HTML report.
type page struct {
	*view
	Title    string
	Taken    string
	Figures  []figure
	Shares   *shareChart
	Charts   []*chart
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
	Curve  *chart
}

func writeHTML(w io.Writer, r *analyze.Result, in *analyze.Inspection) error {
	v := newView(r)
	p := page{
		view:     v,
		Title:    strings.Join(present([]string{v.Headline, inert(r.Target.Program), "leakhunt"}), " · "),
		Figures:  figures(r),
		Shares:   newShareChart(v),
		Cards:    cards(r, v.Full, "suspect"),
		Weak:     cards(r, v.Brief, "suspect"),
		Explorer: newExplorer(in, r.Suspects),
	}
	title := "By suspect"
	if len(v.Full) == 0 {
		title = "In total"
	}
	p.Charts = draw(r.LimitBytes, suspectsChart(title, r, v.Full), rssChart(r))
	if n := len(r.Snapshots); n > 0 && !r.Snapshots[n-1].Time.IsZero() {
		p.Taken = r.Snapshots[n-1].Time.UTC().Format("2006-01-02 15:04 UTC")
	}
	return execute(w, "report.html", p)
}

func writeComparisonHTML(w io.Writer, c *comparison) error {
	type column struct {
		side
		Chart *chart
		Cards []card
	}
	var columns []column
	for i, s := range c.Sides {
		columns = append(columns, column{s, suspectsChart("Memory over time", s.result, s.Full), cards(s.result, s.Full, fmt.Sprint("run", i+1))})
	}
	draw(max(c.Sides[0].result.LimitBytes, c.Sides[1].result.LimitBytes), columns[0].Chart, columns[1].Chart)
	return execute(w, "comparison.html", struct {
		*comparison
		Columns []column
	}{c, columns})
}

func cards(r *analyze.Result, suspects []suspectView, anchor string) []card {
	points := judged(r)
	return mapSlice(suspects, func(s suspectView) card {
		band := &series{Name: "size", Class: s.Class(), Band: true, bytes: make([]*int64, len(points))}
		for i := range min(len(points), len(s.SeriesBytes)) {
			band.bytes[i] = &s.SeriesBytes[i]
		}
		curve := newChart("Growth", points, band)
		draw(0, curve)
		return card{s, fmt.Sprintf("%s-%d", anchor, s.Rank), curve}
	})
}

func figures(r *analyze.Result) []figure {
	var heap, rss, goroutines string
	for _, p := range judged(r) {
		heap = cmp.Or(known(p.HeapBytes, units.Bytes), heap)
		rss = cmp.Or(nonzero(p.RSSBytes, units.Bytes), rss)
		goroutines = cmp.Or(nonzero(p.Goroutines, units.Count), goroutines)
	}
	all := []figure{
		{"Heap", heap},
		{"Growth", known(r.GrowthBytes, units.Change)},
		{"Resident", rss},
		{inTermsOf(r.Target, "Goroutines", "Threads"), goroutines},
		{"Limit", nonzero(r.LimitBytes, units.Bytes)},
		{"Time to limit", nonzero(r.SecondsToLimit, func(seconds int64) string {
			const century = 100 * 365 * 24 * 3600 // a Duration overflows at 292 years
			return "≈ " + units.Duration(time.Duration(min(seconds, century))*time.Second)
		})},
	}
	if r.Verdict != analyze.Leak {
		all = append(all, figure{"Slowest leak that would show", nonzero(r.DetectionFloorBytesPerSecond, func(perSecond int64) string {
			return units.Bytes(3600*perSecond) + "/h"
		})})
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
		length := min(clamp(p.Share), 1-c.Share)
		p.Class = class
		c.Slices = append(c.Slices, slice{p, s, rounded(100 * c.Share), rounded(100 * length)})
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

// A textSpan is a piece of a sentence.
type textSpan struct {
	Text string
	Code bool
}

// spans sets apart what a sentence has between backticks, and a closing command.
func spans(text string) []textSpan {
	text = strings.ReplaceAll(text, " -> ", " → ")
	pieces := strings.Split(quoteCommand(text), "`")
	if len(pieces)%2 == 0 {
		return []textSpan{{Text: text}}
	}
	result := make([]textSpan, len(pieces))
	for i, piece := range pieces {
		result[i] = textSpan{piece, i%2 == 1}
	}
	return result
}

// breakable splits a name where a narrow screen should break it.
func breakable(name string) []string { return strings.SplitAfter(name, ".") }
