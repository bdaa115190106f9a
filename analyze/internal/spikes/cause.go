package spikes

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/graph/fields"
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
		if isInSource(parent) {
			name = parent.String()
		}
	}
}

// isInSource reports whether the user can find a holder by its name. A local without one goes by its function.
func isInSource(h *snapshot.Holder) bool {
	isLocal := h.Kind == snapshot.StepLocal && !symbol.InRuntime(h.Owner)
	return (isLocal || h.IsVariable() || h.Kind == snapshot.StepGoroutine) && h.StepsInside == 0 && !fields.IsStandIn(h)
}

// A stackGain is what the goroutines that run one function have more in a snapshot than before the rise.
type stackGain struct {
	at                *snapshot.Snapshot
	function          string
	bytes, goroutines int64
}

// swollenStacks finds goroutines whose stacks had much of the rise.
func (s *Spike) swollenStacks() (stackGain, bool) {
	for _, at := range s.inside {
		if at.Graph == nil || s.before.Graph == nil {
			continue
		}
		for _, h := range at.Graph.Holders {
			was := snapshot.HolderAt(s.before.Graph.Holders, []snapshot.Step{h.Step})
			if bytes := h.StackBytes - was.StackBytes; bytes > s.Bytes()/raisedParts {
				return stackGain{at, h.String(), bytes, h.Refs - was.Refs}, true
			}
		}
	}
	return stackGain{}, false
}

// mostRepeated returns the function that one stack has most often, or nothing if none has it twice.
func mostRepeated(groups []snapshot.GoroutineGroup) (function string) {
	most := 1
	for _, g := range groups {
		for _, calls := range lists.GroupBy(g.Stack, func(f *snapshot.Frame) string { return f.Function }) {
			if len(calls) > most {
				most, function = len(calls), calls[0].Function
			}
		}
	}
	return function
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
