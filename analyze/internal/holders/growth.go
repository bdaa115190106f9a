package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A leak of 50 MB an hour gains this much in 3 s. Healthy servers move less
	// than this in any one field, steadily, over half a minute.
	leastBytes = 32 << 10
	// It must be this much with too few snapshots for a trend, or under a count that stands.
	leastUncountedBytes = 256 << 10
	// With one snapshot, a suspect is whatever holds a tenth of the heap, as in Eclipse Memory
	// Analyzer.
	suspectShare = 0.1
	// As the members of a full cache are replaced, their sizes add up to a little more or less.
	// Among a thousand of very unequal sizes that is under a twentieth.
	wanderShare = 0.05
	// A slot of Go's maps has 257 bytes at most, and a table is about half full after it has doubled.
	mostTableBytesPerMember = 1 << 10
	// append never leaves more than half of an array unused.
	mostCapacityPerMember = 4
)

// A growth is the judgement on one region.
type growth struct {
	*region
	// Trend has the rate of its bytes, and the course of whatever decided.
	trend.Trend
	// size is its bytes, or its members' share of them where those say more.
	size trend.Series
	// list may be nil.
	list        *list
	isCandidate bool
	// wanders is set if its bytes rise no further than those of a full cache may, and isFilling if
	// its members take memory that was allocated beforehand.
	wanders, isFilling bool
	// isRoom is set if what grows is capacity that no member uses.
	isRoom bool
}

func (t *table) least() int64 {
	if t.w.Size() < trend.ShapePoints {
		return leastUncountedBytes
	}
	return leastBytes
}

// countRivals counts the other curves that could climb by chance: those that also fall. See
// [trend.Curve.Rivals].
func (t *table) countRivals(all []*region) int {
	varying := lists.Filter(all, func(r *region) bool {
		bytes := r.bytes()
		return bytes.Range() >= t.least() && !slices.IsSorted(bytes)
	})
	return max(len(varying)-1, 0)
}

func judgeAmong(curve trend.Curve, least int64, rivals int) trend.Trend {
	curve.Least, curve.Rivals = least, rivals
	return trend.Judge(curve)
}

// judgeMembers does not clear members that came in one burst, and stayed.
func judgeMembers(curve trend.Curve, least int64, rivals int) trend.Trend {
	judged := judgeAmong(curve, least, rivals)
	if judged.Burst {
		judged.Course = max(judged.Course, trend.Unclear)
	}
	return judged
}

// judgePile returns the course of a group of goroutines. A gain that is too small to count by itself
// does count if they take much memory with them.
func (t *table) judgePile(f *field) trend.Course {
	if f.last().Bytes-f.history[0].Bytes >= max(leastUncountedBytes, t.w.Heap.Last()/100) {
		return t.w.Judge(f.refs(), goroutines.Least).Course
	}
	return goroutines.Judge(t.w, f.refs()).Course
}

// judge goes by a region's members if they rise, and else by its bytes.
func (t *table) judge(r *region, bytes trend.Series, rivals int) growth {
	g := growth{region: r, size: bytes}
	if t.w.Size() == 1 {
		g.isCandidate = t.isLarge(r, bytes)
		g.list = r.list()
		return g
	}
	g.Trend = judgeAmong(t.w.Curve(bytes, 0), t.least(), rivals)
	if r.IsGoroutines() && r.gains {
		g.Course, g.isCandidate = t.judgePile(r.field), true
		return g
	}
	if !r.gains && bytes.Range() < t.least() {
		return g // as nearly all are
	}
	if g.list = r.list(); r.pool() != nil {
		g.size = r.pool().whileFull(bytes)
		g.Trend = judgeAmong(t.w.Curve(g.size, 0), t.least(), rivals)
	}
	byMembers, byBytes := t.byMembers(g, rivals), t.byBytes(g)
	if g = byBytes; byMembers.Course >= trend.Slowing || byMembers.Course == trend.Unclear && !byBytes.Grows() {
		g = byMembers
	}
	// A pool swings with the load and with each collection, so only growth beyond doubt counts there.
	g.wanders = g.wanders || r.is(snapshot.ShapePool) && !g.Grows()
	// A jump that the heap as a whole does not show is memory that changed hands.
	isCounted := g.list.grows() && g.list.members.First() > 0
	isHandedOver := !g.Grows() && !isCounted && 2*t.w.Heap.Rise() < g.size.Rise()
	g.isCandidate = candidate.Worth(g.Trend, g.size, t.w.Heap.Last()) && !isHandedOver && (!g.wanders || g.Grows())
	return g
}

// byMembers judges the count, which is exact. The bytes below a field also depend on who else
// points at its members, and on when a buffer was last enlarged.
func (t *table) byMembers(g growth, rivals int) growth {
	if !g.list.grows() {
		return growth{}
	}
	members, used := g.list.members, g.size.Minus(g.spareBytes)
	switch {
	case g.Grows() && 2*g.size.Rise() >= used.Rise():
	case used.InStep(members) && 2*g.size.Rise() < used.Rise():
		g.size, g.isFilling = used, true
	case !used.InStep(members):
		g.size = scaled(members, used)
	}
	curve, least := t.w.Curve(members, 0), t.least()
	if g.list.isPolled() {
		curve, least = t.lengthCurve(g.list.field), leastBytes
	}
	if g.size.Rise() < least {
		return growth{}
	}
	leastMembers := float64(members.Rise()) * float64(least) / float64(g.size.Rise())
	judged := judgeMembers(curve, max(2, int64(leastMembers)), rivals)
	if judged.Burst && g.list.turnsOver() { // they are not the same members that stayed
		return growth{}
	}
	g.Course = judged.Course
	// The lengths inside a cache's members wander as its bytes do, but seldom rise at every snapshot.
	isSpread := g.list.shape.Count >= fanOut && !g.list.field.isLongestOnes()
	g.wanders = isSpread && isSlight(members) && !slices.IsSorted(curve.Values)
	return g
}

// scaled returns the members' bytes at their usual size, which is the median over the snapshots.
func scaled(members, bytes trend.Series) trend.Series {
	var each []float64
	for i, n := range members {
		if n > 0 {
			each = append(each, float64(bytes[i])/float64(n))
		}
	}
	slices.Sort(each)
	return lists.Map(members, func(n int64) int64 { return int64(float64(n) * each[len(each)/2]) })
}

func isSlight(s trend.Series) bool { return float64(s.Rise()) < wanderShare*float64(s.Last()) }

// byBytes asks for stronger evidence if what can be counted does not rise with the bytes.
func (t *table) byBytes(g growth) growth {
	hasNewObjects := slices.ContainsFunc(g.nodes, func(n *node) bool { return n.field != nil && n.field.multiplies })
	hasMany := g.last().Refs >= fanOut || g.list != nil && g.list.members.Last() >= fanOut
	switch isCapacity := t.isMostlyCapacity(g); {
	case !g.Rises():
	case isCapacity && (g.Course < trend.Lately || !g.isSparse()):
		// A buffer stays when it is emptied, and deleted entries can make a table double.
		g.Course = trend.Flat
	case isCapacity:
		g.isRoom, g.wanders = true, g.size.Rise() < leastUncountedBytes
	case hasNewObjects && g.list.grows() && g.list.isPolled() && t.w.Size() < trend.ShapePoints:
		g.Course, g.wanders = trend.Flat, true // the ends of a swing that the polls saw whole
	case hasNewObjects && !g.list.stands() || !hasMany:
	case g.size.Rise() < leastUncountedBytes:
		g.Course, g.wanders = trend.Flat, true
	default:
		g.wanders = isSlight(g.size)
	}
	return g
}

// isMostlyCapacity reports whether a region is little more than the tables of its maps, or than arrays
// whose lengths are known.
func (t *table) isMostlyCapacity(g growth) bool {
	if g.list == nil {
		return false
	}
	isArray := g.is(snapshot.ShapeSlice, snapshot.ShapeBytes) && !g.list.isFull() && t.w.Size() >= trend.ShapePoints
	return (isArray || g.is(snapshot.ShapeMap)) && 3*g.last().Own.HeapBytes >= 2*g.size.Last()
}

// isSparse reports whether its collections have far more room than their members ever needed.
func (r *region) isSparse() bool {
	s := r.last().Shape
	if s.Kind == snapshot.ShapeMap {
		return r.last().Own.HeapBytes > mostTableBytesPerMember*s.Length
	}
	return s.Capacity > mostCapacityPerMember*s.Length
}

// isLarge picks the suspects of a heap that is seen only once.
func (t *table) isLarge(r *region, bytes trend.Series) bool {
	if bytes[0] < leastBytes || float64(bytes[0]) < suspectShare*float64(max(t.w.Heap[0]+r.nativeBytes()[0], 1)) {
		return false
	}
	// Any process has its classes and loaders, and some roots of its runtime's.
	isMetadata := func(t snapshot.Type) bool { return t.Role == snapshot.RoleMetadata || t.Role == snapshot.RoleLoader }
	owner := t.types[r.Owner]
	r.place()
	isRuntimes := isMetadata(t.types[r.top.Type]) || isMetadata(owner) && symbol.IsStandard(owner.Package) ||
		r.Kind == snapshot.StepRuntime && bytes[0] < leastBookkeepingBytes
	return !isRuntimes && r.Kind != snapshot.StepOther
}
