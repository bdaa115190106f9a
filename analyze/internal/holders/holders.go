// Package holders finds the fields that grow in a series of heap graphs.
//
// It lays the snapshots' tables of fields side by side (table.go), gives the memory of members to the
// field that has them (regions.go), and judges each such field by its members or, failing that, by
// its bytes (growth.go). The rest describes those that grow.
package holders

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// The runtime's own records grow a little even in a healthy process, and count only from this
	// gain.
	leastBookkeepingBytes = 1 << 20
	// Only this many of the fastest growing fields are described, since grouping them takes
	// quadratic time.
	mostCandidates = 200
)

// A Result is what the graphs show. Its candidates are single fields, some of which may be one leak.
type Result struct {
	candidate.Found
	// Piles are the groups of goroutines that grow in number.
	Piles []*goroutines.Group
	// Sizes has each holder's first and last size.
	Sizes map[string][2]int64
	// Ceilings has the fastest that each holder can be growing, in bytes a second, and
	// UnlistedCeiling the same for one that the last snapshot lacks.
	Ceilings        map[string]float64
	UnlistedCeiling float64
	// Lengthening has the holders whose members rise, however little memory that takes.
	Lengthening map[string]bool
	// Creeps is set if a field that is no candidate rose at every graph, as a slow leak would.
	Creeps bool
	// ExemptBytes is the heap that is no leak, whatever it does.
	ExemptBytes trend.Series
	// Swing is set if one field has a far higher floor than all others. Floor and the totals leave it out.
	Swing Swing
}

// A Swing is a holder that goes up and down, with the fastest growth that could hide in that.
type Swing struct {
	Holder         string
	BytesPerSecond float64
}

// Find returns a candidate for each field that grows or, in one snapshot, is large.
func Find(w *window.Window) Result {
	t := newTable(w)
	all := t.regions()
	result := Result{Sizes: map[string][2]int64{}, Ceilings: map[string]float64{}, Lengthening: map[string]bool{}, ExemptBytes: w.Zeros()}
	result.GainBytes, result.Handles = map[string]int64{}, t.handles(all)
	if seconds := w.Duration().Seconds(); seconds > 0 {
		result.UnlistedCeiling = leastBytes / seconds
	}
	rivals := t.countRivals(all)
	var growing, level []growth
	for _, r := range all {
		bytes, size := r.bytes(), result.Sizes[r.name]
		result.Sizes[r.name] = [2]int64{size[0] + bytes.First(), size[1] + bytes.Last()}
		creeps := bytes.Rise() >= leastBytes && slices.IsSorted(bytes) && !r.isPolled()
		if t.isExempt(r, bytes) {
			if r.is(snapshot.ShapePool) && r.Root() != snapshot.RootCollectable {
				// Two graphs seldom show a collection, and later ones may show that the pool outlives it.
				result.Creeps = result.Creeps || creeps
				result.Clear(w.Judge(bytes, leastBytes))
			}
			result.ExemptBytes = result.ExemptBytes.Plus(r.heapBytes())
			continue
		}
		g := t.judge(r, bytes, rivals)
		// A holder is often several regions, of which most do not move at all.
		result.Ceilings[r.name] = max(g.High, result.Ceilings[r.name]+max(g.Rate, 0))
		result.Lengthening[r.name] = result.Lengthening[r.name] || r.lengthens
		if g.isCandidate {
			growing = append(growing, g)
			continue
		}
		level = append(level, g)
		result.Creeps = result.Creeps || creeps
		result.GainBytes[r.name] += bytes.Rise()
		if g.wanders {
			result.ExemptBytes = result.ExemptBytes.Plus(r.heapBytes())
		}
	}
	result.setFloor(level)
	slices.SortStableFunc(growing, func(a, b growth) int { return cmp.Compare(weight(b.size), weight(a.size)) })
	for _, g := range growing[:min(len(growing), mostCandidates)] {
		if c := t.describe(g); g.gains && g.IsGoroutines() {
			result.Piles = append(result.Piles, t.pileOf(g.region, c))
		} else {
			t.gatherFacts(g, c)
			result.Candidates = append(result.Candidates, c)
		}
	}
	return result
}

// setFloor takes the fields that do not grow.
func (r *Result) setFloor(level []growth) {
	// Memory that passes between two fields makes both swing alike, so neither stands out this far.
	const standsOut = 4
	slices.SortFunc(level, func(a, b growth) int { return cmp.Compare(b.High, a.High) })
	if len(level) > 1 && level[0].High > standsOut*level[1].High {
		if r.Swing = (Swing{level[0].name, level[0].High}); !level[0].wanders {
			r.ExemptBytes = r.ExemptBytes.Plus(level[0].heapBytes())
		}
		level = level[1:]
	}
	if len(level) > 0 {
		r.Clear(level[0].Trend)
	}
}

// isExempt reports whether the collector may yet free a region, or it is the runtime's own.
func (t *table) isExempt(r *region, bytes trend.Series) bool {
	isRuntimes := r.Root() == snapshot.RootBookkeeping || r.Kind == snapshot.StepField && symbol.InRuntime(r.Owner)
	isUncollectedPool := r.is(snapshot.ShapePool) && r.gains && t.w.Size() > 1 && !t.collected()
	return r.Root() == snapshot.RootCollectable || r.Root() == snapshot.RootReused || isUncollectedPool ||
		isRuntimes && weight(bytes) < leastBookkeepingBytes
}

// collected reports whether the garbage fell by half between two graphs.
func (t *table) collected() bool {
	var before int64
	for _, s := range t.w.Snapshots {
		garbage := max(s.Graph.AllocatedBytes-s.Graph.ReachableBytes, 0)
		if 2*garbage < before {
			return true
		}
		before = garbage
	}
	return false
}
