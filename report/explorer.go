package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// The most that a page carries of each tree and table. They keep it to a few
// megabytes, which mail and tickets accept, however large the heap.
const (
	maxTreeNodes = 20_000
	maxTableRows = 10_000
)

// An explorer is the data that the page's script draws as trees and tables.
type explorer struct {
	Heap   string          `json:"-"`
	Trees  []explorerTree  `json:"trees"`
	Tables []explorerTable `json:"tables"`
}

type explorerTree struct {
	Title string        `json:"title"`
	About string        `json:"about"`
	Top   *explorerNode `json:"top"`
}

type explorerNode struct {
	Name        string          `json:"name"`
	Detail      string          `json:"detail,omitempty"`
	Bytes       int64           `json:"bytes"`
	ChangeBytes *int64          `json:"change,omitempty"`
	Children    []*explorerNode `json:"children,omitempty"`
}

type explorerTable struct {
	Title string `json:"title"`
	// NameHeader heads the first column, and Columns are the rest.
	NameHeader string           `json:"nameHeader"`
	Columns    []explorerColumn `json:"columns"`
	// SortBy indexes the column by which Rows descend.
	SortBy int           `json:"sortBy"`
	Rows   []explorerRow `json:"rows"`
	// Total counts the rows that were left out too.
	Total int `json:"total"`
}

type explorerColumn struct {
	Header string `json:"header"`
	// Unit is "count", "bytes" or "change".
	Unit string `json:"unit"`
}

type explorerRow struct {
	Name   string   `json:"name"`
	Values []*int64 `json:"values"`
	Paths  []string `json:"paths,omitempty"`
}

func newExplorer(in *analyze.Inspection, suspects []analyze.Suspect) *explorer {
	if in == nil {
		return nil
	}
	e := &explorer{Heap: heapSentence(in), Trees: []explorerTree{}, Tables: []explorerTable{}}
	e.addTree("Holders", "The shortest path from a root to each object."+holdersTotal(in.Holders), in.Holders, suspects)
	e.addTree("Dominators", "What would be freed along with each type.", in.Dominators, nil)
	e.addTree("Allocations", "The calls that allocated the memory in use."+allocationsTotal(in), in.Allocations, nil)

	paths := map[string][]string{}
	for _, p := range in.Paths {
		paths[p.Type] = append(paths[p.Type], units.Bytes(p.ShallowBytes)+" via "+route(p.Steps))
	}
	change := explorerColumn{"Change", "change"}
	e.addTable("Types", "Type", []explorerColumn{{"Objects", "count"}, {"Shallow", "bytes"}, {"Retained", "bytes"}, change}, 1,
		lists.Map(in.Histogram, func(r analyze.HistogramRow) explorerRow {
			return explorerRow{r.Type, []*int64{&r.Objects, &r.ShallowBytes, &r.RetainedBytes, r.ChangeBytes}, paths[r.Type]}
		}))
	e.addTable(inTermsOf(in.Target, "Goroutines and threads", "Threads"), "Function", []explorerColumn{{"Count", "count"}, {"Stacks", "bytes"}, {"In all", "bytes"}, change}, 2,
		lists.Map(in.Goroutines, func(r analyze.GoroutineUsage) explorerRow {
			return explorerRow{Name: r.Function, Values: []*int64{&r.Count, &r.StackBytes, new(r.StackBytes + r.HeapBytes + r.NativeBytes), r.ChangeBytes}}
		}))
	e.addTable("Allocating functions", "Function", []explorerColumn{{"Objects", "count"}, {"Own", "bytes"}, {"With callees", "bytes"}, change}, 1,
		lists.Map(in.Functions, func(r analyze.FunctionUsage) explorerRow {
			return explorerRow{Name: r.Function, Values: []*int64{&r.Objects, &r.Bytes, &r.CumulativeBytes, r.ChangeBytes}}
		}))
	if len(e.Trees)+len(e.Tables) == 0 {
		return nil
	}
	return e
}

// holdersTotal explains why the tree of holders is larger than the heap.
func holdersTotal(top *analyze.Tree) string {
	if top == nil {
		return ""
	}
	var stackBytes, nativeBytes int64
	for _, root := range top.Children {
		stackBytes, nativeBytes = stackBytes+root.StackBytes, nativeBytes+root.NativeBytes
	}
	var beside []string
	if stackBytes > 0 {
		beside = append(beside, units.Bytes(stackBytes)+" of stacks in use")
	}
	if nativeBytes > 0 {
		beside = append(beside, units.Bytes(nativeBytes)+" of native memory, resident or not")
	}
	if len(beside) == 0 {
		return ""
	}
	return fmt.Sprintf(" Its %s are the heap's %s, with %s.",
		units.Bytes(top.Bytes), units.Bytes(top.Bytes-stackBytes-nativeBytes), strings.Join(beside, " and "))
}

// allocationsTotal explains why the tree of allocations is not the size of a graph's heap.
func allocationsTotal(in *analyze.Inspection) string {
	if in.Allocations == nil || in.Basis != analyze.BasisGraph {
		return ""
	}
	return fmt.Sprintf(" Its %s are an estimate from samples; the heap is %s.", units.Bytes(in.Allocations.Bytes), units.Bytes(in.HeapBytes))
}

func (e *explorer) addTable(title, nameHeader string, columns []explorerColumn, sortBy int, rows []explorerRow) {
	if len(rows) == 0 {
		return
	}
	t := explorerTable{title, nameHeader, columns, sortBy, rows[:min(len(rows), maxTableRows)], len(rows)}
	for i, name := range shortNames(lists.Map(t.Rows, func(r explorerRow) string { return r.Name })) {
		t.Rows[i].Name = name
	}
	e.Tables = append(e.Tables, t)
}

func (e *explorer) addTree(title, about string, top *analyze.Tree, suspects []analyze.Suspect) {
	if top == nil || len(top.Children) == 0 {
		return
	}
	sizes := appendSizes(nil, top)
	minBytes := int64(0)
	if len(sizes) > maxTreeNodes {
		slices.Sort(sizes)
		minBytes = sizes[len(sizes)-maxTreeNodes-1] + 1
	}
	node := branching{minBytes, suspects}.node(top, top, "", 0)
	node.Name = "all"
	e.Trees = append(e.Trees, explorerTree{title, about, node})
}

func appendSizes(sizes []int64, t *analyze.Tree) []int64 {
	for _, child := range t.Children {
		sizes = appendSizes(append(sizes, child.Bytes), child)
	}
	return sizes
}

// A branching turns an analyze.Tree into explorerNodes.
type branching struct {
	// minBytes is the least that gets a node of its own.
	minBytes int64
	suspects []analyze.Suspect
}

// suspectDetail marks a node that is a suspect's holder, and explains why its size in the tree
// differs from the suspect's, if it does.
func (b branching) suspectDetail(t *analyze.Tree) string {
	i := slices.IndexFunc(b.suspects, func(s analyze.Suspect) bool { return s.Holder != "" && s.Holder == t.Name })
	if i < 0 {
		return ""
	}
	switch size := units.Bytes(b.suspects[i].Bytes); {
	case size == units.Bytes(t.Bytes):
		return fmt.Sprintf("suspect %d", i+1)
	case b.suspects[i].Bytes > t.Bytes:
		return fmt.Sprintf("this path only; suspect %d has %s in all", i+1, size)
	default:
		return fmt.Sprintf("with all below it; suspect %d itself has %s", i+1, size)
	}
}

func (b branching) node(t, parent *analyze.Tree, parentName string, depth int) *explorerNode {
	// Stacks may be deeper than JSON parsers and the script can recurse.
	const maxDepth = 256
	node := &explorerNode{Name: shortName(t.Name), Bytes: t.Bytes, ChangeBytes: t.ChangeBytes}
	node.Detail = render.Join(", ", treeDetail(t, parent), b.suspectDetail(t))
	if t.Member {
		node.Name = parentName + node.Name
	}
	omitted, omittedBytes := int64(t.OmittedChildren), t.OmittedBytes
	for _, child := range t.Children {
		if child.Bytes >= b.minBytes && depth < maxDepth {
			node.Children = append(node.Children, b.node(child, t, node.Name, depth+1))
		} else {
			omitted++
			omittedBytes += child.Bytes
		}
	}
	if omitted > 0 {
		node.Children = append(node.Children, &explorerNode{Name: "(" + units.Count(omitted) + " more)", Bytes: omittedBytes})
	}
	return node
}
