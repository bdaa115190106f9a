package heapgraph

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A shapeSum adds up the collections of one form at one node.
type shapeSum struct {
	count, length, capacity, consumed int64
	// Unlike the longest, the one with the lowest Front stays the same among many
	// that take turns to grow.
	longest, lowest *Collection
}

// representative returns the one collection whose Front and Back are reported for
// all of them: the longest if it has most of the members, and else a fixed one.
func (sum *shapeSum) representative() *Collection {
	if 2*sum.longest.Length > sum.length || sum.lowest == nil {
		return sum.longest
	}
	return sum.lowest
}

// shapes returns the shape of each node, or nil.
func (s *search) shapes() []*snapshot.Shape {
	aliases := newAliasIndex(s.aliases.keys, len(s.at))
	sums := s.sumCollections(aliases)
	shapes := make([]*snapshot.Shape, len(s.nodes))
	// Where a field holds several forms, the one with the most members is shown.
	order := make([]int, len(sums.keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sums.values[b].length, sums.values[a].length) })
	for _, i := range order {
		n, form, sum := sums.keys[i].a, s.g.Forms[sums.keys[i].b], sums.values[i]
		if shapes[n] == nil {
			shapes[n] = &snapshot.Shape{
				Kind: form.Kind, Key: form.Key, Element: form.Element, Unlimited: form.Unlimited, Limited: form.Limited,
				Front: sum.representative().Front, Back: sum.representative().Back,
			}
			if form.SlotBytes > 0 {
				s.slotBytes[nodeID(n)] = form.SlotBytes
			}
		}
		if shape := shapes[n]; shape.Kind == form.Kind {
			shape.Count += sum.count
			shape.Length += sum.length
			shape.Capacity += sum.capacity
			shape.Consumed += sum.consumed
			if shape.Count > 1 {
				shape.Longest = max(shape.Longest, sum.longest.Length)
			}
		}
	}
	s.addChains(shapes)
	for _, wait := range s.g.Waits {
		addWaiters(shapes, s.at[wait.Channel], wait.Waiters)
		for _, alias := range aliases.of(wait.Channel) {
			addWaiters(shapes, nodeID(alias.b), wait.Waiters)
		}
	}
	return shapes
}

func (s *search) sumCollections(aliases aliasIndex) *pairTable[shapeSum] {
	var sums pairTable[shapeSum] // by node and form
	add := func(n nodeID, c *Collection) {
		sum := sums.at(uint32(n), uint32(c.Form))
		sum.count++
		sum.length += c.Length
		sum.capacity += c.Capacity
		sum.consumed += int64(c.Consumed)
		if sum.longest == nil || c.Length > sum.longest.Length {
			sum.longest = c
		}
		if c.Front != 0 && (sum.lowest == nil || c.Front < sum.lowest.Front) {
			sum.lowest = c
		}
	}
	for i := range s.g.Collections {
		s.poll()
		c := &s.g.Collections[i]
		n := s.nodeOf(c)
		if n == unreached {
			continue
		}
		if add(n, c); c.Label == Inside {
			for _, alias := range aliases.of(c.In) {
				add(nodeID(alias.b), c)
			}
		}
	}
	return &sums
}

func (s *search) nodeOf(c *Collection) nodeID {
	n := s.at[c.In]
	if n == unreached || c.Label == Inside {
		return n
	}
	route := s.route(n, c.Label)
	return s.routes.values[route].to
}

// addChains gives a list's shape to the nodes that the reader gave none.
func (s *search) addChains(shapes []*snapshot.Shape) {
	fromChain := make(map[nodeID]bool)
	for i, key := range s.chains.keys {
		n, c := nodeID(key.a), s.chains.values[i]
		if shapes[n] != nil && (!fromChain[n] || shapes[n].Length >= c.length) {
			continue
		}
		fromChain[n] = true
		shapes[n] = &snapshot.Shape{Kind: snapshot.ShapeList, Element: s.g.Classes[key.b].Name, Count: c.count, Length: c.length}
		if c.count > 1 {
			shapes[n].Longest = c.longest
		}
		// A list that was reached through a map or a slice was entered at an
		// arbitrary link, so its ends are not known.
		if s.g.Identify != nil && !s.step(n).IsMember() {
			shapes[n].Front, shapes[n].Back = s.g.Identify(c.front), s.g.Identify(c.back)
		}
	}
}

func addWaiters(shapes []*snapshot.Shape, n nodeID, w snapshot.Waiters) {
	if shapes[n] == nil {
		shapes[n] = &snapshot.Shape{Kind: snapshot.ShapeChannel}
	}
	shapes[n].AddWaiters(w)
}

// An aliasIndex finds the further nodes that point at a collection.
type aliasIndex struct {
	pairs   []pair // of object and node, sorted
	aliased bitset
}

func newAliasIndex(pairs []pair, objects int) aliasIndex {
	index := aliasIndex{slices.Clone(pairs), newBitset(objects)}
	slices.SortFunc(index.pairs, func(x, y pair) int { return cmp.Or(cmp.Compare(x.a, y.a), cmp.Compare(x.b, y.b)) })
	for _, p := range pairs {
		index.aliased.add(ObjectID(p.a))
	}
	return index
}

func (x aliasIndex) of(o ObjectID) []pair {
	if !x.aliased.has(o) {
		return nil
	}
	first, _ := slices.BinarySearchFunc(x.pairs, uint32(o), func(p pair, o uint32) int { return cmp.Compare(p.a, o) })
	end := first
	for end < len(x.pairs) && x.pairs[end].a == uint32(o) {
		end++
	}
	return x.pairs[first:end]
}
