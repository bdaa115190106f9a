package goheap

import (
	"context"
	"fmt"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/graph/members"
	"github.com/leakhunt/leakhunt/internal/read/goheap/decode"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// An opened heap can show its values.
type opened struct {
	contents.Heap
	memory *decode.Memory
}

// prepareVisit runs right after the pause. It adds what the visit will take to w.
func (h *Heap) prepareVisit(ctx context.Context, frozen bool, w *work) {
	h.opened.memory = decode.NewMemory(h.copied)
	if h.options.Visitor.Visit == nil {
		return
	}
	// The visitor needs the graph whole, and each object's holder and number of owners.
	const slotBytes = 8 + 1
	w.frugal, w.visitBytes = false, slotBytes*w.Slots
	if !h.options.Visitor.WantsValues || frozen {
		return
	}
	withCopy := *w
	if withCopy.visitBytes += h.opened.memory.KeepBytes(); h.options.checkRoom(withCopy) != nil {
		h.opened.Caveat = "There was no room for a copy of the values, so they are read from the running process, " +
			"which may have changed or freed them."
		return
	}
	*w = withCopy
	h.opened.memory.Keep(ctx, &h.pool)
}

// open runs once there is a graph. nodes are those that the set had, if the visitor wants values.
func (h *Heap) open(set *objects.Set, nodes []*objects.Node) {
	heap := &h.opened.Heap
	heap.Graph, heap.Address = h.Graph, h.Address
	heap.Source = decode.New(heap, set, nodes, h.opened.memory)
	examine := members.Examiner(heap, h.copied.Time)
	h.Graph.Examine = func(pile heapgraph.Pile) {
		// The process has run on since the pause, and may have put anything in a member's place.
		defer func() {
			if cause := recover(); cause != nil {
				h.notes = append(h.notes, snapshot.Note{Code: "members-unread", Message: fmt.Sprintf(
					"the members of %s could not be examined: %v; report this as a bug in leakhunt", pile.Row.Step, cause)})
			}
		}()
		examine(pile)
	}
}

// Visit shows the heap and its summary to Options.Visitor, if there is one.
func (h *Heap) Visit(ctx context.Context, s *snapshot.Snapshot) (err error) {
	if h.options.Visitor.Visit == nil {
		return nil
	}
	defer catch(&err)
	heap := h.opened.Heap
	if !h.options.Visitor.WantsValues {
		heap.Source = nil
	}
	return h.options.Visitor.Visit(ctx, s, &heap)
}
