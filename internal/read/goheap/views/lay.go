package views

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// lay makes a view's slots from its type.
func (c *Catalog) lay(v *View, label heapgraph.LabelID) {
	if !v.HasPointers {
		return
	}
	v.Slots = make([]*Slot, v.Size/mem.WordSize)
	v.Bits = mem.BitsAt(v.Type.Mask(), 0)
	for period := v.Size / mem.WordSize; v.Repeat && period > 0 && period < 64; period *= 2 {
		v.Bits |= v.Bits << period
	}
	c.layType(place{view: v, label: label}, v.Type)
}

// A place is where in a view a value lies.
type place struct {
	view   *View
	offset uint64
	label  heapgraph.LabelID
	depth  int
}

// inside returns the place of a part, reached by the given steps.
func (c *Catalog) inside(p place, offset uint64, steps ...snapshot.Step) place {
	if p.view.outlining {
		steps = nil
	}
	return place{p.view, p.offset + offset, c.Labels.Extend(p.label, steps...), p.depth + 1}
}

func (p place) put(s Slot) {
	if i := p.offset / mem.WordSize; i < uint64(len(p.view.Slots)) {
		s.Label = p.label
		p.view.Slots[i] = &s
	}
}

func (p place) measure(g Gauge) {
	if p.view.outlining {
		return
	}
	g.Offset, g.Label = p.offset, p.label
	p.view.Gauges = append(p.view.Gauges, g)
}

func (c *Catalog) layType(p place, t *gobin.Type) {
	if t == nil || !t.HasPointers || p.depth > gobin.MaxNesting {
		return
	}
	switch t.Kind {
	case reflect.Struct:
		c.layStruct(p, t)
	case reflect.Array:
		c.layArray(c.inside(p, 0, snapshot.Step{Kind: snapshot.StepElement}), t, c.layType)
	case reflect.Pointer:
		c.layPointer(p, t.Elem())
	case reflect.Slice:
		c.laySlice(p, t.Elem(), GaugeSlice)
	case reflect.String:
		p.put(Slot{Kind: SlotString, Target: c.Text})
		p.measure(Gauge{Kind: GaugeString, Form: c.Form(snapshot.ShapeBytes, nil, nil)})
	case reflect.Interface:
		s := Slot{Kind: SlotInterface, Type: t}
		if c.Binary.IsEmptyInterface(t) {
			s.Kind = SlotAny
		}
		c.inside(p, mem.WordSize).put(s)
	case reflect.Func:
		p.put(Slot{Kind: SlotFunc})
	case reflect.Map:
		p.put(Slot{Kind: SlotPointer, Target: c.MapOf(t)})
	case reflect.Chan:
		p.put(Slot{Kind: SlotPointer, Target: c.ChannelOf(t.Elem())})
	default:
		p.put(Slot{})
	}
}

func (c *Catalog) layStruct(p place, t *gobin.Type) {
	if lay := containers[qualified(t)]; lay != nil {
		lay(c, p, t)
		return
	}
	owner := "struct"
	if t.Named {
		owner = c.mention(t)
	} else if step, ok := c.Labels.lastStep(p.label); ok && step.Kind == snapshot.StepField {
		owner = step.String()
	}
	for _, f := range t.Fields() {
		if f.Type.HasPointers {
			c.layType(c.inside(p, f.Offset, snapshot.Step{Kind: snapshot.StepField, Owner: owner, Name: f.Name}), f.Type)
		}
		if p.view.outlining {
			continue
		}
		if ring := ringOf(t, f); ring != nil && p.depth < gobin.MaxNesting {
			p.view.Gauges[len(p.view.Gauges)-1].Ring = ring // the slice's, which was just added
		}
	}
}

// layArray lays out the first element and repeats it.
func (c *Catalog) layArray(p place, t *gobin.Type, lay func(place, *gobin.Type)) {
	elem, v := t.Elem(), p.view
	if elem == nil || elem.Size < mem.WordSize || elem.Size > t.Size || (p.offset+t.Size)/mem.WordSize > uint64(len(v.Slots)) {
		return
	}
	before := len(v.Gauges)
	lay(p, elem)
	gauges, first := v.Gauges[before:], v.Slots[p.offset/mem.WordSize:][:elem.Size/mem.WordSize]
	for at := elem.Size; at+elem.Size <= t.Size; at += elem.Size {
		copy(v.Slots[(p.offset+at)/mem.WordSize:], first)
		for _, g := range gauges {
			g.Offset += at
			v.Gauges = append(v.Gauges, g)
		}
	}
}

func (c *Catalog) layPointer(p place, elem *gobin.Type) {
	if !Known(elem) {
		p.put(Slot{})
		return
	}
	if s, ok := c.specialPointer(p, elem); ok {
		p.put(s)
		return
	}
	p.put(Slot{Kind: SlotPointer, Target: c.ViewOf(elem), Extent: elem.Size})
}

func (c *Catalog) laySlice(p place, elem *gobin.Type, kind GaugeKind) {
	p.put(Slot{Kind: SlotSlice, Target: c.ArrayOf(elem)})
	p.measure(Gauge{Kind: kind, Elem: c.ArrayOf(elem), Form: c.SliceForm(elem)})
}
