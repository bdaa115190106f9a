package spikes

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// A report has room for mostSites stacks, and one under a twentieth of the first is noise.
const mostSites, leastSiteParts = 5, 20

// joined sums the stacks that differ only inside a library, under the largest of them.
func joined(sites []snapshot.Site, target snapshot.Target) []snapshot.Site {
	byBytes := func(a, b snapshot.Site) int { return cmp.Compare(b.Bytes, a.Bytes) }
	sites = lists.Filter(sites, func(s snapshot.Site) bool { return s.Bytes > 0 && len(s.Stack) > 0 })
	slices.SortStableFunc(sites, byBytes)
	outside := func(s snapshot.Site) stackkey.Key {
		return stackkey.Of(s.Stack[max(0, names.OwnFrame(s.Stack, target)):])
	}
	sums := lists.Map(lists.GroupBy(sites, outside), func(same []snapshot.Site) snapshot.Site {
		return snapshot.Site{Stack: same[0].Stack, Bytes: lists.Sum(same, func(s snapshot.Site) int64 { return s.Bytes })}
	})
	top := lists.Top(sums, mostSites, byBytes)
	return lists.Filter(top, func(s snapshot.Site) bool { return s.Bytes >= top[0].Bytes/leastSiteParts })
}

// gainedSites returns what each stack has more in use at the top. Without an earlier profile, any one
// may have had all that stood.
func (s *Spike) gainedSites() []snapshot.Site {
	if s.top.Heap == nil {
		return nil
	}
	had, unknownBytes := map[stackkey.Key]int64{}, s.standingBytes()
	if s.before.Heap != nil {
		unknownBytes = 0
		for _, site := range s.before.Heap.Sites {
			had[stackkey.Of(site.Stack)] += site.Bytes
		}
	}
	return lists.Map(s.top.Heap.Sites, func(site snapshot.Site) snapshot.Site {
		return snapshot.Site{Stack: site.Stack, Bytes: site.Bytes - had[stackkey.Of(site.Stack)] - unknownBytes}
	})
}

// holder follows most of the gain down the tree of holders, and stops where that fans out into members.
func (s *Spike) holder() (name string) {
	if s.top.Graph == nil {
		return ""
	}
	var old []*snapshot.Holder
	leastBytes := s.gainOf(s.top) / 2
	if s.before.Graph != nil {
		old = s.before.Graph.Holders
	} else {
		leastBytes += s.standingBytes()
	}
	var parent *snapshot.Holder
	for level := s.top.Graph.Holders; ; level = parent.Children {
		was := func(h *snapshot.Holder) *snapshot.Holder { return snapshot.HolderAt(old, []snapshot.Step{h.Step}) }
		i := slices.IndexFunc(level, func(h *snapshot.Holder) bool { return h.Bytes-was(h).Bytes > leastBytes })
		if i < 0 || parent != nil && level[i].Refs > 2*parent.Refs {
			return name
		}
		parent, old = level[i], was(level[i]).Children
		if isNamed := parent.IsVariable() || parent.Kind == snapshot.StepLocal || parent.Kind == snapshot.StepGoroutine; isNamed && parent.StepsInside == 0 {
			name = parent.String()
		}
	}
}

// crowdOf counts the goroutines that were in a stack's code. Most have allocated already and wait in a
// caller, so it takes the call nearest the leaf that has half as many more than before as any.
func crowdOf(stack snapshot.Stack, before, top *snapshot.Snapshot) (count int64, function string) {
	in := func(s *snapshot.Snapshot, function string) (n int64) {
		for _, g := range s.Goroutines {
			if slices.ContainsFunc(g.Stack, func(f *snapshot.Frame) bool { return f.Function == function }) {
				n += g.Count
			}
		}
		return n
	}
	var most int64
	for _, f := range slices.Backward(stack) {
		if names.IsStandard(f) {
			continue
		}
		now := in(top, f.Function)
		gain := now - in(before, f.Function)
		if most = max(most, gain); now > 0 && 2*gain >= most {
			count, function = now, f.Function
		}
	}
	return count, function
}
