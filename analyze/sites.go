package analyze

import (
	"cmp"
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/profile"
)

const (
	// Go's default, assumed when a profile does not give its own.
	defaultPeriodBytes = 512 << 10
	// Fewer new samples than this cannot show a shape.
	leastSamples = 6
	faintSamples = 4
	// The curve of fewer samples is too rough to be compared with another.
	shapelessSamples = 20
	// Standard errors that a rise must clear. With a shape to pass as well, 3.5
	// keeps thousands of sites quiet; a bare difference needs 4.5.
	shapeSigmas = 3.5
	bareSigmas  = 4.5
	// Only the largest risers are compared with each other.
	mostRisers = 200
)

// A siteTrack follows one allocation stack through the window.
type siteTrack struct {
	stack profile.Stack
	bytes series
	// objects and allocated are at the window's two ends.
	objects, allocated [2]int64
}

// A siteGroup is stacks that are judged as one.
type siteGroup struct {
	*finding
	tracks []*siteTrack
}

func trackSites(w *window, keys stackKeys) []*siteTrack {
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

// variance is that of the track's rise if its true level were constant. A
// surviving object keeps its sample, so only bytes that turned over count.
func (t *siteTrack) variance(periodBytes float64, counted bool) float64 {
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

// A sampler judges groups of stacks against their sampling error.
type sampler struct {
	w           *window
	periodBytes float64
	// counted is set when allocation totals tell what was freed.
	counted bool
}

func newSampler(w *window) sampler {
	s := sampler{w: w, counted: cumulative(w.snapshots[0].Heap) && cumulative(w.last().Heap)}
	for _, snapshot := range w.snapshots {
		period := float64(cmp.Or(snapshot.Heap.PeriodBytes, defaultPeriodBytes))
		s.counted = s.counted && (s.periodBytes == 0 || s.periodBytes == period)
		s.periodBytes = max(s.periodBytes, period)
	}
	return s
}

// leastBytes is the smallest rise that counts where nothing turns over.
func (s sampler) leastBytes() int64 {
	return max(int64(leastSamples*s.periodBytes), leastGraphBytes(s.w))
}

// floorBytes is the smallest rise that shows even at a site that turns over.
func (s sampler) floorBytes() int64 {
	return max(s.leastBytes(), int64(s.sigmas()*s.sigmas()*s.periodBytes))
}

func (s sampler) sigmas() float64 {
	if s.w.size() < shapePoints {
		return bareSigmas
	}
	return shapeSigmas
}

// judge returns the group if its sum grows.
func (s sampler) judge(tracks []*siteTrack) *siteGroup {
	bytes, variance := s.w.zeros(), 0.0
	for _, t := range tracks {
		variance += t.variance(s.periodBytes, s.counted)
		for i, v := range t.bytes {
			bytes[i] += v
		}
	}
	t := s.w.judgeBytes(bytes, max(s.leastBytes(), int64(s.sigmas()*math.Sqrt(variance))))
	if t.grade == level {
		return nil
	}
	return newSiteGroup(tracks, bytes, t)
}

func newSiteGroup(tracks []*siteTrack, bytes series, t trend) *siteGroup {
	g := &siteGroup{finding: &finding{kind: HeapGrowth, trend: t, bytes: bytes}, tracks: slices.Clone(tracks)}
	slices.SortStableFunc(g.tracks, func(a, b *siteTrack) int {
		return cmp.Or(cmp.Compare(b.bytes.rise(), a.bytes.rise()), cmp.Compare(b.bytes.last(), a.bytes.last()))
	})
	g.tracks = g.tracks[:min(len(g.tracks), mostSites)]
	for _, track := range g.tracks {
		g.sites = append(g.sites, profile.Site{Stack: track.stack, Bytes: track.bytes.last()})
	}
	return g
}

// findSites returns the leaks that allocation stacks show. It looks at single
// stacks, then at ever wider groups of the rest, for a leak can be spread thin.
func findSites(w *window, keys stackKeys) []*siteGroup {
	tracks := trackSites(w, keys)
	if w.size() == 1 {
		return mergeSites(largeSites(w, tracks), 0)
	}
	s := newSampler(w)
	var groups []*siteGroup
	least := s.leastBytes()
	rest := slices.DeleteFunc(tracks, func(t *siteTrack) bool {
		if t.bytes.last()-slices.Min(t.bytes) < least {
			return false
		}
		g := s.judge([]*siteTrack{t})
		if g != nil {
			groups = append(groups, g)
		}
		return g != nil
	})
	for _, name := range []func(profile.Stack) string{leafFunction, callingFunction} {
		sets := groupTracks(rest, name)
		rest = rest[:0]
		for _, set := range sets {
			if g := s.judge(set); g != nil {
				groups = append(groups, g)
			} else {
				rest = append(rest, set...)
			}
		}
	}
	groups = s.dropReplacements(mergeSites(groups, int64(shapelessSamples*s.periodBytes)), rest)
	rest = absorbSmallSites(groups, rest)
	if g := s.judge(rest); g != nil {
		g.note("the growth is spread over many sites, each too small to judge")
		if len(groups) > 0 {
			g.atMost = Low
		}
		groups = append(groups, g)
	}
	if len(groups) == 0 {
		return s.faintRise(rest)
	}
	return groups
}

// dropReplacements looks again at groups that grew while other stacks drained.
// A cache that was loaded at start-up and is refilled by requests moves from one
// stack to another without growing.
func (s sampler) dropReplacements(groups []*siteGroup, rest []*siteTrack) []*siteGroup {
	var drained []*siteTrack
	var fallBytes int64
	for _, t := range rest {
		if fall := -t.bytes.rise(); fall >= s.leastBytes() && float64(fall) >= bareSigmas*math.Sqrt(t.variance(s.periodBytes, s.counted)) {
			drained, fallBytes = append(drained, t), fallBytes+fall
		}
	}
	return slices.DeleteFunc(groups, func(g *siteGroup) bool {
		if 3*fallBytes < g.bytes.rise() {
			return false
		}
		whole := *g.tracks[0]
		whole.bytes = g.bytes
		if net := s.judge(append([]*siteTrack{&whole}, drained...)); net != nil && net.trend.grade >= min(g.trend.grade, rising) {
			return false
		}
		g.trend = trend{unclear, "about as much was freed elsewhere, so it may only be replacing that"}
		g.atMost = Low
		return slices.ContainsFunc(drained, func(t *siteTrack) bool { return leafFunction(t.stack) == leafFunction(whole.stack) })
	})
}

// faintRise returns the whole heap as a doubtful suspect if it only ever gained
// samples, but too few to prove anything. That heap is not cleared either.
func (s sampler) faintRise(tracks []*siteTrack) []*siteGroup {
	least := max(int64(faintSamples*s.periodBytes), sureBytes)
	if s.w.curve(s.w.heap).judge(least).grade < rising || !slices.IsSorted(s.w.heap) {
		return nil
	}
	return []*siteGroup{newSiteGroup(tracks, s.w.heap, trend{unclear, "the heap never fell, but gained too few samples to be sure"})}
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

func groupTracks(tracks []*siteTrack, name func(profile.Stack) string) [][]*siteTrack {
	var sets [][]*siteTrack
	index := map[string]int{}
	for _, t := range tracks {
		key := name(t.stack)
		i, ok := index[key]
		if !ok {
			i, index[key], sets = len(sets), len(sets), append(sets, nil)
		}
		sets[i] = append(sets[i], t)
	}
	return sets
}

// largeSites returns one profile's suspects by size, as MAT would.
func largeSites(w *window, tracks []*siteTrack) []*siteGroup {
	var total int64
	for _, t := range tracks {
		total += max(t.bytes.last(), 0)
	}
	var groups []*siteGroup
	for _, set := range groupTracks(tracks, leafFunction) {
		bytes := w.zeros()
		for _, t := range set {
			bytes[0] += t.bytes[0]
		}
		if bytes[0] > 0 && float64(bytes[0]) >= suspectShare*float64(total) {
			g := newSiteGroup(set, bytes, trend{})
			if w.delta() {
				g.note("it makes over a tenth of the growth in this delta profile")
			} else {
				g.note("it allocated over a tenth of the heap; one profile cannot show whether that grows")
			}
			groups = append(groups, g)
		}
	}
	return groups
}
