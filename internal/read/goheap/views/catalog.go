// Package views turns Go's types into views: for each pointer of an object, what it
// leads to and what the step is called. It knows the insides of maps, channels,
// closures and the standard containers, and hides them from paths.
package views

import (
	"reflect"
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/layout"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Catalog makes and keeps the views of one executable, with the labels and
// forms that they use. It knows nothing of any one heap, so it serves a whole
// series of snapshots. It is not safe for concurrent use.
type Catalog struct {
	Binary *gobin.Binary
	Debug  *gobin.Debug
	// All has the views by id.
	All    []*View
	Labels Labels
	// FormList has the forms by id.
	FormList []heapgraph.Form
	// These views need no type: an object of which nothing is known, an array of
	// unknown elements, a variable with one pointer, and a closure whose function
	// was not looked up.
	Untyped, Elements, Variable, SomeFunc *View
	// These are a string's bytes, a []byte's, off-heap memory and a sync.Pool's caches.
	Text, Bytes, Native, PoolLocals *View
	// MapsByGroup finds a map's type by that of its groups.
	MapsByGroup map[*gobin.Type]*gobin.Type

	glossary
	layout                     *layout.Layout
	unknownLabel, elementLabel heapgraph.LabelID
	forms                      map[heapgraph.Form]heapgraph.FormID
	viewsByKey                 map[viewKey]*View
	// values are most of the views, and so have a map with a smaller key.
	values       map[*gobin.Type]*View
	boxes        map[*gobin.Type]*Slot
	closures     map[uint64]*View
	receivers    map[gobin.Method]*gobin.Type
	mapsByElems  map[[2]*gobin.Type]*gobin.Type
	lookalikes   map[candidatesKey][]*View
	outlineSlots map[Slot]*Slot
}

// NewCatalog returns a catalog that makes its views as they are asked for.
func NewCatalog(binary *gobin.Binary, debug *gobin.Debug, structs *layout.Layout) *Catalog {
	c := &Catalog{
		Binary: binary, Debug: debug, layout: structs, Labels: newLabels(), All: []*View{Unreached: {}},
		glossary: glossary{binary: binary, types: map[string]*gobin.Type{}, roles: map[string]snapshot.Role{},
			packages: map[string]string{}, described: map[*gobin.Type]snapshot.Type{}},
		forms: map[heapgraph.Form]heapgraph.FormID{}, viewsByKey: map[viewKey]*View{}, values: map[*gobin.Type]*View{},
		boxes: map[*gobin.Type]*Slot{}, closures: map[uint64]*View{}, receivers: map[gobin.Method]*gobin.Type{},
		mapsByElems: map[[2]*gobin.Type]*gobin.Type{}, MapsByGroup: map[*gobin.Type]*gobin.Type{},
		lookalikes: map[candidatesKey][]*View{}, outlineSlots: map[Slot]*Slot{},
	}
	for _, t := range binary.Maps() {
		c.mapsByElems[[2]*gobin.Type{t.Key(), t.Elem()}], c.MapsByGroup[t.Group()] = t, t
	}
	c.unknownLabel = c.Labels.Extend(0, snapshot.Step{Kind: snapshot.StepUnknown})
	c.elementLabel = c.Labels.Extend(0, snapshot.Step{Kind: snapshot.StepElement})
	c.Untyped = c.newView(View{Rest: c.unknownLabel})
	c.Elements = c.newView(View{Size: 1, Repeat: true, Trusted: true, Vague: true, Rest: c.elementLabel})
	c.Variable = c.newView(View{Size: mem.WordSize, Vague: true, Gauges: []Gauge{{Kind: GaugeGuess}}})
	c.Text = c.newView(View{Name: "string", Size: 1, Repeat: true})
	c.Bytes = c.newView(View{Name: "[]uint8", Size: 1, Repeat: true, Vague: true})
	c.Native = c.newView(View{Name: "native memory"})
	c.SomeFunc = c.newView(View{Name: "func", Size: mem.WordSize, Trusted: true, Closure: true})
	c.roles["func"] = snapshot.RoleFunc
	c.PoolLocals = c.ArrayOf(binary.Lookup("sync", "poolLocal"))
	return c
}

// Of returns the view in an object's state, tentative or not.
func (c *Catalog) Of(state ID) *View { return c.All[state&^Tentative] }

// A viewKey tells views apart.
type viewKey struct {
	role     string
	typ, key *gobin.Type
	number   uint64
}

// memo returns the view for a key, and makes it on first use.
func (c *Catalog) memo(key viewKey, build func() View) *View {
	v := c.viewsByKey[key]
	if v == nil {
		v = c.newView(build())
		c.viewsByKey[key] = v
	}
	return v
}

func (c *Catalog) newView(v View) *View {
	v.ID = ID(len(c.All))
	c.All = append(c.All, &v)
	return &v
}

// ViewOf returns the view of one value of a type.
func (c *Catalog) ViewOf(t *gobin.Type) *View {
	if !Known(t) {
		return c.Untyped
	}
	if t.Kind == reflect.Array {
		return c.ArrayOf(t.Elem())
	}
	return c.valueOf(t)
}

// VariableOf returns the view of a variable on a stack, or nil. Unlike ViewOf,
// it accepts a struct whose type arguments are shapes, which is all that DWARF
// has in generic code: its fields are the real ones.
func (c *Catalog) VariableOf(t *gobin.Type) *View {
	switch {
	case Known(t):
		return c.ViewOf(t)
	case t != nil && t.Size > 0 && t.Kind == reflect.Struct && !strings.HasPrefix(t.Name, "go.shape."):
		return c.valueOf(t)
	}
	return nil
}

func (c *Catalog) valueOf(t *gobin.Type) *View {
	v := c.values[t]
	if v == nil {
		name := qualified(t)
		_, isContainer := containers[name]
		v = c.newView(View{
			Name: c.className(t), Type: t, Size: t.Size, HasPointers: t.HasPointers, Rest: c.unknownLabel, generic: isGeneric(t),
			Record: t.Kind == reflect.Struct && t.Named && !isContainer, Owner: bookkeeping[name],
			Fill: func(v *View) { c.lay(v, heapgraph.Inside) },
		})
		c.values[t] = v
	}
	return v
}

// ArrayOf returns the view of any number of elements.
func (c *Catalog) ArrayOf(elem *gobin.Type) *View {
	if !Known(elem) {
		return c.Elements
	}
	return c.memo(viewKey{role: "array", typ: elem}, func() View {
		label := c.elementLabel
		if name := qualified(elem); name == "sync.poolLocal" || name == "sync.eface" {
			label = heapgraph.Inside // a pool's members take their step in layPoolMember
		}
		return View{
			Name: "[]" + elem.Name, Type: elem, Size: elem.Size, Repeat: true, HasPointers: elem.HasPointers, generic: isGeneric(elem),
			Rest: c.elementLabel, Fill: func(v *View) { c.lay(v, label) },
		}
	})
}

// PartOf returns the view of an object of which only the part at offset is known.
func (c *Catalog) PartOf(whole *View, offset uint64) *View {
	return c.memo(viewKey{role: "part", typ: whole.Type, number: offset}, func() View {
		part := View{Type: whole.Type, Size: whole.Size, Shift: offset / mem.WordSize, Owner: whole.Owner,
			Rest: c.unknownLabel, Slots: whole.Ready().Slots}
		for _, g := range whole.Gauges {
			g.Offset += offset
			part.Gauges = append(part.Gauges, g)
		}
		return part
	})
}

// Boxed returns the slot for the pointer of an interface that holds a t.
func (c *Catalog) Boxed(t *gobin.Type) *Slot {
	s := c.boxes[t]
	if s == nil {
		s = &Slot{}
		if Known(t) && !t.Direct {
			s = &Slot{Kind: SlotPointer, Target: c.ViewOf(t), Extent: t.Size}
		} else if Known(t) && t.Size == mem.WordSize {
			if only := c.ViewOf(t).Ready().SlotAt(0); only != nil && only.Kind != SlotAny && only.Kind != SlotInterface {
				s = only
			}
		}
		c.boxes[t] = s
	}
	return s
}

// Unbox returns the slot for the pointer of an interface, given the word before it.
func (c *Catalog) Unbox(s *Slot, typeWord uint64) *Slot {
	if typeWord == s.lastType && s.lastSlot != nil {
		return s.lastSlot
	}
	var t *gobin.Type
	if s.Kind == SlotInterface {
		_, t = c.Binary.Itab(typeWord)
	} else if t = c.Binary.TypeAt(typeWord); !c.Binary.Image.Contains(typeWord) {
		return c.Boxed(t) // not cached: a type made at run time may be freed, and its address reused
	}
	s.lastType, s.lastSlot = typeWord, c.Boxed(t)
	return s.lastSlot
}
