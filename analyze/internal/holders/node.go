package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// A node follows one holder of the last snapshot back through the window.
type node struct {
	*snapshot.Holder
	parent   *node
	children []*node
	// history has what stood for this holder in each snapshot.
	history []record
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, c := range n.children {
		c.walk(visit)
	}
}

func (n *node) series(figure func(record) int64) trend.Series {
	out := make(trend.Series, len(n.history))
	for i, r := range n.history {
		out[i] = figure(r)
	}
	return out
}

func (n *node) bytes() trend.Series { return n.series(func(r record) int64 { return r.all }) }
func (n *node) refs() trend.Series  { return n.series(func(r record) int64 { return r.refs }) }

func (n *node) lengths() trend.Series {
	return n.shapeSeries(func(s *snapshot.Shape) int64 { return s.Length })
}

func (n *node) shapeSeries(figure func(*snapshot.Shape) int64) trend.Series {
	return n.series(func(r record) int64 {
		if r.shape == nil {
			return 0
		}
		return figure(r.shape)
	})
}

// weight is what a series gained or, with one snapshot, its only value.
func weight(s trend.Series) float64 {
	if len(s) == 1 {
		return float64(s[0])
	}
	return s.Gain()
}

// is reports whether the node is a collection of one of the kinds.
func (n *node) is(kinds ...snapshot.ShapeKind) bool {
	return n != nil && n.Shape != nil && slices.Contains(kinds, n.Shape.Kind)
}

// String names the holder. A field of an unnamed struct is named after the variable that has the
// struct.
func (n *node) String() string {
	if above := n.namedParent(); n.isField() && names.IsUnnamedStruct(n.Owner) && above != nil {
		return above.String() + "." + n.Name
	}
	if n.isBareCapture() {
		return n.Owner + ".(" + string(n.Shape.Kind) + ")"
	}
	return n.Step.String()
}

// isBareCapture reports whether a closure holds one collection in a variable
// without a name. The closure says more than the stack that leads to it.
func (n *node) isBareCapture() bool {
	return n.Kind == snapshot.StepCapture && n.Name == "" && n.Shape != nil && n.Shape.Count == 1
}

// isNamed reports whether the user can find this step in the source.
func (n *node) isNamed() bool {
	switch n.Kind {
	case snapshot.StepGlobal, snapshot.StepGoroutine, snapshot.StepRuntime, snapshot.StepWeak, snapshot.StepField:
		return true
	case snapshot.StepLocal, snapshot.StepCapture:
		return (n.Name != "" || n.isBareCapture()) && !symbol.InRuntime(n.Owner)
	default:
		return false
	}
}

// isStandIn reports whether the node's name is made up, since the executable lacks the real one.
func (n *node) isStandIn() bool { return names.IsStandIn(n.Step) || n.isBareCapture() }
func (n *node) isField() bool   { return n.Kind == snapshot.StepField }
func (n *node) isMember() bool  { return n.Kind == snapshot.StepElement || n.Kind == snapshot.StepKey }

// isVariable reports whether the node is a field or a global: a place that lasts.
func (n *node) isVariable() bool { return n != nil && (n.isField() || n.Kind == snapshot.StepGlobal) }

// namedParent returns the nearest named node above, or nil.
func (n *node) namedParent() *node {
	for up := n.parent; up != nil; up = up.parent {
		if up.isNamed() {
			return up
		}
	}
	return nil
}

// path returns the named steps from a root to the node.
func (n *node) path() []string {
	path := []string{n.String()}
	for up := n.namedParent(); up != nil; up = up.namedParent() {
		path = append(path, up.String())
	}
	slices.Reverse(path)
	return slices.Compact(path)
}

// sites returns the stacks that allocated the node's own objects, with what each gained.
func (n *node) sites() []candidate.Site {
	var sites []candidate.Site
	bytes := map[stackkey.Key]trend.Series{}
	for _, site := range n.Sites {
		bytes[stackkey.Of(site.Stack)] = make(trend.Series, len(n.history))
	}
	for i, r := range n.history {
		for _, site := range r.sites {
			if series := bytes[stackkey.Of(site.Stack)]; series != nil {
				series[i] += site.Bytes
			}
		}
	}
	for _, site := range n.Sites {
		sites = append(sites, candidate.Site{Site: site, GainBytes: weight(bytes[stackkey.Of(site.Stack)])})
	}
	return sites
}

// steps returns every step from a root to the node.
func (n *node) steps() []snapshot.Step {
	if n.parent == nil {
		return nil
	}
	return append(n.parent.steps(), n.Step)
}
