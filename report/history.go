package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

// WriteHistory renders the verdict on a fleet. Only JSON has every instance of a large one.
func WriteHistory(w io.Writer, h *analyze.History, o Options) error {
	switch o.Format {
	case Text, "":
		const inFull, inTable = 3, 15 // about two screens
		p := newPrinter(o)
		p.history(newHistoryView(h, inFull, inTable))
		return p.flush(w)
	case JSON:
		return writeJSON(w, h)
	case Markdown:
		const inTable = 50 // to fit in a GitHub comment
		var d document
		d.history(newHistoryView(h, 0, inTable))
		return d.flush(w)
	case HTML:
		const inFull, inTable = 10, 2000
		return writeHistoryHTML(w, newHistoryView(h, inFull, inTable))
	default:
		return unknownFormat(o.Format)
	}
}

// A historyView is a history in words, all of them [inert].
type historyView struct {
	history           *analyze.History
	Verdict           analyze.Verdict
	Headline, Summary string
	About             []string
	// Full are the worst of those that are not cleared, and Rows the instances after them.
	Full, Rows []instanceView
	// Omitted counts the rest by verdict.
	Omitted    string
	Command    string
	CommandFor string
	Notes      []string
}

type instanceView struct {
	instance                                  analyze.Instance
	Rank                                      int
	Verdict                                   analyze.Verdict
	Name, Status, Summary, Labels             string
	Shown, Size                               string
	Rate, Since, Restarts, Limit, TimeToLimit string
}

var (
	quantityTitles = [fleet.Quantities]string{"heap", "goroutines", "resident", "native", "working set"}
	historyKinds   = map[analyze.Kind]string{analyze.HeapGrowth: "heap ", analyze.GoroutineLeak: "goroutine ", analyze.NativeGrowth: "native "}
)

const dayLayout = "Jan 2 15:04 UTC"

func newHistoryView(h *analyze.History, inFull, inTable int) *historyView {
	v := &historyView{
		history: h, Verdict: h.Verdict, Headline: strings.ToUpper(verdictWords(h.Verdict)), Summary: prose(h.Summary),
		About:   []string{inert(h.Selector), units.Duration(h.End.Sub(h.Start)) + " to " + h.End.UTC().Format(dayLayout), inert(h.Server)},
		Command: inert(h.Command), CommandFor: inert(h.CommandFor),
		Notes: mapSlice(h.Notes, func(n analyze.Note) string { return prose(n.Message) }),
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

func verdictWords(v analyze.Verdict) string { return inert(strings.ReplaceAll(string(v), "-", " ")) }

func newInstanceView(rank int, in analyze.Instance, start time.Time) instanceView {
	v := instanceView{
		instance: in, Rank: rank, Verdict: in.Verdict, Name: inert(in.Name), Summary: prose(in.Summary),
		Status: historyKinds[in.Kind] + verdictWords(in.Verdict), Shown: quantityTitles[in.Shown],
		Rate: rates(in, "/h"), Restarts: known(in.Restarts, units.Count), Limit: nonzero(in.LimitBytes, units.Bytes),
		TimeToLimit: nonzero(in.SecondsToLimit, func(seconds int64) string { return units.Duration(time.Duration(seconds) * time.Second) }),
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
		v.Size = formatOf(in.Shown)(max(c.Last().Value, 0))
	}
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(in.Labels)) {
		labels = append(labels, inert(name+"="+in.Labels[name]))
	}
	v.Labels = strings.Join(labels, " ")
	return v
}

// rates writes how fast an instance gains goroutines and bytes, where it does.
func rates(in analyze.Instance, goroutineUnit string) string {
	var goroutines string
	if in.GoroutinesPerHour >= 10 {
		goroutines = units.Count(int64(in.GoroutinesPerHour)) + goroutineUnit
	} else if in.GoroutinesPerHour > 0 {
		goroutines = fmt.Sprintf("%.2g%s", in.GoroutinesPerHour, goroutineUnit)
	}
	return strings.Join(present([]string{goroutines, nonzero(in.GrowthBytesPerSecond, units.Rate)}), ", ")
}

func formatOf(q fleet.Quantity) func(int64) string {
	if q == fleet.Goroutines {
		return units.Count
	}
	return units.Bytes
}

// curve is empty for a history that was read back from JSON.
func (v instanceView) curve(q fleet.Quantity) fleet.Curve {
	if v.instance.Metrics == nil {
		return nil
	}
	return v.instance.Metrics.Curves[q]
}

// cells divides the history into n equal spans, and returns the curve's lowest value in each, or
// nil where it has none. So all instances share one axis of time.
func (v *historyView) cells(c fleet.Curve, n int) []*int64 {
	start, seconds := v.history.Start.Unix(), max(v.history.End.Unix()-v.history.Start.Unix(), 1)
	cells := make([]*int64, n)
	for _, p := range c {
		i := min(max((p.Unix-start-1)*int64(n)/seconds, 0), int64(n-1))
		if cells[i] == nil || p.Value < *cells[i] {
			cells[i] = &p.Value
		}
	}
	return cells
}

// sparkline leaves blank the times in which the instance was not seen.
func (v *historyView) sparkline(in instanceView, n int) string {
	cells := v.cells(in.curve(in.instance.Shown), n)
	line := []rune(sparkline(mapSlice(cells, func(value *int64) int64 {
		if value == nil {
			return 0
		}
		return *value
	}), n))
	for i, value := range cells {
		if value == nil {
			line[i] = ' '
		}
	}
	return string(line)
}

// Growth is the rate with its start.
func (v instanceView) Growth() string {
	return strings.Join(present([]string{rates(v.instance, " goroutines/h"), v.Since}), " since ")
}

func (p *printer) history(v *historyView) {
	lead := p.verdictStyle(v.Verdict).Render(v.Headline) + "  "
	p.hang(lead, v.Summary, p.plain)
	p.hangWords(strings.Repeat(" ", ansi.StringWidth(lead)), separated(v.About, ","), p.faint)
	for _, in := range v.Full {
		p.instance(v, in)
	}
	if v.Command != "" {
		p.heading("To find what holds the memory in " + v.CommandFor)
		p.line("   " + p.name.Render(v.Command)) // never wrapped, so that it can be copied
	}
	if len(v.Rows) > 0 {
		p.line("")
	}
	for _, in := range v.Rows {
		p.instanceRow(v, in)
	}
	if v.Omitted != "" {
		p.hang("   ", v.Omitted, p.faint)
	}
	p.notes(v.Notes)
}

// historyCells is the width of a row's sparkline: two cells a day for a history of a week.
const historyCells = 14

func (p *printer) instance(v *historyView, in instanceView) {
	style := p.verdictStyle(in.Verdict)
	p.line("")
	p.hangWords(fmt.Sprintf("%-2d %s   ", in.Rank, style.Render(in.Status)), []string{in.Name}, p.name)
	p.line(p.label("history") + style.Render(v.sparkline(in, 3*historyCells)) + "  " + in.Size)
	limit := in.Limit
	if in.TimeToLimit != "" {
		limit += ", reached in about " + in.TimeToLimit
	}
	for _, fact := range [][2]string{{"why", in.Summary}, {"growth", in.Growth()}, {"limit", limit}, {"restarts", in.Restarts}} {
		if fact[1] != "" {
			p.hang(p.label(fact[0]), fact[1], p.plain)
		}
	}
}

// instanceRow takes one line for a cleared instance, and adds the facts for any other.
func (p *printer) instanceRow(v *historyView, in instanceView) {
	style := p.verdictStyle(in.Verdict)
	status := style.Render(fmt.Sprintf("%-14s", in.Status))
	p.hangWords(fmt.Sprintf("%-2d %s %s  ", in.Rank, status, v.sparkline(in, historyCells)), []string{in.Name}, p.plain)
	facts := []string{in.Growth()}
	if in.Verdict == analyze.Inconclusive {
		facts = []string{in.Summary}
	}
	if in.TimeToLimit != "" {
		facts = append(facts, "limit in "+in.TimeToLimit)
	}
	if n := in.instance.Restarts; n != nil && *n > 0 {
		facts = append(facts, counted(*n, "restart"))
	}
	if facts = present(facts); len(facts) > 0 {
		p.hang("   ", strings.Join(facts, "; "), p.faint)
	}
}

func (d *document) history(v *historyView) {
	d.block("## " + sentence(v.Headline) + ": " + sentence(v.Summary))
	d.block(strings.Join([]string{code(v.About[0]), v.About[1], code(v.About[2])}, ", "))
	if len(v.Rows) > 0 {
		header := []string{"#", "Instance", "Verdict", "History", "Growth", "Restarts", "Time to limit", "Why"}
		d.table(header, "|--:|---|---|---|---|--:|--:|---|", mapSlice(v.Rows, func(in instanceView) []string {
			return []string{
				fmt.Sprint(in.Rank), code(in.Name), in.Status, code(v.sparkline(in, historyCells)),
				in.Growth(), in.Restarts, in.TimeToLimit, sentence(in.Summary),
			}
		}))
	}
	if v.Omitted != "" {
		d.block(v.Omitted)
	}
	if v.Command != "" {
		d.block("To find what holds the memory in " + code(v.CommandFor) + ":")
		d.block(fence(v.Command, 3), v.Command, fence(v.Command, 3))
	}
	d.notes("### Notes", v.Notes)
}
