package analyze

import (
	"cmp"
	"slices"
	"strings"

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
	if before == nil {
		before = &snapshot.Graph{}
	}
	if in.wants(ViewHistogram) {
		in.result.Histogram = in.histogram(before, g)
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

// types returns the matching rows of the histogram, largest first.
func (in *inspector) types(g *snapshot.Graph) []snapshot.TypeUsage {
	types := slices.DeleteFunc(slices.Clone(g.Histogram), func(t snapshot.TypeUsage) bool { return !in.matches(t.Type) })
	slices.SortStableFunc(types, func(a, b snapshot.TypeUsage) int { return cmp.Compare(b.ShallowBytes, a.ShallowBytes) })
	return types
}

func (in *inspector) histogram(before, g *snapshot.Graph) []HistogramRow {
	earlier := make(map[string]snapshot.TypeUsage, len(before.Histogram))
	for _, t := range before.Histogram {
		earlier[t.Type] = t
	}
	types := in.types(g)
	rows := []HistogramRow{}
	for _, t := range types[:in.kept(len(types), "types")] {
		row := HistogramRow{Type: t.Type, Objects: t.Objects, ShallowBytes: t.ShallowBytes, RetainedBytes: t.RetainedBytes}
		if e, ok := earlier[t.Type]; ok {
			row.ChangeObjects, row.ChangeBytes = new(t.Objects-e.Objects), new(t.ShallowBytes-e.ShallowBytes)
		}
		rows = append(rows, row)
	}
	return rows
}

func (in *inspector) paths(g *snapshot.Graph) []RootPath {
	types := in.types(g)
	// A type's full name means that type, and not also the slices and maps of it.
	if i := slices.IndexFunc(types, func(t snapshot.TypeUsage) bool { return t.Type == strings.TrimPrefix(in.Name, "*") }); i >= 0 {
		types = types[i : i+1]
	}
	paths := []RootPath{}
	for _, t := range types[:in.kept(len(types), "types' paths")] {
		for _, p := range t.Paths {
			steps := make([]string, len(p.Steps))
			for i, step := range p.Steps {
				steps[i] = inspectedStepName(step)
			}
			paths = append(paths, RootPath{Type: t.Type, Steps: steps, Objects: p.Objects, ShallowBytes: p.ShallowBytes})
		}
	}
	if len(paths) == 0 && len(types) > 0 {
		in.note("no-paths", "No path to %s was saved: a snapshot keeps them for its larger types.", types[0].Type)
	}
	return paths
}

func (in *inspector) goroutines(before, g *snapshot.Graph) []GoroutineUsage {
	earlier := holdersByStep(before.Holders)
	groups := slices.DeleteFunc(slices.Clone(g.Holders), func(h *snapshot.Holder) bool {
		return h == nil || h.Kind != snapshot.StepGoroutine || !in.matches(h.String())
	})
	slices.SortStableFunc(groups, func(a, b *snapshot.Holder) int { return cmp.Compare(b.Sizes().Total(), a.Sizes().Total()) })
	rows := []GoroutineUsage{}
	for _, h := range groups[:in.kept(len(groups), "goroutine groups")] {
		row := GoroutineUsage{Function: h.String(), Count: h.Refs, StackBytes: h.StackBytes, HeapBytes: h.Bytes, NativeBytes: h.NativeBytes}
		if e := earlier[h.Step]; e != nil {
			row.ChangeCount, row.ChangeBytes = new(h.Refs-e.Refs), new(h.Sizes().Total()-e.Sizes().Total())
		}
		rows = append(rows, row)
	}
	return rows
}
