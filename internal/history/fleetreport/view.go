package fleetreport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
	"github.com/leakhunt/leakhunt/internal/history"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

// A view is a history in words, all of them [render.Inert].
type view struct {
	history           *history.Result
	Verdict           analyze.Verdict
	Headline, Summary string
	About             []string
	// Full are the worst of those that are not cleared, and Rows the instances after them.
	Full, Rows []instanceView
	// Omitted counts the rest by verdict.
	Omitted    string
	Command    string
	CommandFor string
	Notes      []render.Message
}

type instanceView struct {
	instance                                  history.Instance
	Rank                                      int
	Verdict                                   analyze.Verdict
	Name, Status, Summary, Labels             string
	Shown, Size                               string
	Rate, Since, Restarts, Limit, TimeToLimit string
}

var (
	quantityTitles = [fleet.Quantities]string{"heap", "goroutines", "resident", "native", "working set", "used heap"}
	historyKinds   = map[analyze.Kind]string{analyze.HeapGrowth: "heap ", analyze.GoroutineLeak: "goroutine ", analyze.NativeGrowth: "native "}
)

const dayLayout = "Jan 2 15:04 UTC"

func newView(h *history.Result, inFull, inTable int) *view {
	v := &view{
		history: h, Verdict: h.Verdict, Headline: strings.ToUpper(verdictWords(h.Verdict)), Summary: render.Prose(h.Summary),
		About:   []string{render.Inert(h.Selector), units.Duration(h.End.Sub(h.Start)) + " to " + h.End.UTC().Format(dayLayout), render.Inert(h.Server)},
		Command: render.Inert(h.Command), CommandFor: render.Inert(h.CommandFor),
		Notes: render.Messages(h.Notes),
	}
	omitted := map[analyze.Verdict]int64{}
	for i, in := range h.Instances {
		switch {
		case i < inFull && in.Verdict != analyze.NoLeak:
			v.Full = append(v.Full, newInstanceView(i+1, in, h.Start))
		case len(v.Rows) < inTable:
			v.Rows = append(v.Rows, newInstanceView(i+1, in, h.Start))
		default:
			omitted[in.Verdict]++
		}
	}
	var counts []string
	for _, verdict := range []analyze.Verdict{analyze.Leak, analyze.Inconclusive, analyze.NoLeak} {
		if n := omitted[verdict]; n > 0 {
			counts = append(counts, verdictWords(verdict)+": "+units.Count(n))
		}
	}
	if len(counts) > 0 {
		v.Omitted = "More are in the JSON report (" + strings.Join(counts, ", ") + ")."
	}
	return v
}

func verdictWords(v analyze.Verdict) string {
	return render.Inert(strings.ReplaceAll(string(v), "-", " "))
}

func newInstanceView(rank int, in history.Instance, start time.Time) instanceView {
	v := instanceView{
		instance: in, Rank: rank, Verdict: in.Verdict, Name: render.Inert(in.Name), Summary: render.Prose(in.Summary),
		Status: historyKinds[in.Kind] + verdictWords(in.Verdict), Shown: quantityTitles[in.Shown],
		Rate: rates(in, "/h"), Restarts: render.Known(in.Restarts, units.Count), Limit: render.Nonzero(in.LimitBytes, units.Bytes),
		TimeToLimit: render.Nonzero(in.SecondsToLimit, render.Seconds),
	}
	if !in.Running {
		v.Name += " (gone)"
	}
	if !in.Since.IsZero() {
		v.Since = in.Since.UTC().Format(dayLayout)
		if in.Since.Sub(start) <= time.Hour {
			v.Since += " or before"
		}
	}
	if c := v.curve(in.Shown); len(c) > 0 {
		v.Size = units.Bytes(max(c.Last().Value, 0))
		if in.Shown == fleet.Goroutines {
			v.Size = units.Count(c.Last().Value)
		}
	}
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(in.Labels)) {
		labels = append(labels, render.Inert(name+"="+in.Labels[name]))
	}
	v.Labels = strings.Join(labels, " ")
	return v
}

// rates writes how fast an instance gains goroutines and bytes, where it does.
func rates(in history.Instance, goroutineUnit string) string {
	var goroutines string
	if in.GoroutinesPerHour >= 10 {
		goroutines = units.Count(int64(in.GoroutinesPerHour)) + goroutineUnit
	} else if in.GoroutinesPerHour > 0 {
		goroutines = fmt.Sprintf("%.2g%s", in.GoroutinesPerHour, goroutineUnit)
	}
	return render.Join(", ", goroutines, render.Nonzero(in.GrowthBytesPerSecond, units.Rate))
}

func (v instanceView) curve(q fleet.Quantity) fleet.Curve { return v.instance.Metrics.Curves[q] }

// cells divides the history into n equal spans, and returns the curve's lowest value in each, or
// nil where it has none. So all instances share one axis of time. It ends on the latest value, since
// the lowest would hide a surge.
func (v *view) cells(c fleet.Curve, n int) []*int64 {
	start, seconds := v.history.Start.Unix(), max(v.history.End.Unix()-v.history.Start.Unix(), 1)
	cells := make([]*int64, n)
	for _, p := range c {
		i := min(max((p.Unix-start-1)*int64(n)/seconds, 0), int64(n-1))
		if cells[i] == nil || p == c.Last() || p.Value < *cells[i] {
			cells[i] = &p.Value
		}
	}
	return cells
}

// sparkline leaves blank the times in which the instance was not seen.
func (v *view) sparkline(in instanceView, n int) string {
	cells := v.cells(in.curve(in.instance.Shown), n)
	line := []rune(render.Sparkline(lists.Map(cells, func(value *int64) int64 { return *cmp.Or(value, new(int64)) }), n))
	for i, value := range cells {
		if value == nil {
			line[i] = ' '
		}
	}
	return string(line)
}

// Growth is the rate with its start.
func (v instanceView) Growth() string {
	return render.Join(" since ", rates(v.instance, " goroutines/h"), v.Since)
}
