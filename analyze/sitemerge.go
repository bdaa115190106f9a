package analyze

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/profile"
)

// mergeSites names each group's kind, and joins those that are one leak.
func mergeSites(groups []*siteGroup, roughBytes int64) []*siteGroup {
	slices.SortFunc(groups, func(a, b *siteGroup) int { return byGrowth(a.finding, b.finding) })
	var merged []*siteGroup
	for _, g := range groups[:min(len(groups), mostRisers)] {
		g.nameKind(g.tracks[0].stack)
		i := slices.IndexFunc(merged, func(m *siteGroup) bool {
			sameKind := m.kind == g.kind || m.kind == HeapGrowth || g.kind == HeapGrowth
			// The array that holds the leaked objects grows in steps of its own.
			together := len(g.bytes) == 1 || m.bytes.inStep(g.bytes) || g.bytes.rise() <= max(m.bytes.rise()/3, roughBytes)
			return sameKind && together && m.sharesCaller(g.tracks[0])
		})
		if i < 0 {
			merged = append(merged, g)
			continue
		}
		merged[i].absorb(g.finding)
		merged[i].tracks = append(merged[i].tracks, g.tracks...)
		merged[i].nameKind(g.tracks[0].stack)
	}
	// Maps that double at different times are out of step until their entries are added.
	if len(merged) < len(groups) {
		return mergeSites(merged, roughBytes)
	}
	return merged
}

// absorbSmallSites adds to each leak the stacks beside it that only rose, but
// by too little to count alone. It returns the others.
func absorbSmallSites(groups []*siteGroup, tracks []*siteTrack) []*siteTrack {
	if len(groups) == 0 || len(groups[0].bytes) < shapePoints {
		return tracks
	}
	return slices.DeleteFunc(tracks, func(t *siteTrack) bool {
		if t.bytes.rise() <= 0 || !slices.IsSorted(t.bytes) {
			return false
		}
		i := slices.IndexFunc(groups, func(g *siteGroup) bool { return g.sharesCaller(t) })
		if i >= 0 {
			groups[i].absorb(newSiteGroup([]*siteTrack{t}, t.bytes, trend{}).finding)
			// One new sample may be a passing object; three are not.
			if len(slices.Compact(slices.Clone(t.bytes))) > 3 {
				groups[i].nameKind(t.stack)
			}
		}
		return i >= 0
	})
}

func (g *siteGroup) sharesCaller(other *siteTrack) bool {
	callers := other.nearCallers()
	return slices.ContainsFunc(g.tracks[:min(len(g.tracks), mostSites)], func(t *siteTrack) bool {
		return slices.ContainsFunc(t.nearCallers(), func(f string) bool { return slices.Contains(callers, f) })
	})
}

// nameKind gives a group without a kind the one that the stack speaks of. A
// queue that is filled by a listener belongs to the listener.
func (g *siteGroup) nameKind(stack profile.Stack) {
	if g.kind != HeapGrowth {
		return
	}
	witness := ""
	for _, f := range nearFunctions(stack) {
		if kind := kindOfCall(f); kind != "" && (witness == "" || kind == RetainedListener && g.kind == UnboundedChannel) {
			g.kind, witness = kind, f
		}
	}
	if witness != "" {
		g.note("the kind is judged by names: it is allocated under %s", symbol.Short(witness))
	}
	if strings.HasPrefix(witness, "context.") {
		g.advice = contextAdvice
	}
}
