package analyze

// This file says, of a suspect that only one run of a comparison has, whether the other could have shown it.

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// suspects leaves out what is ignored.
func (j *judgement) suspects() []*ranked {
	return lists.Filter(j.ranked, func(s *ranked) bool { return !s.Ignored })
}

// introduce returns the match for a suspect that only the later run has. j is the earlier run.
func (j *judgement) introduce(now *ranked) Match {
	m := matchOf(nil, now).as(OutcomeNew, "")
	if now.isPile() && j.w != nil && j.w.Basis == window.Graphs {
		return m.as(OutcomeNew, "it had gathered before the second capture. The first has no such suspect, but may have had the pile already, or not been through the same")
	}
	if j.blindness(now) == "" {
		m.FloorBytesPerSecond = j.floorFor(now)
	}
	if m.FloorBytesPerSecond == 0 || m.FloorBytesPerSecond >= now.GrowthBytesPerSecond {
		m.Reason = "the first capture could not have shown it, so it may have been there already"
	}
	return m
}

// account returns the match for a suspect that only the earlier run has. j is the later run, and
// heirs are its new or faster suspects, any of which may be the old one under another name.
func (j *judgement) account(old *ranked, earlier *judgement, heirs []*ranked) Match {
	m := matchOf(old, nil).as(OutcomeUnknown, "")
	if why := j.blindness(old); why != "" {
		return m.as(OutcomeUnknown, "the second capture "+why)
	}
	if old.isPile() {
		return m.as(OutcomeUnknown, "it had gathered before the first capture. "+
			"The second has no such pile, which confirms the fix if that process has been through the same")
	}
	m.FloorBytesPerSecond = j.floorFor(old)
	// mustSee is the rate that this run must be able to detect for the suspect to count as gone:
	// the lower end of its old interval, kept between a quarter and a half of its old rate.
	mustSee := max(min(int64(old.rate.Low), old.GrowthBytesPerSecond/2), old.GrowthBytesPerSecond/4, 1)
	// Under less load, the same fault leaks more slowly.
	workShare := j.workShare(earlier, old)
	mustSeeNow := max(int64(float64(mustSee)*min(workShare, 1)), 1)
	stall := longestStall(earlier.w, old.SeriesBytes)
	heir := slices.IndexFunc(heirs, func(now *ranked) bool { return j.mayBe(old, now) })
	switch {
	case j.held.Lengthening[old.Holder], j.held.Lengthening[old.mainPart()]:
		m.Reason = "its members still rise, though too slowly to make it a suspect; capture for longer, under the same load"
	case old.rate.Rate == 0:
		m.Reason = "the first capture gives no rate for it"
	case workShare < leastWorkShare, m.FloorBytesPerSecond > mustSeeNow && m.FloorBytesPerSecond <= mustSee:
		m.Reason = "the second process did " + describeShare(workShare) + "; capture it under the same load"
	case m.FloorBytesPerSecond > mustSee:
		// The floor is inversely proportional to the window's length.
		needed := window.DurationOf(margin * j.w.Duration().Seconds() * float64(m.FloorBytesPerSecond) / float64(mustSeeNow))
		m.Command = j.observeFor(max(needed, stall))
		m.Reason = "the second capture is too short or too coarse for a leak this slow. To decide, run: " + m.Command
	case j.w.Duration() < stall:
		m.Command = j.observeFor(2 * stall)
		m.Reason = fmt.Sprintf("it grew in steps up to %s apart, and the second capture may lie between two. To decide, run: %s",
			units.Duration(stall), m.Command)
	case heir >= 0:
		m.Reason = "suspect " + heirs[heir].ID + " of the second capture may be the same leak under another name"
	case !old.accused():
		m.Outcome, m.Reason = OutcomeGone, "the first capture did not prove it a leak, so it may only have been warming up"
	default:
		m.Outcome = OutcomeGone
	}
	return m
}

// blindness says why the run could not have shown such a suspect at any rate, or is empty.
func (j *judgement) blindness(s *ranked) string {
	w, facts := j.w, s.of.Facts
	switch {
	case w == nil || w.Size() < trend.ShapePoints:
		return fmt.Sprintf("has fewer than %d snapshots of one process", trend.ShapePoints)
	case !w.Timed:
		return "has no times, so it gives no rate"
	case w.Last().Incomplete:
		return "is cut short"
	case w.RanOutOfMemory():
		return "ran short of memory"
	case wasStopped(w):
		return "is of a process that was stopped"
	case roseLater(w):
		return "stopped reading the heap while memory still rose"
	case facts.Goroutines != nil && goroutines.Total(w) != nil:
		return ""
	case facts.Goroutines != nil && w.Basis != window.Graphs:
		return "has no goroutine profiles"
	case w.Basis == window.NoHeap:
		return "has no heap profiles"
	case facts.Native && !j.balance.NativeSeen && !j.follows(s):
		return "did not measure memory outside the heap; take it with --pid"
	case j.isStale():
		return "has stale profiles; take it without --no-gc"
	case j.isPartlyRead():
		return "could read only a part of the heap"
	}
	return ""
}

// follows reports whether the run has a curve for the suspect's very holder.
func (j *judgement) follows(s *ranked) bool {
	_, found := j.held.Ceilings[s.Holder]
	return found
}

// floorFor returns the fastest that the suspect could grow in this run without showing.
// The report's own floor is that of its noisiest curve, which says little of this one.
func (j *judgement) floorFor(s *ranked) int64 {
	w := j.w
	floor := float64(j.DetectionFloorBytesPerSecond)
	switch {
	case s.of.Facts.Goroutines != nil && goroutines.Total(w) != nil:
		count := w.Measure(func(at *snapshot.Snapshot) (int64, bool) {
			return snapshot.CountGoroutines(goroutines.Running(at.Goroutines, s.of.Facts.Goroutines.Function)), at.Goroutines != nil
		})
		floor = goroutines.Judge(w, count).High * bytesPerMember(s)
	case j.follows(s):
		floor = max(j.held.Ceilings[s.Holder], j.held.Ceilings[s.mainPart()])
	case w.Basis == window.Graphs && len(s.of.Steps) > 0 && !s.of.Indirect && !s.of.Facts.Native:
		floor = max(j.held.UnlistedCeiling, j.held.Ceilings[s.mainPart()])
	}
	return int64(math.Ceil(floor))
}

func bytesPerMember(s *ranked) float64 {
	members := int64(1)
	if s.of.Goroutines != nil {
		members = max(s.of.Goroutines.Rise(), 1)
	} else if s.of.Members != nil {
		members = max(s.of.Members.Rise(), 1)
	}
	return float64(max(s.GrowthBytes, 1)) / float64(members)
}

// isSameProgram allows an executable to be renamed from one build to the next. It is true if that is not known.
func (j *judgement) isSameProgram(other *judgement) bool {
	if j.w == nil || other.w == nil {
		return true
	}
	a, b := j.w.Target, other.w.Target
	// A program that was built from a list of files has this in place of a package.
	isKnown := func(pkg string) bool { return pkg != "" && pkg != "command-line-arguments" }
	switch {
	case j.w.Language.Managed != other.w.Language.Managed, a.Module != "" && b.Module != "" && a.Module != b.Module:
		return false
	case isKnown(a.Package) && isKnown(b.Package):
		return a.Package == b.Package
	}
	return a.Program == "" || b.Program == "" || a.Program == b.Program || slices.ContainsFunc(j.suspects(), other.follows)
}

// mayBe reports whether another suspect could be the old one after all:
// it grows half as fast or more, and the two cannot be told apart by their holders.
func (j *judgement) mayBe(old, now *ranked) bool {
	if now.rate.Rate > 0 && 2*now.rate.High < old.rate.Rate || old.of.Facts.Native != now.of.Facts.Native {
		return false
	}
	if now.Holder == "" || old.Holder == "" {
		return true
	}
	// A fix may rename a field and still leak. The new name must share the allocating function, or
	// be a leak of the same kind.
	feedsBoth := old.allocator() != "" && old.allocator() == now.allocator()
	return !j.follows(old) && (feedsBoth || now.accused() && now.Kind == old.Kind)
}

// longestStall returns the longest time over which a growing series gained next to
// nothing, from the step before to the step after. It is zero if it gained at every snapshot.
func longestStall(w *window.Window, series trend.Series) time.Duration {
	var longest float64
	// A gain under a tenth of the mean gain for each snapshot counts as none.
	nothing := series.Rise() / int64(10*len(series))
	for from, i := 0, 1; i < len(series); i++ {
		gained := series[i]-series[from] > nothing
		if !gained || i-from > 1 {
			longest = max(longest, w.Seconds[i]-w.Seconds[from])
		}
		if gained {
			from = i
		}
	}
	return window.DurationOf(longest)
}
