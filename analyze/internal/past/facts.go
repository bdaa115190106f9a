package past

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/holders"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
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
	code
}

// code is what was read and seen of the code that changes a collection.
type code struct {
	// limited is set if a limit on its size was read, and evicts if members are removed to keep to that.
	limited, evicts bool
	// hasNoRemover is set if an adder was found, and nothing that removes.
	hasNoRemover bool
	hasRemover   bool
	// remover is a function that was seen to remove.
	remover string
	// sweep is the longest that a janitor may take to come.
	sweep time.Duration
}

// factsOf knows no code without a candidate.
func factsOf(w *window.Window, row *snapshot.FieldUsage, bytes int64, c *candidate.Candidate) facts {
	f := facts{w: w, row: row, bytes: bytes, history: holders.History(w, row), Past: *cmp.Or(row.Past, &snapshot.Past{})}
	f.share = float64(bytes) / float64(max(w.Heap.Last()+w.Last().Memory.StackBytes, 1))
	f.dating = datingOf(w, f.history)
	if c != nil {
		f.holder, f.code = c.Holder, codeOf(c.Signs)
	}
	return f
}

func codeOf(signs outlook.Signs) (c code) {
	if read := signs.Code; read != nil {
		c.hasRemover, c.hasNoRemover = read.Remover != "", read.Remover == "" && read.HasAdder
	}
	for _, l := range signs.Limits() {
		// A batch may overshoot a limit. One that the size is far beyond bounds nothing.
		if !l.MeansNone() && !l.Undercharges && l.Size.Value > 0 && l.Size.Value/2 <= l.Max.Value {
			c.limited, c.evicts = true, c.evicts || l.Effect == snapshot.LimitEvicts
		}
	}
	for _, janitor := range signs.Sweepers() {
		if janitor.Alarm != nil && !janitor.Adds {
			c.sweep = max(c.sweep, janitor.Alarm.Period, janitor.Alarm.LastDue)
		}
	}
	if signs.Watch != nil {
		c.remover = signs.Watch.Remover
	}
	return c
}

func (f facts) isGoroutines() bool { return f.row.Kind == snapshot.StepGoroutine && f.row.Depth == 0 }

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

// likeCache is for a holder that is seen only once.
func (f facts) likeCache() string {
	if f.limited {
		return "the code compares its size with a limit"
	}
	list := f.row
	isIndex := func(row *snapshot.FieldUsage) bool {
		return row.Shape != nil && row.Shape.Kind == snapshot.ShapeMap && row.Shape.Length == list.Members() &&
			row.Owner == list.Owner && row.In == list.In
	}
	if list.Shape != nil && list.Shape.Kind == snapshot.ShapeList && slices.ContainsFunc(f.w.Last().Graph.Fields, isIndex) {
		return "it is a list with a map of the same length beside it, as a cache's order of use is"
	}
	return ""
}

// largestWaste has no bytes if there is none.
func (f facts) largestWaste() (largest snapshot.Waste) {
	for _, waste := range f.Waste {
		if waste.Bytes > largest.Bytes {
			largest = waste
		}
	}
	largest.Bytes = min(largest.Bytes, f.bytes)
	return largest
}
