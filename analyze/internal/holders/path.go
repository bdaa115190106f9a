package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// One step that does not last costs more than any detour that a reader would follow.
const passingStepCost = 100

// A way leads from a root to a node.
type way struct {
	names []string
	cost  int
}

// stablePath returns a way to the node through fields that live long, where there is one. The tree has
// only the shortest, which in a server often runs through a request in flight.
func (t *table) stablePath(n *node) []string {
	return slices.Compact(t.cheapestWay(n, map[*node]*way{}).names)
}

// cheapestWay returns nil for a node that is being searched from.
func (t *table) cheapestWay(n *node, known map[*node]*way) *way {
	if w, seen := known[n]; seen {
		return w
	}
	known[n] = nil
	best := &way{}
	if n.parent != nil {
		best = t.wayToObjects(n.parent, known)
	}
	if best != nil && n.isNamed() {
		best = &way{append(slices.Clip(best.names), n.String()), best.cost + 1}
		if !n.lasts() {
			best.cost += passingStepCost
		}
	}
	known[n] = best
	return best
}

// wayToObjects also tries the other fields that point at a node's objects. One that lies in several
// places is left out, since it is not known which of them is meant.
func (t *table) wayToObjects(n *node, known map[*node]*way) *way {
	best := t.cheapestWay(n, known)
	if best != nil && best.cost < passingStepCost || n.Objects > fanOut {
		return best
	}
	for _, co := range n.CoHolders {
		others := t.nodes[co.Step]
		if len(others) != 1 || !co.IsVariable() {
			continue
		}
		if w := t.cheapestWay(others[0], known); w != nil && (best == nil || w.cost < best.cost) {
			best = w
		}
	}
	return best
}

// lasts reports whether a step stays from one snapshot to the next. A field of a request in flight
// shows itself by a count that goes up and down.
func (n *node) lasts() bool {
	isPassing := n.Kind == snapshot.StepCapture || n.Kind == snapshot.StepRuntime || n.Kind == snapshot.StepWeak ||
		names.IsContext(n.Owner) || names.IsTimer(n.Owner)
	return !isPassing && (n.field == nil || slices.IsSorted(n.field.refs()) && n.field.history[0] != absent)
}
