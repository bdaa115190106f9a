package analyze

import (
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/cause"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/sites"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// A Module is a Go module of the program, with its Path and Version. Path is "std" for the standard
// library, and Main is set for the user's own module.
type Module = cause.Module

// An Activity is one stack that adds to a suspect, or removes from it.
type Activity struct {
	// Observed is set when a trace saw it, Count times. Otherwise it comes from the code.
	Observed  bool    `json:"observed"`
	Count     int64   `json:"count,omitempty"`
	PerSecond float64 `json:"per_second,omitempty"`
	// Bytes is the native memory that it touched first.
	Bytes int64 `json:"bytes,omitempty"`
	// Stack is leaf first.
	Stack []Frame `json:"stack"`
}

// A trace stops when it has used up its allowance of hits. One that ended sooner than this was hit
// so often that it slowed the program, and gives no rate.
const leastRateTime = 250 * time.Millisecond

// explain adds to a suspect who adds, who removes, whose code that is, and what to change.
func (s *Suspect) explain(w *window.Window, of *candidate.Candidate, kind kinds.Answer) {
	c := cause.Of(w, of)
	s.Advice, s.OwnedBy, s.Module = c.Advice(w, of, kind), c.OwnedBy, c.Module
	activities := func(list []cause.Activity) []Activity {
		if list == nil {
			return nil
		}
		out := []Activity{}
		for _, a := range list {
			activity := Activity{Observed: a.Observed, Count: a.Count, Bytes: a.Bytes, Stack: framesOf(w, a.Stack)}
			if activity.Stack[a.Key].Key = true; c.Traced >= leastRateTime {
				activity.PerSecond = float64(a.Count) / c.Traced.Seconds()
			}
			out = append(out, activity)
		}
		return out
	}
	s.AddedBy, s.RemovedBy, s.TracedSeconds = activities(c.Added), activities(c.Removed), c.Traced.Seconds()
	if len(s.Sites)+len(s.AddedBy) == 0 && s.Kind != GoroutineLeak && (s.Holder != "" || s.Kind == NativeGrowth) {
		s.Evidence = append(s.Evidence, "it has no stack: "+whyNoStack(w, s.Kind))
	}
	if c.Removers != nil {
		s.Removers = framesOf(w, c.Removers)
		for i := range s.Removers {
			s.Removers[i].Own = false
		}
	}
}

// sourceName names a holder whose name was stripped from the executable, after the variable on the
// source line that adds to it. It is empty if there is none.
func (o Options) sourceName(w *window.Window, c *candidate.Candidate) string {
	variableAt := plumbing.Of(&o).VariableAt
	if !c.Unnamed || variableAt == nil {
		return ""
	}
	added := cause.Of(w, c).Added
	if len(added) == 0 {
		return ""
	}
	return variableAt(*added[0].Line())
}

// rename leaves the ID, so that it does not depend on whether the source is at hand.
func (s *Suspect) rename(name string) {
	if i := slices.Index(s.Path, s.Holder); i >= 0 {
		s.Path[i] = name
	}
	s.Evidence = append(s.Evidence, "its name here is from the source of the adding line; without that it is "+s.Holder)
	s.Holder = name
}

func whyNoStack(w *window.Window, kind Kind) string {
	switch {
	case kind == NativeGrowth && !w.Language.Managed && w.Basis == window.Graphs:
		return "no trace of page faults saw it grow"
	case kind == NativeGrowth && !w.Language.Managed:
		return "only a trace of page faults, with --pid, gives native memory one"
	case w.Language.Managed:
		return "a heap dump does not record where objects were made"
	case w.Last().Heap == nil || len(w.Last().Heap.Sites) == 0:
		return "the program's heap profile is empty or turned off"
	}
	return "the heap profile samples once in " + units.Bytes(sites.PeriodBytes(w)) + ", and caught none of it"
}

func framesOf(w *window.Window, stack snapshot.Stack) []Frame {
	goFrom := names.FirstGoFrame(stack)
	own := names.OwnFrame(stack[goFrom:], w.Target)
	frames, sourceNames := make([]Frame, len(stack)), map[string]string{}
	for i, f := range stack {
		pkg := symbol.Package(f.Function)
		name := memo.Get(sourceNames, pkg, func() string { return cause.SourceName(w, pkg) })
		frames[i] = Frame{Function: f.Function, File: f.File, Line: f.Line, Own: own >= 0 && i == goFrom+own, Package: name}
	}
	return frames
}
