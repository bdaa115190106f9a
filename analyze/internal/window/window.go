// Package window chooses the snapshots that are judged together, and turns their
// figures into curves.
package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// EnoughSnapshots is the fewest that can make a verdict sure: chance alone puts
// six values in rising order once in 720 times.
const EnoughSnapshots = 6

// WarmUp is the age by which real servers had stopped growing from their start.
const WarmUp = 150 * time.Second

const (
	// Lasting is a choice, not a measurement: it is meant to outlast the warm-up of pools and tables.
	Lasting = 10 * time.Minute
	// Long is longer than any warm-up, and than nearly any cache takes to fill.
	Long = time.Hour
)

// A Basis is where the heap's size comes from. No trend is ever fitted across two.
type Basis string

// The bases.
const (
	NoHeap     Basis = "goroutines"
	Profiles   Basis = "profile"
	Graphs     Basis = "graph"
	Histograms Basis = "histogram"
)

// A Window is snapshots of one process, on one basis, in order.
type Window struct {
	Snapshots []*snapshot.Snapshot
	// Indexes are their places among all snapshots.
	Indexes []int
	// Seconds counts from the first snapshot. If not Timed, it is just the order.
	Seconds  []float64
	Timed    bool
	Basis    Basis
	Target   snapshot.Target
	Language names.Language
	// Paced is set if light snapshots were taken in place of graphs that would have cost too much.
	Paced bool
	// Heap is the heap's size on that basis.
	Heap trend.Series
	// Traces are those of the whole run, whatever the basis.
	Traces []snapshot.Trace
	Choice
}

// A Choice is one process's part of the snapshots.
type Choice struct {
	// All are the snapshots that a window's Indexes refer to.
	All  []*snapshot.Snapshot
	Keys *stackkey.Cache
	// Notes say why some are left out. Mixed is set if that leaves too little to judge.
	Notes []snapshot.Note
	Mixed bool
	run   processRun
}

// Of returns the window over snapshots that are known to be of one process.
func Of(snapshots ...*snapshot.Snapshot) *Window {
	return Choice{All: snapshots, Keys: &stackkey.Cache{}, run: processRun{0, len(snapshots)}}.onBasis(chooseBasis(snapshots))
}

func (c Choice) onBasis(basis Basis) *Window {
	w := &Window{Basis: basis, Timed: true, Choice: c}
	for i, s := range c.Run() {
		w.Target, w.Traces = merged(s.Target, w.Target), append(w.Traces, s.Traces...)
		w.Paced = w.Paced || s.Light && basis == Graphs
		bytes, ok := HeapBytes(s, w.Basis)
		if !ok && w.Basis != NoHeap {
			continue
		}
		if s.Time.IsZero() || w.Size() > 0 && !s.Time.After(w.Last().Time) {
			w.Timed = false
		}
		w.Snapshots, w.Indexes, w.Heap = append(w.Snapshots, s), append(w.Indexes, c.run.from+i), append(w.Heap, bytes)
	}
	for i, s := range w.Snapshots {
		seconds := float64(i)
		if w.Timed {
			seconds = s.Time.Sub(w.Snapshots[0].Time).Seconds()
		}
		w.Seconds = append(w.Seconds, seconds)
	}
	w.Language = names.LanguageOf(w.Target)
	return w
}

// chooseBasis prefers graphs, unless the profiles show much more of the curve.
func chooseBasis(snapshots []*snapshot.Snapshot) Basis {
	var graphs []int
	profiles, histograms := 0, 0
	for i, s := range snapshots {
		if s.Graph != nil {
			graphs = append(graphs, i)
		}
		if s.Heap != nil && !s.Light {
			profiles++
		}
		if s.Classes != nil {
			histograms++
		}
	}
	switch {
	case histograms > max(len(graphs), profiles):
		return Histograms
	case len(graphs) == 0 && profiles == 0:
		return NoHeap
	case len(graphs) >= profiles:
		return Graphs
	case len(graphs) >= EnoughSnapshots && 2*(graphs[len(graphs)-1]-graphs[0]+1) >= len(snapshots):
		return Graphs
	}
	return Profiles
}

// HeapBytes returns a snapshot's heap on a basis, if it has that.
func HeapBytes(s *snapshot.Snapshot, basis Basis) (int64, bool) {
	switch {
	case basis == Graphs && s.Graph != nil:
		return s.Graph.ReachableBytes, true
	case basis == Profiles && s.Heap != nil:
		return s.Heap.InUseBytes(), true
	case basis == Histograms && s.Classes != nil:
		return lists.Sum(s.Classes, func(c snapshot.TypeUsage) int64 { return c.ShallowBytes }), true
	}
	return 0, false
}

// merged fills the gaps in t from what was known before.
func merged(t, before snapshot.Target) snapshot.Target {
	t.Program, t.Runtime = cmp.Or(t.Program, before.Program), cmp.Or(t.Runtime, before.Runtime)
	t.Module, t.PID = cmp.Or(t.Module, before.Module), cmp.Or(t.PID, before.PID)
	t.StartTime, t.Race = cmp.Or(t.StartTime, before.StartTime), t.Race || before.Race
	t.Version, t.Package = cmp.Or(t.Version, before.Version), cmp.Or(t.Package, before.Package)
	return t
}

// Size counts the snapshots.
func (w *Window) Size() int { return len(w.Snapshots) }

// Last returns the latest snapshot.
func (w *Window) Last() *snapshot.Snapshot { return w.Snapshots[w.Size()-1] }

// Zeros returns an empty series for the window.
func (w *Window) Zeros() trend.Series { return make(trend.Series, w.Size()) }

// Delta reports whether the window is one profile that is itself a difference.
func (w *Window) Delta() bool { return w.Basis == Profiles && w.Last().Heap.Delta }

// Duration is zero when the snapshots carry no times.
func (w *Window) Duration() time.Duration {
	switch {
	case w.Delta():
		return w.Last().Heap.Duration
	case w.Timed:
		return w.Last().Time.Sub(w.Snapshots[0].Time)
	}
	return 0
}

// DurationOf converts seconds, and caps them at a century so that they cannot overflow.
func DurationOf(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(max(seconds, 0), century) * float64(time.Second))
}

// TracesOf returns the traces of one collection.
func (w *Window) TracesOf(focus snapshot.Focus) []snapshot.Trace {
	return lists.Filter(w.Traces, func(t snapshot.Trace) bool { return t.Focus != nil && t.Focus.IsSame(focus) })
}

// Age is how long the process had run by the last snapshot, or zero if that is unknown.
func (w *Window) Age() time.Duration {
	if w.Target.StartTime.IsZero() || w.Last().Time.IsZero() {
		return 0
	}
	return max(0, w.Last().Time.Sub(w.Target.StartTime))
}

// Measure returns a figure of every snapshot, or nil if over a quarter lack it.
// The others take their neighbour's.
func (w *Window) Measure(figure func(*snapshot.Snapshot) (int64, bool)) trend.Series {
	values, known := w.Zeros(), make([]bool, w.Size())
	missing := 0
	for i, s := range w.Snapshots {
		if values[i], known[i] = figure(s); !known[i] {
			missing++
		}
	}
	if 4*missing > w.Size() {
		return nil
	}
	value := values[slices.Index(known, true)]
	for i := range values {
		if known[i] {
			value = values[i]
		}
		values[i] = value
	}
	return values
}

// Memory is Measure for a figure of which zero means unknown.
func (w *Window) Memory(figure func(snapshot.Memory) int64) trend.Series {
	return w.Measure(func(s *snapshot.Snapshot) (int64, bool) { return figure(s.Memory), figure(s.Memory) > 0 })
}

// ExactHeap returns the runtime's own count of the heap, or nil unless each was
// taken just after a collection: otherwise it is mostly garbage.
func (w *Window) ExactHeap() trend.Series {
	return w.Measure(func(s *snapshot.Snapshot) (int64, bool) {
		return s.Memory.HeapAllocBytes, s.Memory.HeapAllocBytes > 0 && s.Heap != nil && s.Heap.AfterGC && s.Graph == nil
	})
}

// Curve lays values over the window's times. A rise under least does not matter.
func (w *Window) Curve(values trend.Series, least int64) trend.Curve {
	curve := trend.Curve{Seconds: w.Seconds, Values: values, Least: least, BurstsFrom: 2}
	if w.Age()-w.Duration() >= WarmUp {
		curve.BurstsFrom = 1
	}
	return curve
}

// Judge judges a curve of which nothing more is known.
func (w *Window) Judge(values trend.Series, least int64) trend.Trend {
	return trend.Judge(w.Curve(values, least))
}

// Offsets reports whether the rest of a total fell, just as steadily, by most of
// what one part gained. The part may then only be taking the rest's place, as a
// batch job's output takes its input's.
func (w *Window) Offsets(total, part trend.Series) bool {
	return part.Rise() > 0 && w.Judge(part.Minus(total), 2*part.Rise()/3).Course >= trend.Brief
}
