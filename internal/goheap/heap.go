package goheap

import (
	"iter"
	"slices"
	"sort"
)

// A heap finds objects by address. Every slot has an id, in the order of addresses.
type heap struct {
	spans []span
	// arenas gives, for each page from firstArena on, one more than its span's index.
	arenas     []*[arenaBytes / pageBytes]uint32
	firstArena uint64
	// order lists the spans by address, and slots counts theirs. See number.
	order []*span
	slots uint64
}

func (h *heap) spanAt(addr uint64) *span {
	if a := addr/arenaBytes - h.firstArena; a < uint64(len(h.arenas)) && h.arenas[a] != nil {
		if i := h.arenas[a][addr%arenaBytes/pageBytes]; i != 0 {
			return &h.spans[i-1]
		}
	}
	return nil
}

// find returns the slot that addr points into, or a nil span.
func (h *heap) find(addr uint64) (*span, uint32) {
	if s := h.spanAt(addr); s != nil {
		if slot := uint32((addr - s.start) * uint64(s.divider) >> 32); slot < s.slots {
			return s, slot
		}
	}
	return nil, 0
}

// inArena reports whether addr is the Go runtime's, as a stack is.
func (h *heap) inArena(addr uint64) bool {
	a := addr/arenaBytes - h.firstArena
	return a < uint64(len(h.arenas)) && h.arenas[a] != nil
}

// bytes returns part of the copy, or nil.
func (h *heap) bytes(addr, size uint64) []byte {
	if s := h.spanAt(addr); s != nil && size <= uint64(len(s.data)) && addr-s.start <= uint64(len(s.data))-size {
		return s.data[addr-s.start:][:size]
	}
	return nil
}

// cover makes room in the page table for more arenas.
func (h *heap) cover(arenas rangeSet) {
	for _, r := range arenas {
		for a := r.Start / arenaBytes; a < r.End/arenaBytes; a++ {
			if len(h.arenas) == 0 {
				h.firstArena = a
			}
			if a < h.firstArena {
				h.arenas = slices.Insert(h.arenas, 0, make([]*[arenaBytes / pageBytes]uint32, h.firstArena-a)...)
				h.firstArena = a
			}
			for a-h.firstArena >= uint64(len(h.arenas)) {
				h.arenas = append(h.arenas, nil)
			}
			if h.arenas[a-h.firstArena] == nil {
				h.arenas[a-h.firstArena] = new([arenaBytes / pageBytes]uint32)
			}
		}
	}
}

func (h *heap) setPages(s *span, value uint32) {
	for addr := s.start; addr < s.start+s.bytes(); addr += pageBytes {
		page := &h.arenas[addr/arenaBytes-h.firstArena][addr%arenaBytes/pageBytes]
		if old := *page; old != 0 && value != 0 {
			h.setPages(&h.spans[old-1], 0) // its pages have been used again
		}
		*page = value
	}
}

// adopt makes spans the whole heap, without copying them.
func (h *heap) adopt(spans []span) {
	h.spans = spans
	for i := range spans {
		if spans[i].state == spanInUse {
			h.setPages(&spans[i], uint32(i+1))
		}
	}
}

// update adds the spans that are new or have been allocated from, and returns
// their size. Spans that have gone stay: the copy may still point at them.
func (h *heap) update(spans []span) (changedBytes uint64) {
	for i := range spans {
		s := &spans[i]
		if s.state != spanInUse {
			continue
		}
		old := h.spanAt(s.start)
		if old == nil || old.start != s.start || old.pages != s.pages || old.slotBytes != s.slotBytes || old.noscan != s.noscan || old.largeType != s.largeType {
			h.spans = append(h.spans, *s)
			h.setPages(s, uint32(len(h.spans)))
			changedBytes += s.bytes()
			continue
		}
		data := old.data
		if s.allocated > old.allocated || s.freeIndex > old.freeIndex {
			data = nil
			changedBytes += uint64(max(s.allocated, old.allocated+1)-old.allocated) * s.slotBytes
		}
		*old = *s
		old.data = data
	}
	return changedBytes
}

// all yields the spans by address.
func (h *heap) all() iter.Seq[*span] {
	return func(yield func(*span) bool) {
		var last uint32
		for _, arena := range h.arenas {
			if arena == nil {
				continue
			}
			for _, i := range arena {
				if i != 0 && i != last && !yield(&h.spans[i-1]) {
					return
				}
				last = i
			}
		}
	}
}

// number gives out the ids, once the spans are final.
func (h *heap) number() {
	h.order = slices.AppendSeq(make([]*span, 0, len(h.spans)), h.all())
	for _, s := range h.order {
		s.first = uint32(h.slots)
		h.slots += uint64(s.slots)
	}
}

// address returns where the object with an id lies.
func (h *heap) address(id uint32) uint64 {
	s := h.order[sort.Search(len(h.order), func(i int) bool { return h.order[i].first > id })-1]
	return s.object(id - s.first)
}
