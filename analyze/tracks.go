package analyze

import (
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/profile"
)

// A siteTrack follows one allocation stack through the window.
type siteTrack struct {
	stack profile.Stack
	bytes series
	// objects and allocated are at the window's two ends.
	objects, allocated [2]int64
	// variance is that of its rise, if its true level were constant.
	variance float64
	// functions are the allocating one and its caller, to group by.
	functions [2]string
	callers   *[]string
}

// nearCallers remembers callersOf, since each riser is compared with all others.
func (t *siteTrack) nearCallers() []string {
	if t.callers == nil {
		t.callers = new(callersOf(t.stack))
	}
	return *t.callers
}

func trackSites(w *window, keys *stackKeys) []*siteTrack {
	n, most := w.size(), len(w.last().Heap.Sites)
	index, tracks := make(map[stackKey]*siteTrack, most), make([]*siteTrack, 0, most)
	var spare []siteTrack
	var values series
	for i, s := range slices.Backward(w.snapshots) {
		for j, key := range keys.of(s.Heap) {
			site := &s.Heap.Sites[j]
			t := index[key]
			if t == nil {
				if site.Bytes == 0 {
					continue
				}
				if len(spare) == 0 {
					const batch = 256 // two allocations for each stack would dominate a large diff
					spare, values = make([]siteTrack, batch), make(series, batch*n)
				}
				t, spare = &spare[0], spare[1:]
				t.stack, t.bytes, values = site.Stack, values[:n:n], values[n:]
				t.functions = [2]string{leafFunction(site.Stack), callingFunction(site.Stack)}
				index[key], tracks = t, append(tracks, t)
			}
			t.bytes[i] += site.Bytes
			for end, at := range [2]int{0, n - 1} {
				if i == at {
					t.objects[end] += site.Objects
					t.allocated[end] += site.AllocatedBytes
				}
			}
		}
	}
	return tracks
}

// samplingVariance counts only the bytes that turned over, for a surviving
// object keeps its sample.
func (t *siteTrack) samplingVariance(periodBytes float64, counted bool) float64 {
	turned := float64(t.bytes.first()+t.bytes.last()) / 2
	if counted && t.allocated[1] > 0 {
		freed := t.allocated[1] - t.allocated[0] - t.bytes.rise()
		turned = min(turned, float64(max(freed, 0)))
	}
	// An object near the period's size is nearly always sampled.
	if t.objects[1] > 0 && t.bytes.last() > 0 {
		size := float64(t.bytes.last()) / float64(t.objects[1])
		periodBytes = size / math.Expm1(size/periodBytes)
	}
	return 2 * turned * periodBytes
}

// callingFunction returns the first function above the allocating one that is
// outside the standard library.
func callingFunction(stack profile.Stack) string {
	for _, f := range stack[min(1, len(stack)):] {
		if !isStandard(packageOf(f.Function)) {
			return f.Function
		}
	}
	return leafFunction(stack)
}

// Indexes of siteTrack.functions.
const byLeaf, byCaller = 0, 1

func groupTracks(tracks []*siteTrack, by int) [][]*siteTrack {
	var sets [][]*siteTrack
	index := map[string]int{}
	for _, t := range tracks {
		key := t.functions[by]
		i, ok := index[key]
		if !ok {
			i, index[key], sets = len(sets), len(sets), append(sets, nil)
		}
		sets[i] = append(sets[i], t)
	}
	return sets
}
