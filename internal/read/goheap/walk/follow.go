package walk

import (
	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// follow visits what word i of an object points at.
func (m *marker) follow(o *objects.Object, i, pointer uint64, s *views.Slot) {
	if s == nil {
		m.guess(o, i, pointer)
		return
	}
	switch s.Kind {
	case views.SlotUnknown:
		m.guess(o, i, pointer)
	case views.SlotPointer:
		m.point(o.Node, pointer, s.Target, s.Extent)
	case views.SlotSlice:
		if !m.point(o.Node, pointer, s.Target, mem.Word(o.Data, i+2)*s.Target.Size) && !s.Target.HasPointers && !s.Reserves {
			m.AddNative(o.Node, pointer, mem.Word(o.Data, i+1)*s.Target.Size)
		}
	case views.SlotString:
		m.point(o.Node, pointer, s.Target, mem.Word(o.Data, i+1)*s.Target.Size)
	case views.SlotAny, views.SlotInterface:
		m.follow(o, i, pointer, m.Views.Unbox(s, mem.Word(o.Data, i-1)))
	case views.SlotFunc:
		m.point(o.Node, pointer, m.judge.ClosureAt(o.Node, pointer), 0)
	case views.SlotReflect:
		const flagIndirect = 1 << 7
		if t := m.Binary.TypeAt(mem.Word(o.Data, i-1)); t != nil && mem.Word(o.Data, i+1)&flagIndirect != 0 {
			m.point(o.Node, pointer, m.Views.ViewOf(t), t.Size)
		} else {
			m.follow(o, i, pointer, m.Views.Boxed(t))
		}
	case views.SlotDirectory:
		m.point(o.Node, pointer, views.Either(mem.Word(o.Data, i+1) != 0, s), 0)
	case views.SlotTrie:
		v := m.judge.TrieNode(s, pointer)
		m.point(o.Node, pointer, v, v.Size)
	}
}

// point visits the target of a pointer, and gives it the view if that is the
// best so far. It reports whether the target is Go's memory.
func (m *marker) point(from *objects.Node, pointer uint64, v *views.View, extent uint64) bool {
	page := m.Heap.PageAt(pointer)
	if page.IsPlain() {
		m.addLeaf(leaf{pointer, extent, v.ID})
		return true
	}
	s, slot := m.Heap.FindIn(page, pointer)
	if s == nil {
		return m.pointOutside(from, pointer, v, extent)
	}
	state := &m.State[s.First+slot]
	if v.AddsNothing(*state, m.Views.All) {
		return true
	}
	if better, ok := m.judge.Improve(objects.Ref{Span: s, Slot: slot}, *state, m.Views.All, pointer, v, extent); ok {
		if *state = better; better&views.Tentative == 0 {
			m.typed.push(s, slot)
		} else {
			m.pending = bigarray.Append(m.Pool, m.pending, packedRef{page, slot})
		}
	}
	return true
}

// pointOutside visits a variable on the source's own stack, or a global.
func (m *marker) pointOutside(from *objects.Node, pointer uint64, v *views.View, extent uint64) bool {
	if n := from.StackObject(pointer); n != nil {
		if pointer == n.Addr {
			m.typeNode(n, v, extent)
		}
		return true
	}
	for i := range m.Globals {
		if m.Globals[i].Contains(pointer) {
			m.claimStatic(&m.Globals[i], pointer, v, extent)
		}
	}
	return m.Binary.Image.Contains(pointer) || m.Heap.InArena(pointer)
}

// typeNode gives a variable the view of a pointer to its start, if that fits.
func (m *marker) typeNode(n *objects.Node, v *views.View, extent uint64) {
	size := uint64(len(n.Data))
	if n.Sure || n.View == v {
		return
	}
	if v.Vague && v.Size == 0 {
		n.Named = v.Type
		return
	}
	if v.Size == 0 || v.Size > size || !v.Trusted && (extent != size || !n.BitsAgree(v)) {
		return
	}
	if n.Sure = !v.Vague; n.Sure || n.View == m.Views.Untyped || n.View == m.Views.Variable {
		n.View = v
		m.typedNodes = append(m.typedNodes, n)
	}
}

// guess follows a pointer of unknown type. The words around it may show that it
// belongs to an interface or a slice.
func (m *marker) guess(o *objects.Object, i, pointer uint64) {
	if before := m.Neighbour(o, i, -1); m.Binary.Image.Contains(before) && (i == 0 || o.Bits(i-1)&1 == 0) {
		t := m.Binary.StaticType(before)
		if t == nil {
			_, t = m.Binary.Itab(before)
		}
		if s := m.Views.Boxed(t); s.Kind != views.SlotUnknown {
			m.follow(o, i, pointer, s)
			return
		}
	}
	length, capacity := m.Neighbour(o, i, 1), m.Neighbour(o, i, 2)
	s, slot := m.Heap.Find(pointer)
	if s == nil {
		if !m.pointOutside(o.Node, pointer, m.Views.Untyped, 0) && o.Node != nil && looksNative(length, capacity) &&
			m.Copy.Mapped.Holds(pointer, capacity) {
			m.AddNative(o.Node, pointer, length)
		}
		return
	}
	v, extent := m.Views.Untyped, uint64(0)
	// For a leaf, guessing is quicker than stateOf, which waits for the second core.
	// That does not hold for a variable's target, where the guess may read from the process.
	if s.Noscan && o.Node == nil || !views.IsSure(m.stateOf(s, slot)) {
		v, extent = m.judge.GuessArray(s, slot, pointer, length, capacity)
		if v == m.Views.Untyped && o.Node != nil && s.Noscan && m.Copy.Memory.MayPeek() {
			v = m.judge.RecognisePlain(s, slot)
		}
	}
	m.point(o.Node, pointer, v, extent)
}

// looksNative reports whether two words could be the length and capacity of
// off-heap memory that is worth a holder.
func looksNative(length, capacity uint64) bool {
	const minBytes = 4096
	return length >= minBytes && length <= capacity
}
