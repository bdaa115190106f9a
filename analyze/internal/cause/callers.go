package cause

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// opener returns the stack by which the program opens one of the standard library's resources, or nil.
// The resource's buffers and goroutines are often made on another goroutine, so this goes by whatever the
// opening call allocated that is still in use.
func opener(w *window.Window, r *kinds.Resource) snapshot.Stack {
	heap := w.Last().Heap
	if r == nil || heap == nil {
		return nil
	}
	var total int64
	// One function often makes the request on one line, and sends it on the next.
	byFunction := map[string]int64{}
	bytes, stacks := map[snapshot.Frame]int64{}, map[snapshot.Frame]snapshot.Stack{}
	for _, site := range heap.Sites {
		if site.Bytes <= 0 {
			continue
		}
		if stack := r.Opening(site.Stack); stack != nil {
			caller := *stack[1]
			bytes[caller], stacks[caller], total = bytes[caller]+site.Bytes, stack, total+site.Bytes
			byFunction[caller.Function] += site.Bytes
		}
	}
	callers := slices.SortedFunc(maps.Keys(bytes), func(a, b snapshot.Frame) int {
		return cmp.Or(cmp.Compare(byFunction[b.Function], byFunction[a.Function]), cmp.Compare(bytes[b], bytes[a]), cmp.Compare(a.Line, b.Line))
	})
	if len(callers) == 0 || 3*byFunction[callers[0].Function] < 2*total {
		return nil
	}
	return stacks[callers[0]]
}

// withoutHooks drops the stacks of a binding's allocation hooks. They end where C called back into Go,
// and so do not say for whom they allocate.
func withoutHooks(stacks []snapshot.TracedStack) []snapshot.TracedStack {
	rest := lists.Filter(stacks, func(s snapshot.TracedStack) bool { return !names.IsAllocationHook(s.Stack) })
	if len(rest) == 0 {
		return stacks
	}
	return rest
}

// leakingAdder returns the index of the adder whose members stay, while those of the others are removed.
// It is -1 if they cannot be told apart. A stack belongs to the adder with which it shares most callers.
func (cause Cause) leakingAdder(sites []candidate.Site) int {
	if len(cause.Added) < 2 || count(cause.Removed) == 0 {
		return -1
	}
	unremoved := lists.Map(cause.Added, func(a Activity) float64 { return float64(a.Count) })
	var placed int64
	for _, r := range cause.Removed {
		if i := cause.nearestAdder(r.Stack); i >= 0 {
			unremoved[i], placed = max(0, unremoved[i]-float64(r.Count)), placed+r.Count
		}
	}
	if isMost(float64(placed), float64(count(cause.Removed))) {
		return dominant(unremoved)
	}
	// Other code removes them, so go by who allocated what is still held.
	const leastSamples = 4
	var samples, all int64
	held := make([]float64, len(cause.Added))
	for _, site := range sites {
		if all += site.Samples; site.GainBytes <= 0 {
			continue
		}
		if i := cause.nearestAdder(site.Stack); i >= 0 {
			held[i], samples = held[i]+site.GainBytes, samples+site.Samples
		}
	}
	if samples < leastSamples || !isMost(float64(samples), float64(all)) {
		return -1
	}
	return dominant(held)
}

func isMost(part, whole float64) bool { return part > 0 && 4*part >= 3*whole }

// dominant returns the index of the value that is most of their sum, or -1.
func dominant(values []float64) int {
	sum := lists.Sum(values, func(v float64) float64 { return v })
	return slices.IndexFunc(values, func(v float64) bool { return isMost(v, sum) })
}

// nearestAdder returns the index of the one adder that has most in common with a stack, or -1.
func (cause Cause) nearestAdder(stack snapshot.Stack) int {
	best, most := -1, 0
	for i, a := range cause.Added {
		switch shared := sharedCalls(a.Stack, stack); {
		case shared > most:
			best, most = i, shared
		case shared == most:
			best = -1
		}
	}
	return best
}

// sharedCalls counts the functions that two stacks have in common. One that is at the same line counts twice.
func sharedCalls(a, b snapshot.Stack) (shared int) {
	for _, f := range a {
		if slices.ContainsFunc(b, func(other *snapshot.Frame) bool { return other.Function == f.Function }) {
			shared++
		}
		if slices.ContainsFunc(b, func(other *snapshot.Frame) bool { return other.Function == f.Function && other.Line == f.Line }) {
			shared++
		}
	}
	return shared
}

// partingCall returns the call nearest the leaf that only the first adder has.
func (cause Cause) partingCall() *snapshot.Frame {
	first := cause.Added[0]
	for _, f := range first.Stack[first.Key:] {
		isShared := slices.ContainsFunc(cause.Added[1:], func(a Activity) bool { return sharedCalls(snapshot.Stack{f}, a.Stack) == 2 })
		if !isShared {
			return f
		}
	}
	return first.Line()
}
