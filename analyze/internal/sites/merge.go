package sites

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// The curve of fewer samples is too rough to be compared with another.
	shapelessSamples = 20
	// Only this many of the fastest growing groups are kept, since comparing them takes quadratic
	// time.
	mostCompared = 200
)

// merge joins the groups that are one leak: they grow together under one near caller.
func (s *sampler) merge(groups []*group) []*group {
	byGrowth := candidate.ByGrowth()
	slices.SortFunc(groups, func(a, b *group) int { return byGrowth(a.Candidate, b.Candidate) })
	compared := groups[:min(len(groups), mostCompared)]
	for _, g := range compared {
		g.takeHint(g.tracks[0])
		g.Facts.Resource = kinds.ResourceMade(g.tracks[0].stack)
	}
	merged := lists.Join(compared, s.isPartOf, func(g, large *group) *group {
		large.Absorb(g.Candidate)
		large.tracks = append(large.tracks, g.tracks...)
		large.takeHint(g.tracks[0])
		large.Course = max(large.Course, s.w.Judge(large.Bytes, s.bytesOf(leastSamples)).Course)
		return large
	})
	// Merge again: a map's table grows in jumps, and may be in step with another group only once
	// its entries have joined it.
	if len(merged) < len(groups) {
		return s.merge(merged)
	}
	return merged
}

func (s *sampler) isPartOf(g, large *group) bool {
	a, b := large.Facts.Hint.Kind, g.Facts.Hint.Kind
	// A small group need not be in step: it may be the array that holds the leaked objects,
	// which grows in jumps.
	minor := g.Bytes.Rise() <= max(large.Bytes.Rise()/3, s.bytesOf(shapelessSamples))
	isRelated := large.sharesCaller(g.tracks[0])
	if large.Facts.Resource != nil && g.Facts.Resource != nil {
		isRelated = large.Facts.Resource == g.Facts.Resource
	}
	return (a == b || a == "" || b == "") && (minor || large.Bytes.InStep(g.Bytes)) && isRelated
}

// takeHint gives a group without a hint the one that a stack's calls suggest.
func (g *group) takeHint(t *track) {
	if g.Facts.Hint.Kind == "" {
		g.Facts.Hint, g.Facts.Owner.Context = kinds.OfStack(t.stack)
	}
}

func (g *group) sharesCaller(other *track) bool {
	return slices.ContainsFunc(g.tracks[:min(len(g.tracks), candidate.MostSites)], func(t *track) bool {
		return slices.ContainsFunc(t.nearCallers(), func(f string) bool { return slices.Contains(other.nearCallers(), f) })
	})
}

// absorbSmall adds to each leak the stacks beside it that only rose, but by too
// little to count alone. It returns the others.
func (s *sampler) absorbSmall(groups []*group, tracks []*track) []*track {
	if len(groups) == 0 || s.w.Size() < trend.ShapePoints {
		return tracks
	}
	return slices.DeleteFunc(tracks, func(t *track) bool {
		if t.bytes.Rise() <= 0 || !slices.IsSorted(t.bytes) {
			return false
		}
		i := slices.IndexFunc(groups, func(g *group) bool { return g.sharesCaller(t) })
		if i >= 0 {
			groups[i].Absorb(s.newGroup([]*track{t}, t.bytes, trend.Flat).Candidate)
		}
		return i >= 0
	})
}

// joinGoroutines makes one candidate of goroutines and the heap growth that goes
// with them. Profiles cannot show that a goroutine holds an object, so this asks for
// a few objects for each new goroutine, in step.
func joinGoroutines(threads []*goroutines.Group, groups []*group) []*candidate.Candidate {
	var found []*candidate.Candidate
	// First give the goroutines the runtime's own records of them, before another group can absorb
	// the goroutines.
	groups = slices.DeleteFunc(groups, func(g *group) bool {
		i := slices.IndexFunc(threads, func(c *goroutines.Group) bool { return c.Members.InStep(g.Bytes) })
		if isRecords := i >= 0 && len(g.tracks) > 0 && symbol.InRuntime(g.tracks[0].leaf); !isRecords {
			return false
		}
		threads[i].Absorb(g.Candidate)
		return true
	})
	for _, g := range groups {
		main := g.tracks[0]
		i := slices.IndexFunc(threads, func(c *goroutines.Group) bool {
			each := float64(main.objects[1]-main.objects[0]) / float64(max(c.Members.Rise(), 1))
			// One object for each goroutine ties the two together. A few for each do so only if
			// the stack passes through the goroutines' package.
			related := passesThrough(main.stack, c)
			isTheirs := g.Facts.Resource != nil && g.Facts.Resource == c.Facts.Resource
			if isTheirs || slices.Contains(c.Functions, symbol.Short(names.Entry(main.stack))) && c.Connections() {
				return true // a connection's own buffers, however few were sampled
			}
			return c.Members.InStep(g.Bytes) && (each >= 0.5 && (each <= 1.5 || each <= 4 && related) || related && c.Connections())
		})
		switch {
		case i < 0:
			found = append(found, g.Candidate)
		case g.Facts.Hint.Kind == "" && (passesThrough(main.stack, threads[i]) || threads[i].Bytes.Rise() > g.Bytes.Rise()/2):
			threads[i].Absorb(g.Candidate)
			threads[i].Indirect = threads[i].Indirect || !passesThrough(main.stack, threads[i])
			threads[i].Note("heap that goes with them is counted here, though profiles cannot show that they hold it")
		default:
			g.Absorb(threads[i].Candidate)
			g.Note("goroutines grow in step with it, and are counted here: %s", threads[i].Evidence[0])
			found, threads = append(found, g.Candidate), slices.Delete(threads, i, i+1)
		}
	}
	for _, c := range threads {
		found = append(found, c.Candidate)
	}
	return found
}

// passesThrough reports whether a stack has a call in the package that the goroutines run.
func passesThrough(stack snapshot.Stack, g *goroutines.Group) bool {
	pkg := symbol.Package(names.Entry(g.Commonest.Stack))
	return slices.ContainsFunc(stack, func(f *snapshot.Frame) bool { return symbol.Package(f.Function) == pkg })
}
