package goheap

import (
	"reflect"
	"strings"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// A view is a way to read an object: what each of its pointers leads to, and by
// which steps. Which words are pointers at all is for the collector's own bits
// to say, so a wrong view can misname memory but never lose it.
type view struct {
	id viewID
	// name is the class's. An object whose view has none is untyped.
	name string
	// typ is the type of the object, or if repeat is set of its elements.
	typ  *gobin.Type
	size uint64
	// shift is the word at which typ starts, where only a part is known.
	shift       uint64
	repeat      bool
	hasPointers bool
	// trusted views are not checked against the object's size and pointer bits.
	trusted bool
	// vague views know an object's role but not its type, and yield to any that does.
	vague bool
	// generic views have stand-ins for type arguments, and yield to the real ones.
	generic bool
	// record is set for a named struct that is not a standard container.
	record, closure bool
	// collection is set for the header of a map or a channel.
	collection reflect.Kind
	// owner is the runtime's root for its own bookkeeping, and else empty.
	owner string

	// rest labels the pointers that have no slot.
	rest heapgraph.LabelID
	// fill makes the slots, by word, and the gauges. See ready.
	fill   func(*view)
	slots  []*slot
	gauges []gauge
	// bits are the first 64 pointer bits.
	bits uint64
}

// A viewID is what the walk knows of an object.
type viewID = heapgraph.ClassID

const (
	unreached viewID = 0
	// tentative is set beside an id for as long as a better view may turn up.
	tentative viewID = 1 << 31
)

func isSure(state viewID) bool { return state != unreached && state&tentative == 0 }

// ready fills the view in. That takes memory in proportion to its size, so it
// waits until an object of that size is at hand.
func (v *view) ready() *view {
	if fill := v.fill; fill != nil {
		v.fill = nil
		fill(v)
	}
	return v
}

func (v *view) slotAt(word uint64) *slot {
	switch word, n := word-v.shift, uint64(len(v.slots)); {
	case word < n:
		return v.slots[word]
	case !v.repeat || n == 0:
		return nil
	case n&(n-1) == 0: // spares a division
		return v.slots[word&(n-1)]
	default:
		return v.slots[word%n]
	}
}

// A slot is one pointer of a view.
type slot struct {
	kind  slotKind
	label heapgraph.LabelID
	// target is the view of what it points at, and extent how many bytes of it.
	target *view
	extent uint64
	// other is the target in the second case of a kind that has two.
	other *view
	// typ is an interface's type.
	typ *gobin.Type
	// reserves is set for a slice that spans a whole mapping, used or not.
	reserves bool
	// An interface mostly holds the type that it held last.
	lastType uint64
	lastSlot *slot
}

type slotKind uint8

const (
	slotUnknown   slotKind = iota
	slotPointer            // also a map or a channel
	slotSlice              // its length and capacity follow
	slotString             // its length follows
	slotAny                // a type comes before it
	slotInterface          // a method table comes before it
	slotFunc
	slotReflect   // the pointer of a reflect.Value
	slotDirectory // a map's tables, or else its only group
	slotTrie      // a node of a sync.Map: an entry, or else a branch
)

// A viewKey tells views apart.
type viewKey struct {
	role     string
	typ, key *gobin.Type
	number   uint64
}

// memo returns the view for a key, and makes it on first use.
func (w *walker) memo(key viewKey, build func() view) *view {
	v := w.viewsByKey[key]
	if v == nil {
		v = w.newView(build())
		w.viewsByKey[key] = v
	}
	return v
}

func (w *walker) newView(v view) *view {
	v.id = viewID(len(w.views))
	w.views = append(w.views, &v)
	return &v
}

// known reports whether a type says anything about an object.
func known(t *gobin.Type) bool {
	return t != nil && t.Size > 0 && t.Kind != reflect.Invalid && !t.IsShape()
}

// isGeneric recognises the descriptors that generic code allocates with.
func isGeneric(t *gobin.Type) bool { return strings.Contains(t.Name, "[...]") }

// viewOf returns the view of one value of a type.
func (w *walker) viewOf(t *gobin.Type) *view {
	if !known(t) {
		return w.untyped
	}
	if t.Kind == reflect.Array {
		return w.arrayOf(t.Elem())
	}
	return w.valueOf(t)
}

// variableOf returns the view of a variable on a stack, or nil. In generic code
// DWARF has only a stand-in for a struct, but its fields are the real ones.
func (w *walker) variableOf(t *gobin.Type) *view {
	switch {
	case known(t):
		return w.viewOf(t)
	case t != nil && t.Size > 0 && t.Kind == reflect.Struct && !strings.HasPrefix(t.Name, "go.shape."):
		return w.valueOf(t)
	}
	return nil
}

func (w *walker) valueOf(t *gobin.Type) *view {
	return w.memo(viewKey{role: "value", typ: t}, func() view {
		_, isContainer := containers[qualified(t)]
		return view{
			name: w.className(t), typ: t, size: t.Size, hasPointers: t.HasPointers, rest: w.unknownLabel, generic: isGeneric(t),
			record: t.Kind == reflect.Struct && t.Named && !isContainer, owner: bookkeeping[qualified(t)],
			fill: func(v *view) { w.lay(v, heapgraph.Inside) },
		}
	})
}

// arrayOf returns the view of any number of elements.
func (w *walker) arrayOf(elem *gobin.Type) *view {
	if !known(elem) {
		return w.elements
	}
	return w.memo(viewKey{role: "array", typ: elem}, func() view {
		v := view{
			name: "[]" + elem.Name, typ: elem, size: elem.Size, repeat: true, hasPointers: elem.HasPointers, generic: isGeneric(elem),
			rest: w.elementLabel, fill: func(v *view) { w.lay(v, w.elementLabel) },
		}
		if bookkeeping[qualified(elem)] == rootPools {
			v.owner = rootPools
		}
		return v
	})
}

// partOf returns the view of an object of which only the part at offset is known.
func (w *walker) partOf(whole *view, offset uint64) *view {
	return w.memo(viewKey{role: "part", typ: whole.typ, number: offset}, func() view {
		part := view{typ: whole.typ, size: whole.size, shift: offset / wordSize, owner: whole.owner, rest: w.unknownLabel, slots: whole.ready().slots}
		for _, g := range whole.gauges {
			g.offset += offset
			part.gauges = append(part.gauges, g)
		}
		return part
	})
}

// qualified returns a named type's import path and bare name.
func qualified(t *gobin.Type) string {
	if !t.Named {
		return ""
	}
	_, bare, _ := strings.Cut(t.Generic(), ".")
	return t.Package + "." + bare
}

// bookkeeping lists the types that make poor holders, with the root that they count under.
var bookkeeping = map[string]string{
	"runtime.g": rootRuntime, "runtime.m": rootRuntime, "runtime.p": rootRuntime, "runtime.sudog": rootRuntime,
	"runtime.timers": rootRuntime,
	"runtime.timer":  rootTimers, "runtime.timeTimer": rootTimers, "time.Timer": rootTimers, "time.Ticker": rootTimers,
	"sync.poolLocal": rootPools,
}

// lay makes a view's slots from its type.
func (w *walker) lay(v *view, label heapgraph.LabelID) {
	if !v.hasPointers {
		return
	}
	v.slots = make([]*slot, v.size/wordSize)
	v.bits = bitsAt(v.typ.Mask(), 0)
	for period := v.size / wordSize; v.repeat && period > 0 && period < 64; period *= 2 {
		v.bits |= v.bits << period
	}
	w.layType(place{view: v, label: label}, v.typ)
}

// A place is where in a view a value lies.
type place struct {
	view   *view
	offset uint64
	label  heapgraph.LabelID
	depth  int
}

// inside returns the place of a part, reached by the given steps.
func (w *walker) inside(p place, offset uint64, steps ...profile.Step) place {
	return place{p.view, p.offset + offset, w.labels.extend(p.label, steps...), p.depth + 1}
}

func (p place) put(s slot) {
	if i := p.offset / wordSize; i < uint64(len(p.view.slots)) {
		s.label = p.label
		p.view.slots[i] = &s
	}
}

func (p place) measure(g gauge) {
	g.offset, g.label = p.offset, p.label
	p.view.gauges = append(p.view.gauges, g)
}

func (w *walker) layType(p place, t *gobin.Type) {
	if t == nil || !t.HasPointers || p.depth > gobin.MaxNesting {
		return
	}
	switch t.Kind {
	case reflect.Struct:
		w.layStruct(p, t)
	case reflect.Array:
		w.layArray(w.inside(p, 0, profile.Step{Kind: profile.StepElement}), t, w.layType)
	case reflect.Pointer:
		w.layPointer(p, t.Elem())
	case reflect.Slice:
		w.laySlice(p, t.Elem(), gaugeSlice)
	case reflect.String:
		p.put(slot{kind: slotString, target: w.text})
		p.measure(gauge{kind: gaugeString, form: w.form(profile.ShapeBytes, nil, nil)})
	case reflect.Interface:
		s := slot{kind: slotInterface, typ: t}
		if w.binary.IsEmptyInterface(t) {
			s.kind = slotAny
		}
		w.inside(p, wordSize).put(s)
	case reflect.Func:
		p.put(slot{kind: slotFunc})
	case reflect.Map:
		p.put(slot{kind: slotPointer, target: w.mapOf(t)})
	case reflect.Chan:
		p.put(slot{kind: slotPointer, target: w.channelOf(t.Elem())})
	default:
		p.put(slot{})
	}
}

func (w *walker) layStruct(p place, t *gobin.Type) {
	if lay := containers[qualified(t)]; lay != nil {
		lay(w, p, t)
		return
	}
	owner := "struct"
	if t.Named {
		owner = w.mention(t)
	} else if step, ok := w.labels.lastStep(p.label); ok && step.Kind == profile.StepField {
		owner = step.String()
	}
	for _, f := range t.Fields() {
		if f.Type.HasPointers {
			w.layType(w.inside(p, f.Offset, profile.Step{Kind: profile.StepField, Owner: owner, Name: f.Name}), f.Type)
		}
	}
}

// layArray lays out the first element and repeats it.
func (w *walker) layArray(p place, t *gobin.Type, lay func(place, *gobin.Type)) {
	elem, v := t.Elem(), p.view
	if elem == nil || elem.Size < wordSize || elem.Size > t.Size || (p.offset+t.Size)/wordSize > uint64(len(v.slots)) {
		return
	}
	before := len(v.gauges)
	lay(p, elem)
	gauges, first := v.gauges[before:], v.slots[p.offset/wordSize:][:elem.Size/wordSize]
	for at := elem.Size; at+elem.Size <= t.Size; at += elem.Size {
		copy(v.slots[(p.offset+at)/wordSize:], first)
		for _, g := range gauges {
			g.offset += at
			v.gauges = append(v.gauges, g)
		}
	}
}

func (w *walker) layPointer(p place, elem *gobin.Type) {
	if !known(elem) {
		p.put(slot{})
		return
	}
	if s, ok := w.specialPointer(p, elem); ok {
		p.put(s)
		return
	}
	p.put(slot{kind: slotPointer, target: w.viewOf(elem), extent: elem.Size})
}

func (w *walker) laySlice(p place, elem *gobin.Type, kind gaugeKind) {
	p.put(slot{kind: slotSlice, target: w.arrayOf(elem)})
	p.measure(gauge{kind: kind, elem: w.arrayOf(elem), form: w.sliceForm(elem)})
}

// boxed returns the slot for the pointer of an interface that holds a t.
func (w *walker) boxed(t *gobin.Type) *slot {
	s := w.boxes[t]
	if s == nil {
		s = &slot{}
		if known(t) && !t.Direct {
			s = &slot{kind: slotPointer, target: w.viewOf(t), extent: t.Size}
		} else if known(t) && t.Size == wordSize {
			if only := w.viewOf(t).ready().slotAt(0); only != nil && only.kind != slotAny && only.kind != slotInterface {
				s = only
			}
		}
		w.boxes[t] = s
	}
	return s
}
