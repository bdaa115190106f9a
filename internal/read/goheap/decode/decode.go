// Package decode reads the values in a Go heap, by their types. It never runs during the pause.
package decode

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"iter"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A Decoder is the [contents.Source] of a Go heap.
type Decoder struct {
	heap   *contents.Heap
	memory *Memory
	spans  *spans.Heap
	binary *gobin.Binary
	views  *views.Catalog
	// classViews are by class.
	classViews []*views.View
	nodes      []*objects.Node
}

// New returns the source of a heap whose graph was made of set. Without the set's nodes, variables
// are known only by their edges.
func New(heap *contents.Heap, set *objects.Set, nodes []*objects.Node, memory *Memory) *Decoder {
	return &Decoder{
		heap: heap, memory: memory, spans: set.Heap, binary: set.Binary, views: set.Views, classViews: set.ClassViews, nodes: nodes,
	}
}

// An extent is an object's memory, with the way to read it.
type extent struct {
	addr, size uint64
	view       *views.View
}

// extentOf has no view for a variable on a stack, which is not kept.
func (d *Decoder) extentOf(o heapgraph.ObjectID) extent {
	if uint64(o) >= d.spans.Slots {
		if i := uint64(o) - d.spans.Slots; d.nodes != nil && d.nodes[i].Space == heapgraph.SpaceStatic {
			return extent{d.nodes[i].Addr, uint64(len(d.nodes[i].Data)), d.nodes[i].View}
		}
		return extent{}
	}
	addr := d.spans.Address(uint32(o))
	return extent{addr, d.spans.SpanAt(addr).Room(), d.classViews[d.heap.Graph.Class[o]]}
}

// isTyped reports whether the view's type describes the object from its start. Small
// objects without pointers share a block, in which each lies at an offset of its own.
func (d *Decoder) isTyped(e extent) bool {
	if v := e.view; v == nil || !views.Known(v.Type) || v.Vague || v.Shift != 0 || v.Type.Size > e.size {
		return false
	}
	s := d.spans.SpanAt(e.addr)
	return s == nil || !s.Noscan || s.SlotBytes != spans.TinyBytes || !e.view.Repeat && e.view.Type.Size == spans.TinyBytes
}

// Object is for [contents.Source].
func (d *Decoder) Object(o heapgraph.ObjectID) (contents.Value, bool) {
	e := d.extentOf(o)
	switch {
	case e.view == d.views.Text || d.isTyped(e) && e.view.Repeat && e.view.Type.Kind == reflect.Uint8:
		return d.block(e), true
	case e.view != nil && e.view.Collection == reflect.Map:
		return d.collection(e.addr, e.addr), true
	case d.isTyped(e) && !e.view.Repeat:
		return d.value(e.view.Type, e.addr), true
	}
	members, ok := d.Members(o)
	return contents.Value{Kind: contents.List, Parts: members}, ok
}

// block shows bytes whose length only the string or slice that points at them knows.
func (d *Decoder) block(e extent) contents.Value {
	v := d.byteList(e.addr, e.size)
	if v.Kind == contents.String {
		v.Kind, v.Text = contents.Plain, "a block with: "+v.Text
	}
	return v
}

// objectAt returns the reachable object that addr points into.
func (d *Decoder) objectAt(addr uint64) heapgraph.ObjectID {
	if s, slot := d.spans.Find(addr); s != nil && d.heap.Graph.Class[s.First+slot] != views.Unreached {
		return heapgraph.ObjectID(s.First + slot)
	}
	return contents.NoObject
}

var (
	null   = contents.Scalar("nil")
	unread = contents.Scalar("(not read)")
)

// value reads what lies at addr. It follows no more than one pointer; Parts follow the rest.
func (d *Decoder) value(t *gobin.Type, addr uint64) contents.Value {
	if t == nil {
		return unread
	}
	v := d.byKind(t, addr)
	v.Type = cmp.Or(v.Type, t.Name)
	return v
}

func (d *Decoder) byKind(t *gobin.Type, addr uint64) contents.Value {
	switch t.Kind {
	case reflect.Struct:
		return d.record(t, addr)
	case reflect.Array:
		if elem := t.Elem(); elem != nil && elem.Size > 0 {
			return d.list(elem, addr, t.Size/elem.Size)
		}
		return contents.Scalar("[]")
	}
	data := d.memory.bytes(addr, min(t.Size, 3*mem.WordSize))
	if data == nil {
		return unread
	}
	first, second := gobin.Word(data, 0), gobin.Word(data, mem.WordSize)
	switch {
	case t.Kind <= reflect.Complex128:
		v := contents.Scalar(number(t.Kind, data))
		if t.Kind < reflect.Uintptr && t.Size >= 4 {
			v.Number = int64(gobin.Uint(data, 0, t.Size))
		}
		return v
	case t.Kind == reflect.String:
		return d.text(first, second)
	case first == 0:
		return null
	}
	switch t.Kind {
	case reflect.Slice:
		v := d.list(t.Elem(), first, second)
		v.Object = d.objectAt(first)
		return v
	case reflect.Interface:
		return d.unbox(t, addr)
	case reflect.Map:
		return d.collection(first, first)
	case reflect.Chan:
		return d.collection(first, first+d.memory.copied.Layout.Channel.Length.Offset)
	case reflect.Func:
		return d.function(first)
	}
	if t.Kind != reflect.Pointer || t.IsShape() { // generic code calls every pointer *uint8
		return d.pointer(nil, first)
	}
	return d.pointer(t.Elem(), first)
}

func number(kind reflect.Kind, data []byte) string {
	size := uint64(min(len(data), mem.WordSize))
	raw, unused := gobin.Uint(data, 0, size), 64-8*size
	switch {
	case kind == reflect.Bool:
		return strconv.FormatBool(raw != 0)
	case kind <= reflect.Int64:
		return strconv.FormatInt(int64(raw<<unused)>>unused, 10)
	case kind <= reflect.Uintptr:
		return strconv.FormatUint(raw, 10)
	case kind == reflect.Float32:
		return fmt.Sprint(math.Float32frombits(uint32(raw)))
	case kind == reflect.Float64:
		return fmt.Sprint(math.Float64frombits(raw))
	default:
		half := kind - reflect.Complex64 + reflect.Float32
		return "complex(" + number(half, data[:len(data)/2]) + ", " + number(half, data[len(data)/2:]) + ")"
	}
}

func (d *Decoder) text(addr, length uint64) contents.Value {
	data := d.memory.bytes(addr, min(length, contents.MaxTextBytes))
	if length > 0 && data == nil {
		return unread
	}
	return contents.Value{Kind: contents.String, Text: string(data), Cut: length > contents.MaxTextBytes, Object: d.objectAt(addr)}
}

func (d *Decoder) record(t *gobin.Type, addr uint64) contents.Value {
	if v, ok := d.wellKnown(t, addr); ok {
		return v
	}
	v := contents.Value{Kind: contents.Record, Object: contents.NoObject, Parts: func(yield func(contents.Value) bool) {
		for _, f := range t.Fields() {
			if f.Name != "_" && f.Type.Size > 0 && !yield(d.value(f.Type, addr+f.Offset).Named(f.Name)) {
				return
			}
		}
	}}
	if peer := d.peer(t, addr); peer != "" {
		v.Kind, v.Text = contents.Peer, peer
	}
	return v
}

func (d *Decoder) list(elem *gobin.Type, addr, length uint64) contents.Value {
	v := contents.Value{Kind: contents.List, Text: lengthText(length), Object: contents.NoObject}
	switch {
	case elem == nil || elem.Size == 0 || length == 0:
	case length > mem.MaxAddress/elem.Size || !d.memory.copied.Mapped.Holds(addr, length*elem.Size):
		return unread
	case elem.Kind == reflect.Uint8:
		return d.byteList(addr, length)
	default:
		v.Parts = func(yield func(contents.Value) bool) {
			for i := range length {
				if !yield(d.value(elem, addr+i*elem.Size).Named(contents.Index(int(i)))) {
					return
				}
			}
		}
	}
	return v
}

func lengthText(length uint64) string { return "length " + units.Count(int64(length)) }

// byteList shows bytes as text if they are text, and else the first of them in hex.
func (d *Decoder) byteList(addr, length uint64) contents.Value {
	const hexBytes = 16
	v := d.text(addr, length)
	v.Object = contents.NoObject
	if v.Kind != contents.String {
		return v
	}
	// A buffer's text is followed by zeros. A number's few bytes may be too.
	const leastTextBytes = 8
	text := v.Text
	if used := strings.TrimRight(text, "\x00"); len(used) >= leastTextBytes {
		v.Text = used
	}
	for i, r := range v.Text {
		isCutRune := v.Cut && i > len(v.Text)-utf8.UTFMax
		if r == utf8.RuneError && !isCutRune || unicode.IsControl(r) && !unicode.IsSpace(r) {
			v.Kind, v.Cut = contents.Plain, length > hexBytes
			v.Text = lengthText(length) + ": 0x" + hex.EncodeToString([]byte(text[:min(length, hexBytes)]))
			break
		}
	}
	return v
}

// pointer returns the value that a pointer leads to. Without a type it uses the view that
// the walk gave the target.
func (d *Decoder) pointer(elem *gobin.Type, addr uint64) contents.Value {
	o := d.objectAt(addr)
	if !views.Known(elem) {
		if o == contents.NoObject {
			return contents.Scalar(fmt.Sprintf("%#x", addr))
		}
		return d.later(o, func() contents.Value { return d.heap.Open(o) })
	}
	if elem.Kind == reflect.Pointer || elem.Kind == reflect.Interface {
		return d.later(o, func() contents.Value { return d.value(elem, addr) })
	}
	v := d.byKind(elem, addr)
	v.Object, v.Global = o, d.binary.Image.Contains(addr)
	return v
}

// later defers a read until the value's parts are asked for, since pointers may
// form a cycle.
func (d *Decoder) later(o heapgraph.ObjectID, read func() contents.Value) contents.Value {
	return contents.Value{Kind: contents.Record, Object: o, Parts: func(yield func(contents.Value) bool) {
		if v := read(); v.Parts != nil {
			v.Parts(yield)
		} else {
			yield(v)
		}
	}}
}

// concrete returns the type in the interface at addr, and where its value lies.
func (d *Decoder) concrete(iface *gobin.Type, addr uint64) (t *gobin.Type, at uint64) {
	if word := d.memory.word(addr); d.binary.IsEmptyInterface(iface) {
		t = d.binary.TypeAt(word)
	} else if word != 0 {
		_, t = d.binary.Itab(word)
	}
	if t != nil && !t.Direct {
		return t, d.memory.word(addr + mem.WordSize)
	}
	return t, addr + mem.WordSize
}

func (d *Decoder) unbox(iface *gobin.Type, addr uint64) contents.Value {
	t, at := d.concrete(iface, addr)
	switch {
	case t == nil || t.Kind == reflect.Interface:
		return unread
	case t.Direct || t.Size == 0:
		return d.value(t, at)
	}
	v := d.pointer(t, at)
	v.Type = t.Name
	return v
}

// collection returns a map or a channel, whose members the graph finds.
func (d *Decoder) collection(header, lengthAddr uint64) contents.Value {
	v := contents.Value{Kind: contents.List, Text: lengthText(d.memory.word(lengthAddr)), Object: d.objectAt(header)}
	if v.Object != contents.NoObject {
		v.Parts = d.heap.Members(v.Object)
	}
	return v
}

// function names a func's code. What a closure has captured is known by its edges.
func (d *Decoder) function(closure uint64) contents.Value {
	v := contents.Scalar("func")
	if f := d.binary.FuncAt(d.memory.word(closure)); f.Valid() {
		v.Text = symbol.Short(f.Name())
	}
	if v.Object = d.objectAt(closure); v.Object != contents.NoObject {
		v.Parts = d.heap.ByEdges(v.Object).Parts
	}
	return v
}

// Members is for [contents.Source].
func (d *Decoder) Members(o heapgraph.ObjectID) (iter.Seq[contents.Value], bool) {
	e := d.extentOf(o)
	if !d.isTyped(e) || !e.view.Repeat || e.view.Type.Kind == reflect.Uint8 {
		return nil, false
	}
	if g, ok := groupOf(e.view.Type); ok && e.view.Trusted {
		return d.entries(e, g), true
	}
	return d.elements(e), true
}

// MemberAt is for [contents.Source].
func (d *Decoder) MemberAt(at heapgraph.Slot) (member contents.Value, index int, ok bool) {
	e := d.extentOf(at.Object)
	size := e.view.Type.Size
	if g, isGroup := groupOf(e.view.Type); isGroup && e.view.Trusted {
		slot := uint64(at.Share * float64(d.groupsIn(e)*groupSlots))
		member, ok = d.entry(g, e.addr+slot/groupSlots*size, slot%groupSlots)
		return member, int(slot), ok
	}
	index = int(at.Share * float64(e.size/size))
	member, ok = d.element(e, uint64(index))
	return member, index, ok
}
