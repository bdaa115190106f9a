package analyze

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// An Inspection describes the contents of a heap, without judging them. A list
// is nil when it was not asked for, or when the snapshots cannot give it.
type Inspection struct {
	Schema int       `json:"schema"`
	Target Target    `json:"target"`
	Time   time.Time `json:"time,omitzero"`
	// Snapshots counts the snapshots that were used. The last is described, and
	// every change is from the first, which was taken at Since.
	Snapshots int       `json:"snapshots"`
	Since     time.Time `json:"since,omitzero"`
	// HeapBytes is the reachable heap or, without a graph, the profile's total.
	HeapBytes   int64   `json:"heap_bytes"`
	Basis       Basis   `json:"basis"`
	Objects     int64   `json:"objects,omitempty"`
	Coverage    float64 `json:"coverage,omitempty"`
	TypedShare  float64 `json:"typed_share,omitempty"`
	Approximate bool    `json:"approximate,omitempty"`
	// GoroutineCount is set for a goroutine dump.
	GoroutineCount int64 `json:"goroutine_count,omitempty"`

	Histogram   []HistogramRow   `json:"histogram,omitzero"`
	Dominators  *Tree            `json:"dominators,omitempty"`
	Holders     *Tree            `json:"holders,omitempty"`
	Paths       []RootPath       `json:"paths,omitzero"`
	Goroutines  []GoroutineUsage `json:"goroutines,omitzero"`
	Allocations *Tree            `json:"allocations,omitempty"`
	Functions   []FunctionUsage  `json:"functions,omitzero"`
	// Values is set only by leakhunt's --show-values. It is application data.
	Values []Values `json:"values,omitzero"`
	Notes  []Note   `json:"notes"`
}

// View names one part of an [Inspection].
type View string

// The views. The last two come from a heap profile, and the rest from a graph.
const (
	ViewHistogram   View = "histogram"
	ViewDominators  View = "dominators"
	ViewHolders     View = "holders"
	ViewPaths       View = "paths"
	ViewGoroutines  View = "goroutines"
	ViewAllocations View = "allocations"
	ViewFunctions   View = "functions"
)

// Views returns every view.
func Views() []View {
	return []View{ViewHistogram, ViewDominators, ViewHolders, ViewPaths, ViewGoroutines, ViewAllocations, ViewFunctions}
}

func (v View) needsGraph() bool { return v != ViewAllocations && v != ViewFunctions }

// InspectOptions choose what an [Inspection] shows. The zero value gives all of
// the graph's views in full.
type InspectOptions struct {
	Views []View
	// Name keeps the types, fields and functions whose name contains it. Case is
	// ignored, and "*" stands for any text. A tree keeps the way to each match,
	// and what lies below it.
	Name string
	// Depth limits the levels of a tree, counted from the roots or from a match.
	Depth int
	// MinShare leaves out the nodes that hold less than this part of a tree, or
	// of its matches.
	MinShare float64
	// Top limits the rows of a table, and the types whose paths are listed.
	Top int
}

// The errors of [Inspect], for snapshots that can give none of the views.
var (
	ErrNoGraph       = errors.New("no heap graph")
	ErrNoHeapProfile = errors.New("no heap profile")
)

// Inspect describes the last snapshot that has a graph, and how it differs from
// the first. Where only views of the profile can be made, it does the same with
// heap profiles. The snapshots may come in any order, and are not changed.
func Inspect(snapshots []*snapshot.Snapshot, o InspectOptions) (*Inspection, error) {
	if len(o.Views) == 0 {
		o.Views = lists.Filter(Views(), View.needsGraph)
	}
	var graphs, heaps inspected
	for _, v := range o.Views {
		switch {
		case !slices.Contains(Views(), v):
			return nil, fmt.Errorf("unknown view %q", v)
		case v.needsGraph():
			graphs = inspectedOf(snapshots, hasGraph)
		default:
			heaps = inspectedOf(snapshots, func(s *snapshot.Snapshot) bool { return s.Heap != nil })
		}
	}
	in := newInspector(o)
	if in.wants(ViewDominators) || in.wants(ViewHistogram) {
		graphs = in.withDominators(graphs)
	}
	needsGraph := slices.ContainsFunc(o.Views, View.needsGraph)
	switch {
	case len(graphs) > 0:
		in.describe(graphs, BasisGraph)
		in.addGraphViews(cmp.Or(graphs.earlier().Graph, &snapshot.Graph{}), graphs.last().Graph)
	case len(heaps) > 0:
		in.describe(heaps, BasisProfile)
	case in.inspectFlat(snapshots):
		return in.result, nil
	case needsGraph:
		return nil, ErrNoGraph
	default:
		return nil, ErrNoHeapProfile
	}
	if len(heaps) > 0 {
		in.addProfileViews(heaps.earlier().Heap, heaps.last().Heap)
	} else if in.wants(ViewAllocations) || in.wants(ViewFunctions) {
		in.note("no-heap-profile", "There is no heap profile, so allocations are not shown.")
	}
	if len(graphs) == 0 && needsGraph {
		in.note("no-graph", "There is no heap graph, so types and holders are not shown; capture with --pid for one.")
	}
	return in.result, nil
}

// inspected are the snapshots that have what a view needs, in order of time.
type inspected []*snapshot.Snapshot

func inspectedOf(snapshots []*snapshot.Snapshot, usable func(*snapshot.Snapshot) bool) inspected {
	return window.InOrder(slices.DeleteFunc(slices.Clone(snapshots), func(s *snapshot.Snapshot) bool { return s == nil || !usable(s) }))
}

func (s inspected) last() *snapshot.Snapshot { return s[len(s)-1] }

// earlier is the snapshot to compare with, which is empty if there is none.
func (s inspected) earlier() *snapshot.Snapshot {
	if len(s) == 1 {
		return &snapshot.Snapshot{}
	}
	return s[0]
}

// withDominators leaves out the graphs that were saved without dominators, unless all were. A
// capture of a large heap skips them in some snapshots, but its last has them unless it was cut
// short.
func (in *inspector) withDominators(graphs inspected) inspected {
	lacks := func(s *snapshot.Snapshot) bool { return s.Graph.NoDominators }
	whole := slices.DeleteFunc(slices.Clone(graphs), lacks)
	switch {
	case len(graphs) == 0 || !lacks(graphs.last()):
	case len(whole) == 0:
		in.note("no-dominators", "These snapshots were saved without retained sizes by type; inspect the whole capture for them.")
		return graphs
	default:
		in.note("no-dominators", "The capture stopped early, and its last snapshots have no retained sizes by type, "+
			"so an earlier one is shown. The holders, paths and goroutines of the last one can be shown on their own.")
	}
	return whole
}

// An inspector fills in one Inspection.
type inspector struct {
	InspectOptions
	pattern *regexp.Regexp
	result  *Inspection
}

func newInspector(o InspectOptions) *inspector {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(o.Name, "\uFFFD"))
	return &inspector{
		InspectOptions: o,
		pattern:        regexp.MustCompile("(?is)" + strings.ReplaceAll(quoted, `\*`, ".*")),
		result:         &Inspection{Schema: Schema, Notes: []Note{}},
	}
}

func (in *inspector) wants(v View) bool { return slices.Contains(in.Views, v) }

func (in *inspector) matches(name string) bool { return in.Name == "" || in.pattern.MatchString(name) }

func (in *inspector) note(code, format string, args ...any) {
	in.result.Notes = append(in.result.Notes, Note{Code: code, Message: fmt.Sprintf(format, args...)})
}

// topRows returns the rows of a table to keep. It notes those left out.
func topRows[T any](in *inspector, rows []T, noun string) []T {
	if in.Top <= 0 || len(rows) <= in.Top {
		return rows
	}
	in.note("rows-omitted", "Showing the largest %d of %d %s; --top 0 shows all.", in.Top, len(rows), noun)
	return rows[:in.Top]
}

func (in *inspector) describe(s inspected, basis Basis) {
	r, first, last := in.result, s[0], s.last()
	r.Target = targetOf(window.Of(last))
	r.Time, r.Since, r.Snapshots, r.Basis = last.Time, s.earlier().Time, len(s), basis
	r.Notes = append(r.Notes, last.Notes...)
	if why := restart.Reason(first, last, &stackkey.Cache{}); why != "" {
		in.note("restart", "The first and last snapshots come from different processes (%s), so a change is not growth.", why)
	}
	if r.HeapBytes, _ = window.HeapBytes(last, basis); basis == BasisGraph {
		g := last.Graph
		r.Objects, r.Coverage, r.Approximate = g.Objects, g.Coverage, g.Approximate
		r.TypedShare = float64(g.TypedBytes) / float64(max(g.ReachableBytes, 1))
	}
}
