package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A HistogramRow is the memory of one type.
type HistogramRow struct {
	Type          string `json:"type"`
	Objects       int64  `json:"objects"`
	ShallowBytes  int64  `json:"shallow_bytes"`
	RetainedBytes int64  `json:"retained_bytes"`
	// ChangeObjects and ChangeBytes, of the shallow size, are nil for a type that
	// the first snapshot does not list: it may only have been too small.
	ChangeObjects *int64 `json:"change_objects,omitempty"`
	ChangeBytes   *int64 `json:"change_bytes,omitempty"`
}

// A RootPath is one way from a root to objects of a type.
type RootPath struct {
	Type         string   `json:"type"`
	Steps        []string `json:"steps"`
	Objects      int64    `json:"objects"`
	ShallowBytes int64    `json:"shallow_bytes"`
}

// GoroutineUsage is the memory of the goroutines or threads that run one function.
type GoroutineUsage struct {
	Function   string `json:"function"`
	Count      int64  `json:"count"`
	StackBytes int64  `json:"stack_bytes,omitempty"`
	// HeapBytes is the heap whose shortest path starts on these stacks.
	HeapBytes   int64 `json:"heap_bytes"`
	NativeBytes int64 `json:"native_bytes,omitempty"`
	// ChangeBytes counts stacks, heap and native memory.
	ChangeCount *int64 `json:"change_count,omitempty"`
	ChangeBytes *int64 `json:"change_bytes,omitempty"`
}

func (in *inspector) addGraphViews(before, g *snapshot.Graph) {
	if in.wants(ViewHistogram) {
		in.result.Histogram = in.histogram(before.Histogram, g.Histogram)
	}
	if in.wants(ViewDominators) {
		in.result.Dominators = in.prune(treeOfDominators(before.Dominators, g.Dominators))
	}
	if in.wants(ViewHolders) {
		in.result.Holders = in.prune(treeOfHolders(before.Holders, g.Holders))
		if slices.ContainsFunc(in.result.Holders.Children, func(t *Tree) bool { return t.NativeBytes > 0 }) {
			in.note("native-reserved", "A native size is what its holder points at, which may be far more than is resident.")
		}
	}
	if in.wants(ViewPaths) {
		in.result.Paths = in.paths(g)
	}
	if in.wants(ViewGoroutines) {
		in.result.Goroutines = in.goroutines(before, g)
	}
}

// inspectFlat makes the histogram view from class histograms, or the goroutine view from goroutine
// dumps, for snapshots without a graph. It reports whether it could make either.
func (in *inspector) inspectFlat(snapshots []*snapshot.Snapshot) bool {
	histograms := inspectedOf(snapshots, func(s *snapshot.Snapshot) bool { return s.Classes != nil })
	dumps := inspectedOf(snapshots, func(s *snapshot.Snapshot) bool { return s.Goroutines != nil })
	// With a heap profile, goroutines are shown only if nothing else was asked for. Otherwise
	// Inspect fails with ErrNoGraph, and its caller can suggest the profile's views.
	hasHeap := slices.ContainsFunc(snapshots, func(s *snapshot.Snapshot) bool { return s != nil && s.Heap != nil })
	switch {
	case in.wants(ViewHistogram) && len(histograms) > 0:
		in.describe(histograms, BasisHistogram)
		in.result.Objects = lists.Sum(histograms.last().Classes, func(c snapshot.TypeUsage) int64 { return c.Objects })
		in.result.Histogram = in.histogram(histograms.earlier().Classes, histograms.last().Classes)
	case in.wants(ViewGoroutines) && len(dumps) > 0 && (!hasHeap || len(in.Views) == 1):
		in.describe(dumps, BasisGoroutines)
		in.result.GoroutineCount, in.result.Goroutines = snapshot.CountGoroutines(dumps.last().Goroutines), in.dumpedGoroutines(dumps)
	default:
		return false
	}
	return true
}

// types returns the matching rows of a histogram, largest first.
func (in *inspector) types(histogram []snapshot.TypeUsage) []snapshot.TypeUsage {
	types := lists.Filter(histogram, func(t snapshot.TypeUsage) bool { return in.matches(t.Type) })
	slices.SortStableFunc(types, func(a, b snapshot.TypeUsage) int { return cmp.Compare(b.ShallowBytes, a.ShallowBytes) })
	return types
}

func (in *inspector) histogram(before, now []snapshot.TypeUsage) []HistogramRow {
	earlier := lists.Index(before, func(t snapshot.TypeUsage) string { return t.Type })
	return lists.Map(topRows(in, in.types(now), "types"), func(t snapshot.TypeUsage) HistogramRow {
		row := HistogramRow{Type: t.Type, Objects: t.Objects, ShallowBytes: t.ShallowBytes, RetainedBytes: t.RetainedBytes}
		if e, ok := earlier[t.Type]; ok {
			row.ChangeObjects, row.ChangeBytes = new(t.Objects-e.Objects), new(t.ShallowBytes-e.ShallowBytes)
		}
		return row
	})
}

func (in *inspector) paths(g *snapshot.Graph) []RootPath {
	types := in.types(g.Histogram)
	// A type's full name means that type, and not also the slices and maps of it.
	if i := slices.IndexFunc(types, func(t snapshot.TypeUsage) bool { return t.Type == strings.TrimPrefix(in.Name, "*") }); i >= 0 {
		types = types[i : i+1]
	}
	paths := []RootPath{}
	for _, t := range topRows(in, types, "types' paths") {
		for _, p := range t.Paths {
			paths = append(paths, RootPath{Type: t.Type, Steps: lists.Map(p.Steps, inspectedStepName), Objects: p.Objects, ShallowBytes: p.ShallowBytes})
		}
	}
	if len(paths) == 0 && len(types) > 0 {
		in.note("no-paths", "No path to %s was saved: a snapshot keeps them for its larger types.", types[0].Type)
	}
	return paths
}

func (in *inspector) goroutines(before, g *snapshot.Graph) []GoroutineUsage {
	earlier := holdersByStep(before.Holders)
	groups := lists.Filter(g.Holders, func(h *snapshot.Holder) bool { return h.Kind == snapshot.StepGoroutine && in.matches(h.String()) })
	slices.SortStableFunc(groups, func(a, b *snapshot.Holder) int { return cmp.Compare(b.Sizes().Total(), a.Sizes().Total()) })
	return lists.Map(topRows(in, groups, "goroutine groups"), func(h *snapshot.Holder) GoroutineUsage {
		row := GoroutineUsage{Function: h.String(), Count: h.Refs, StackBytes: h.StackBytes, HeapBytes: h.Bytes, NativeBytes: h.NativeBytes}
		if e := earlier[h.Step]; e != nil {
			row.ChangeCount, row.ChangeBytes = new(h.Refs-e.Refs), new(h.Sizes().Total()-e.Sizes().Total())
		}
		return row
	})
}

func (in *inspector) dumpedGoroutines(dumps inspected) []GoroutineUsage {
	earlier := lists.Index(goroutines.Census(dumps.earlier()), func(g goroutines.Tally) string { return g.Function })
	groups := lists.Filter(goroutines.Census(dumps.last()), func(g goroutines.Tally) bool { return in.matches(g.Function) })
	return lists.Map(topRows(in, groups, "goroutine groups"), func(g goroutines.Tally) GoroutineUsage {
		row := GoroutineUsage{Function: symbol.Short(g.Function), Count: g.Count}
		if len(dumps) > 1 {
			row.ChangeCount = new(g.Count - earlier[g.Function].Count)
		}
		return row
	})
}
