// Package sites finds what grows in a series of sampled profiles, by allocation stack.
package sites

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

const (
	// Go's default, assumed when a profile does not give its own.
	defaultPeriodBytes = 512 << 10
	// A stack must gain this many samples to be judged: fewer cannot show a trend.
	leastSamples = 6
	// PlacingSamples is how many samples a leak must give on average for its stack to be found.
	// Sampling is random, and with this mean it falls short of leastSamples about once in 200
	// times.
	PlacingSamples = 14
	// If all the remaining stacks together steadily gain this many samples, the verdict is not
	// no-leak.
	faintSamples = 4
	// The least growth that counts, however short the sampling period is.
	leastBytes = 32 << 10
	// With one profile, a suspect is whatever holds a tenth of the heap, as in Eclipse Memory
	// Analyzer.
	suspectShare = 0.1
)

// A group is stacks that are judged as one.
type group struct {
	*candidate.Candidate
	// tracks are its fastest growing few, in that order.
	tracks []*track
}

// A sampler judges stacks against their sampling error.
type sampler struct {
	w           *window.Window
	periodBytes float64
	// cumulative is set if the last profile counts all that was ever allocated. Finding out reads every stack.
	cumulative bool
	found      candidate.Found
}

// PeriodBytes returns the mean distance between the window's samples.
func PeriodBytes(w *window.Window) int64 {
	var period int64
	for _, s := range w.Snapshots {
		if s.Heap != nil {
			period = max(period, cmp.Or(s.Heap.PeriodBytes, defaultPeriodBytes))
		}
	}
	return period
}

// Find returns one candidate for each leak that the window's heap and goroutine profiles show.
func Find(w *window.Window) candidate.Found {
	s := &sampler{w: w}
	var groups []*group
	if w.Basis == window.Profiles {
		s.periodBytes, s.cumulative = float64(PeriodBytes(w)), restart.Cumulative(w.Last().Heap)
		if tracks := s.withoutProfiler(newTracks(w)); w.Size() == 1 {
			groups = s.merge(s.largest(tracks))
		} else {
			groups = s.growing(tracks)
		}
	}
	for _, g := range groups {
		if len(g.tracks) > 0 && slices.ContainsFunc(g.tracks[0].stack, names.MakesGoroutine) && goroutines.Total(w) == nil {
			g.Facts.Goroutines, g.Indirect = &kinds.Goroutines{}, true
			g.Note("runtime.malg allocates one record for each goroutine, and their stacks come on top; /debug/pprof/goroutine names them")
		}
	}
	s.found.Candidates = joinGoroutines(goroutines.Merge(goroutines.Find(w)), groups)
	return s.found
}

func (s *sampler) bytesOf(samples float64) int64 {
	return max(int64(samples*s.periodBytes), leastBytes)
}

// growing looks at single stacks, then at ever wider groups of the rest, for a
// leak can be spread thin.
func (s *sampler) growing(tracks []*track) []*group {
	w := s.w
	first, last := w.Snapshots[0].Heap, w.Last().Heap
	counted := restart.Cumulative(first) && s.cumulative && first.PeriodBytes == last.PeriodBytes
	s.found.Floor = float64(s.bytesOf(PlacingSamples)) / w.Seconds[w.Size()-1]
	var groups []*group
	rest := slices.DeleteFunc(tracks, func(t *track) bool {
		t.variance = t.samplingVariance(s.periodBytes, counted)
		return t.bytes.Range() >= s.bytesOf(leastSamples) && s.judge([]*track{t}, &groups)
	})
	for _, key := range []func(*track) string{byLeaf, byCaller} {
		sets := lists.GroupBy(rest, key)
		rest = rest[:0]
		for _, set := range sets {
			if !s.judge(set, &groups) {
				rest = append(rest, set...)
			}
		}
	}
	groups = s.merge(groups)
	groups = s.withoutReplacements(groups, rest)
	rest = s.absorbSmall(groups, rest)
	switch spread := len(groups); {
	case s.judge(rest, &groups):
		groups[spread].Note("the growth is spread over many sites, each too small to judge")
		groups[spread].Doubted = spread > 0
	case spread == 0 && w.Judge(s.sum(rest).Values, s.bytesOf(faintSamples)).Grows():
		groups = append(groups, s.newGroup(rest, s.sum(rest).Values, trend.Unclear))
		groups[0].Note("the heap keeps rising, but by too few samples to be sure")
	}
	if len(groups) > 0 {
		s.settleByExactCount(groups[0])
	}
	return groups
}

func (s *sampler) sum(tracks []*track) trend.Curve {
	curve := s.w.Curve(s.w.Zeros(), s.bytesOf(leastSamples))
	for _, t := range tracks {
		curve.RiseVariance += t.variance
		for i, v := range t.bytes {
			curve.Values[i] += v
		}
	}
	return curve
}

// judge adds the stacks to groups if their sum grows, and reports whether it did.
func (s *sampler) judge(tracks []*track, groups *[]*group) bool {
	curve := s.sum(tracks)
	judged := trend.Judge(curve)
	if !candidate.Worth(judged, curve.Values, s.w.Heap.Last()) {
		s.found.Clear(judged)
		return false
	}
	*groups = append(*groups, s.newGroup(tracks, curve.Values, judged.Course))
	return true
}

func (s *sampler) newGroup(tracks []*track, bytes trend.Series, course trend.Course) *group {
	g := &group{Candidate: &candidate.Candidate{Course: course, Bytes: bytes, HeapBytes: bytes}}
	g.Facts.Language = s.w.Language
	// The number of new samples is random too, with a variance equal to its mean.
	g.RiseVariance = float64(max(bytes.Rise(), 0)) * s.periodBytes
	// Sorting a group of 200,000 would take most of a diff's time.
	g.tracks = lists.Top(tracks, candidate.MostSites, func(a, b *track) int {
		return cmp.Or(cmp.Compare(b.bytes.Rise(), a.bytes.Rise()), cmp.Compare(b.bytes.Last(), a.bytes.Last()))
	})
	var freed outlook.Freed
	for _, t := range tracks {
		freed.AllocatedBytes, freed.InUseBytes = freed.AllocatedBytes+t.allocatedBytes[1], freed.InUseBytes+t.bytes.Last()
		g.RiseVariance += t.variance
	}
	if s.cumulative && freed.AllocatedBytes >= freed.InUseBytes {
		g.Signs.Freed = &freed
	}
	for _, t := range g.tracks {
		if t.bytes.Last() > 0 {
			g.Sites = append(g.Sites, candidate.Site{Site: snapshot.Site{Stack: t.stack, Bytes: t.bytes.Last()}, GainBytes: float64(t.bytes.Rise())})
		}
	}
	return g
}

// settleByExactCount takes a group's course from the runtime's exact count of the heap, if the
// group is most of the heap's growth. With only a few dozen samples, steady growth often seems to
// slow by chance, and a level curve to rise.
func (s *sampler) settleByExactCount(g *group) {
	exact, rise := s.w.ExactHeap(), g.Bytes.Rise()
	if exact == nil || 4*rise < 3*s.w.Heap.Rise() || rise < s.bytesOf(leastSamples) || 2*exact.Rise() < rise {
		return
	}
	switch counted := s.w.Judge(exact, rise/4); {
	case counted.Grows() && g.Course < trend.InSteps && 3*rise >= 2*exact.Rise():
		g.Course, g.Indirect = counted.Course, true
		g.Note("its samples are uneven, but the runtime's exact count of the heap shows the growth")
	case counted.Course == trend.Levelled || counted.Course == trend.Slowing && g.Course != trend.InSteps:
		g.Course = min(g.Course, trend.Slowing)
		g.Note("the runtime's exact count of the heap has slowed or levelled off")
	}
}

// withoutReplacements looks for a stack that only gained what others with its
// allocating function lost, as when a cache is loaded at start-up and refilled by
// requests. A fall excuses one stack only: the one that it cancels best. Profiles
// cannot show that it is the same cache, so if the heap grew that one stays in doubt.
func (s *sampler) withoutReplacements(groups []*group, rest []*track) []*group {
	least := s.bytesOf(leastSamples)
	fallers := lists.Filter(rest, func(t *track) bool { return -t.bytes.Rise() >= least })
	for _, set := range lists.GroupBy(fallers, byLeaf) {
		lost := s.sum(set)
		var best *group
		for _, g := range groups {
			if g.tracks[0].leaf == set[0].leaf && (best == nil || g.Bytes.Plus(lost.Values).Range() < best.Bytes.Plus(lost.Values).Range()) {
				best = g
			}
		}
		if best == nil || -3*lost.Values.Rise() < best.Bytes.Rise() {
			continue
		}
		net := lost
		net.Values, net.RiseVariance = best.Bytes.Plus(lost.Values), lost.RiseVariance+best.RiseVariance
		switch {
		case trend.Judge(net).Rises():
		case 2*s.w.Heap.Rise() < best.Bytes.Rise():
			s.found.Clear(s.w.Judge(best.Bytes, least))
			groups = slices.DeleteFunc(groups, func(g *group) bool { return g == best })
		default:
			best.Doubt("other callers of %s freed about as much, so it may only be taking that memory's place", set[0].leaf)
		}
	}
	return groups
}

// largest returns the suspects of a single profile: the functions that allocated suspectShare of
// the heap, with all the parts of one of the standard library's resources taken together.
func (s *sampler) largest(tracks []*track) []*group {
	total := lists.Sum(tracks, func(t *track) int64 { return max(t.bytes.Last(), 0) })
	var groups []*group
	for _, set := range lists.GroupBy(tracks, byResource) {
		bytes := s.sum(set).Values
		if bytes[0] <= 0 || float64(bytes[0]) < suspectShare*float64(total) {
			continue
		}
		g := s.newGroup(set, bytes, trend.Flat)
		if s.w.Delta() {
			g.Note("it makes over a tenth of the growth in this delta profile")
		} else {
			g.Note("it allocated over a tenth of the heap")
		}
		groups = append(groups, g)
	}
	return groups
}
