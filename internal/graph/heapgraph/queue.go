package heapgraph

import "github.com/leakhunt/leakhunt/internal/base/bigarray"

// A queue holds the objects whose edges are still to be followed.
//
// A map yields its values in no order, so that visiting each one would miss the
// cache. But among the objects of one holder the order means nothing, so the queue
// sorts every long run of them.
type queue struct {
	objects []ObjectID
	// done is how many have been taken.
	done int
	// The objects from runStart on are at runNode, and not yet sorted.
	runStart int
	runNode  nodeID
	// scratch is empty between sorts.
	scratch bitset
}

func newQueue(g *Graph) queue {
	return queue{objects: bigarray.Alloc[ObjectID](g.job.pool, 0, len(g.Class)), scratch: newBitset(len(g.Class))}
}

func (q *queue) push(o ObjectID, n nodeID) {
	if n != q.runNode {
		q.endRun()
		q.runNode = n
	}
	q.objects = append(q.objects, o)
}

func (q *queue) pop() ObjectID {
	if q.done == q.runStart {
		q.endRun()
	}
	q.done++
	return q.objects[q.done-1]
}

func (q *queue) endRun() {
	// A shorter run stays in the cache anyway.
	const minRun = 1 << 12
	if run := q.objects[q.runStart:]; len(run) >= minRun && scattered(run) {
		q.sort(run)
	}
	q.runStart = len(q.objects)
}

// sort takes time for each object and for each word of the bitset, so it leaves a
// run alone that is tiny beside the heap.
func (q *queue) sort(run []ObjectID) {
	const maxWordsPerObject = 16
	if len(q.scratch) > maxWordsPerObject*len(run) {
		return
	}
	for _, o := range run {
		q.scratch.add(o)
	}
	run = run[:0]
	for o := range q.scratch.members() {
		run = append(run, o)
	}
	clear(q.scratch)
}
