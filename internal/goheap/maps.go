package goheap

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// The words of a map's header and tables. Both designs start with the length.
const (
	mapHeaderBytes = 48

	swissSeed, swissDirectory, swissTables, swissDepths = 1, 2, 3, 4
	swissTableGroups, swissTableBytes                   = 2, 32

	bucketFlags, bucketArray, bucketOldArray, bucketExtra = 1, 2, 3, 5
)

// mapOf returns the view of a map's header. With a nil type it is vague.
func (w *walker) mapOf(t *gobin.Type) *view {
	if t != nil && t.Group() == nil { // DWARF does not describe groups
		t = w.mapsByElems[[2]*gobin.Type{t.Key(), t.Elem()}]
	}
	var key, elem *gobin.Type
	if t != nil && t.Key() != nil && t.Elem() != nil && !t.IsShape() {
		key, elem = t.Key(), t.Elem()
	} else {
		t = nil
	}
	return w.memo(viewKey{role: "map", typ: elem, key: key}, func() view {
		v := view{name: "map", collection: reflect.Map, size: mapHeaderBytes, trusted: true, vague: t == nil, hasPointers: true}
		if t != nil {
			v.name = "map[" + key.Name + "]" + elem.Name
		}
		if v.name == "map[*uint8][]uint8" { // how syscall.Mmap and unix.Mmap remember every mapping
			v.owner = rootRuntime
		}
		v.fill = func(v *view) {
			w.layMap(v, w.groupsOf(t, v))
			g := gauge{kind: gaugeMap, form: w.form(profile.ShapeMap, key, elem)}
			if elem != nil && elem.Name == "*sync.entry" {
				g = gauge{kind: gaugeEntries, form: w.anyForm(profile.ShapeMap)}
			}
			place{view: v}.measure(g)
		}
		return v
	})
}

func (w *walker) layMap(header, groups *view) {
	part := func(repeat bool, slots ...*slot) *slot {
		return &slot{kind: slotPointer, target: w.newView(view{
			name: header.name, size: uint64(len(slots)) * wordSize, repeat: repeat,
			trusted: true, vague: header.vague, hasPointers: true, slots: slots,
		})}
	}
	toGroups := &slot{kind: slotPointer, target: groups}
	header.slots = make([]*slot, mapHeaderBytes/wordSize)
	if w.binary.SwissMaps {
		directory := part(true, part(false, nil, nil, toGroups, nil))
		header.slots[swissDirectory] = &slot{kind: slotDirectory, target: directory.target, other: groups}
		return
	}
	overflows := part(false, part(true, toGroups), nil, nil)
	header.slots[bucketArray], header.slots[bucketOldArray] = toGroups, toGroups
	header.slots[bucketExtra] = part(false, overflows, overflows, toGroups)
}

// groupsOf returns the view of an array of a map's groups or buckets.
func (w *walker) groupsOf(t *gobin.Type, header *view) *view {
	v := view{name: header.name, size: wordSize, repeat: true, trusted: true, vague: true, rest: w.elementLabel}
	if t == nil || t.Group().Size < wordSize {
		return w.newView(v)
	}
	v.typ, v.size, v.hasPointers, v.vague = t.Group(), t.Group().Size, t.Group().HasPointers, false
	v.fill = func(v *view) {
		if v.hasPointers {
			v.slots, v.bits = make([]*slot, v.size/wordSize), bitsAt(v.typ.Mask(), 0)
			w.layGroup(place{view: v, label: heapgraph.Inside}, v.typ)
			for _, s := range v.slots {
				if s != nil {
					s.reserves = header.owner != ""
				}
			}
		}
	}
	return w.newView(v)
}

// layGroup knows keys and elements by their fields' names, whether they lie in
// pairs or in two arrays.
func (w *walker) layGroup(p place, t *gobin.Type) {
	for _, f := range t.Fields() {
		at := w.inside(p, f.Offset, memberSteps(f.Name)...)
		switch {
		case !f.Type.HasPointers || at.depth > gobin.MaxNesting:
		case f.Name == "overflow":
			at.put(slot{kind: slotPointer, target: p.view})
		case f.Name == "slots":
			w.layArray(at, f.Type, w.layGroup)
		case f.Type.Kind == reflect.Array && (f.Name == "keys" || f.Name == "elems"):
			w.layArray(at, f.Type, w.layType)
		default:
			w.layType(at, f.Type)
		}
	}
}

// firstGroup returns where the groups of a map start, if o looks like a map's header.
func (w *walker) firstGroup(o *object) (addr uint64, ok bool) {
	if len(o.data) != mapHeaderBytes {
		return 0, false
	}
	const slotsPerGroup = 8
	length := word(o.data, 0)
	if !w.binary.SwissMaps {
		flags := word(o.data, bucketFlags)
		logBuckets, seed := flags>>8&0xff, flags>>32
		return word(o.data, bucketArray), o.bits(0) == 1<<bucketArray|1<<bucketOldArray|1<<bucketExtra &&
			flags&0xff < 16 && logBuckets < 40 && seed != 0 && length <= 2*slotsPerGroup<<logBuckets
	}
	// One random seed in 2^24 is this small.
	if o.bits(0) != 1<<swissDirectory || word(o.data, swissSeed) < 1<<40 {
		return 0, false
	}
	directory, tables, depth := word(o.data, swissDirectory), word(o.data, swissTables), word(o.data, swissDepths)&0xff
	if tables == 0 {
		return directory, length <= slotsPerGroup && depth == 0
	}
	table := w.heap.bytes(word(w.heap.bytes(directory, wordSize), 0), swissTableBytes)
	return word(table, swissTableGroups), table != nil && tables == 1<<depth
}

// recogniseMap returns the view of a header that nothing typed points at, or nil.
func (w *walker) recogniseMap(o *object) *view {
	group, ok := w.firstGroup(o)
	if !ok {
		return nil
	}
	if s, slot := w.heap.find(group); s != nil {
		if h := w.headerOf(s, slot); h != nil {
			return w.mapOf(w.mapsByGroup[h.typ])
		}
	}
	return w.mapOf(nil)
}

// groupsView returns the view of the groups behind a map's header view.
func (w *walker) groupsView(header *view) *view {
	if w.binary.SwissMaps {
		return header.ready().slots[swissDirectory].other
	}
	return header.ready().slots[bucketArray].target
}
