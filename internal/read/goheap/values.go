package goheap

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/goheap/decode"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// An opened heap has what Options.Visitor needs to see values. It is zero if none were asked for.
type opened struct {
	memory  *decode.Memory
	decoder *decode.Decoder
	caveat  string
}

// prepareVisit runs right after the pause. It adds what the visit will take to w.
func (h *Heap) prepareVisit(ctx context.Context, frozen bool, w *work) {
	if h.options.Visitor.Visit == nil {
		return
	}
	// The visitor needs the graph whole, and each object's view, holder and number of owners.
	const slotBytes = 4 + 8 + 1
	w.frugal, w.visitBytes = false, slotBytes*w.Slots
	if !h.options.Visitor.WantsValues {
		return
	}
	h.opened.memory = decode.NewMemory(h.copied)
	if frozen {
		return
	}
	withCopy := *w
	if withCopy.visitBytes += h.opened.memory.KeepBytes(); h.options.checkRoom(withCopy) != nil {
		h.opened.caveat = "There was no room for a copy of the values, so they are read from the running process, " +
			"which may have changed or freed them."
		return
	}
	*w = withCopy
	h.opened.memory.Keep(ctx, &h.pool)
}

// keepTypes runs after the walk.
func (h *Heap) keepTypes(set *objects.Set) {
	if h.opened.memory != nil {
		h.opened.decoder = decode.New(set, h.opened.memory)
	}
}

// Visit shows the heap and its summary to Options.Visitor, if there is one.
func (h *Heap) Visit(ctx context.Context, s *snapshot.Snapshot) (err error) {
	if h.options.Visitor.Visit == nil {
		return nil
	}
	defer catch(&err)
	heap := &contents.Heap{Graph: h.Graph, Address: h.Address, Caveat: h.opened.caveat}
	if d := h.opened.decoder; d != nil {
		heap.Source, d.Heap = d, heap
	}
	return h.options.Visitor.Visit(ctx, s, heap)
}
