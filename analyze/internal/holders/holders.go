// Package holders finds what grows in a series of heap graphs, and which field holds it.
//
// It lays all snapshots over the last one's tree of holders (tree.go), cuts the tree into regions
// that each belong to one named holder (regions.go), and judges each region's size. It then gathers
// facts on those that grow, and merges the ones that are one leak (merge.go).
package holders

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A leak of 50 MB an hour gains this much in 3 s. Healthy servers move less
	// than this in any one field, steadily, over half a minute.
	leastBytes = 32 << 10
	// With too few snapshots for a trend, a field must gain this much.
	leastBriefBytes = 256 << 10
	// The runtime's own records grow a little even in a healthy process, and count only from this
	// gain.
	leastBookkeepingBytes = 1 << 20
	// With one snapshot, a suspect is whatever holds a tenth of the heap, as in Eclipse Memory
	// Analyzer.
	suspectShare = 0.1
)

// A Result is what the graphs show.
type Result struct {
	candidate.Found
	// Sizes has each holder's first and last size.
	Sizes map[string][2]int64
	// Ceilings has the fastest that each holder can be growing, in bytes a second, and
	// UnlistedCeiling the same for one that the last snapshot lacks.
	Ceilings        map[string]float64
	UnlistedCeiling float64
	// ExemptBytes is the heap that can be no leak: the collector may free it, or it
	// is the runtime's own.
	ExemptBytes trend.Series
}

// Find returns one candidate for each leak that the window's graphs show.
func Find(w *window.Window) Result {
	t := newTree(w)
	result := Result{Sizes: map[string][2]int64{}, ExemptBytes: w.Zeros()}
	result.Ceilings, result.GainBytes = map[string]float64{}, map[string]int64{}
	if seconds := w.Duration().Seconds(); seconds > 0 {
		result.UnlistedCeiling = float64(max(w.Last().Graph.CutoffBytes, leastBytes)) / seconds
	}
	all := t.regions()
	result.Handles = t.handles(all)
	rivals := -1
	for _, r := range all {
		size := result.Sizes[r.holder.String()]
		result.Sizes[r.holder.String()] = [2]int64{size[0] + r.bytes.First(), size[1] + r.bytes.Last()}
		// Count the curves that could climb by chance: those that also fall. See
		// trend.Curve.Rivals.
		if r.bytes.Range() >= t.least() && !slices.IsSorted(r.bytes) {
			rivals++
		}
	}
	var growing []*region
	var groups []*group
	for _, r := range all {
		root := names.RootOf(r.top.Step)
		if root == names.Collectable || root == names.Bookkeeping && r.bytes.Rise() < leastBookkeepingBytes {
			result.ExemptBytes = result.ExemptBytes.Plus(r.sum(func(s sizes) int64 { return s.heap }))
			continue
		}
		judged := t.judge(r, max(rivals, 0))
		// A holder is often several regions, of which most do not move at all.
		name := r.holder.String()
		result.Ceilings[name] = max(judged.High, result.Ceilings[name]+max(judged.Rate, 0))
		if r.Candidate != nil {
			r.Parts = []candidate.Part{{Holder: name, Bytes: r.bytes}}
		}
		switch {
		case r.Candidate == nil:
			result.Clear(judged)
			result.GainBytes[name] += r.bytes.Rise()
		case t.moved(r, all):
		case t.pilesUp(r.top):
			groups = append(groups, t.groupOf(r))
		default:
			t.gatherFacts(r)
			t.describe(r)
			growing = append(growing, r)
		}
	}
	result.Candidates = t.fold(t.merge(growing), groups)
	return result
}

func (t *tree) least() int64 {
	if t.w.Size() < trend.ShapePoints {
		return leastBriefBytes
	}
	return leastBytes
}

// judge makes the region a candidate if it grows or, in one snapshot, is large.
func (t *tree) judge(r *region, rivals int) trend.Trend {
	w := t.w
	if w.Size() == 1 {
		t.judgeBySize(r)
		return trend.Trend{}
	}
	judgeBytes := func(bytes trend.Series) trend.Trend {
		curve := w.Curve(bytes, t.least())
		curve.Rivals = rivals
		return trend.Judge(curve)
	}
	judged, bytes := judgeBytes(r.bytes), r.bytes
	// A buffer's capacity grows in rare steps or not at all, and stays when the buffer is emptied.
	// So the part in use is judged too, and may decide instead.
	if used, list := r.sum(func(s sizes) int64 { return s.used }), t.listOf(r); used.Range() >= t.least() && list != nil {
		byLength, lengthens := judgeBytes(used), w.Judge(list.members, max(2, list.members.Last()/1000))
		isCapacity := r.top.is(snapshot.ShapeSlice, snapshot.ShapeBytes) && 3*r.top.ShallowBytes >= 2*r.bytes.Last() && !list.isFull()
		switch {
		case lengthens.Rises() && byLength.Course > judged.Course:
			if judged = byLength; 2*r.bytes.Rise() < used.Rise() {
				bytes = used
			}
		// A map is judged by its length: its table grows in steps, and deleted entries can make it
		// double while the length stays the same.
		case r.isMostlyTables():
			if judged.Course = lengthens.Course; r.bytes.Rise() < t.least() {
				judged.Course = trend.Flat
			}
		case isCapacity && w.Size() >= trend.ShapePoints && byLength.Course < judged.Course:
			judged = byLength
		}
	}
	if t.pilesUp(r.top) {
		judged.Course = goroutines.Judge(w, r.top.refs()).Course
	} else if !candidate.Worth(judged, bytes, w.Heap.Last()) {
		return judged
	}
	r.nominate(bytes, judged.Course)
	if !slices.Equal(bytes, r.bytes) {
		r.Note("it is filling %s that was already allocated; the sizes count the filled part", units.Bytes(r.bytes.Last()))
	}
	return judged
}

// isMostlyTables reports whether the region is little more than the tables of its maps.
func (r *region) isMostlyTables() bool {
	var tableBytes int64
	for _, n := range r.nodes {
		if n.is(snapshot.ShapeMap) && (n == r.top || n.isMember()) {
			tableBytes += n.ShallowBytes
		}
	}
	return 3*tableBytes >= 2*r.bytes.Last()
}

func (r *region) nominate(bytes trend.Series, course trend.Course) {
	r.Candidate = &candidate.Candidate{
		Bytes: bytes, Course: course,
		HeapBytes:   r.sum(func(s sizes) int64 { return s.heap }),
		NativeBytes: r.sum(func(s sizes) int64 { return s.native }),
	}
	for _, n := range r.nodes {
		r.Sites = append(r.Sites, n.sites()...)
	}
}

func (t *tree) judgeBySize(r *region) {
	nativeBytes := r.sum(func(s sizes) int64 { return s.native })[0]
	share := float64(r.bytes[0]) / float64(max(t.w.Heap[0]+nativeBytes, 1))
	// Any JVM has its classes and loaders, and a few native references.
	owner := t.types[r.top.Owner]
	isMetadata := func(t snapshot.Type) bool { return t.Role == snapshot.RoleMetadata || t.Role == snapshot.RoleLoader }
	isRuntimes := isMetadata(t.types[r.top.Type]) || isMetadata(owner) && names.IsStandard(owner.Package) ||
		t.w.Language.Managed && r.top.Kind == snapshot.StepRuntime && r.bytes[0] < leastBookkeepingBytes
	if share >= suspectShare && r.top.Kind != snapshot.StepOther && !isRuntimes {
		r.nominate(r.bytes, trend.Flat)
		r.Note("it holds %.0f%% of the memory; one snapshot cannot show whether that grows", 100*min(share, 1))
	}
}

// moved reports whether the region only gained what another lost, snapshot by
// snapshot: the same objects were then reached by another path.
func (t *tree) moved(r *region, all []*region) bool {
	gain := r.bytes.Rise()
	// A path changes between two snapshots. Memory that moves little by little is being copied
	// instead.
	if gain <= 0 || 2*gain < r.Bytes.Rise() || r.Course >= trend.InSteps {
		return false
	}
	cancels := func(lost trend.Series) bool { return lost.Rise() < 0 && 5*r.bytes.Plus(lost).Range() <= gain }
	return cancels(t.goneBytes) || slices.ContainsFunc(all, func(other *region) bool { return cancels(other.bytes) })
}

// describe fills in what the tree says of any holder, whatever its kind.
func (t *tree) describe(r *region) {
	r.Holder, r.Path, r.Steps = r.holder.String(), r.holder.path(), r.holder.steps()
	if onStack := r.holder.Kind == snapshot.StepGoroutine && !t.pilesUp(r.holder); r.holder.isStandIn() || onStack && !t.w.Language.Managed {
		r.Indirect, r.Unnamed = true, true
		r.Note("the variable has no name in this binary; if it was built with -ldflags=-s or -w, a plain build names most")
	}
	if loaders := t.loaders(r); loaders != nil {
		r.Note("it keeps %s class loaders, each with all its classes and their static fields", kinds.Span(loaders))
	}
	// Holds follows the child that gained most, for as long as that has a third of the growth.
	for n := r.holder; len(n.children) > 0; {
		n = slices.MaxFunc(n.children, func(a, b *node) int { return cmp.Compare(weight(a.bytes()), weight(b.bytes())) })
		if 3*weight(n.bytes()) < weight(r.Bytes) {
			break
		}
		if n.isNamed() {
			r.Holds = append(r.Holds, n.String())
		}
	}
	const mostShared = 3
	for _, step := range r.coHolders() {
		if name := step.String(); name != r.Holder && len(r.SharedWith) < mostShared && !slices.Contains(r.SharedWith, name) {
			r.SharedWith = append(r.SharedWith, name)
		}
	}
	// A retained size means nothing for native memory, which the collector does not free, or for
	// the runtime's roots, which the user cannot cut. A small one with no co-holder is left out
	// too: it only means that some stack also points at the memory.
	retained := min(r.top.RetainedBytes+r.top.StackBytes, r.Bytes.Last())
	telling := 2*retained >= r.Bytes.Last() || len(r.SharedWith) > 0 || t.w.Language.Managed
	if r.top.NativeBytes == 0 && r.top.Kind != snapshot.StepRuntime && telling {
		r.RetainedBytes = &retained
	}
}
