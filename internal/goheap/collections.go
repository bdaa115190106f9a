package goheap

import (
	"math"
	"math/bits"
	"reflect"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// A gauge measures a collection that lies at an offset in a view.
type gauge struct {
	kind   gaugeKind
	label  heapgraph.LabelID
	form   heapgraph.FormID
	offset uint64
	// lengthOffset counts from offset.
	lengthOffset uint64
	// elem is the view of a slice's array.
	elem *view
	trie *trieLayout
}

type gaugeKind uint8

const (
	gaugeSlice gaugeKind = iota
	gaugeBuffer
	gaugeString
	gaugeMap
	gaugeChannel
	gaugeList
	gaugeRing
	gaugeSyncMap
	gaugeEntries // one of the two maps of a gaugeSyncMap
	gaugeTrie
	gaugeGuess // an untyped pointer that may be a slice's
)

type trieLayout struct{ parent, children, fanout, overflow uint64 }

// measurements is the walker's state for collections.
type measurements struct {
	collections []heapgraph.Collection
	// entryMaps wait to see whether they are among measuredMaps.
	entryMaps    []entryMap
	measuredMaps map[uint64]bool
	// spent counts the steps of loops that could be long. See spend.
	spent uint64
}

type entryMap struct {
	addr uint64
	heapgraph.Collection
}

// minMeasuredBytes leaves out the strings and byte slices that are too small to
// be a buffer. They are the most numerous collections by far.
const minMeasuredBytes = 256

func (w *walker) formOf(form heapgraph.Form) heapgraph.FormID {
	id, ok := w.forms[form]
	if !ok {
		id = heapgraph.FormID(len(w.forms))
		w.forms[form] = id
	}
	return id
}

func (w *walker) form(kind profile.ShapeKind, key, elem *gobin.Type) heapgraph.FormID {
	return w.formOf(heapgraph.Form{Kind: kind, Key: w.mention(key), Element: w.mention(elem)})
}

// anyForm is for the containers that are not generic.
func (w *walker) anyForm(kind profile.ShapeKind) heapgraph.FormID {
	form := heapgraph.Form{Kind: kind, Element: "interface {}"}
	if kind == profile.ShapeMap {
		form.Key = form.Element
	}
	return w.formOf(form)
}

func (w *walker) sliceForm(elem *gobin.Type) heapgraph.FormID {
	switch {
	case !known(elem):
		return w.form(profile.ShapeSlice, nil, nil)
	case elem.Kind == reflect.Uint8:
		return w.form(profile.ShapeBytes, nil, nil)
	default:
		return w.form(profile.ShapeSlice, nil, elem)
	}
}

// spend takes steps from a budget that is linear in the heap. It ends the
// loops that shared arrays would make quadratic, and damage endless.
func (w *walker) spend(steps uint64) bool {
	w.spent += steps
	return w.spent <= w.survey.pointerBytes/2
}

// read fills in a collection from word i on, and reports whether there is one.
func (w *walker) read(g *gauge, c *heapgraph.Collection, o *object, addr, i uint64) bool {
	first := word(o.data, i)
	switch g.kind {
	case gaugeSlice:
		return first != 0 && w.readSlice(c, o, g.elem, first, word(o.data, i+1), word(o.data, i+2))
	case gaugeBuffer:
		length, read := word(o.data, i+1), word(o.data, i+3)
		return read <= length && w.readSlice(c, o, g.elem, first+read, length-read, word(o.data, i+2)-read)
	case gaugeString:
		c.Length = int64(word(o.data, i+1))
		return c.Length >= minMeasuredBytes && w.heap.spanAt(first) != nil
	case gaugeMap:
		c.Length = int64(first)
	case gaugeChannel:
		return w.readChannel(c, addr)
	case gaugeList:
		if c.Length = int64(word(o.data, i+g.lengthOffset/wordSize)); c.Length > 0 {
			c.Front, c.Back = hash(first), hash(word(o.data, i+1))
		}
		return first != 0 && uint64(c.Length) <= w.heap.slots
	case gaugeRing:
		return w.readRing(c, first)
	case gaugeSyncMap: // the dirty map, if there is one, has all the entries
		read, dirty := w.load(first), word(o.data, i+g.lengthOffset/wordSize)
		w.measuredMaps[read], w.measuredMaps[dirty] = true, true
		c.Length = int64(max(w.load(read), w.load(dirty)))
		return c.Length > 0
	case gaugeEntries:
		c.Length = int64(first % maxAddress)
		w.entryMaps = append(w.entryMaps, entryMap{addr, *c})
		return false
	case gaugeTrie:
		if word(o.data, i+g.trie.parent/wordSize) != 0 {
			return false
		}
		c.Length = w.countTrie(g.trie, addr+i*wordSize, 0)
	case gaugeGuess:
		return i < uint64(len(o.data))/wordSize && o.bits(i)&1 != 0 && w.readGuess(c, o, i)
	}
	return true
}

// hash hides an address. It is never zero.
func hash(addr uint64) uint32 { return uint32(addr*0x9e3779b97f4a7c15>>32) | 1 }

func (w *walker) readSlice(c *heapgraph.Collection, o *object, elem *view, pointer, length, capacity uint64) bool {
	if length > capacity || capacity >= maxAddress {
		return false
	}
	c.Length, c.Capacity = int64(length), int64(capacity)
	s, slot := w.heap.find(pointer)
	var members []byte
	if s == nil {
		if n := o.node.stackObject(pointer); n != nil {
			members = n.data[pointer-n.addr:]
		} else if w.natives.find(pointer) < 0 && w.segmentAt(pointer) == nil {
			return false
		}
	} else {
		offset := pointer - s.object(slot)
		if isSmallBytes(s, elem) || offset > s.room() || capacity > (s.room()-offset)/elem.size {
			return false
		}
		if offset != 0 && w.views[w.state[s.first+slot]&^tentative].repeat && !elem.vague {
			c.Consumed = uint32(min(offset/elem.size, math.MaxUint32))
		}
		members = w.heap.bytes(pointer, length*elem.size)
	}
	if elem.hasPointers && length > 0 && length <= uint64(len(members))/elem.size && w.spend(length) {
		w.readMembers(c, members[:length*elem.size], elem)
	}
	return true
}

// readMembers finds the ends of a slice with pointers, and the slots that a
// queue has emptied. A ring keeps its slice at full length.
func (w *walker) readMembers(c *heapgraph.Collection, data []byte, elem *view) {
	length := uint64(c.Length)
	at := func(i uint64) []byte { return data[i*elem.size:][:elem.size] }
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
			if isZero(at(i)) {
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
	c.Front, c.Back = w.identify(at(front), elem), w.identify(at(back), elem)
}

func isZero(member []byte) bool {
	for i := range uint64(len(member)) / wordSize {
		if word(member, i) != 0 {
			return false
		}
	}
	return true
}

// identify hashes where a member's first pointer into the heap leads, which
// stays the same when its array is moved.
func (w *walker) identify(member []byte, elem *view) uint32 {
	for set := elem.ready().bits & lowBits(elem.size/wordSize); set != 0; set &= set - 1 {
		if pointer := word(member, uint64(bits.TrailingZeros64(set))); w.heap.spanAt(pointer) != nil {
			return hash(pointer)
		}
	}
	return 0
}

// readGuess measures the array behind an untyped variable.
func (w *walker) readGuess(c *heapgraph.Collection, o *object, i uint64) bool {
	pointer, length, capacity := word(o.data, i), w.neighbour(o, i, 1), w.neighbour(o, i, 2)
	s, slot := w.heap.find(pointer)
	if s == nil {
		c.Form = w.form(profile.ShapeBytes, nil, nil)
		return w.natives.find(pointer) >= 0 && w.readSlice(c, o, w.bytes, pointer, length, capacity)
	}
	v := w.views[w.state[s.first+slot]&^tentative]
	offset := pointer - s.object(slot)
	if !v.repeat || v == w.text || v.trusted && v != w.elements || v.owner != "" || offset >= s.room() {
		return false
	}
	if c.Form = w.sliceForm(v.typ); v == w.bytes {
		c.Form = w.form(profile.ShapeBytes, nil, nil)
	}
	if v != w.elements && (length > capacity || capacity > s.room() || !s.fills(offset+capacity*v.size)) {
		// The compiler keeps the length elsewhere: go by the array.
		capacity = (s.room() - offset) / v.size
		length = capacity
	}
	return w.readSlice(c, o, v, pointer, length, capacity)
}

func (w *walker) readChannel(c *heapgraph.Collection, addr uint64) bool {
	l := &w.layout.channel
	c.Length, c.Capacity = int64(w.load(addr+l.length.offset)), int64(w.load(addr+l.capacity.offset))
	if c.Length > 0 {
		c.Front, c.Back = hash(addr+w.load(addr+l.receiveIndex.offset)), hash(addr+w.load(addr+l.sendIndex.offset))
	}
	return c.Length <= c.Capacity
}

func (w *walker) readRing(c *heapgraph.Collection, first uint64) bool {
	const prevOffset, valueOffset = wordSize, 2 * wordSize
	for at := first; at != 0 && w.spend(1); {
		c.Capacity++
		if w.load(at+valueOffset) != 0 {
			c.Length++
		}
		if at = w.load(at); at == first {
			break
		}
	}
	c.Front, c.Back = hash(first), hash(w.load(first+prevOffset))
	return c.Capacity > 0
}

func (w *walker) countTrie(t *trieLayout, branch uint64, depth int) (entries int64) {
	const maxDepth = 16 // four bits of the hash for each level
	children := w.heap.bytes(branch+t.children, t.fanout*wordSize)
	for i := range uint64(len(children)) / wordSize {
		child := word(children, i)
		if child != 0 && w.load(child)&0xff == 0 && depth < maxDepth && w.spend(1) {
			entries += w.countTrie(t, child, depth+1)
			continue
		}
		for ; child != 0 && w.spend(1); child = w.load(child + t.overflow) {
			entries++
		}
	}
	return entries
}
