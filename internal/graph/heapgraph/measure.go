package heapgraph

import (
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A tally is the figures of one node. See [snapshot.Holder].
type tally struct {
	refs, objects, shallow int64
	bytes, native, stack   int64
	// surviving is the part of bytes that cutting the node would not free.
	surviving int64
	// class is the main class pointed at, plus one.
	class       ClassID
	stepsInside uint8
	shape       *snapshot.Shape
	row         *snapshot.FieldUsage
}

type usage struct{ objects, bytes int64 }

// A census is the measured tree.
type census struct {
	*search
	tallies        []tally          // by node
	usage          pairTable[usage] // by node and class
	allocatedBytes int64
}

func measure(s *search) *census {
	c := &census{search: s}
	shapes := s.shapes() // first, because it may add nodes
	c.tallies = make([]tally, len(s.nodes))
	for n, shape := range shapes {
		c.tallies[n].shape = shape
	}
	c.countObjects()
	c.sumSizes()
	c.countRefs()
	c.chooseTypes()
	return c
}

// countObjects is the one pass over all objects.
func (c *census) countObjects() {
	var surviving pairTable[int64] // by node and depthSet
	// Neighbours mostly count under the same entries.
	var last, lastSet pair
	var u *usage
	var survived *int64
	for o, n := range c.at {
		halt.Poll(c.g.job.ctx, o)
		class, size := c.g.Class[o], c.g.size(ObjectID(o))
		if key := (pair{uint32(n), uint32(class)}); u == nil || key != last {
			u, last = c.usage.at(key.a, key.b), key
		}
		u.objects++
		u.bytes += size
		if set := c.survives[o]; set != 0 && c.g.Classes[class].Space == SpaceHeap {
			if key := (pair{uint32(n), uint32(set)}); survived == nil || key != lastSet {
				survived, lastSet = surviving.at(key.a, key.b), key
			}
			*survived += size
		}
	}
	bigarray.Discard(c.survives)
	for i, key := range surviving.keys {
		shallowest := uint8(bits.TrailingZeros32(key.b))
		for n := nodeID(key.a); c.nodes[n].depth > shallowest; n = c.nodes[n].parent {
			if key.b>>(c.nodes[n].depth-1)&1 != 0 {
				c.tallies[n].surviving += surviving.values[i]
			}
		}
	}
}

func (c *census) sumSizes() {
	for i, key := range c.usage.keys {
		t, u := &c.tallies[key.a], c.usage.values[i]
		switch c.g.Classes[key.b].Space {
		case SpaceHeap:
			t.objects += u.objects
			t.shallow += u.bytes
			t.bytes += u.bytes
			c.allocatedBytes += u.bytes
		case SpaceStack:
			t.stack += u.bytes
		case SpaceNative:
			t.native += u.bytes
		}
	}
	for n := nodeID(len(c.nodes) - 1); n > top; n-- {
		t, parent := &c.tallies[n], &c.tallies[c.nodes[n].parent]
		parent.bytes += t.bytes
		parent.native += t.native
		parent.stack += t.stack
	}
}

// countRefs counts references. A struct or array that lies inline has none of
// its own, so it takes the count of its most common pointer.
func (c *census) countRefs() {
	inline := make([]int64, len(c.nodes))
	for _, r := range c.routes.values {
		if r.through == 0 {
			continue
		}
		c.tallies[r.to].refs += int64(r.edges)
		instances := int64(r.edges)
		for n, above := r.to, r.through; bits.OnesCount32(uint32(above)) > 1; {
			if c.step(n).IsMember() {
				instances = int64(r.sources)
			}
			n = c.nodes[n].parent
			above &= upTo(c.nodes[n].depth)
			inline[n] = max(inline[n], instances)
		}
	}
	for n := top + 1; int(n) < len(c.nodes); n++ {
		t := &c.tallies[n]
		if t.refs > 0 {
			continue
		}
		t.refs = max(1, inline[n])
		if t.shape != nil {
			t.refs = max(t.refs, t.shape.Count)
		}
		if in := c.tallies[c.nodes[n].parent].shape; in != nil && c.step(n).IsMember() && in.Kind != snapshot.ShapeBytes {
			t.refs = max(t.refs, in.Length)
		}
	}
}

func (c *census) chooseTypes() {
	most := make([]int64, len(c.nodes))
	for i, key := range c.targets.keys {
		if t, bytes := &c.tallies[key.a], c.targets.values[i]; t.class == 0 || bytes > most[key.a] {
			t.class, most[key.a] = ClassID(key.b)+1, bytes
		}
	}
}

func (c *census) typeName(n nodeID) string {
	if class := c.tallies[n].class; class != 0 {
		return c.g.Classes[class-1].Name
	}
	return ""
}
