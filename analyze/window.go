package analyze

import (
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/profile"
)

// A window is the snapshots that are judged together: of one process, on one
// basis, in order.
type window struct {
	snapshots []*profile.Snapshot
	// indexes are their places among all snapshots.
	indexes []int
	// at is seconds since the first or, if not timed, just the order.
	at    []float64
	timed bool
	// basis is empty when there is neither a heap profile nor a graph.
	basis  Basis
	target profile.Target
	// arguments are [Options.TargetArguments].
	arguments string
	// heap is the heap's size on that basis.
	heap series
}

func newWindow(all []*profile.Snapshot, r run) *window {
	w := &window{basis: chooseBasis(all[r.from:r.to]), timed: true}
	for i := r.from; i < r.to; i++ {
		s := all[i]
		w.target = knownTarget(s.Target, w.target)
		bytes, ok := heapBytes(s, w.basis)
		if !ok && w.basis != "" {
			continue
		}
		if s.Time.IsZero() || len(w.snapshots) > 0 && !s.Time.After(w.last().Time) {
			w.timed = false
		}
		w.snapshots, w.indexes, w.heap = append(w.snapshots, s), append(w.indexes, i), append(w.heap, bytes)
	}
	for i, s := range w.snapshots {
		if w.timed {
			w.at = append(w.at, s.Time.Sub(w.snapshots[0].Time).Seconds())
		} else {
			w.at = append(w.at, float64(i))
		}
	}
	return w
}

// chooseBasis prefers graphs, unless the profiles show much more of the curve.
func chooseBasis(snapshots []*profile.Snapshot) Basis {
	var graphs []int
	profiles := 0
	for i, s := range snapshots {
		if s.Graph != nil {
			graphs = append(graphs, i)
		}
		if s.Heap != nil {
			profiles++
		}
	}
	switch {
	case len(graphs) == 0 && profiles == 0:
		return ""
	case len(graphs) >= profiles:
		return BasisGraph
	case len(graphs) >= steadyPoints && 2*(graphs[len(graphs)-1]-graphs[0]+1) >= len(snapshots):
		return BasisGraph
	}
	return BasisProfile
}

func heapBytes(s *profile.Snapshot, basis Basis) (int64, bool) {
	switch {
	case basis == BasisGraph && s.Graph != nil:
		return s.Graph.ReachableBytes, true
	case basis == BasisProfile && s.Heap != nil:
		return s.Heap.InUseBytes(), true
	}
	return 0, false
}

// knownTarget fills the gaps in t from what was known before.
func knownTarget(t, before profile.Target) profile.Target {
	for _, f := range []struct{ now, before *string }{
		{&t.Program, &before.Program}, {&t.Runtime, &before.Runtime}, {&t.Module, &before.Module},
	} {
		if *f.now == "" {
			*f.now = *f.before
		}
	}
	if t.PID == 0 {
		t.PID = before.PID
	}
	return t
}

func (w *window) size() int               { return len(w.snapshots) }
func (w *window) last() *profile.Snapshot { return w.snapshots[len(w.snapshots)-1] }
func (w *window) curve(y series) curve    { return curve{w.at, y} }
func (w *window) zeros() series           { return make(series, w.size()) }

// delta reports whether the window is one profile that is itself a difference.
func (w *window) delta() bool { return w.basis == BasisProfile && w.last().Heap.Delta }

// duration is zero when the snapshots carry no times.
func (w *window) duration() time.Duration {
	switch {
	case w.delta():
		return w.last().Heap.Duration
	case w.timed:
		return w.last().Time.Sub(w.snapshots[0].Time)
	}
	return 0
}

// measure returns a figure of every snapshot. A few may lack it, and take their
// neighbour's; if more do, there is no series.
func (w *window) measure(figure func(*profile.Snapshot) (int64, bool)) (series, bool) {
	y, known := w.zeros(), make([]bool, w.size())
	missing := 0
	for i, s := range w.snapshots {
		if y[i], known[i] = figure(s); !known[i] {
			missing++
		}
	}
	if 4*missing > w.size() {
		return nil, false
	}
	value := y[slices.Index(known, true)]
	for i := range y {
		if known[i] {
			value = y[i]
		}
		y[i] = value
	}
	return y, true
}

// offsets reports whether the rest of a total fell, just as steadily, by most of
// what one part gained. The part may then only be taking the rest's place, as a
// batch job's output takes its input's.
func (w *window) offsets(total, part series) bool {
	freed := w.curve(part.minus(total))
	return w.size() > 1 && part.rise() > 0 && freed.judge(2*part.rise()/3).grade >= brief
}

// A doubtful rise is worth the reader's time only from this share of the heap.
const doubtfulShare = 0.05

// judgeBytes grades a size. A rise whose shape says little must be large.
func (w *window) judgeBytes(bytes series, leastBytes int64) trend {
	t := w.curve(bytes).judge(leastBytes)
	if t.grade == unclear && bytes.last()-slices.Min(bytes) < max(2*leastBytes, sureBytes, int64(doubtfulShare*float64(w.heap.last()))) {
		return trend{}
	}
	return t
}
