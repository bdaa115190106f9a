package spans

import (
	"iter"
	"slices"
	"sort"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// A Heap finds objects by address. Every slot has an id, in the order of addresses.
type Heap struct {
	Spans []Span
	// arenas has the pages from firstArena on.
	arenas     []*arena
	firstArena uint64
	// Order lists the spans by address, and Slots counts theirs. See Number.
	Order []*Span
	Slots uint64
}

type arena [ArenaBytes / PageBytes]Page

// A Page is zero outside any span. Otherwise its upper bits are the span's
// index plus one, and its lowest bit is set if the span has no pointers, which
// saves loading the span.
type Page uint32

// IsPlain reports whether the page's objects have no pointers.
func (p Page) IsPlain() bool { return p&1 != 0 }

// PageAt returns the page that holds addr, or zero.
func (h *Heap) PageAt(addr uint64) Page {
	if a := addr/ArenaBytes - h.firstArena; a < uint64(len(h.arenas)) && h.arenas[a] != nil {
		return h.arenas[a][addr%ArenaBytes/PageBytes]
	}
	return 0
}

// SpanOf returns the span of a page that is not zero.
func (h *Heap) SpanOf(p Page) *Span { return &h.Spans[p/2-1] }

// SpanAt returns the span that holds addr, or nil.
func (h *Heap) SpanAt(addr uint64) *Span {
	if p := h.PageAt(addr); p != 0 {
		return h.SpanOf(p)
	}
	return nil
}

// Find returns the slot that addr points into, or a nil span.
func (h *Heap) Find(addr uint64) (*Span, uint32) { return h.FindIn(h.PageAt(addr), addr) }

// FindIn is Find for an address whose page is known.
func (h *Heap) FindIn(p Page, addr uint64) (*Span, uint32) {
	if p != 0 {
		s := h.SpanOf(p)
		if slot := s.slotAt(addr); slot < s.Slots {
			return s, slot
		}
	}
	return nil, 0
}

// InArena reports whether addr is the Go runtime's, as a stack is.
func (h *Heap) InArena(addr uint64) bool {
	a := addr/ArenaBytes - h.firstArena
	return a < uint64(len(h.arenas)) && h.arenas[a] != nil
}

// Bytes returns part of the copy, or nil if it is not all there.
func (h *Heap) Bytes(addr, size uint64) []byte {
	if s := h.SpanAt(addr); s != nil {
		if data := s.from(addr); size <= uint64(len(data)) {
			return data[:size]
		}
	}
	return nil
}

// Cover makes room in the page table for more arenas.
func (h *Heap) Cover(arenas mem.RangeSet) {
	for _, r := range arenas {
		for a := r.Start / ArenaBytes; a < r.End/ArenaBytes; a++ {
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

// enter points the page table at the span with this index.
func (h *Heap) enter(index int) {
	s, p := &h.Spans[index], 2*Page(index+1)
	if s.Noscan {
		p++
	}
	h.setPages(s, p)
}

func (h *Heap) setPages(s *Span, value Page) {
	for addr := s.Start; addr < s.Start+s.Bytes(); addr += PageBytes {
		p := &h.arenas[addr/ArenaBytes-h.firstArena][addr%ArenaBytes/PageBytes]
		if old := *p; old != 0 && value != 0 {
			h.setPages(h.SpanOf(old), 0) // its pages have been used again
		}
		*p = value
	}
}

// Adopt makes spans the whole heap, without copying them.
func (h *Heap) Adopt(spans []Span) {
	h.Spans = spans
	for i := range spans {
		if spans[i].State == InUse {
			h.enter(i)
		}
	}
}

// Update adds the spans that are new or have been allocated from, and returns
// their size. Spans that have gone stay: the copy may still point at them.
func (h *Heap) Update(spans []Span) (changedBytes uint64) {
	for i := range spans {
		s := &spans[i]
		if s.State != InUse {
			continue
		}
		old := h.SpanAt(s.Start)
		if old == nil || old.Start != s.Start || old.pages != s.pages || old.SlotBytes != s.SlotBytes ||
			old.Noscan != s.Noscan || old.largeType != s.largeType {
			h.Spans = append(h.Spans, *s)
			h.enter(len(h.Spans) - 1)
			changedBytes += s.Bytes()
			continue
		}
		data, kept := old.Data, old.kept
		if s.Allocated > old.Allocated || s.FreeIndex > old.FreeIndex {
			data, kept = nil, 0
			changedBytes += uint64(max(s.Allocated, old.Allocated+1)-old.Allocated) * s.SlotBytes
		}
		*old = *s
		old.Data, old.kept = data, kept
	}
	return changedBytes
}

// All yields the spans by address.
func (h *Heap) All() iter.Seq[*Span] {
	return func(yield func(*Span) bool) {
		var last Page
		for _, arena := range h.arenas {
			if arena == nil {
				continue
			}
			for _, p := range arena {
				if p != 0 && p != last && !yield(h.SpanOf(p)) {
					return
				}
				last = p
			}
		}
	}
}

// Number gives out the ids, once the spans are final.
func (h *Heap) Number() {
	h.Order = slices.AppendSeq(make([]*Span, 0, len(h.Spans)), h.All())
	for _, s := range h.Order {
		s.First = uint32(h.Slots)
		h.Slots += uint64(s.Slots)
	}
}

// Address returns where the object with an id lies.
func (h *Heap) Address(id uint32) uint64 {
	s := h.Order[sort.Search(len(h.Order), func(i int) bool { return h.Order[i].First > id })-1]
	return s.Object(id - s.First)
}
