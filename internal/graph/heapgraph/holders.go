package heapgraph

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// These keep a saved summary within a few megabytes.
const (
	maxHolders   = 16000 // "other" nodes come on top
	maxCoHolders = 6
	// The analyser ranks a holder's sites by their growth, so a small one must
	// survive beside many large ones that only churn. A site needs a sample, which
	// stands for 512 KiB, so only a holder of 128 MiB or more can have this many.
	maxSites = 256
)

// pointerBytes weighs a reference or a member whose memory counts elsewhere.
const pointerBytes = 8

// holders returns the tree's largest nodes, and the size of those left out.
func (c *census) holders() (roots []*snapshot.Holder, cutoffBytes int64) {
	weights := c.weights()
	if len(weights) > maxHolders {
		cutoffBytes = slices.Sorted(slices.Values(weights))[len(weights)-maxHolders] + 1
	}
	// shown is the holder that each node counts at: its own, or an "other".
	shown := make([]*snapshot.Holder, len(c.nodes))
	shown[top] = &snapshot.Holder{}
	others := make(map[*snapshot.Holder]*snapshot.Holder)
	for n := top + 1; int(n) < len(c.nodes); n++ {
		t, parent := &c.tallies[n], shown[c.nodes[n].parent]
		switch {
		case parent == nil:
			continue
		case parent.Kind == snapshot.StepOther:
			shown[n] = parent
		case weights[n] >= cutoffBytes && c.nodes[n].step != otherStep:
			shown[n] = new(c.holder(n))
			parent.Children = append(parent.Children, shown[n])
		case t.bytes+t.native+t.stack+t.objects == 0:
			continue
		default:
			if others[parent] == nil {
				others[parent] = &snapshot.Holder{Step: c.steps[otherStep]}
				parent.Children = append(parent.Children, others[parent])
			}
			shown[n] = others[parent]
		}
		t.addTo(shown[n], shown[n] != parent)
	}
	c.addCoHolders(shown)
	c.addSites(shown)
	sortAndTrim(shown[top])
	return shown[top].Children, cutoffBytes
}

// holder describes a node, without its sizes.
func (c *census) holder(n nodeID) snapshot.Holder {
	t := &c.tallies[n]
	return snapshot.Holder{
		Step: c.step(n), Type: c.typeName(n), Recursive: c.nodes[n].recursive, Shape: t.shape, StepsInside: int(t.stepsInside),
	}
}

// addTo adds a node to h. The totals of a subtree are added once, at its head.
func (t *tally) addTo(h *snapshot.Holder, head bool) {
	h.Objects += t.objects
	h.ShallowBytes += t.shallow
	if head {
		h.Refs += t.refs
		h.Bytes += t.bytes
		h.RetainedBytes += t.bytes - t.surviving
		h.NativeBytes += t.native
		h.StackBytes += t.stack
	}
}

// weights ranks nodes for keeping. No node weighs more than its parent.
func (c *census) weights() []int64 {
	weights := make([]int64, len(c.nodes))
	for n := nodeID(len(c.nodes) - 1); n > top; n-- {
		t := &c.tallies[n]
		weights[n] = max(weights[n], t.bytes+t.native+t.stack, t.refs*pointerBytes)
		if t.shape != nil {
			weights[n] = max(weights[n], t.shape.Length*pointerBytes)
		}
		parent := c.nodes[n].parent
		weights[parent] = max(weights[parent], weights[n])
	}
	return weights
}

func (c *census) addCoHolders(shown []*snapshot.Holder) {
	var refs pairTable[int64] // by node and step
	for i, key := range c.crossings.keys {
		n, count := nodeID(key.b), int64(c.crossings.values[i].refs)
		if count == 0 || shown[n] == nil || shown[n].Kind == snapshot.StepOther {
			continue
		}
		*refs.at(key.b, uint32(c.owner(c.routes.values[key.a].to, c.typeName(n)))) += count
	}
	for i, key := range refs.keys {
		n, step := nodeID(key.a), stepID(key.b)
		// The same field by another path is no second owner.
		if step != otherStep && step != c.owner(n, c.typeName(n)) {
			shown[n].CoHolders = append(shown[n].CoHolders, snapshot.CoHolder{Step: c.steps[step], Refs: refs.values[i]})
		}
	}
}

// owner returns the step that best names the path to n, whose references point
// at the given type.
func (c *census) owner(n nodeID, target string) stepID {
	root := n
	for c.nodes[root].depth > 1 {
		root = c.nodes[root].parent
	}
	// With a goroutine for every reference or two, the path fans out at its root.
	if count := c.tallies[root].refs; c.step(root).Kind == snapshot.StepGoroutine && count > 1 && 2*count >= c.tallies[n].refs {
		return c.nodes[root].step
	}
	// A list's inline sentinel says less than the field that holds the list.
	if sentinel := c.nodes[n].parent; n != root && sentinel != root && c.step(n).Owner == target &&
		c.step(sentinel).Kind == snapshot.StepField && c.tallies[sentinel].class == 0 {
		n = c.nodes[sentinel].parent
	}
	for n != root && c.step(n).Kind != snapshot.StepField {
		n = c.nodes[n].parent
	}
	return c.nodes[n].step
}

func (c *census) addSites(shown []*snapshot.Holder) {
	type siteKey struct {
		holder *snapshot.Holder
		leaf   **snapshot.Frame
		frames int
	}
	index := make(map[siteKey]int)
	for i := range c.g.Samples {
		sample := &c.g.Samples[i]
		sample.Reachable = c.at[sample.Object] != unreached
		h := shown[c.at[sample.Object]]
		if h == nil || len(sample.Stack) == 0 {
			continue
		}
		key := siteKey{h, &sample.Stack[0], len(sample.Stack)}
		if _, ok := index[key]; !ok {
			index[key] = len(h.Sites)
			h.Sites = append(h.Sites, snapshot.Site{Stack: sample.Stack})
		}
		site := &h.Sites[index[key]]
		site.Bytes += sample.Bytes
		site.Objects += sample.Objects
		site.Samples++
	}
}

func sortAndTrim(h *snapshot.Holder) {
	slices.SortFunc(h.Children, func(a, b *snapshot.Holder) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes),
			cmp.Compare(b.NativeBytes+b.StackBytes, a.NativeBytes+a.StackBytes), a.Compare(b.Step))
	})
	slices.SortFunc(h.CoHolders, func(a, b snapshot.CoHolder) int {
		return cmp.Or(cmp.Compare(b.Refs, a.Refs), a.Compare(b.Step))
	})
	slices.SortStableFunc(h.Sites, func(a, b snapshot.Site) int { return cmp.Compare(b.Bytes, a.Bytes) })
	h.CoHolders, h.Sites = firstOf(h.CoHolders, maxCoHolders), firstOf(h.Sites, maxSites)
	if h.Shape != nil {
		slices.SortStableFunc(h.Shape.Waiters, func(a, b snapshot.Waiters) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Function, b.Function))
		})
	}
	for _, child := range h.Children {
		sortAndTrim(child)
	}
}

// firstOf returns at most n items, and lets go of the rest.
func firstOf[T any](items []T, n int) []T {
	if len(items) <= n {
		return items
	}
	return slices.Clone(items[:n])
}
