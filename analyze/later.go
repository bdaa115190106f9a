package analyze

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/group"
	"github.com/leakhunt/leakhunt/analyze/internal/holders"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// This file judges what follows the last heap graph, by the profiles.

func roseLater(w *window.Window) bool {
	_, rose := w.LaterRise()
	return rose
}

// goroutinesRoseLater reports whether there are more goroutines at the end of the longer window than
// at the end of the graphs.
func goroutinesRoseLater(graphs, longer *window.Window) bool {
	before, after := graphs.Last().Goroutines, longer.Last().Goroutines
	return before != nil && snapshot.CountGoroutines(after)-snapshot.CountGoroutines(before) >= goroutines.Least
}

// orProfiles chooses between the judgement on graphs and that on the profiles, which go on for longer.
// Where those cannot name a holder, they would accuse one that is bounded or ignored.
func (j *judgement) orProfiles(profiles *judgement) *judgement {
	excused := lists.Filter(j.Suspects, func(s Suspect) bool { return s.Bound != nil || s.Ignored })
	mayBeExcused := func(s Suspect) bool {
		return s.accused() && slices.ContainsFunc(excused, func(e Suspect) bool { return s.Holder == "" || s.Holder == e.Holder })
	}
	piling := slices.IndexFunc(profiles.ranked, func(s *ranked) bool { return s.of.Goroutines != nil && !s.Ignored && !s.isSettled() })
	switch {
	case profiles.Verdict == NoLeak, !roseLater(j.w) && piling < 0:
	case !slices.ContainsFunc(profiles.Suspects, mayBeExcused):
		if roseLater(j.w) || j.Verdict == NoLeak || profiles.Verdict == Leak {
			return profiles
		}
	case j.Verdict == NoLeak && piling >= 0:
		j.Verdict = Inconclusive
		j.Summary = fmt.Sprintf("no lasting growth%s, but then the goroutines rose %s -> %s with no heap graph to say why", j.during(),
			units.Count(snapshot.CountGoroutines(j.w.Last().Goroutines)), units.Count(snapshot.CountGoroutines(profiles.w.Last().Goroutines)))
	}
	return j
}

// borrowHolders gives holders to candidates that were found in profiles. It is for a window in
// which some snapshots have graphs, but too few to judge growth by, as in a watch of a process that
// is near its memory limit.
func borrowHolders(w *window.Window, candidates []*candidate.Candidate) {
	graphs := lists.Filter(w.Snapshots, hasGraph)
	if len(graphs) < 2 {
		return
	}
	few := window.Of(graphs...)
	found := holders.Find(few)
	held := group.Join(few, found.Candidates, found.Piles)
	for _, c := range candidates {
		owners := lists.Filter(held, func(h *candidate.Candidate) bool { return sameOrigin(h, c) })
		// One line of code can feed several holders, and then it is not known which is meant.
		if c.Holder != "" || len(owners) != 1 {
			continue
		}
		h := owners[0]
		held = slices.DeleteFunc(held, func(other *candidate.Candidate) bool { return other == h })
		c.Facts, c.Evidence, c.Holder, c.Path, c.Holds, c.SharedWith = h.Facts, h.Evidence, h.Holder, h.Path, h.Holds, h.SharedWith
		c.Steps, c.Focus = h.Steps, h.Focus
		c.Borrowed = boundSince(h.Outlook(few), c.Bytes.Last(), w.Last().Time.Sub(few.Last().Time))
		c.Note("the holder, the kind and any bound come from the %d snapshots that have a heap graph", len(graphs))
	}
}

// sameOrigin reports whether two candidates have the same main allocation stack.
// An endpoint's stacks and those read from memory differ in the runtime's frames.
func sameOrigin(a, b *candidate.Candidate) bool {
	origin := func(c *candidate.Candidate) snapshot.Stack {
		if len(c.Sites) == 0 {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(c.TopSites()[0].Stack), names.IsStandard)
	}
	x, y := origin(a), origin(b)
	return len(x) > 0 && slices.EqualFunc(x, y, func(x, y *snapshot.Frame) bool { return x.Function == y.Function && x.Line == y.Line })
}

// boundSince moves an outlook on to a later size and time. It is nil unless it has a stop that is still to come.
func boundSince(a outlook.Answer, bytes int64, elapsed time.Duration) *outlook.Answer {
	const samplingError = 1.25
	if a.Stop == nil || a.Stop.In <= elapsed || float64(bytes) > samplingError*float64(a.Stop.BytesThen) {
		return nil
	}
	stop := *a.Stop
	stop.In -= elapsed
	stop.Seconds = int64(math.Ceil(stop.In.Seconds()))
	if a.Stop = &stop; a.Test != nil {
		a.Test = &plumbing.Awaited{What: a.Test.What, In: stop.In}
	}
	return &a
}
