package analyze

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/past"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

const (
	// High confidence needs this much growth. Smaller growth in a graph is real, but too little to
	// be sure that it is a leak.
	sureBytes = 512 << 10
	// With too few snapshots for a trend (trend.Brief), medium confidence needs this much growth
	// and a specific kind.
	briefBytes = 1 << 20
	// A report lists at most this many suspects.
	mostSuspects = 10
)

// courseEvidence has nothing on steady growth, which the size and its curve show.
var courseEvidence = map[trend.Course]string{
	trend.Unclear: "it ends higher, but chance or one burst could do that",
	trend.Slowing: "its growth is slowing, as a cache's does while it fills",
	trend.Brief:   "so few snapshots cannot tell a leak from warm-up",
	trend.InSteps: "it grows in steps, as a buffer that is enlarged does, and the next is not overdue",
	trend.Lately:  "it rose at an even rate in the later half of the window",
}

func courseLine(c *candidate.Candidate) string {
	return kinds.SpanBytes(c.Bytes) + "; " + courseEvidence[c.Course]
}

// A ranked suspect keeps the candidate that it was made of.
type ranked struct {
	Suspect
	of      *candidate.Candidate
	outlook outlook.Answer
	// pile is set if it is suspected for its past, and not for its growth.
	pile *past.Finding
	// maySwing is set if all that speaks for it is that it is larger at a later look.
	maySwing bool
}

// suspectsOf turns candidates, largest growth first, into suspects, most important first.
func suspectsOf(w *window.Window, candidates []*candidate.Candidate, options Options) []ranked {
	var out []ranked
	for _, c := range candidates {
		weigh(w, c)
	}
	totalBytes := w.Heap.Last() + w.Last().Memory.StackBytes
	outlooks, overflow := outlooksOf(w, candidates)
	for i, c := range candidates {
		if c.NativeBytes != nil {
			totalBytes += c.NativeBytes.Last()
		}
		ahead := outlooks[i]
		s := suspectOf(w, c, ahead, overflow[i])
		if name := options.sourceName(w, c); name != "" {
			s.rename(name)
		}
		out = append(out, ranked{Suspect: s, of: c, outlook: ahead})
	}
	byStanding := func(a, b ranked) int { return cmp.Compare(b.standing(), a.standing()) }
	slices.SortStableFunc(out, byStanding)
	for i := 1; i < len(out); i++ {
		if s := &out[i]; s.accused() && s.of.Descriptors == nil && isMinor(s.of, out[0].of) {
			s.Confidence = Low
			s.Evidence = append(s.Evidence, "it is small beside the main suspect, and may be a part of it")
		}
	}
	for i := range out {
		if totalBytes > 0 && !w.Delta() {
			out[i].Share = min(1, float64(out[i].Bytes)/float64(totalBytes))
		}
	}
	slices.SortStableFunc(out, byStanding)
	return out
}

// weigh doubts a candidate whose growth is offset by a fall elsewhere in the heap, or may only be
// due to an incomplete first snapshot.
func weigh(w *window.Window, c *candidate.Candidate) {
	if !c.Unexplained && c.Facts.Goroutines == nil && c.HeapBytes != nil && 2*c.HeapBytes.Rise() >= c.Bytes.Rise() && w.Offsets(w.Heap, c.HeapBytes) {
		c.Doubt("about as much was freed elsewhere, so it may only be taking that memory's place")
	}
	if w.Size() > 1 && w.Snapshots[0].Incomplete {
		c.Proved = false
		c.Doubt("the first snapshot is cut short, so this may have been there already")
	}
}

// isMinor reports whether c is likely the bookkeeping of a larger leak: it gains a
// twentieth as much, or a quarter as much with one member for each of that one's.
func isMinor(c, lead *candidate.Candidate) bool {
	oneForOne := c.Members != nil && lead.Members != nil && c.Members.SameGain(lead.Members)
	return 20*c.Bytes.Rise() < lead.Bytes.Rise() || oneForOne && 4*c.Bytes.Rise() < lead.Bytes.Rise()
}

func confidenceOf(w *window.Window, c *candidate.Candidate, kind kinds.Answer, ahead outlook.Answer, overflows bool) Confidence {
	isPlain := c.Course == trend.Steady && w.Size() >= window.EnoughSnapshots && c.Bytes.Rise() >= sureBytes
	switch {
	case c.Doubted, ahead.Stop != nil && !overflows, isYetToLast(w, c):
	case isPlain && kind.Certain && !c.Indirect && ahead.Sure:
		return High
	case c.Course >= trend.InSteps, c.Course == trend.Brief && !w.Paced && kinds.Specific(kind.Kind) && c.Bytes.Rise() >= briefBytes:
		return Medium
	}
	if c.Proved {
		return Medium
	}
	return Low
}

// A standing orders suspects, the least important first.
type standing int

const (
	ignored standing = iota
	settled          // it has a bound that was read
	doubted          // something speaks against it
	open             // it may yet make a verdict
	openAndUnbounded
	accusedForNow // its bound is beyond the memory limit, or an outlook.Test may yet clear it
	accusedFirmly
)

func (s ranked) standing() standing {
	switch {
	case s.Ignored:
		return ignored
	case s.accused() && (s.Outlook == Bounded || s.outlook.Test != nil):
		return accusedForNow
	case s.accused():
		return accusedFirmly
	case s.isSettled():
		return settled
	case s.of.Doubted:
		return doubted
	case s.Outlook == Unbounded, s.pile != nil:
		return openAndUnbounded
	}
	return open
}

// isSettled reports whether a suspect is known to stop in time.
func (s ranked) isSettled() bool {
	return s.Confidence == Low && s.outlook.Stop != nil && s.outlook.Stop.Standing == outlook.Read
}

// accused reports whether the suspect is enough to make the verdict a leak.
func (s *Suspect) accused() bool { return !s.Ignored && s.Confidence != Low }

func suspectOf(w *window.Window, c *candidate.Candidate, ahead outlook.Answer, overflow string) Suspect {
	if c.Descriptors != nil {
		return descriptorSuspect(c)
	}
	kind := kinds.Classify(c.Facts)
	s := Suspect{
		ID: idOf(c), Ignored: c.Ignored, Kind: kind.Kind, Confidence: confidenceOf(w, c, kind, ahead, overflow != ""),
		Outlook: ahead.Outlook, Rules: Rules{Kind: kind.Rule, Outlook: ahead.Rule},
		Holder: c.Holder, Path: append([]string{}, c.Path...), Holds: c.Holds, SharedWith: c.SharedWith,
		Bytes: c.Bytes.Last(), RetainedBytes: c.RetainedBytes, SeriesBytes: c.Bytes, SeriesMembers: c.Members,
		GrowthBytes: c.Bytes.Rise(), Sites: []Site{}, Evidence: []string{}, Advice: kind.Advice,
	}
	plumbing.Of(&s).Steps = stepsOf(c, w.Last().Graph)
	if kind.Evidence != "" {
		s.Evidence = append(s.Evidence, kind.Evidence)
	}
	s.Evidence = append(s.Evidence, ahead.Evidence...)
	if b := ahead.Stop; b != nil {
		s.Bound = &b.Bound
		if overflow != "" {
			s.Evidence = append(s.Evidence, overflow)
		}
	}
	s.Evidence = append(s.Evidence, c.Evidence...)
	if courseEvidence[c.Course] != "" {
		s.Evidence = append(s.Evidence, courseLine(c))
	}
	if w.Delta() {
		if s.GrowthBytes = s.Bytes; w.Duration() > 0 {
			s.GrowthBytesPerSecond = int64(float64(s.Bytes) / w.Duration().Seconds())
		}
	} else if e := c.Rate(w); e.Rate >= 1 {
		s.GrowthBytesPerSecond, s.GrowthIntervalBytesPerSecond = int64(e.Rate), []int64{int64(e.Low), int64(e.High)}
	}
	for _, site := range c.TopSites() {
		s.Sites = append(s.Sites, Site{Bytes: site.Bytes, Samples: site.Samples, Stack: framesOf(w, site.Stack)})
	}
	s.explain(w, c, kind)
	switch {
	case ahead.Stop != nil:
		s.Advice = ahead.Stop.Advice(overflow != "")
	case kind.TakesLimit():
		s.Advice = cmp.Or(ahead.Advice, s.Advice)
	}
	return s
}
