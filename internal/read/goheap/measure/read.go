package measure

import (
	"math"
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// read fills in a collection from word i on, and reports whether there is one.
func (m *measurer) read(g *views.Gauge, c *heapgraph.Collection, o *objects.Object, addr, i uint64) bool {
	first := mem.Word(o.Data, i)
	switch g.Kind {
	case views.GaugeSlice:
		if first == 0 || !m.readSlice(c, o, g.Elem, first, mem.Word(o.Data, i+1), mem.Word(o.Data, i+2)) {
			return false
		}
		m.useSlice(first, mem.Word(o.Data, i+1)*g.Elem.Size, mem.Word(o.Data, i+2)*g.Elem.Size)
		m.readCountedRing(g.Ring, c, o, addr, i)
	case views.GaugeBuffer:
		length, read := mem.Word(o.Data, i+1), mem.Word(o.Data, i+3)
		m.use(first, mem.Word(o.Data, i+2))
		return read <= length && m.readSlice(c, o, g.Elem, first+read, length-read, mem.Word(o.Data, i+2)-read)
	case views.GaugeString:
		c.Length = int64(mem.Word(o.Data, i+1))
		m.use(first, uint64(c.Length))
		return c.Length >= views.MinMeasuredBytes && m.Heap.SpanAt(first) != nil
	case views.GaugeMap:
		c.Length = int64(first)
	case views.GaugeChannel:
		return m.readChannel(c, addr)
	case views.GaugeList:
		if c.Length = int64(mem.Word(o.Data, i+g.LengthOffset/mem.WordSize)); c.Length > 0 {
			c.Front, c.Back = mem.Hash(first), mem.Hash(mem.Word(o.Data, i+1))
		}
		return first != 0 && uint64(c.Length) <= m.Heap.Slots
	case views.GaugeRing:
		return m.readRing(c, first)
	case views.GaugeSyncMap: // the dirty map, if there is one, has all the entries
		read, dirty := m.Copy.Load(first), mem.Word(o.Data, i+g.LengthOffset/mem.WordSize)
		m.measuredMaps[read], m.measuredMaps[dirty] = true, true
		c.Length = int64(max(m.Copy.Load(read), m.Copy.Load(dirty)))
		return c.Length > 0
	case views.GaugeEntries:
		c.Length = int64(first % mem.MaxAddress)
		m.entryMaps = append(m.entryMaps, entryMap{addr, *c})
		return false
	case views.GaugeTrie:
		if mem.Word(o.Data, i+g.Trie.Parent/mem.WordSize) != 0 {
			return false
		}
		c.Length = m.countTrie(g.Trie, addr+i*mem.WordSize, 0)
	case views.GaugePool:
		older := mem.Word(o.Data, i+g.LengthOffset/mem.WordSize)
		c.Length = m.countPooled(first) + m.countPooled(older)
		return first != 0 || older != 0
	case views.GaugeGuess:
		m.use(first, mem.MaxAddress) // it may need all that it points at
		return i < uint64(len(o.Data))/mem.WordSize && o.Bits(i)&1 != 0 && m.readGuess(c, o, i)
	}
	return true
}

func (m *measurer) readSlice(c *heapgraph.Collection, o *objects.Object, elem *views.View, pointer, length,
	capacity uint64) bool {
	if length > capacity || capacity >= mem.MaxAddress {
		return false
	}
	c.Length, c.Capacity = int64(length), int64(capacity)
	s, slot := m.Heap.Find(pointer)
	var members []byte
	if s == nil {
		if n := o.Node.StackObject(pointer); n != nil {
			members = n.Data[pointer-n.Addr:]
		} else if m.Natives.Find(pointer) < 0 && m.SegmentAt(pointer) == nil {
			return false
		}
	} else {
		offset := pointer - s.Object(slot)
		if isSmallBytes(s, elem) || offset > s.Room() || capacity > (s.Room()-offset)/elem.Size {
			return false
		}
		if offset != 0 && m.Views.Of(m.State[s.First+slot]).Repeat && !elem.Vague {
			c.Consumed = uint32(min(offset/elem.Size, math.MaxUint32))
		}
		if elem.HasPointers && !s.Noscan {
			members = m.untrimmed(s, slot)[offset:]
		}
	}
	if elem.HasPointers && length > 0 && length <= uint64(len(members))/elem.Size && m.budget.Spend(length) {
		m.readMembers(c, members[:length*elem.Size], elem)
	}
	return true
}

// readMembers finds the ends of a slice with pointers, and the slots that a
// queue has emptied. A ring keeps its slice at full length.
func (m *measurer) readMembers(c *heapgraph.Collection, data []byte, elem *views.View) {
	length := uint64(c.Length)
	at := func(i uint64) []byte { return data[i*elem.Size:][:elem.Size] }
	front, back := uint64(0), length-1
	for front < length && isZero(at(front)) {
		front++
	}
	if front == length {
		c.Length = 0
		return
	}
	consumed, occupied := front, length-front
	if c.Length == c.Capacity {
		var gaps, afterGap uint64
		back, occupied = front, 1
		beforeGap := front
		for i := front + 1; i < length; i++ {
			if halt.Poll(m.ctx, i); isZero(at(i)) {
				continue
			}
			if i != back+1 {
				gaps, beforeGap, afterGap = gaps+1, back, i
			}
			back, occupied = i, occupied+1
		}
		if gaps == 1 && front == 0 && back == length-1 { // it has wrapped around
			front, back, consumed = afterGap, beforeGap, length-occupied
		} else if gaps > 0 { // a table, not a queue
			c.Length = int64(occupied)
			return
		}
	}
	c.Length = int64(occupied)
	c.Consumed = uint32(min(uint64(c.Consumed)+consumed, math.MaxUint32))
	c.Front, c.Back = m.identify(at(front), elem), m.identify(at(back), elem)
}

func isZero(member []byte) bool {
	for i := range uint64(len(member)) / mem.WordSize {
		if mem.Word(member, i) != 0 {
			return false
		}
	}
	return true
}

// identify hashes a member's first pointer into the heap, which stays the same
// when the member is copied to another array.
func (m *measurer) identify(member []byte, elem *views.View) uint32 {
	for set := elem.Ready().Bits & mem.LowBits(elem.Size/mem.WordSize); set != 0; set &= set - 1 {
		if pointer := mem.Word(member, uint64(bits.TrailingZeros64(set))); m.Heap.SpanAt(pointer) != nil {
			return mem.Hash(pointer)
		}
	}
	return 0
}

// readGuess measures the array behind an untyped variable.
func (m *measurer) readGuess(c *heapgraph.Collection, o *objects.Object, i uint64) bool {
	pointer, length, capacity := mem.Word(o.Data, i), m.Neighbour(o, i, 1), m.Neighbour(o, i, 2)
	s, slot := m.Heap.Find(pointer)
	if s == nil {
		c.Form = m.Views.Form(snapshot.ShapeBytes, nil, nil)
		return m.Natives.Find(pointer) >= 0 && m.readSlice(c, o, m.Views.Bytes, pointer, length, capacity)
	}
	v := m.Views.Of(m.State[s.First+slot])
	offset := pointer - s.Object(slot)
	if !v.Repeat || v == m.Views.Text || v.Trusted && v != m.Views.Elements || v == m.Views.PoolLocals || offset >= s.Room() {
		return false
	}
	if c.Form = m.Views.SliceForm(v.Type); v == m.Views.Bytes {
		c.Form = m.Views.Form(snapshot.ShapeBytes, nil, nil)
	}
	if v != m.Views.Elements && (length > capacity || capacity > s.Room() || !s.Fills(offset+capacity*v.Size)) {
		// The compiler keeps the length elsewhere: go by the array.
		capacity = (s.Room() - offset) / v.Size
		length = capacity
	}
	return m.readSlice(c, o, v, pointer, length, capacity)
}

func (m *measurer) readChannel(c *heapgraph.Collection, addr uint64) bool {
	l := &m.Copy.Layout.Channel
	c.Length, c.Capacity = int64(m.Copy.Load(addr+l.Length.Offset)), int64(m.Copy.Load(addr+l.Capacity.Offset))
	if c.Length > 0 {
		c.Front, c.Back = mem.Hash(addr+m.Copy.Load(addr+l.ReceiveIndex.Offset)),
			mem.Hash(addr+m.Copy.Load(addr+l.SendIndex.Offset))
	}
	return c.Length <= c.Capacity
}

func (m *measurer) readRing(c *heapgraph.Collection, first uint64) bool {
	const prevOffset, valueOffset = mem.WordSize, 2 * mem.WordSize
	for at := first; at != 0 && m.budget.Spend(1); {
		c.Capacity++
		if m.Copy.Load(at+valueOffset) != 0 {
			c.Length++
		}
		if at = m.Copy.Load(at); at == first {
			break
		}
	}
	c.Front, c.Back = mem.Hash(first), mem.Hash(m.Copy.Load(first+prevOffset))
	return c.Capacity > 0
}

func (m *measurer) countTrie(t *views.TrieLayout, branch uint64, depth int) (entries int64) {
	const maxDepth = 16 // four bits of the hash for each level
	children := m.Heap.Bytes(branch+t.Children, t.Fanout*mem.WordSize)
	for i := range uint64(len(children)) / mem.WordSize {
		child := mem.Word(children, i)
		if child != 0 && m.Copy.Load(child)&0xff == 0 && depth < maxDepth && m.budget.Spend(1) {
			entries += m.countTrie(t, child, depth+1)
			continue
		}
		for ; child != 0 && m.budget.Spend(1); child = m.Copy.Load(child + t.Overflow) {
			entries++
		}
	}
	return entries
}

// untrimmed returns an object with zeros for the end that its copy has left out.
// The result is valid until the next call.
func (m *measurer) untrimmed(s *spans.Span, slot uint32) []byte {
	data := s.ObjectData(slot)
	if uint64(len(data)) == s.Room() {
		return data
	}
	clear(m.padded[copy(m.padded[:], data):s.Room()])
	return m.padded[:s.Room()]
}
