package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

const (
	// Healthy servers that had just started gained 150 to 320 KiB in one field, which was 0.5 to 2% of their heaps.
	smallBytes, smallShare = 1 << 20, 0.05
	// Healthy servers' tables drifted at 0.4 to 0.9 MB an hour for twenty minutes. What is that slow
	// counts once it is no longer small.
	negligibleBytesPerSecond = 1e6 / 3600.0
	// Nearer than this to its memory limit, whoever is on call needs the answer more than a surer one.
	nearLimit = 2 * time.Minute
)

// isSmall reports whether a gain is no larger than a warm-up's.
func isSmall(w *window.Window, c *candidate.Candidate) bool {
	gainBytes := c.Bytes.Rise()
	return gainBytes > 0 && gainBytes < smallBytes && float64(gainBytes) < smallShare*float64(w.Heap.Last()) && !c.Proved
}

// isYetToLast reports whether a gain is too small to count until it has been seen for longer.
// Whoever gives a count of snapshots has asked what grows in those.
func isYetToLast(w *window.Window, c *candidate.Candidate) bool {
	return isSmall(w, c) && w.Last().OpenEnded && w.Duration() < window.WarmUp
}

// withoutNegligible puts the growth that is both small and slow under the floor.
func withoutNegligible(w *window.Window, found candidate.Found) candidate.Found {
	found.Candidates = slices.DeleteFunc(slices.Clone(found.Candidates), func(c *candidate.Candidate) bool {
		if !isSmall(w, c) || !w.Timed || float64(c.Bytes.Rise()) >= negligibleBytesPerSecond*w.Duration().Seconds() {
			return false
		}
		found.Floor = max(found.Floor, negligibleBytesPerSecond, c.Rate(w).High)
		return true
	})
	return found
}

func isYoung(w *window.Window) bool { return w.Age() > 0 && w.Age() < window.WarmUp }

// allowForWarmUp says so if a process that grows is young, and waits for it to be older.
func (j judgement) allowForWarmUp() {
	if !isYoung(j.w) || j.w.Size() < 2 || slices.ContainsFunc(j.Suspects, func(s Suspect) bool { return s.accused() && s.Confidence == High }) {
		return
	}
	j.Summary += fmt.Sprintf("; at %s old, the process may be warming up", units.Duration(j.w.Age()))
	j.await(fmt.Sprintf("the process to be %s old, to see whether %s goes on growing", units.Duration(window.WarmUp), cmp.Or(j.ranked[0].of.Name(), "it")), 0)
}

// isNearLimit reports whether the suspects will soon use up the memory.
func (j judgement) isNearLimit() bool {
	return j.Verdict == Leak && j.LimitBytes > 0 && j.ranked[0].GrowthBytesPerSecond > 0 && j.SecondsToLimit < int64(nearLimit.Seconds())
}
