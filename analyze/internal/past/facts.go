package past

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/holders"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// facts are what the rules know of one row.
type facts struct {
	w   *window.Window
	row *snapshot.FieldUsage
	snapshot.Past
	holder string
	// bytes are the holder's, and share is their part of the heap and the stacks.
	bytes int64
	share float64
	// history has the row in each snapshot.
	history []*snapshot.FieldUsage
	dating
	// Signs are empty until the row has a candidate.
	outlook.Signs
}

// factsOf knows no code without a candidate.
func factsOf(w *window.Window, row *snapshot.FieldUsage, bytes int64, c *candidate.Candidate) facts {
	f := facts{w: w, row: row, bytes: bytes, history: holders.History(w, row), Past: *cmp.Or(row.Past, &snapshot.Past{})}
	f.share = float64(bytes) / float64(max(w.Heap.Last()+w.Last().Memory.StackBytes, 1))
	f.dating = datingOf(w, f.history)
	if c != nil {
		if f.holder = c.Holder; len(c.Focus) > 0 {
			f.Gather(w, lists.Map(f.history, (*snapshot.FieldUsage).Members), c.Focus[0])
		}
	}
	return f
}

// holds reports whether a limit bounds the collection. A batch may overshoot one, but not by far.
func holds(l outlook.Limit) bool {
	return !l.MeansNone() && !l.Undercharges && l.Size.Value > 0 && l.Size.Value/2 <= l.Max.Value
}

func (f facts) isLimited() bool { return slices.ContainsFunc(f.Limits(), holds) }

func (f facts) evicts() bool {
	return slices.ContainsFunc(f.Limits(), func(l outlook.Limit) bool { return holds(l) && l.Effect == snapshot.LimitEvicts })
}

// hasNoRemover reports whether an adder was found, and nothing that removes.
func (f facts) hasNoRemover() bool { return f.Code != nil && f.Code.HasAdder && f.Code.Remover == "" }

// seenRemover is a function that was seen to remove, or is empty.
func (f facts) seenRemover() string { return cmp.Or(f.Watch, &outlook.Watch{}).Remover }

// sweepIn is the longest that a janitor may take to come.
func (f facts) sweepIn() (longest time.Duration) {
	for _, janitor := range f.Sweepers() {
		if !janitor.Adds {
			longest = max(longest, janitor.LongestWait)
		}
	}
	return longest
}

// wasThere reports whether most of the members came before the first snapshot.
func (f facts) wasThere() bool { return 2*f.history[0].Members() >= f.row.Members() }

// frontMoves reports whether members have left a slice, a list or a queue at one end, and joined at the other.
func (f facts) frontMoves() bool {
	first, last := f.history[0].Shape, f.row.Shape
	return first != nil && last != nil && first.Front != 0 && first.Front != last.Front && first.Back != last.Back
}

// shrinks reports whether its length was ever seen to fall.
func (f facts) shrinks() bool {
	var lengths []int64
	for _, row := range f.history {
		lengths = append(append(lengths, row.Polled...), row.Members())
	}
	return !slices.IsSorted(lengths)
}

// finishedLeave reports whether finished members that an earlier snapshot had are gone from the last, and
// for how long that could be seen.
func (f facts) finishedLeave() (leave bool, seenFor time.Duration) {
	now := f.Finished.Marks
	for i, row := range f.history {
		if row.Past == nil || row.Past.Finished == nil || len(row.Past.Finished.Marks) == 0 || len(now) == 0 {
			continue
		}
		// One may have been on its way out, between its close and its removal.
		const mostLost = 1
		lost := 0
		for _, mark := range row.Past.Finished.Marks {
			if at, found := slices.BinarySearch(now, mark); !found && at < len(now) {
				lost++
			}
		}
		if f.w.Timed {
			seenFor = f.w.Last().Time.Sub(f.w.Snapshots[i].Time)
		}
		return lost > mostLost || f.frontMoves(), seenFor
	}
	// Where objects move, only the oldest members' dates can show that they are the same ones.
	if first := f.history[0].Past; f.births != nil && first != nil && first.Finished != nil && f.w.Duration() >= window.Lasting {
		if f.births.countBy(f.w.Snapshots[0].Time.Add(f.births.Step)) >= f.history[0].Members()*9/10 {
			seenFor = f.w.Duration()
		}
	}
	return f.frontMoves() || f.turnsOver, seenFor
}

// largestWaste has no bytes if there is none.
func (f facts) largestWaste() (largest snapshot.Waste) {
	if len(f.Waste) > 0 {
		largest = slices.MaxFunc(f.Waste, func(a, b snapshot.Waste) int { return cmp.Compare(a.Bytes, b.Bytes) })
	}
	largest.Bytes = min(largest.Bytes, f.bytes)
	return largest
}
