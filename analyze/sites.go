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

// A siteGroup is stacks that are judged as one.
type siteGroup struct {
	*finding
	tracks []*siteTrack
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

// floorBytes is the smallest rise that shows even at a site that turns over. The
// rise is itself sampled, so it must pass the mark with room to spare.
func (s sampler) floorBytes() int64 {
	const spareSigmas = 1.3 // nine times in ten
	sigmas := s.sigmas() + spareSigmas
	return max(s.leastBytes(), int64(sigmas*sigmas*s.periodBytes))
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
		variance += t.variance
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
	g := &siteGroup{finding: &finding{kind: HeapGrowth, trend: t, bytes: bytes}}
	// Sorting a group of 200,000 for its first few would take most of a diff's time.
	for _, track := range tracks {
		at := len(g.tracks)
		for at > 0 && cmp.Or(cmp.Compare(track.bytes.rise(), g.tracks[at-1].bytes.rise()), cmp.Compare(track.bytes.last(), g.tracks[at-1].bytes.last())) > 0 {
			at--
		}
		if at < mostSites {
			g.tracks = slices.Insert(g.tracks[:min(len(g.tracks), mostSites-1)], at, track)
		}
	}
	for _, track := range g.tracks {
		g.sites = append(g.sites, profile.Site{Stack: track.stack, Bytes: track.bytes.last()})
	}
	return g
}

// findSites returns the leaks that allocation stacks show. It looks at single
// stacks, then at ever wider groups of the rest, for a leak can be spread thin.
func findSites(w *window, keys *stackKeys) []*siteGroup {
	tracks := trackSites(w, keys)
	if w.size() == 1 {
		return mergeSites(largeSites(w, tracks), 0)
	}
	s := newSampler(w)
	var groups []*siteGroup
	least := s.leastBytes()
	rest := slices.DeleteFunc(tracks, func(t *siteTrack) bool {
		t.variance = t.samplingVariance(s.periodBytes, s.counted)
		if t.bytes.last()-slices.Min(t.bytes) < least {
			return false
		}
		g := s.judge([]*siteTrack{t})
		if g != nil {
			groups = append(groups, g)
		}
		return g != nil
	})
	for _, by := range []int{byLeaf, byCaller} {
		sets := groupTracks(rest, by)
		rest = rest[:0]
		for _, set := range sets {
			if g := s.judge(set); g != nil {
				groups = append(groups, g)
			} else {
				rest = append(rest, set...)
			}
		}
	}
	groups = mergeSites(groups, int64(shapelessSamples*s.periodBytes))
	fallers := slices.DeleteFunc(slices.Clone(rest), func(t *siteTrack) bool { return -t.bytes.rise() < least })
	groups = slices.DeleteFunc(groups, func(g *siteGroup) bool { return s.replaces(g, fallers) })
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
	s.confirm(groups[0])
	return groups
}

// confirm settles a doubtful curve by the runtime's exact count, if the group is
// the heap's growth. A few dozen samples often bend a straight line by chance,
// or tilt a flat one.
func (s sampler) confirm(g *siteGroup) {
	exact, ok := s.w.measure(func(p *profile.Snapshot) (int64, bool) {
		return p.Memory.HeapAllocBytes, p.Memory.HeapAllocBytes > 0 && p.Heap.AfterGC
	})
	rise := g.bytes.rise()
	if !ok || 4*rise < 3*s.w.heap.rise() {
		return
	}
	switch counted := s.w.curve(exact).judge(rise / 2).grade; {
	case g.trend.grade == unclear && counted == steady && 3*rise >= 2*exact.rise():
		g.trend = trend{rising, "its samples are uneven, but the runtime's exact count of the heap rose all through the window"}
	case g.trend.grade >= rising && counted == level && exact.stillLately(rise) && 2*exact.rise() >= rise:
		g.trend = trend{unclear, "its samples rise, but the runtime's exact count of the heap has levelled off"}
	}
}

// replaces reports whether a stack only gained what others with its allocating
// function lost, as when a cache is loaded at start-up and refilled by requests.
func (s sampler) replaces(g *siteGroup, fallers []*siteTrack) bool {
	whole := *g.tracks[0]
	whole.bytes = g.bytes
	net, fallBytes := []*siteTrack{&whole}, int64(0)
	for _, t := range fallers {
		if t.functions[byLeaf] == whole.functions[byLeaf] {
			net, fallBytes = append(net, t), fallBytes-t.bytes.rise()
		}
	}
	return 3*fallBytes >= g.bytes.rise() && len(net) > 1 && s.judge(net) == nil
}

// faintRise returns the whole heap as a doubtful suspect if it keeps gaining
// samples, but too few to prove anything. That heap is not cleared either.
func (s sampler) faintRise(tracks []*siteTrack) []*siteGroup {
	least := max(int64(faintSamples*s.periodBytes), sureBytes)
	if s.w.curve(s.w.heap).judge(least).grade < rising {
		return nil
	}
	return []*siteGroup{newSiteGroup(tracks, s.w.heap, trend{unclear, "the heap keeps rising, but by too few samples to be sure"})}
}

// largeSites returns one profile's suspects by size, as MAT would.
func largeSites(w *window, tracks []*siteTrack) []*siteGroup {
	var total int64
	for _, t := range tracks {
		total += max(t.bytes.last(), 0)
	}
	var groups []*siteGroup
	for _, set := range groupTracks(tracks, byLeaf) {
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
