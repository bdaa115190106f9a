package analyze

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/cause"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/past"
	"github.com/leakhunt/leakhunt/analyze/internal/sites"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// This file says of each candidate what it is, whether it will stop, and what to change.

// A ranked suspect keeps the candidate that it was made of, and what each table of rules says of that.
type ranked struct {
	Suspect
	of      *candidate.Candidate
	kind    kinds.Answer
	outlook outlook.Answer
	past    past.Finding
	// rate is zero if it is not known.
	rate trend.Estimate
	// overflow, if set, says that memory runs out before its bound is reached.
	overflow string
	// stands is set if it is suspected for its past, and not for its growth. maySwing is set if all that
	// speaks for it is that it is larger at a later look.
	stands, maySwing bool
}

// suspectsOf makes a suspect of each candidate that grows.
func (j *judgement) suspectsOf(candidates []*candidate.Candidate) []*ranked {
	w := j.w
	totalBytes := w.Heap.Last() + w.Last().Memory.StackBytes
	var suspects []*ranked
	for _, c := range candidates {
		found := past.Of(w, c)
		weigh(w, c, found)
		suspects = append(suspects, &ranked{of: c, outlook: c.Outlook(w), past: found})
		if c.NativeBytes != nil {
			totalBytes += c.NativeBytes.Last()
		}
	}
	markOverflow(w, suspects)
	for _, s := range suspects {
		j.explain(s, totalBytes)
		s.measureGrowth(w)
	}
	return suspects
}

// pileSuspect gives the suspect no growth: what it gained is within chance.
func (j *judgement) pileSuspect(pile past.Pile) *ranked {
	j.markIgnored(pile.Candidate)
	s := &ranked{of: pile.Candidate, outlook: outlook.Answer{Outlook: outlook.Unknown, Rule: pile.Rule}, past: pile.Finding, stands: true}
	j.explain(s, j.w.Heap.Last()+j.w.Last().Memory.StackBytes)
	return s
}

// explain fills in the Suspect. Its share is of totalBytes.
func (j *judgement) explain(s *ranked, totalBytes int64) {
	w, c := j.w, s.of
	s.kind = kinds.Classify(c.Facts)
	s.Suspect = Suspect{
		ID: idOf(c), Ignored: c.Ignored, Kind: s.kind.Kind, Outlook: s.outlook.Outlook, Rules: Rules{Kind: s.kind.Rule, Outlook: s.outlook.Rule},
		Holder: c.Holder, Path: append([]string{}, c.Path...), Holds: c.Holds, SharedWith: c.SharedWith,
		Bytes: c.Bytes.Last(), RetainedBytes: c.RetainedBytes, SeriesBytes: c.Bytes, SeriesMembers: c.Members,
		FinishedMembers: s.past.FinishedMembers, Gathered: s.past.Gathered,
	}
	inner := plumbing.Of(&s.Suspect)
	inner.Steps, inner.Stands = stepsOf(c, w.Last().Graph), s.stands
	if d := c.Facts.Descriptors; d != nil {
		inner.CountsDescriptors, inner.DescriptorsPerSecond = true, d.PerSecond
	}
	if totalBytes > 0 && !w.Delta() {
		s.Share = min(1, float64(s.Bytes)/float64(totalBytes))
	}
	if stop := s.outlook.Stop; stop != nil {
		s.Bound = &stop.Bound
	}
	if s.past.Waste.Bytes > 0 {
		s.Waste = &s.past.Waste
	}
	s.Sites = lists.Map(c.TopSites(), func(site candidate.Site) Site { return siteOf(w, site.Site) })
	by := cause.Of(w, c)
	s.addCause(w, by)
	s.Evidence, s.Advice = s.evidence(w), s.advice(by)
	s.setConfidence(w)
	// The ID stays, so that it does not depend on whether the source is at hand.
	if name := j.sourceName(c); name != "" {
		if i := slices.Index(s.Path, s.Holder); i >= 0 {
			s.Path[i] = name
		}
		s.Evidence = append(s.Evidence, "its name here is from the source of the adding line; without that it is "+s.Holder)
		s.Holder = name
	}
}

func (s *ranked) measureGrowth(w *window.Window) {
	s.GrowthBytes = s.of.Bytes.Rise()
	if w.Delta() {
		if s.GrowthBytes = s.Bytes; w.Duration() > 0 {
			s.GrowthBytesPerSecond = int64(float64(s.Bytes) / w.Duration().Seconds())
		}
	} else if e := s.of.Rate(w); e.Rate >= 1 {
		s.rate, s.GrowthBytesPerSecond, s.GrowthIntervalBytesPerSecond = e, int64(e.Rate), []int64{int64(e.Low), int64(e.High)}
	}
}

// courseEvidence has nothing on steady growth, which the size and its curve show.
var courseEvidence = map[trend.Course]string{
	trend.Unclear: "it ends higher, but chance or one burst could do that",
	trend.Slowing: "its growth is slowing, as a cache's does while it fills",
	trend.Brief:   "so few snapshots cannot tell a leak from warm-up",
	trend.InSteps: "it grows in steps, as a buffer that is enlarged does, and the next is not overdue",
	trend.Lately:  "it rose at an even rate in the later half of the window",
}

func (s *ranked) evidence(w *window.Window) []string {
	c := s.of
	course := courseEvidence[c.Course]
	if s.datesShowCourse(w) {
		course = ""
	} else if course != "" && c.Facts.Descriptors == nil {
		course = kinds.SpanBytes(c.Bytes) + "; " + course
	}
	lines := slices.Concat([]string{s.kind.Evidence}, s.outlook.Evidence, []string{s.overflow}, c.Evidence, []string{course, s.whyNoStack(w)})
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	return slices.Insert(lines, min(len(lines), 1), s.past.Evidence...) // the first says what the members are
}

// whyNoStack is empty if the suspect has a stack, or nobody would expect one.
func (s *ranked) whyNoStack(w *window.Window) string {
	const lead = "it has no stack: "
	switch isNative := s.Kind == NativeGrowth && s.of.Facts.Native; {
	case len(s.Sites)+len(s.AddedBy) > 0, s.Kind == GoroutineLeak, s.Holder == "" && !isNative:
		return ""
	case w.Language.Managed:
		return lead + "a heap dump does not record where objects were made"
	case isNative && w.Basis == window.Graphs:
		return lead + "no trace of page faults saw it grow"
	case isNative:
		return lead + "only a trace of page faults, with --pid, gives native memory one"
	case w.Last().Heap == nil || len(w.Last().Heap.Sites) == 0:
		return lead + "the program's heap profile is empty or turned off"
	}
	return lead + "the heap profile samples once in " + units.Bytes(sites.PeriodBytes(w)) + ", and caught none of it"
}

// advice takes the most particular: on its members, on its stop, on a limit that fails, or on its kind.
func (s *ranked) advice(by cause.Cause) string {
	found, stop := s.past, s.outlook.Stop
	switch isOnMembers := found.Advice != "" && (stop == nil || found.Waste.Bytes > 0); {
	case isOnMembers && found.Waste.By == snapshot.WastePinned && found.FinishedMembers == 0: // the copy belongs where members are added
		return by.Advice(kinds.Answer{Advice: found.Advice, Particular: true}, true)
	case isOnMembers:
		return found.Advice
	case stop != nil:
		return stop.Advice(s.overflow != "")
	case s.kind.TakesLimit() && s.outlook.Advice != "":
		return s.outlook.Advice
	}
	return by.Advice(s.kind, s.Outlook == Unbounded || found.Weight >= past.Likely)
}

// addCause says who adds, who removes, and whose code that is.
func (s *Suspect) addCause(w *window.Window, c cause.Cause) {
	activityOf := func(a cause.Activity) Activity {
		activity := Activity{Observed: a.Observed, Count: a.Count, Bytes: a.Bytes, Stack: framesOf(w, a.Stack)}
		if activity.Stack[a.Key].Key = true; c.HasRates {
			activity.PerSecond = float64(a.Count) / c.Traced.Seconds()
		}
		return activity
	}
	s.OwnedBy, s.Module, s.TracedSeconds = c.OwnedBy, c.Module, c.Traced.Seconds()
	if c.Added != nil {
		s.AddedBy = lists.Map(c.Added, activityOf)
	}
	if c.Removed != nil {
		s.RemovedBy = lists.Map(c.Removed, activityOf)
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
func (j *judgement) sourceName(c *candidate.Candidate) string {
	if c.Unnamed && j.told.VariableAt != nil {
		if added := cause.Of(j.w, c).Added; len(added) > 0 {
			return j.told.VariableAt(*added[0].Line())
		}
	}
	return ""
}

func siteOf(w *window.Window, site snapshot.Site) Site {
	return Site{Bytes: site.Bytes, Samples: site.Samples, Stack: framesOf(w, site.Stack)}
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

// stepsOf returns the path to a candidate's members. For leaked goroutines that is the path to
// their stacks, unless the graph puts next to no heap under those, because something else reaches
// it first.
func stepsOf(c *candidate.Candidate, g *snapshot.Graph) []snapshot.Step {
	if g != nil && c.Facts.Goroutines != nil {
		for _, h := range g.Holders {
			const leastBytesEach = 64
			if h.Kind == snapshot.StepGoroutine && h.Name == c.Facts.Goroutines.Function && h.Bytes >= leastBytesEach*h.Refs {
				return []snapshot.Step{h.Step}
			}
		}
	}
	if len(c.Focus) > 0 {
		return c.Focus[0].Path
	}
	return c.Steps
}
