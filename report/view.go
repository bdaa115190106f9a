package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// A view is a result in the words that text, Markdown and HTML share. All of
// its strings are inert; only markup is left for a format to escape.
type view struct {
	Verdict  analyze.Verdict
	Headline string
	Summary  string
	// About names the process and the window.
	About []string
	// Full are the suspects shown in full, and Brief the weak or ignored rest.
	Full, Brief []suspectView
	// Fatal spikes come before the suspects, and other Spikes after them.
	Fatal, Spikes []spikeView
	Changes       []changeView
	Largest       []portion
	// LargestTitle says whether Largest are holders or allocating functions.
	LargestTitle string
	RSS          *rssView
	Notes        []render.Message
}

// A portion is a named share of some total.
type portion struct {
	Name  string
	Size  string
	Share float64
	// Change is the signed growth over the window, where known.
	Change string
	// Class gives it its colour in HTML.
	Class string
}

type changeView struct{ Name, Before, After, Change string }

type rssView struct {
	Total string
	Parts []portion
}

func newView(r *analyze.Result) *view {
	v := &view{
		Verdict:  analyze.Verdict(render.Inert(string(r.Verdict))),
		Headline: render.Inert(strings.ToUpper(strings.ReplaceAll(string(r.Verdict), "-", " "))),
		Summary:  render.Prose(r.Summary),
		About:    about(r),
		Changes:  changeViews(r.Changes),
		RSS:      newRSSView(judged(r)),
		Notes:    render.Messages(r.Notes),
	}
	if slices.ContainsFunc(r.Suspects, func(s analyze.Suspect) bool { return s.Values != nil }) {
		v.About = append(v.About, dataWarning)
	}
	v.LargestTitle, v.Largest = largest(r)
	v.Fatal, v.Spikes = spikeViews(r)
	anyStrong := len(v.Fatal) > 0 || slices.ContainsFunc(r.Suspects, func(s analyze.Suspect) bool {
		return !s.Ignored && s.Confidence != analyze.Low
	})
	for i, s := range r.Suspects {
		if s.Ignored || anyStrong && s.Confidence == analyze.Low {
			v.Brief = append(v.Brief, newSuspectView(i+1, s, r.Target))
		} else {
			v.Full = append(v.Full, newSuspectView(i+1, s, r.Target))
		}
	}
	return v
}

// ShowLargest reports whether the largest holders are the best lead there is.
func (v *view) ShowLargest() bool {
	return len(v.Largest) > 0 && (v.Verdict == analyze.NoLeak || len(v.Full) == 0)
}

// judgedIndexes returns the snapshots to which the suspects' series belong.
func judgedIndexes(r *analyze.Result) []int {
	var indexes []int
	for i, p := range r.Snapshots {
		if !p.Skipped {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func judged(r *analyze.Result) []analyze.Point {
	return lists.Map(judgedIndexes(r), func(i int) analyze.Point { return r.Snapshots[i] })
}

func aboutTarget(t analyze.Target) []string {
	parts := []string{render.Inert(strings.TrimSpace(t.Program + " " + t.Version)), render.Inert(t.Runtime)}
	if t.PID != 0 {
		parts = append(parts, fmt.Sprintf("pid %d", t.PID))
	}
	if t.AgeSeconds > 0 {
		parts = append(parts, "up "+render.Seconds(t.AgeSeconds))
	}
	return render.Present(parts)
}

func about(r *analyze.Result) []string {
	parts := aboutTarget(r.Target)
	if n := len(r.Snapshots); n > 0 {
		window := render.Counted(int64(n), "snapshot")
		if d := span(r.Snapshots); d > 0 {
			window += " over " + units.Duration(d)
		}
		if d := span(judged(r)); 0 < d && units.Duration(d) != units.Duration(span(r.Snapshots)) {
			window += " (" + units.Duration(d) + " judged)"
		}
		parts = append(parts, window)
	}
	var longestMillis, totalMillis float64
	for _, p := range r.Snapshots {
		longestMillis, totalMillis = max(longestMillis, p.PauseMillis), totalMillis+p.PauseMillis
	}
	shown := func(millis float64) string {
		return units.Duration(max(time.Duration(millis*float64(time.Millisecond)), time.Millisecond))
	}
	if longestMillis > 0 {
		parts = append(parts, "longest pause "+shown(longestMillis))
	}
	if totalMillis > longestMillis {
		parts = append(parts, shown(totalMillis)+" in all")
	}
	return parts
}

// span is the time from the first point to the last, or zero if it is unknown.
func span(points []analyze.Point) time.Duration { return render.Span(timesOf(points)) }

func timesOf(points []analyze.Point) []time.Time {
	return lists.Map(points, func(p analyze.Point) time.Time { return p.Time })
}

func changeViews(changes []analyze.Change) []changeView {
	names := shortNames(lists.Map(changes, func(c analyze.Change) string { return c.Name }))
	views := make([]changeView, len(changes))
	for i, c := range changes {
		views[i] = changeView{names[i], units.Bytes(c.BeforeBytes), units.Bytes(c.AfterBytes), units.Change(c.AfterBytes - c.BeforeBytes)}
	}
	return views
}

func largest(r *analyze.Result) (title string, portions []portion) {
	title = "Largest allocation sites"
	var heapBytes, sum int64
	for _, p := range judged(r) {
		if p.HeapBytes != nil {
			heapBytes = *p.HeapBytes
		}
		if p.Basis == analyze.BasisHistogram {
			title = "Largest classes"
		}
		if p.Basis == analyze.BasisGraph {
			title = "Largest holders"
		}
	}
	for _, u := range r.Largest {
		sum += u.Bytes
	}
	names := shortNames(lists.Map(r.Largest, func(u analyze.Usage) string { return u.Name }))
	for i, u := range r.Largest {
		// A holder's stacks and native memory can take it past the heap's size.
		portions = append(portions, portion{Name: names[i], Size: units.Bytes(u.Bytes), Share: render.Share(u.Bytes, max(heapBytes, sum))})
	}
	return title, portions
}

var rssPartNames = [...]string{"live heap", "garbage and free heap", "stacks", "runtime", "native", "file-backed"}

func rssPartBytes(p *analyze.RSSParts) [len(rssPartNames)]int64 {
	return [...]int64{p.LiveHeapBytes, p.IdleHeapBytes, p.StackBytes, p.RuntimeBytes, p.NativeBytes, p.FileBytes}
}

// newRSSView splits the latest resident set, or returns nil without the figures.
func newRSSView(points []analyze.Point) *rssView {
	points = slices.DeleteFunc(slices.Clone(points), func(p analyze.Point) bool { return p.RSS == nil })
	if len(points) == 0 {
		return nil
	}
	last := points[len(points)-1]
	before := rssPartBytes(points[0].RSS)
	v := &rssView{Total: units.Bytes(last.RSSBytes)}
	for i, bytes := range rssPartBytes(last.RSS) {
		if bytes == 0 {
			continue
		}
		part := portion{Name: rssPartNames[i], Size: units.Bytes(bytes), Share: render.Share(bytes, last.RSSBytes), Class: rssClass(i)}
		if len(points) > 1 {
			part.Change = units.Change(bytes - before[i])
		}
		v.Parts = append(v.Parts, part)
	}
	return v
}

// shortName drops the folders of every import path in a name, and makes it [render.Inert].
func shortName(name string) string { return render.Inert(symbol.Short(name)) }

// shortNames shortens a list, except for names that would then look alike.
func shortNames(names []string) []string {
	short := lists.Map(names, shortName)
	uses := make(map[string]int, len(short))
	for _, name := range short {
		uses[name]++
	}
	for i, name := range short {
		if uses[name] > 1 {
			short[i] = render.Inert(names[i])
		}
	}
	return short
}
