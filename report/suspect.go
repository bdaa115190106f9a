package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// A suspectView is a suspect in words. An empty field is unknown.
type suspectView struct {
	Rank       int
	ID         string
	Title      string
	Confidence analyze.Confidence
	Ignored    bool
	// Standing is the confidence, or that the suspect is ignored.
	Standing string
	// Name is the holder or, without one, the allocating function.
	Name, Holder            string
	Path, Holds, SharedWith []string
	Size, Retained          string
	Growth, Rate            string
	Share                   float64
	// Series is in the unit of Size, which need not be bytes.
	Series, SeriesBytes []int64
	Sites               []siteView
	// Whose names the holder's module.
	Whose      string
	Activities []activityView
	Evidence   []string
	Advice     string
	Values     *valuesView
	Gathered   *gatheredView
}

type siteView struct {
	bytes int64
	Size  string
	// Line is the frame to show when there is room for only one.
	Line frameView
	// Callee is the function that Line calls, unless Line itself allocates.
	Callee string
	// Callers are the frames above Line, and Stack is all of them.
	Callers, Stack []frameView
}

type frameView struct {
	Function, FullFunction string
	Place, FullPlace       string
	Source                 string
	Own, inRuntime         bool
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

var jvmTitles = map[analyze.Kind]string{
	analyze.UnboundedChannel: "Unbounded queue",
	analyze.GoroutineLeak:    "Thread leak",
}

func titleOf(kind analyze.Kind, target analyze.Target) string {
	return cmp.Or(inTermsOf(target, kindTitles[kind], jvmTitles[kind]), render.Inert(string(kind)))
}

// inTermsOf returns the words for a Go program, or those for a JVM. It goes by the runtime's name,
// which is all that a Target says of the language.
func inTermsOf(target analyze.Target, goWords, jvmWords string) string {
	if strings.HasPrefix(target.Runtime, snapshot.RuntimeJVM) && jvmWords != "" {
		return jvmWords
	}
	return goWords
}

func newSuspectView(rank int, s analyze.Suspect, target analyze.Target) suspectView {
	path, holds := shorten(s.Path, s.Holds)
	v := suspectView{
		Rank:        rank,
		ID:          render.Inert(s.ID),
		Title:       cmp.Or(standingTitle(s), titleOf(s.Kind, target)),
		Confidence:  analyze.Confidence(render.Inert(string(s.Confidence))),
		Ignored:     s.Ignored,
		Standing:    render.Inert(string(s.Confidence)) + " confidence",
		Holder:      shortName(s.Holder),
		Path:        lists.Map(path, shortName),
		Holds:       lists.Map(holds, shortName),
		SharedWith:  lists.Map(s.SharedWith, shortName),
		Size:        units.Bytes(s.Bytes),
		Retained:    render.Known(s.RetainedBytes, units.Bytes),
		Growth:      render.Nonzero(s.GrowthBytes, units.Change),
		Share:       s.Share,
		Sites:       siteViews(s.Sites),
		Series:      s.SeriesBytes,
		SeriesBytes: s.SeriesBytes,
		Whose:       whoseCode(s),
		Activities:  adderViews(s),
		Evidence:    lists.Map(s.Evidence, render.Prose),
		Advice:      render.Prose(s.Advice),
		Values:      newValuesView(s.Values),
		Gathered:    newGatheredView(s.Gathered),
	}
	if removers := removerView(s); removers.Lead != "" {
		v.Activities = append(v.Activities, removers)
	}
	if s.PID != 0 && s.PID != target.PID {
		v.SeriesBytes = nil // The charts have another process's times.
	}
	if s.Ignored {
		v.Standing = "ignored"
	}
	if s.GrowthBytesPerSecond > 0 {
		v.Rate = "+" + units.Rate(s.GrowthBytesPerSecond)
	}
	if plumbing.Of(&s).CountsDescriptors {
		v.countDescriptors(s)
	}
	if s.PID != 0 {
		v.Title += fmt.Sprintf(" in pid %d", s.PID)
	}
	if v.Name = v.Holder; v.Name == "" && len(v.Sites) > 0 {
		v.Name = v.Sites[0].Line.Function
	}
	return v
}

// countDescriptors puts counts where other suspects have bytes.
func (s *suspectView) countDescriptors(of analyze.Suspect) {
	first, last := of.SeriesMembers[0], of.SeriesMembers[len(of.SeriesMembers)-1]
	s.Title, s.Series = "Open descriptors", of.SeriesMembers
	s.Size, s.Growth = units.Count(last)+" open", "+"+units.Count(last-first)
	if perHour := int64(3600 * plumbing.Of(&of).DescriptorsPerSecond); perHour > 0 {
		s.Rate = "+" + units.Count(perHour) + "/h"
	}
}

// Route is the way from a root, through the holder, to the memory.
func (s suspectView) Route() []string { return slices.Concat(s.Path, s.Holds) }

// shorten keeps the six steps that a reader follows: the root, and those nearest the holder.
func shorten(path, holds []string) (shortPath, shortHolds []string) {
	const mostSteps, leastPathSteps = 6, 4
	holds = holds[:min(len(holds), mostSteps-min(len(path), leastPathSteps))]
	if room := mostSteps - len(holds); len(path) > room {
		path = slices.Concat(path[:1], []string{"..."}, path[len(path)-room+1:])
	}
	return path, holds
}

// ShareText is the suspect's share in words, if it is known.
func (s suspectView) ShareText() string {
	if s.Share <= 0 {
		return ""
	}
	return render.Percent(s.Share) + " of memory"
}

// Alone gives the retained size, where it differs from the size.
func (s suspectView) Alone() string {
	if s.Retained == "" || s.Retained == s.Size {
		return ""
	}
	return s.Retained + " retained by it alone"
}

func siteViews(sites []analyze.Site) []siteView {
	return lists.Map(slices.DeleteFunc(slices.Clone(sites), func(s analyze.Site) bool { return len(s.Stack) == 0 }), newSiteView)
}

func newSiteView(site analyze.Site) siteView {
	stack := lists.Map(site.Stack, newFrameView)
	own := slices.IndexFunc(stack, func(f frameView) bool { return f.Own })
	if own < 0 { // take the first frame outside the runtime
		own = max(0, slices.IndexFunc(stack, func(f frameView) bool { return !f.inRuntime }))
	}
	v := siteView{bytes: site.Bytes, Size: units.Bytes(site.Bytes), Line: stack[own], Callers: stack[own+1:], Stack: stack}
	if own > 0 && !stack[own-1].inRuntime {
		v.Callee = stack[own-1].Function
	}
	return v
}

func newFrameView(f analyze.Frame) frameView {
	v := frameView{Function: functionName(f), FullFunction: render.Inert(f.Function), Source: render.Prose(f.Source), Own: f.Own, inRuntime: symbol.InRuntime(f.Function)}
	if f.File != "" {
		var line string
		if f.Line > 0 {
			line = fmt.Sprintf(":%d", f.Line)
		}
		v.Place, v.FullPlace = render.Inert(symbol.ShortFile(f.File))+line, render.Inert(f.File)+line
	}
	return v
}
