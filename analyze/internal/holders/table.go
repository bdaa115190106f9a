package holders

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A table is the last snapshot's table of fields, with the earlier ones' figures beside it.
type table struct {
	w      *window.Window
	types  map[string]snapshot.Type
	fields []*field
	byKey  map[snapshot.FieldKey]*field
	// nodes has the last snapshot's tree by step.
	nodes map[snapshot.Step][]*node
	// pointers counts the references at and below each named step of that tree, up to the next.
	pointers map[snapshot.Step]int64
}

// A field follows one row through the window.
type field struct {
	snapshot.FieldKey
	// name is the holder to report. Several rows can have one: a map of slices has two.
	name    string
	history []*snapshot.FieldUsage
	// gains is set if its members per instance rise, and multiplies if there are ever more
	// instances of it, as there are of the fields of a growing collection's members.
	gains, multiplies bool
	// lengthens is set if it gains beyond doubt, or gains and never loses.
	lengthens bool
	// region is nil for a field that only counts as a part of others.
	region *region
}

var absent = &snapshot.FieldUsage{}

func newTable(w *window.Window) *table {
	g := w.Last().Graph
	t := &table{w: w, types: g.Types, byKey: make(map[snapshot.FieldKey]*field, len(g.Fields))}
	alike := map[snapshot.FieldKey][]*field{}
	for _, row := range g.Fields {
		f := &field{FieldKey: row.FieldKey, name: cmp.Or(row.Holder, row.String()), history: make([]*snapshot.FieldUsage, w.Size())}
		t.fields, t.byKey[f.FieldKey] = append(t.fields, f), f
		alike[loosely(f.FieldKey)] = append(alike[loosely(f.FieldKey)], f)
	}
	for i, s := range w.Snapshots {
		t.record(i, s.Graph.Fields, alike)
	}
	for _, same := range alike {
		nameByOwners(same)
	}
	for _, f := range t.fields {
		f.fillGaps()
		t.classify(f)
	}
	return t
}

// loosely drops from a key what a snapshot can see differently: the way into a container, and the
// arguments of a generic type.
func loosely(key snapshot.FieldKey) snapshot.FieldKey {
	key.In, key.Owner = snapshot.Step{}, symbol.WithoutTypeArguments(key.Owner)
	return key
}

// record adds snapshot i's rows. One that the last snapshot lacks stands in for the only field like it.
func (t *table) record(i int, rows []*snapshot.FieldUsage, alike map[snapshot.FieldKey][]*field) {
	var others []*snapshot.FieldUsage
	for _, row := range rows {
		if f := t.byKey[row.FieldKey]; f != nil && f.FieldKey == row.FieldKey {
			f.history[i] = row
		} else {
			others = append(others, row)
		}
	}
	for _, row := range others {
		if same := alike[loosely(row.FieldKey)]; len(same) == 1 && (same[0].history[i] == nil || same[0].history[i].Bytes == 0) {
			same[0].history[i], t.byKey[row.FieldKey] = row, same[0]
		}
	}
}

// nameByOwners tells apart the instances of a container that serves several fields.
func nameByOwners(same []*field) {
	owners := map[string]int{}
	for _, f := range same {
		if f.In.IsVariable() {
			owners[f.name]++
		}
	}
	for _, f := range same {
		if owners[f.name] > 1 && f.In.IsVariable() {
			f.name = f.In.String()
		}
	}
}

// fillGaps takes a field that one snapshot misses to be as it was before: its owner may have had no
// type just then. It has nothing before it is first seen, or if it comes back with other members.
func (f *field) fillGaps() {
	before, from := absent, 0
	for i, row := range f.history {
		if row == nil {
			continue
		}
		if hasOtherEnds(before.Shape, row.Shape) {
			before = absent
		}
		for gap := from; gap < i; gap++ {
			f.history[gap] = before
		}
		before, from = row, i+1
	}
}

// hasOtherEnds reports whether both the first member and the last are known to have changed.
func hasOtherEnds(before, after *snapshot.Shape) bool {
	return before != nil && after != nil && before.Front != 0 && before.Front != after.Front && before.Back != after.Back
}

func (f *field) last() *snapshot.FieldUsage { return f.history[len(f.history)-1] }

func (f *field) shapeSeries(figure func(*snapshot.Shape) int64) trend.Series {
	return lists.Map(f.history, func(row *snapshot.FieldUsage) int64 {
		if row.Shape == nil {
			return 0
		}
		return figure(row.Shape)
	})
}

func (f *field) refs() trend.Series {
	return lists.Map(f.history, func(row *snapshot.FieldUsage) int64 { return row.Refs })
}

func (f *field) lengths() trend.Series {
	return f.shapeSeries(func(s *snapshot.Shape) int64 { return s.Length })
}

// counts has how many collections it has.
func (f *field) counts() trend.Series {
	return f.shapeSeries(func(s *snapshot.Shape) int64 { return s.Count })
}

// isPolled reports whether its lengths are also known between the graphs.
func (f *field) isPolled() bool {
	return slices.ContainsFunc(f.history[1:], func(row *snapshot.FieldUsage) bool { return row.Polled != nil })
}

// lengthCurve has the field's lengths in the graphs, and those that were polled between them.
func (t *table) lengthCurve(f *field) trend.Curve {
	w, lengths := t.w, f.lengths()
	curve := w.Curve(lengths, 0)
	if !w.Timed || !f.isPolled() {
		return curve
	}
	curve.Seconds, curve.Values = []float64{0}, trend.Series{lengths[0]}
	add := func(seconds float64, length int64) {
		if seconds > curve.Seconds[len(curve.Seconds)-1] {
			curve.Seconds, curve.Values = append(curve.Seconds, seconds), append(curve.Values, length)
		}
	}
	for i := 1; i < w.Size(); i++ {
		if times := w.Snapshots[i].Graph.PollTimes; f.history[i] != f.history[i-1] && len(times) == len(f.history[i].Polled) {
			for j, length := range f.history[i].Polled {
				add(times[j].Sub(w.Snapshots[0].Time).Seconds(), length)
			}
		}
		add(w.Seconds[i], lengths[i])
	}
	return curve
}

// is reports whether the field is a collection of one of the kinds. f may be nil.
func (f *field) is(kinds ...snapshot.ShapeKind) bool {
	return f != nil && f.last().Shape != nil && slices.Contains(kinds, f.last().Shape.Kind)
}

// isLongestOnes reports whether one of its collections has half of what they all gained.
func (f *field) isLongestOnes() bool {
	return 2*weight(f.shapeSeries((*snapshot.Shape).LongestLength)) >= weight(f.lengths())
}

// fanOut is the least that counts as many.
const fanOut = 4

// classify decides whether a field is where memory gathers, or a part of what gathers elsewhere.
func (t *table) classify(f *field) {
	first, last := f.history[0], f.last()
	switch {
	case f.IsGoroutines():
		f.gains = t.judgePile(f) >= trend.Unclear || t.w.Size() == 1 && last.Refs >= goroutines.Least
	case t.w.Size() == 1:
		f.gains = last.Shape != nil && last.Shape.Length >= fanOut*last.Refs && f.isLongestOnes()
		f.multiplies = last.Refs >= fanOut && !f.gains
	default:
		// If the field is set in more and more of a fixed number of objects, it is itself what grows.
		gained := last.Refs - first.Refs
		hasNewOwners := gained >= 2 && 2*(last.Instances-first.Instances) >= gained
		f.multiplies = hasNewOwners && explains(gained, last.Refs, last.Bytes-first.Bytes, last.Bytes)
		if last.Shape == nil {
			return
		}
		members := f.lengths()
		if members.Rise() < 2 {
			return
		}
		judged := judgeMembers(t.lengthCurve(f), 2, 0)
		if !judged.Rises() {
			return
		}
		// Instances also come and go by chance, and then explain nothing.
		// Where it has values of several types, only some of them are collections.
		counts := f.counts()
		areNewOnes := hasNewOwners && explains(counts.Rise(), counts.Last(), members.Rise(), members.Last()) &&
			(counts.InStep(members) || judgeMembers(t.w.Curve(counts, 0), 2, 0).Rises())
		f.gains = !areNewOnes || f.isLongestOnes()
		f.multiplies, f.lengthens = !f.gains, f.gains && (judged.Grows() || slices.IsSorted(members))
	}
}

// explains reports whether new instances, at today's mean size, make up a quarter of a gain or more.
func explains(newInstances, instances, gain, size int64) bool {
	return 4*float64(newInstances)*float64(size) >= float64(instances)*float64(gain)
}

// weight is what a series gained or, with one snapshot, its only value.
func weight(s trend.Series) float64 {
	if len(s) == 1 {
		return float64(s[0])
	}
	return s.Gain()
}
