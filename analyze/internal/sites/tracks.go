package sites

import (
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// A track follows one allocation stack through the window.
type track struct {
	stack snapshot.Stack
	bytes trend.Series
	// objects and allocatedBytes are at the window's two ends.
	objects, allocatedBytes [2]int64
	// variance is that of its rise, if its true level were constant.
	variance float64
	// leaf is the allocating function, and caller the first above it outside the standard library.
	leaf, caller string
	near         []string
}

func newTracks(w *window.Window) []*track {
	n, most := w.Size(), len(w.Last().Heap.Sites)
	index, tracks := make(map[stackkey.Key]*track, most), make([]*track, 0, most)
	var spare []track
	var values trend.Series
	for i, s := range slices.Backward(w.Snapshots) {
		for j, key := range w.Keys.Sites(s.Heap) {
			site := &s.Heap.Sites[j]
			t := index[key]
			if t == nil {
				if site.Bytes == 0 {
					continue
				}
				if len(spare) == 0 {
					const batch = 256 // two allocations for each stack would dominate a large diff
					spare, values = make([]track, batch), make(trend.Series, batch*n)
				}
				t, spare = &spare[0], spare[1:]
				t.stack, t.bytes, values = site.Stack, values[:n:n], values[n:]
				t.leaf, t.caller = names.Leaf(site.Stack).Function, callerOf(site.Stack)
				index[key], tracks = t, append(tracks, t)
			}
			t.bytes[i] += site.Bytes
			for end, at := range [2]int{0, n - 1} {
				if i == at {
					t.objects[end] += site.Objects
					t.allocatedBytes[end] += site.AllocatedBytes
				}
			}
		}
	}
	return tracks
}

// samplingVariance returns the variance that sampling adds to the track's rise. Only bytes that
// were freed and replaced add any, since a surviving object keeps its sample. counted says that the
// profiles have allocation totals; without them, all bytes may have been replaced.
func (t *track) samplingVariance(periodBytes float64, counted bool) float64 {
	turned := float64(t.bytes.First()+t.bytes.Last()) / 2
	if counted && t.allocatedBytes[1] > 0 {
		freed := t.allocatedBytes[1] - t.allocatedBytes[0] - t.bytes.Rise()
		turned = min(turned, float64(max(freed, 0)))
	}
	// An object near the period's size is nearly always sampled.
	if t.objects[1] > 0 && t.bytes.Last() > 0 {
		size := float64(t.bytes.Last()) / float64(t.objects[1])
		periodBytes = size / math.Expm1(size/periodBytes)
	}
	return 2 * turned * periodBytes
}

func callerOf(stack snapshot.Stack) string {
	if f, ok := lists.First(stack[min(1, len(stack)):], names.IsForeign); ok {
		return f.Function
	}
	return names.Leaf(stack).Function
}

// nearCallers returns the functions that two sites of one leak may share. A
// routine of the standard library that both happen to call ties nothing together.
func (t *track) nearCallers() []string {
	if t.near == nil {
		t.near = append([]string{}, names.NearFunctions(t.stack)...)
		if slices.ContainsFunc(t.stack, names.IsForeign) {
			t.near = slices.DeleteFunc(t.near, func(function string) bool { return symbol.IsStandard(symbol.Package(function)) })
		}
	}
	return t.near
}

// byResource is byLeaf, but for the memory of the standard library's resources.
func byResource(t *track) string {
	if r := kinds.ResourceMade(t.stack); r != nil {
		return r.Name
	}
	return t.leaf
}

func byLeaf(t *track) string   { return t.leaf }
func byCaller(t *track) string { return t.caller }

// A CPU profile and a trace take some 5 MiB, and as much again until a collection.
// Far beyond that, the program keeps what it profiles.
const mostProfilerBytes = 64 << 20

// withoutProfiler drops the buffers that taking the profiles cost.
func (s *sampler) withoutProfiler(tracks []*track) []*track {
	own := lists.Filter(tracks, func(t *track) bool {
		// In a series, a stack that never changes cannot become a suspect.
		return (s.w.Size() == 1 || t.bytes.Range() > 0) && slices.ContainsFunc(t.stack, names.InProfiler)
	})
	if s.sum(own).Values.Rise() > mostProfilerBytes {
		return tracks
	}
	isOwn := lists.Index(own, func(t *track) *track { return t })
	return slices.DeleteFunc(tracks, func(t *track) bool { return isOwn[t] != nil })
}
