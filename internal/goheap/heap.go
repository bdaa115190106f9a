package goheap

import (
	"iter"
	"slices"
	"sort"
)

// A heap finds objects by address. Every slot has an id, in the order of addresses.
type heap struct {
	spans []span
	// arenas has the pages from firstArena on.
	arenas     []*arena
	firstArena uint64
	// order lists the spans by address, and slots counts theirs. See number.
	order []*span
	slots uint64
}

type arena [arenaBytes / pageBytes]page

// A page is zero, or else twice the number of its span, counted from one. One
// more says that the span has no pointers, which spares a look at it.
type page uint32

func (p page) isPlain() bool { return p&1 != 0 }

func (h *heap) pageAt(addr uint64) page {
	if a := addr/arenaBytes - h.firstArena; a < uint64(len(h.arenas)) && h.arenas[a] != nil {
		return h.arenas[a][addr%arenaBytes/pageBytes]
	}
	return 0
}

func (h *heap) spanOf(p page) *span { return &h.spans[p/2-1] }

func (h *heap) spanAt(addr uint64) *span {
	if p := h.pageAt(addr); p != 0 {
		return h.spanOf(p)
	}
	return nil
}

// find returns the slot that addr points into, or a nil span.
func (h *heap) find(addr uint64) (*span, uint32) { return h.findIn(h.pageAt(addr), addr) }

func (h *heap) findIn(p page, addr uint64) (*span, uint32) {
	if p != 0 {
		s := h.spanOf(p)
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
				h.arenas = slices.Insert(h.arenas, 0, make([]*arena, h.firstArena-a)...)
				h.firstArena = a
			}
			for a-h.firstArena >= uint64(len(h.arenas)) {
				h.arenas = append(h.arenas, nil)
			}
			if h.arenas[a-h.firstArena] == nil {
				h.arenas[a-h.firstArena] = new(arena)
			}
		}
	}
}

// enter gives the span with an index its pages.
func (h *heap) enter(index int) {
	s, p := &h.spans[index], 2*page(index+1)
	if s.noscan {
		p++
	}
	h.setPages(s, p)
}

func (h *heap) setPages(s *span, value page) {
	for addr := s.start; addr < s.start+s.bytes(); addr += pageBytes {
		p := &h.arenas[addr/arenaBytes-h.firstArena][addr%arenaBytes/pageBytes]
		if old := *p; old != 0 && value != 0 {
			h.setPages(h.spanOf(old), 0) // its pages have been used again
		}
		*p = value
	}
}

// adopt makes spans the whole heap, without copying them.
func (h *heap) adopt(spans []span) {
	h.spans = spans
	for i := range spans {
		if spans[i].state == spanInUse {
			h.enter(i)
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
			h.enter(len(h.spans) - 1)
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
		var last page
		for _, arena := range h.arenas {
			if arena == nil {
				continue
			}
			for _, p := range arena {
				if p != 0 && p != last && !yield(h.spanOf(p)) {
					return
				}
				last = p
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
