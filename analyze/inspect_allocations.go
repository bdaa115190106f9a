package analyze

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// FunctionUsage is the memory in use that one function allocated, as a heap
// profile estimates it.
type FunctionUsage struct {
	Function string `json:"function"`
	Objects  int64  `json:"objects,omitempty"`
	Bytes    int64  `json:"bytes"`
	// CumulativeBytes adds what the functions that it calls allocated.
	CumulativeBytes int64 `json:"cumulative_bytes"`
	// ChangeBytes is the change in Bytes, or nil with only one profile.
	ChangeBytes *int64 `json:"change_bytes,omitempty"`
}

func (in *inspector) addProfileViews(before, heap *snapshot.Heap) {
	if heap.Delta || before != nil && before.Delta {
		before = nil
	}
	if in.wants(ViewAllocations) {
		in.result.Allocations = in.prune(treeOfAllocations(before, heap))
	}
	if in.wants(ViewFunctions) {
		in.result.Functions = in.functions(before, heap)
	}
}

// treeOfAllocations merges the stacks from their roots. A profile lists all that
// it sampled, so here a stack that is absent from the earlier one held nothing.
func treeOfAllocations(before, heap *snapshot.Heap) []*Tree {
	type call struct {
		caller   *Tree
		function string
	}
	top, nodes := &Tree{}, map[call]*Tree{}
	for _, site := range heap.Sites {
		if site.Bytes <= 0 {
			continue
		}
		node := top
		for _, frame := range slices.Backward(site.Stack) {
			c := call{node, frame.Function}
			if nodes[c] == nil {
				nodes[c] = &Tree{Name: frame.Function}
				node.Children = append(node.Children, nodes[c])
			}
			node = nodes[c]
			node.Bytes += site.Bytes
		}
		node.ShallowBytes += site.Bytes
		node.Objects += site.Objects
	}
	if before == nil {
		return top.Children
	}
	for _, node := range nodes {
		node.ChangeBytes = new(node.Bytes)
	}
	for _, site := range before.Sites {
		node := top
		for _, frame := range slices.Backward(site.Stack) {
			if node = nodes[call{node, frame.Function}]; node == nil {
				break
			}
			*node.ChangeBytes -= site.Bytes
		}
	}
	return top.Children
}

func (in *inspector) functions(before, heap *snapshot.Heap) []FunctionUsage {
	var earlier map[string]FunctionUsage
	if before != nil {
		earlier = usageByFunction(before)
	}
	rows := []FunctionUsage{}
	for name, row := range usageByFunction(heap) {
		if before != nil {
			row.ChangeBytes = new(row.Bytes - earlier[name].Bytes)
		}
		if in.matches(name) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b FunctionUsage) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.CumulativeBytes, a.CumulativeBytes), cmp.Compare(a.Function, b.Function))
	})
	return topRows(in, rows, "functions")
}

func usageByFunction(heap *snapshot.Heap) map[string]FunctionUsage {
	usage := map[string]FunctionUsage{}
	// countedIn keeps a recursive function from counting one site twice.
	countedIn := map[string]*snapshot.Site{}
	for i := range heap.Sites {
		site := &heap.Sites[i]
		for depth, frame := range site.Stack {
			if site.Bytes == 0 || countedIn[frame.Function] == site {
				continue
			}
			countedIn[frame.Function] = site
			u := usage[frame.Function]
			u.Function = frame.Function
			u.CumulativeBytes += site.Bytes
			if depth == 0 {
				u.Bytes += site.Bytes
				u.Objects += site.Objects
			}
			usage[frame.Function] = u
		}
	}
	return usage
}
