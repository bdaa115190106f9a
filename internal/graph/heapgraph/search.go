package heapgraph

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A labelKind is what the search needs to know of a label.
type labelKind uint8

const (
	noSteps    labelKind = 1 << iota
	fieldsOnly           // it may be a link of a chain
	takenLast
	weak
	linking // somewhere in the graph it is a link
)

// noObject is the source of a root's reference.
const noObject = ^ObjectID(0)

// A reference is an edge or a root, on its way along a route.
type reference struct {
	from, to ObjectID
	route    uint32
	// uncounted is [Root.Uncounted].
	uncounted bool
}

// A chain sums the linked structures at one node.
type chain struct {
	count, length, longest int64
	front, back            ObjectID // of the longest
}

// A search gives every reachable object to one node of the tree, breadth first.
type search struct {
	*tree
	g      *Graph
	kinds  []labelKind
	family []ClassID // by class
	// outlines says, by class, what edges its objects can have.
	outlines []outline
	at       []nodeID // by object
	queue    queue
	// inside are the objects of the container or chain that is being claimed.
	inside []ObjectID
	// polls counts the edges looked at.
	polls uint64
	// postponed are the Last references, and late is set once their turn comes.
	postponed []reference
	late      bool
	// weak are those of them that wait until no other is left.
	weak []reference

	targets pairTable[int64] // bytes pointed at, by node and class
	chains  pairTable[chain] // by node and class
	// slotBytes has [Form.SlotBytes] for the nodes of maps.
	slotBytes map[nodeID]int64
	sharing
}

func searchPaths(g *Graph) *search {
	s := &search{
		tree: newTree(g.Labels), g: g, kinds: labelKinds(g.Labels),
		family: families(g.Classes), at: bigarray.Alloc[nodeID](g.job.pool, len(g.Class), len(g.Class)),
		queue: newQueue(g), sharing: newSharing(g), slotBytes: map[nodeID]int64{},
	}
	s.findOutlines()
	roots := slices.Clone(g.Roots)
	slices.SortStableFunc(roots, func(a, b Root) int { return cmp.Compare(a.Rank, b.Rank) })
	for i, root := range roots {
		ref := reference{noObject, root.Object, s.route(top, root.Label), root.Uncounted}
		if s.kinds[root.Label]&takenLast != 0 {
			s.postponed = bigarray.Append(g.job.pool, s.postponed, ref)
		} else {
			s.follow(ref, false)
		}
		if i+1 == len(roots) || roots[i+1].Rank != root.Rank {
			s.drain()
		}
	}
	s.late = true
	for i := 0; i < len(s.postponed) || len(s.weak) > 0; {
		for end := len(s.postponed); i < end; i++ {
			s.follow(s.postponed[i], true)
		}
		if s.drain(); i == len(s.postponed) {
			for _, ref := range s.weak {
				s.postponed = bigarray.Append(g.job.pool, s.postponed, ref)
			}
			s.weak = nil
		}
	}
	bigarray.Discard(s.queue.objects)
	bigarray.Discard(s.inside[:cap(s.inside)])
	bigarray.Discard(s.postponed)
	s.spreadSurvival(s.queue.objects[:0])
	s.queue, s.inside, s.postponed = queue{}, nil, nil
	return s
}

func labelKinds(labels []Label) []labelKind {
	kinds := make([]labelKind, len(labels))
	for i, label := range labels {
		if len(label.Steps) == 0 {
			kinds[i] = noSteps
		} else if !slices.ContainsFunc(label.Steps, func(s snapshot.Step) bool { return s.Kind != snapshot.StepField }) {
			kinds[i] = fieldsOnly
		}
		if label.Last {
			kinds[i] |= takenLast
		}
		if label.Weak {
			kinds[i] |= weak
		}
	}
	return kinds
}

// An outline says which edges the objects of a class have at most, and so how
// much work it is to claim one.
type outline uint8

const (
	noEdges     outline = iota
	onlyOutward         // all its edges lead to other holders
	hasInsides          // some may lead on within a container or a chain
)

// findOutlines looks at all edges in the order in which they lie, which is quick.
// The search meets objects in no order, and is then spared most looks at their edges.
func (s *search) findOutlines() {
	g := s.g
	s.outlines = make([]outline, len(g.Classes))
	for o, class := range g.Class {
		for e, end := g.FirstEdge[o], g.FirstEdge[o+1]; e < end; e++ {
			halt.Poll(g.job.ctx, e)
			kind, found := &s.kinds[g.EdgeLabel[e]], onlyOutward
			mayLink := *kind&fieldsOnly != 0 && g.Classes[class].Record
			if mayLink && *kind&linking == 0 && g.Class[g.EdgeTo[e]] == class {
				*kind |= linking
			}
			if *kind&(noSteps|linking) != 0 {
				found = hasInsides
			}
			s.outlines[class] = max(s.outlines[class], found)
		}
	}
}

// label returns the label of an edge from an object of the given class, which
// for a link of a chain is Inside.
func (s *search) label(class ClassID, edge uint32) LabelID {
	g := s.g
	label := g.EdgeLabel[edge]
	kind := s.kinds[label]
	if kind&noSteps != 0 || kind&linking != 0 && g.Classes[class].Record && g.Class[g.EdgeTo[edge]] == class {
		return Inside
	}
	return label
}

// drain expands the queue to its end.
func (s *search) drain() {
	g := s.g
	for q := &s.queue; q.done < len(q.objects); {
		from := q.pop()
		if q.done%warmBlock == 0 {
			warmAhead(g, q.objects[q.done:], s.at)
		}
		for e, end := g.FirstEdge[from], g.FirstEdge[from+1]; e < end; e++ {
			if startsBlock(e, end) {
				warm(g.EdgeTo[e:e+warmBlock], s.at, g.Class)
			}
			to, label := g.EdgeTo[e], s.label(g.Class[from], e)
			if label == Inside && s.at[to] == s.at[from] {
				s.poll()
				continue
			}
			ref := reference{from: from, to: to, route: s.route(s.at[from], label)}
			switch kind := s.kinds[g.EdgeLabel[e]]; {
			case kind&takenLast == 0 || s.at[to] != unreached:
				s.follow(ref, kind&takenLast != 0 || s.late)
			case kind&weak != 0:
				s.weak = append(s.weak, ref)
			default:
				s.postponed = bigarray.Append(g.job.pool, s.postponed, ref)
			}
		}
	}
}

// follow counts a reference, and claims its target if nothing else has. poor is
// set for a Last reference, and for all that are followed after those: they
// make no co-holder.
func (s *search) follow(ref reference, poor bool) {
	s.poll()
	r := &s.routes.values[ref.route]
	if r.edges == 0 || r.lastSource != ref.from {
		r.sources++
		r.lastSource = ref.from
	}
	if !ref.uncounted {
		r.edges++
	}
	claimed := s.at[ref.to] != unreached
	if r.through != 0 && (!claimed || r.lastClass == 0) {
		if class := s.family[s.g.Class[ref.to]]; r.lastClass != class+1 {
			r.lastClass = class + 1
			r.targets, _ = s.targets.index(uint32(r.to), uint32(class))
		}
		if !claimed {
			s.targets.values[r.targets] += s.g.heapSize(ref.to)
		}
	}
	if claimed {
		s.share(ref, poor)
		return
	}
	if r.folded != unreached {
		s.nodes[r.folded].recursive = true
	}
	s.claim(ref.to, r.to)
}

// claim gives n an object, together with all that its Inside edges and chain
// links lead to, so that no second referrer can split a container or a list.
func (s *search) claim(first ObjectID, n nodeID) {
	g := s.g
	var links int64
	var front, back ObjectID
	s.at[first] = n
	switch s.outlines[g.Class[first]] {
	case noEdges:
		return
	case onlyOutward:
		s.queue.push(first, n)
		return
	}
	s.inside = append(s.inside[:0], first)
	for i := 0; i < len(s.inside); {
		from := s.inside[i]
		if i++; 2*i >= len(s.inside) { // keeps the list short along a chain of any length
			s.inside, i = s.inside[:copy(s.inside, s.inside[i:])], 0
		}
		leadsOut := false
		for e, end := g.FirstEdge[from], g.FirstEdge[from+1]; e < end; e++ {
			s.poll()
			to, kind := g.EdgeTo[e], s.kinds[g.EdgeLabel[e]]
			if kind&takenLast != 0 || s.label(g.Class[from], e) != Inside {
				leadsOut = true
				continue
			}
			if s.at[to] != unreached {
				leadsOut = leadsOut || s.at[to] != n
				continue
			}
			s.at[to] = n
			s.inside = bigarray.Append(g.job.pool, s.inside, to)
			if kind&linking != 0 {
				if links++; links == 1 {
					front = from
				}
				back = to
			} else if g.Classes[g.Class[from]].Space != SpaceHeap {
				// A variable's type says less than what it points at.
				*s.targets.at(uint32(n), uint32(s.family[g.Class[to]])) += g.heapSize(to)
			}
		}
		if leadsOut {
			s.queue.push(from, n)
		}
	}
	if links > 0 {
		c := s.chains.at(uint32(n), uint32(g.Class[front]))
		c.count++
		c.length += links + 1
		if links+1 > c.longest {
			c.longest, c.front, c.back = links+1, front, back
		}
	}
}

// poll counts one step, and now and then looks whether the search was cancelled.
func (s *search) poll() {
	s.polls++
	halt.Poll(s.g.job.ctx, s.polls)
}
