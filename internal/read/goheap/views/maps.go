package views

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// The layout of a map's header and tables, as word indexes or sizes in bytes.
// Swiss maps (Go 1.24 on) and the older bucket maps both start with the length.
const (
	MapHeaderBytes = 48
	// GroupSlots is the number of entries in a group or a bucket.
	GroupSlots = 8

	SwissSeed        = 1
	SwissDirectory   = 2
	SwissTables      = 3
	SwissDepths      = 4
	SwissTableGroups = 2
	SwissTableBytes  = 32

	BucketFlags    = 1
	BucketArray    = 2
	BucketOldArray = 3
	BucketExtra    = 5
)

// MapOf returns the view of a map's header. With a nil type it is vague.
func (c *Catalog) MapOf(t *gobin.Type) *View {
	if t != nil && t.Group() == nil { // DWARF does not describe groups
		t = c.mapsByElems[[2]*gobin.Type{t.Key(), t.Elem()}]
	}
	var key, elem *gobin.Type
	if t != nil && t.Key() != nil && t.Elem() != nil && !t.IsShape() {
		key, elem = t.Key(), t.Elem()
	} else {
		t = nil
	}
	return c.memo(viewKey{role: "map", typ: elem, key: key}, func() View {
		v := View{Name: "map", Collection: reflect.Map, Size: MapHeaderBytes, Trusted: true, Vague: t == nil, HasPointers: true}
		if t != nil {
			v.Name = "map[" + key.Name + "]" + elem.Name
		}
		if v.Name == "map[*uint8][]uint8" { // how syscall.Mmap and unix.Mmap remember every mapping
			v.Owner = RootRuntime
		}
		v.Fill = func(v *View) {
			c.layMap(v, c.groupsOf(t, v))
			form := heapgraph.Form{Kind: snapshot.ShapeMap, Key: c.mention(key), Element: c.mention(elem)}
			if t != nil {
				form.SlotBytes = int64(t.Group().Size / GroupSlots)
			}
			g := Gauge{Kind: GaugeMap, Form: c.formOf(form)}
			if elem != nil && elem.Name == "*sync.entry" {
				g = Gauge{Kind: GaugeEntries, Form: c.anyForm(snapshot.ShapeMap)}
			}
			place{view: v}.measure(g)
		}
		return v
	})
}

func (c *Catalog) layMap(header, groups *View) {
	part := func(repeat bool, slots ...*Slot) *Slot {
		return &Slot{Kind: SlotPointer, Target: c.newView(View{
			Name: header.Name, Size: uint64(len(slots)) * mem.WordSize, Repeat: repeat,
			Trusted: true, Vague: header.Vague, HasPointers: true, Slots: slots,
		})}
	}
	toGroups := &Slot{Kind: SlotPointer, Target: groups}
	header.Slots = make([]*Slot, MapHeaderBytes/mem.WordSize)
	if c.Binary.SwissMaps {
		directory := part(true, part(false, nil, nil, toGroups, nil))
		header.Slots[SwissDirectory] = &Slot{Kind: SlotDirectory, Target: directory.Target, other: groups}
		return
	}
	overflows := part(false, part(true, toGroups), nil, nil)
	header.Slots[BucketArray], header.Slots[BucketOldArray] = toGroups, toGroups
	header.Slots[BucketExtra] = part(false, overflows, overflows, toGroups)
}

// groupsOf returns the view of an array of a map's groups or buckets.
func (c *Catalog) groupsOf(t *gobin.Type, header *View) *View {
	v := View{Name: header.Name, Size: mem.WordSize, Repeat: true, Trusted: true, Vague: true, Rest: c.elementLabel}
	if t == nil || t.Group().Size < mem.WordSize {
		return c.newView(v)
	}
	v.Type, v.Size, v.HasPointers, v.Vague = t.Group(), t.Group().Size, t.Group().HasPointers, false
	v.Fill = func(v *View) {
		if v.HasPointers {
			v.Slots, v.Bits = make([]*Slot, v.Size/mem.WordSize), mem.BitsAt(v.Type.Mask(), 0)
			c.layGroup(place{view: v, label: heapgraph.Inside}, v.Type)
			for _, s := range v.Slots {
				if s != nil {
					s.Reserves = header.Owner != ""
				}
			}
		}
	}
	return c.newView(v)
}

// layGroup finds keys and elements by their fields' names, whether they lie in
// pairs or in two arrays.
func (c *Catalog) layGroup(p place, t *gobin.Type) {
	for _, f := range t.Fields() {
		at := c.inside(p, f.Offset, memberSteps(f.Name)...)
		switch {
		case !f.Type.HasPointers || at.depth > gobin.MaxNesting:
		case f.Name == "overflow":
			at.put(Slot{Kind: SlotPointer, Target: p.view})
		case f.Name == "slots":
			c.layArray(at, f.Type, c.layGroup)
		case f.Type.Kind == reflect.Array && (f.Name == "keys" || f.Name == "elems"):
			c.layArray(at, f.Type, c.layType)
		default:
			c.layType(at, f.Type)
		}
	}
}

// GroupsView returns the view of the groups behind a map's header view.
func (c *Catalog) GroupsView(header *View) *View {
	if c.Binary.SwissMaps {
		return header.Ready().Slots[SwissDirectory].other
	}
	return header.Ready().Slots[BucketArray].Target
}
