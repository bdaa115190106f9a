package analyze

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/past"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
)

// This file alone decides how sure a suspect is, and in which order they come.

const (
	// High confidence needs this much growth. Smaller growth in a graph is real, but too little to
	// be sure that it is a leak.
	sureBytes = 512 << 10
	// With too few snapshots for a trend (trend.Brief), medium confidence needs this much growth
	// and a specific kind.
	briefBytes = 1 << 20
	// Healthy servers that had just started gained 150 to 320 KiB in one field, which was 0.5 to 2% of their heaps.
	smallBytes, smallShare = 1 << 20, 0.05
	// Healthy servers' tables drifted at 0.4 to 0.9 MB an hour for twenty minutes. What is that slow
	// counts once it is no longer small.
	negligibleBytesPerSecond = 1e6 / 3600.0
	// Without a known limit, bounds beyond this are more than most machines would bear.
	hugeBoundBytes = 16 << 30
	// A report lists at most this many suspects.
	mostSuspects = 10
)

// isSmall reports whether a gain is no larger than a warm-up's.
func isSmall(w *window.Window, c *candidate.Candidate) bool {
	gainBytes := c.Bytes.Rise()
	return gainBytes > 0 && gainBytes < smallBytes && float64(gainBytes) < smallShare*float64(w.Heap.Last()) && !c.Proved
}

// isNegligible reports whether growth is both small and slow, and so belongs under the floor.
func isNegligible(w *window.Window, c *candidate.Candidate) bool {
	return isSmall(w, c) && w.Timed && float64(c.Bytes.Rise()) < negligibleBytesPerSecond*w.Duration().Seconds()
}

// isYetToLast reports whether a gain is too small to count until it has been seen for longer.
// Whoever gives a count of snapshots has asked what grows in those.
func isYetToLast(w *window.Window, c *candidate.Candidate) bool {
	return isSmall(w, c) && w.Last().OpenEnded && w.Duration() < window.WarmUp
}

// weigh doubts a candidate whose growth is offset by a fall elsewhere in the heap, or may only be
// due to an incomplete first snapshot, and one that is seen only once and is built like a cache.
func weigh(w *window.Window, c *candidate.Candidate, found past.Finding) {
	if !c.Unexplained && c.Facts.Goroutines == nil && c.HeapBytes != nil && 2*c.HeapBytes.Rise() >= c.Bytes.Rise() && w.Offsets(w.Heap, c.HeapBytes) {
		c.Doubt("about as much was freed elsewhere, so it may only be taking that memory's place")
	}
	if w.Size() > 1 && w.Snapshots[0].Incomplete {
		c.Proved = false
		c.Doubt("the first snapshot is cut short, so this may have been there already")
	}
	if found.LikeCache != "" && !c.Proved {
		c.Doubt("%s", found.LikeCache)
	}
}

// markOverflow finds the suspects whose bounds lie beyond the memory limit. All that is filling shares
// the room that is left.
func markOverflow(w *window.Window, suspects []*ranked) {
	const leastParts = 10 // under a tenth of the total is not what fills the memory
	totalBytes := lists.Sum(suspects, (*ranked).bytesToCome)
	for _, s := range suspects {
		if s.bytesToCome() >= max(totalBytes/leastParts, 1) {
			s.overflow = beyondLimit(w, totalBytes)
		}
	}
}

// bytesToCome is how much more a suspect will take before it stops.
func (s *ranked) bytesToCome() int64 {
	c, stop := s.of, s.outlook.Stop
	// One that only fills capacity which is already allocated needs no more memory.
	if stop == nil || stop.By == outlook.ByCapacity && c.HeapBytes != nil && c.HeapBytes.Rise() <= 0 {
		return 0
	}
	return min(max(0, stop.BytesThen-c.Bytes.Last()), 1<<50) // capped, so that a sum cannot overflow
}

// beyondLimit says why there is no room for that much more heap. It is empty if there is.
func beyondLimit(w *window.Window, bytes int64) string {
	m := w.Last().Memory
	nearest := memlimit.Nearest(m, w.Heap.Last())
	switch room := max(0, nearest.Bytes-nearest.UsedBytes); {
	case nearest.Bytes == 0 && bytes > hugeBoundBytes:
		return "but that is more memory than the process is likely to get"
	case nearest.Bytes == 0:
	case bytes > room:
		return "but all that is filling will go beyond the memory limit of " + units.Bytes(nearest.Bytes)
	case m.RuntimeLimitBytes == 0 && !w.Language.Managed && 2*bytes > room:
		return "but without GOMEMLIMIT the heap grows to twice that, which is beyond the memory limit of " + units.Bytes(nearest.Bytes)
	}
	return ""
}

// setConfidence takes what speaks for the suspect itself: its growth, and its members' past. A case that
// sets nothing leaves it medium.
func (s *ranked) setConfidence(w *window.Window) {
	c, found := s.of, s.past
	isCourseKnown := c.Course >= trend.InSteps || c.Course == trend.Brief && !w.Paced && kinds.Specific(s.Kind) && c.Bytes.Rise() >= briefBytes
	grows := isCourseKnown && !c.Doubted && (s.outlook.Stop == nil || s.overflow != "") && !isYetToLast(w, c)
	isPlain := c.Course == trend.Steady && w.Size() >= window.EnoughSnapshots && c.Bytes.Rise() >= sureBytes
	s.Confidence = Medium
	switch {
	case s.stands && found.Weight >= past.Likely:
	case s.stands && found.Weight == past.Listed:
		s.Confidence = Low
	case grows && !c.Proved && past.MaySwing(w, c, found):
		s.Confidence, s.maySwing = Low, true
	case grows && isPlain && s.kind.Certain && !c.Indirect && s.outlook.Sure:
		s.Confidence = High
	case grows, c.Proved, s.datesShowCourse(w):
	case s.isMostlyWaste(w):
		s.outlook.Test = nil // its janitor is not worth waiting for
	default:
		s.Confidence = Low
	}
	if s.Confidence == Medium && (found.Weight == past.Proved || found.Lasted >= window.Lasting && s.outlook.Stop == nil) {
		s.Confidence = High
	}
}

// datesShowCourse reports whether the members' times draw the curve for which there were too few graphs. The
// graphs must have seen a good part of it, at that pace: a full cache's members came evenly too.
func (s *ranked) datesShowCourse(w *window.Window) bool {
	const leastSeen = 0.25
	c, arriving := s.of, s.past.Arriving
	if !w.Paced || c.Course != trend.Brief || c.Doubted || s.outlook.Stop != nil || arriving == 0 || c.Members == nil {
		return false
	}
	gained, expected := float64(c.Members.Rise())/float64(c.Members.Last()), min(1, w.Duration().Seconds()/arriving.Seconds())
	return gained >= max(leastSeen, 0.75*expected) && s.Bytes >= smallBytes
}

// isMostlyWaste reports whether only a janitor excuses a growth that is nearly all pinned or stale. That
// would remove members in time, but they should not be this large.
func (s *ranked) isMostlyWaste(w *window.Window) bool {
	waste := s.past.Waste
	isLeak := waste.By == snapshot.WastePinned || waste.By == snapshot.WasteStale
	hasJanitor := s.outlook.Stop != nil && s.outlook.Stop.By == outlook.ByTime
	return isLeak && hasJanitor && 10*waste.Bytes >= 9*s.Bytes && !s.of.Doubted && s.of.Course >= trend.InSteps && !isSmall(w, s.of)
}

// rank sets the suspects that grow, largest growth first, beside each other and beside the piles that stand.
// It returns the piles that change no verdict.
func (j *judgement) rank(suspects []*ranked) (wasteful []Suspect) {
	slices.SortStableFunc(suspects, byStanding)
	for i, s := range suspects {
		if i > 0 && s.accused() && s.of.Facts.Descriptors == nil && isMinor(s.of, suspects[0].of) {
			s.Confidence = Low
			s.Evidence = append(s.Evidence, "it is small beside the main suspect, and may be a part of it")
		}
	}
	var piles []past.Pile
	if !j.told.GrowthOnly {
		piles = past.Piles(j.w)
	}
	for _, pile := range piles {
		same := slices.IndexFunc(suspects, func(s *ranked) bool { return s.covers(pile) })
		yields := same >= 0 && suspects[same].yieldsTo(pile, j.w)
		if same < 0 && j.w.Size() == 1 {
			same, yields = slices.IndexFunc(suspects, func(s *ranked) bool { return s.isLargeFor(pile) }), true
		}
		switch {
		case same < 0 && pile.Weight == past.Listed:
			wasteful = append(wasteful, j.pileSuspect(pile).Suspect)
		case same < 0:
			suspects = append(suspects, j.pileSuspect(pile))
		case yields:
			suspects[same] = j.pileSuspect(pile)
		}
	}
	slices.SortStableFunc(suspects, byStanding)
	j.ranked, j.unabridged = suspects[:min(len(suspects), mostSuspects)], suspects
	return wasteful
}

// isMinor reports whether c is likely the bookkeeping of a larger leak: it gains a
// twentieth as much, or a quarter as much with one member for each of that one's.
func isMinor(c, lead *candidate.Candidate) bool {
	return 20*c.Bytes.Rise() < lead.Bytes.Rise() || c.KeepsPace(lead) && 4*c.Bytes.Rise() < lead.Bytes.Rise()
}

func (s *ranked) covers(pile past.Pile) bool {
	return s.of.Holder == pile.Holder || slices.ContainsFunc(s.of.Parts, func(p candidate.Part) bool { return p.Holder == pile.Holder })
}

// isLargeFor reports whether a suspect is large only for a pile within its members.
func (s *ranked) isLargeFor(pile past.Pile) bool {
	return slices.Contains(pile.Path, s.of.Holder) && pile.Bytes.Last() <= s.Bytes && 2*pile.Bytes.Last() >= s.Bytes
}

// yieldsTo reports whether a holder's past says more than its growth does.
func (s *ranked) yieldsTo(pile past.Pile, w *window.Window) bool {
	isSlight := 2*pile.Bytes.First() >= pile.Bytes.Last() && s.outlook.Stop == nil
	return w.Size() == 1 && pile.Weight > past.Listed || !s.accused() && (pile.Weight == past.Proved || pile.Weight == past.Likely && isSlight)
}

// byStanding puts the most important first. A pile has no growth to go by, and so goes by its size.
func byStanding(a, b *ranked) int {
	if order := cmp.Compare(b.standing(), a.standing()); order != 0 || !a.stands && !b.stands {
		return order
	}
	return cmp.Compare(b.Bytes, a.Bytes)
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

func (s *ranked) standing() standing {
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
	case s.Outlook == Unbounded, s.isPile():
		return openAndUnbounded
	}
	return open
}

// isSettled reports whether a suspect is known to stop in time.
func (s *ranked) isSettled() bool {
	return s.Confidence == Low && s.outlook.Stop != nil && s.outlook.Stop.Standing == outlook.Read
}

// accused reports whether the suspect is enough to make the verdict a leak.
func (s *Suspect) accused() bool { return !s.Ignored && s.Confidence != Low }

// isPile reports whether the suspect stands, and is more than only listed.
func (s *ranked) isPile() bool { return s.stands && s.past.Weight > past.Listed }
