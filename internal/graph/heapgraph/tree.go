package heapgraph

import (
	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A nodeID indexes tree.nodes. A parent's is lower than its children's.
type nodeID uint32

const (
	unreached nodeID = iota
	top              // above all roots, at depth 0
)

// A depthSet picks nodes on one path: bit d-1 stands for the node at depth d.
type depthSet uint32

// maxDepth is the width of a depthSet.
const maxDepth = 32

// upTo returns the depths from 1 to depth.
func upTo(depth uint8) depthSet { return depthSet(uint64(1)<<depth - 1) }

// A stepID indexes tree.steps.
type stepID uint32

const otherStep stepID = 0

// A node is a holder in the making.
type node struct {
	parent    nodeID
	step      stepID
	depth     uint8
	recursive bool
}

// A route is where one label leads from one node.
type route struct {
	to nodeID
	// through is the nodes above and at to that the label's own steps stand for.
	through depthSet
	// folded is the ancestor that a repeated step went back to, if any.
	folded nodeID
	// edges counts the references, and sources the objects that hold them.
	edges, sources uint32
	lastSource     ObjectID
	// targets indexes search.targets for the class last seen, lastClass-1.
	targets   uint32
	lastClass ClassID
	// crossing indexes sharing.crossings for the node last crossed to.
	crossing uint32
	crossed  nodeID
}

// A tree holds every path that the search has met.
type tree struct {
	labels     []Label
	nodes      []node
	steps      []snapshot.Step
	stepIDs    map[snapshot.Step]stepID
	labelSteps [][]stepID        // see stepsOf
	children   pairTable[nodeID] // by parent and step
	routes     pairTable[route]  // by node and label
	// lastRoutes spares most references the table: a label mostly leads from the
	// same node as the time before.
	lastRoutes []lastRoute
}

type lastRoute struct {
	from  nodeID
	route uint32
}

func newTree(labels []Label) *tree {
	return &tree{
		labels:     labels,
		nodes:      make([]node, top+1),
		steps:      []snapshot.Step{otherStep: {Kind: snapshot.StepOther}},
		stepIDs:    make(map[snapshot.Step]stepID, len(labels)/4),
		labelSteps: make([][]stepID, len(labels)),
		lastRoutes: make([]lastRoute, len(labels)),
	}
}

// stepsOf numbers a label's steps on first use. Most labels are never used.
func (t *tree) stepsOf(label LabelID) []stepID {
	if t.labelSteps[label] == nil {
		t.labelSteps[label] = make([]stepID, 0, len(t.labels[label].Steps))
		for _, step := range t.labels[label].Steps {
			id, ok := t.stepIDs[step]
			if !ok {
				id = stepID(len(t.steps))
				t.stepIDs[step], t.steps = id, bigarray.Push(t.steps, step)
			}
			t.labelSteps[label] = append(t.labelSteps[label], id)
		}
	}
	return t.labelSteps[label]
}

func (t *tree) step(n nodeID) snapshot.Step { return t.steps[t.nodes[n].step] }

// route returns an index into t.routes.
func (t *tree) route(from nodeID, label LabelID) uint32 {
	if last := t.lastRoutes[label]; last.from == from {
		return last.route
	}
	return t.findRoute(from, label)
}

func (t *tree) findRoute(from nodeID, label LabelID) uint32 {
	i, added := t.routes.index(uint32(from), uint32(label))
	if added {
		t.routes.values[i] = t.newRoute(from, label)
	}
	t.lastRoutes[label] = lastRoute{from, i}
	return i
}

func (t *tree) newRoute(from nodeID, label LabelID) route {
	r := route{to: from}
	if t.labels[label].Restart {
		r.to = top
	}
	for _, step := range t.stepsOf(label) {
		if other := t.otherAbove(r.to); other != unreached {
			r.to = t.beyondLimit(other, r.to, step)
		} else if repeat := t.repeated(r.to, step); repeat != unreached {
			r.to, r.folded = repeat, repeat
		} else {
			r.to = t.child(r.to, step)
		}
		depth := t.nodes[r.to].depth
		r.through = r.through&upTo(depth) | 1<<(depth-1)
	}
	return r
}

// repeated returns the node at or above n that step folds back into.
func (t *tree) repeated(n nodeID, step stepID) nodeID {
	switch t.steps[step].Kind {
	case snapshot.StepField, snapshot.StepCapture:
		for ; n != top; n = t.nodes[n].parent {
			if t.nodes[n].step == step {
				return n
			}
		}
	case snapshot.StepUnknown:
		if t.nodes[n].step == step {
			return n
		}
	}
	return unreached
}

// child returns parent's child for step, or a node under its "other" child at the limit.
func (t *tree) child(parent nodeID, step stepID) nodeID {
	if t.nodes[parent].depth+1 >= t.depthLimit() && t.children.find(uint32(parent), uint32(step)) == nil {
		other := t.ensureChild(parent, otherStep)
		return t.beyondLimit(other, other, step)
	}
	return t.ensureChild(parent, step)
}

func (t *tree) ensureChild(parent nodeID, step stepID) nodeID {
	id := t.children.at(uint32(parent), uint32(step))
	if *id == unreached {
		*id = nodeID(len(t.nodes))
		t.nodes = append(t.nodes, node{parent: parent, step: step, depth: t.nodes[parent].depth + 1})
	}
	return *id
}

// Below an "other" node there is room for a field, its members, and theirs.
const depthBeyondLimit = 3

// otherAbove returns the "other" node that n is or lies under, if there is one.
func (t *tree) otherAbove(n nodeID) nodeID {
	for range depthBeyondLimit + 1 {
		if n == top {
			break
		}
		if t.nodes[n].step == otherStep {
			return n
		}
		n = t.nodes[n].parent
	}
	return unreached
}

// beyondLimit takes a step where paths are no longer told apart. Each field still has a node, right
// under the "other" one, so that the table of fields has it.
func (t *tree) beyondLimit(other, from nodeID, step stepID) nodeID {
	const mostNodes = 1 << 20 // some 100 MB
	if t.steps[step].Kind == snapshot.StepField {
		from = other
	} else if from == other || t.nodes[from].depth == t.nodes[other].depth+depthBeyondLimit {
		return from
	}
	if len(t.nodes) >= mostNodes && t.children.find(uint32(from), uint32(step)) == nil {
		return other
	}
	return t.ensureChild(from, step)
}

// depthLimit tightens as the tree grows. A densely linked heap of many types
// has as many paths as objects, and must leave room for the roots that come
// after it.
func (t *tree) depthLimit() uint8 {
	switch n := len(t.nodes); {
	case n < 1<<18:
		return maxDepth - depthBeyondLimit
	case n < 1<<19:
		return maxDepth / 4
	default:
		return maxDepth / 8
	}
}

// sharedDepth returns the depth of the lowest node at or above both a and b.
func (t *tree) sharedDepth(a, b nodeID) uint8 {
	for a != b {
		if a < b {
			a, b = b, a
		}
		a = t.nodes[a].parent
	}
	return t.nodes[a].depth
}

// path returns the steps from a root to n.
func (t *tree) path(n nodeID) []snapshot.Step {
	steps := make([]snapshot.Step, t.nodes[n].depth)
	for ; n != top; n = t.nodes[n].parent {
		steps[t.nodes[n].depth-1] = t.step(n)
	}
	return steps
}
