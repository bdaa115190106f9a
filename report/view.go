package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/units"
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
	Changes     []changeView
	Largest     []portion
	// LargestTitle says whether Largest are holders or allocating functions.
	LargestTitle string
	RSS          *rssView
	Notes        []analyze.Note
}

// A portion is a named share of some total.
type portion struct {
	Name  string
	Size  string
	Share float64
	// Change is the signed growth over the window, where known.
	Change string
}

type changeView struct{ Name, Before, After, Change string }

type rssView struct {
	Total string
	Parts []portion
}

func newView(r *analyze.Result) *view {
	v := &view{
		Verdict:  r.Verdict,
		Headline: inert(strings.ToUpper(strings.ReplaceAll(string(r.Verdict), "-", " "))),
		Summary:  prose(r.Summary),
		About:    about(r),
		Changes:  changeViews(r.Changes),
		RSS:      newRSSView(judged(r)),
		Notes: mapSlice(r.Notes, func(n analyze.Note) analyze.Note {
			return analyze.Note{Code: inert(n.Code), Message: prose(n.Message)}
		}),
	}
	v.LargestTitle, v.Largest = largest(r)
	anyStrong := slices.ContainsFunc(r.Suspects, func(s analyze.Suspect) bool {
		return !s.Ignored && s.Confidence != analyze.Low
	})
	for i, s := range r.Suspects {
		if s.Ignored || anyStrong && s.Confidence == analyze.Low {
			v.Brief = append(v.Brief, newSuspectView(i+1, s))
		} else {
			v.Full = append(v.Full, newSuspectView(i+1, s))
		}
	}
	return v
}

// ShowLargest reports whether the largest holders are the best lead there is.
func (v *view) ShowLargest() bool {
	return len(v.Largest) > 0 && (v.Verdict == analyze.NoLeak || len(v.Full) == 0)
}

// judged returns the snapshots since the last restart.
func judged(r *analyze.Result) []analyze.Point {
	return r.Snapshots[min(max(r.FirstJudged, 0), len(r.Snapshots)):]
}

func about(r *analyze.Result) []string {
	parts := []string{inert(r.Target.Program), inert(r.Target.Runtime)}
	if r.Target.PID != 0 {
		parts = append(parts, fmt.Sprintf("pid %d", r.Target.PID))
	}
	if n := len(r.Snapshots); n > 0 {
		window := counted(int64(n), "snapshot")
		if d := span(r.Snapshots); d > 0 {
			window += " over " + units.Duration(d)
		}
		parts = append(parts, window)
	}
	var pauseMillis float64
	for _, p := range r.Snapshots {
		pauseMillis = max(pauseMillis, p.PauseMillis)
	}
	if pauseMillis > 0 {
		pause := max(time.Duration(pauseMillis*float64(time.Millisecond)), time.Millisecond)
		parts = append(parts, "longest pause "+units.Duration(pause))
	}
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

// span is the time from the first point to the last, or zero if it is unknown.
func span(points []analyze.Point) time.Duration {
	if len(points) == 0 || slices.ContainsFunc(points, func(p analyze.Point) bool { return p.Time.IsZero() }) {
		return 0
	}
	return points[len(points)-1].Time.Sub(points[0].Time)
}

func changeViews(changes []analyze.Change) []changeView {
	names := shortNames(mapSlice(changes, func(c analyze.Change) string { return c.Name }))
	views := make([]changeView, len(changes))
	for i, c := range changes {
		views[i] = changeView{names[i], units.Bytes(c.BeforeBytes), units.Bytes(c.AfterBytes), signed(c.AfterBytes - c.BeforeBytes)}
	}
	return views
}

func largest(r *analyze.Result) (title string, portions []portion) {
	title = "Largest allocation sites"
	var heapBytes, sum int64
	for _, p := range r.Snapshots {
		if p.HeapBytes != nil {
			heapBytes = *p.HeapBytes
		}
		if p.Basis == analyze.BasisGraph {
			title = "Largest holders"
		}
	}
	for _, u := range r.Largest {
		sum += u.Bytes
	}
	names := shortNames(mapSlice(r.Largest, func(u analyze.Usage) string { return u.Name }))
	for i, u := range r.Largest {
		// A holder's stacks and native memory can take it past the heap's size.
		portions = append(portions, portion{Name: names[i], Size: units.Bytes(u.Bytes), Share: share(u.Bytes, max(heapBytes, sum))})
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
		part := portion{Name: rssPartNames[i], Size: units.Bytes(bytes), Share: share(bytes, last.RSSBytes)}
		if len(points) > 1 {
			part.Change = signed(bytes - before[i])
		}
		v.Parts = append(v.Parts, part)
	}
	return v
}

// A suspectView is a suspect in words. An empty field is unknown.
type suspectView struct {
	Rank       int
	ID         string
	Title      string
	Confidence analyze.Confidence
	// Standing is the confidence, or that the suspect is ignored.
	Standing string
	// Name is the holder or, without one, the allocating function.
	Name, Holder            string
	Path, Holds, SharedWith []string
	Size, Retained          string
	Growth, Rate            string
	Share                   float64
	SeriesBytes             []int64
	Sites                   []siteView
	Evidence                []string
	Advice                  string
}

type siteView struct {
	Size string
	// Line is the frame to show when there is room for only one.
	Line frameView
	// Callers are the frames above Line, and Stack is all of them.
	Callers, Stack []frameView
}

type frameView struct {
	Function, FullFunction string
	Place, FullPlace       string
	Source                 string
	Own                    bool
}

var kindTitles = map[analyze.Kind]string{
	analyze.UnboundedChannel:  "Unbounded channel",
	analyze.RetainedListener:  "Retained listeners",
	analyze.UncommittedBytes:  "Uncommitted bytes",
	analyze.GoroutineLeak:     "Goroutine leak",
	analyze.GrowingCollection: "Growing collection",
	analyze.NativeGrowth:      "Native growth",
	analyze.HeapGrowth:        "Heap growth",
}

func newSuspectView(rank int, s analyze.Suspect) suspectView {
	v := suspectView{
		Rank:        rank,
		ID:          inert(s.ID),
		Title:       cmp.Or(kindTitles[s.Kind], inert(string(s.Kind))),
		Confidence:  s.Confidence,
		Standing:    inert(string(s.Confidence)) + " confidence",
		Holder:      shortName(s.Holder),
		Path:        mapSlice(s.Path, shortName),
		Holds:       mapSlice(s.Holds, shortName),
		SharedWith:  mapSlice(s.SharedWith, shortName),
		Size:        units.Bytes(s.Bytes),
		Share:       s.Share,
		SeriesBytes: s.SeriesBytes,
		Evidence:    mapSlice(s.Evidence, prose),
		Advice:      prose(s.Advice),
	}
	if s.Ignored {
		v.Standing = "ignored"
	}
	if s.RetainedBytes != nil {
		v.Retained = units.Bytes(*s.RetainedBytes)
	}
	if s.GrowthBytes != 0 {
		v.Growth = signed(s.GrowthBytes)
	}
	if s.GrowthBytesPerSecond > 0 {
		v.Rate = "+" + units.Rate(s.GrowthBytesPerSecond)
	}
	for _, site := range s.Sites {
		if len(site.Stack) > 0 {
			v.Sites = append(v.Sites, newSiteView(site))
		}
	}
	if v.Name = v.Holder; v.Name == "" && len(v.Sites) > 0 {
		v.Name = v.Sites[0].Line.Function
	}
	return v
}

// Route is the whole way from a root, through the holder, to the memory.
func (s suspectView) Route() []string { return slices.Concat(s.Path, s.Holds) }

func newSiteView(site analyze.Site) siteView {
	stack := mapSlice(site.Stack, newFrameView)
	own := max(slices.IndexFunc(stack, func(f frameView) bool { return f.Own }), 0)
	return siteView{Size: units.Bytes(site.Bytes), Line: stack[own], Callers: stack[own+1:], Stack: stack}
}

func newFrameView(f analyze.Frame) frameView {
	v := frameView{Function: shortName(f.Function), FullFunction: inert(f.Function), Source: prose(f.Source), Own: f.Own}
	if f.File != "" {
		v.FullPlace = inert(f.File)
		if f.Line > 0 {
			v.FullPlace += fmt.Sprintf(":%d", f.Line)
		}
		v.Place = inert(baseName(f.File)) + strings.TrimPrefix(v.FullPlace, inert(f.File))
	}
	return v
}
