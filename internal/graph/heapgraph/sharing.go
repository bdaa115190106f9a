package heapgraph

import "github.com/leakhunt/leakhunt/internal/base/bigarray"

// A holder stands for many references, so its retained size is not a sum over the
// dominator tree: an object that two elements of a slice share is dominated by
// neither, yet is freed with the slice's elements as a whole. Instead each object
// records which of the holders on its path it would outlive. That starts where a
// second reference reaches a claimed object, and spreads to all that the object
// refers to.

// maxCrossings bounds the memory for a heap in which everything points everywhere.
const maxCrossings = 1 << 20

// A crossing is the references of one route to the objects of one node. Its
// sets are depths on the path to that node.
type crossing struct {
	// bypassed are the holders that these references do not depend on.
	bypassed depthSet
	// inherited are those that they depend on only as far as their source does.
	inherited depthSet
	// refs counts those that make the route a co-holder.
	refs uint32
}

type sharing struct {
	// survives has, for each object, the holders above it that can be cut without
	// freeing it. An object is in changed until its referents know.
	survives  []depthSet
	changed   bitset
	crossings pairTable[crossing] // by route and node
	overflow  crossing
	// aliases has the objects that are collections, with the nodes that point at
	// them without having claimed them.
	isCollection bitset
	aliases      pairTable[struct{}]
}

func newSharing(g *Graph) sharing {
	n := len(g.Class)
	s := sharing{survives: bigarray.Alloc[depthSet](g.job.pool, n, n), changed: newBitset(n), isCollection: newBitset(n)}
	for i := range g.Collections {
		if c := &g.Collections[i]; c.Label == Inside {
			s.isCollection.add(c.In)
		}
	}
	return s
}

func (s *search) crossing(route uint32, n nodeID) *crossing {
	r := &s.routes.values[route]
	if r.crossed == n {
		return &s.crossings.values[r.crossing]
	}
	c := &s.overflow
	if len(s.crossings.keys) < maxCrossings || s.crossings.find(route, uint32(n)) != nil {
		i, added := s.crossings.index(route, uint32(n))
		r.crossed, r.crossing, c = n, i, &s.crossings.values[i]
		if !added {
			return c
		}
	}
	from := nodeID(s.routes.keys[route].a)
	cut := r.through & upTo(s.sharedDepth(r.to, n))
	common := upTo(s.sharedDepth(from, n))
	*c = crossing{bypassed: upTo(s.nodes[n].depth) &^ common &^ cut, inherited: common &^ cut}
	return c
}

// share records a reference to an object that is already claimed.
func (s *search) share(ref reference, poor bool) {
	n := s.at[ref.to]
	c := s.crossing(ref.route, n)
	if c.bypassed&^s.survives[ref.to] != 0 {
		s.survives[ref.to] |= c.bypassed
		s.changed.add(ref.to)
	}
	// A reference that depends on the node itself is a back pointer.
	if poor || c.bypassed>>(s.nodes[n].depth-1) == 0 {
		return
	}
	c.refs++
	if s.isCollection.has(ref.to) {
		s.aliases.index(uint32(ref.to), uint32(s.routes.values[ref.route].to))
	}
}

// spreadSurvival passes on what survives to all that it refers to. An object is
// visited at most once for each holder above it, and only if it is shared.
func (s *search) spreadSurvival(stack []ObjectID) {
	// The first sweeps leave a large collection's members to be met in the order of
	// their ids, which spares a cache miss for each. The last leaves nothing.
	const patientSweeps, fewEdges = 3, 8
	for sweep := 0; sweep <= patientSweeps; sweep++ {
		for start := range s.changed.members() {
			for stack = append(stack, start); len(stack) > 0; {
				from := stack[len(stack)-1]
				stack = stack[:len(stack)-1]
				below := len(stack)
				stack = s.passOn(from, stack)
				if sweep < patientSweeps && len(stack)-below > fewEdges {
					stack = stack[:below]
				}
			}
		}
	}
}

// passOn appends to stack the referents of from that have newly changed.
func (s *search) passOn(from ObjectID, stack []ObjectID) []ObjectID {
	g := s.g
	s.changed.remove(from)
	for e, end := g.FirstEdge[from], g.FirstEdge[from+1]; e < end; e++ {
		if startsBlock(e, end) {
			warm(g.EdgeTo[e:e+warmBlock], s.survives, s.at)
		}
		s.poll()
		to := g.EdgeTo[e]
		gained := s.survives[from] &^ s.survives[to]
		if gained == 0 {
			continue
		}
		gained &= s.crossing(s.route(s.at[from], s.label(g.Class[from], e)), s.at[to]).inherited
		if gained == 0 {
			continue
		}
		s.survives[to] |= gained
		// A changed object is on the stack or, if it lies ahead, will get there.
		if !s.changed.has(to) {
			s.changed.add(to)
			stack = append(stack, to)
		}
	}
	return stack
}
