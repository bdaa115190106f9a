package views

import (
	"reflect"
	"strconv"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Anonymous returns the view of a struct whose fields are known only by their offsets.
func (c *Catalog) Anonymous(owner string, named *gobin.Type, words uint64) *View {
	if named != nil {
		owner = c.mention(named)
	}
	return c.memo(viewKey{role: "anonymous " + owner, number: words}, func() View {
		v := View{Name: owner, Size: words * mem.WordSize, Record: true, Slots: make([]*Slot, words)}
		for i := range words {
			p := c.inside(place{view: &v}, i*mem.WordSize, OffsetStep(owner, i*mem.WordSize))
			p.put(Slot{})
			p.measure(Gauge{Kind: GaugeGuess})
		}
		return v
	})
}

// OffsetStep names a field of which only the offset is known.
func OffsetStep(owner string, offset uint64) snapshot.Step {
	return snapshot.Step{Kind: snapshot.StepField, Owner: owner, Name: "field+" + strconv.FormatUint(offset, 10)}
}

// Lone returns the view of an untyped variable with one pointer.
func (c *Catalog) Lone(pointerBits uint64) *View {
	if pointerBits == 1 {
		return c.Variable
	}
	return c.memo(viewKey{role: "interface"}, func() View { return View{Size: mem.WordSize, Vague: true} })
}

// ArrayPointer returns the view of a slice's pointer whose length is elsewhere.
func (c *Catalog) ArrayPointer(elem *gobin.Type) *View {
	return c.memo(viewKey{role: "array pointer", typ: elem}, func() View {
		return View{Size: mem.WordSize, Slots: []*Slot{{Kind: SlotPointer, Target: c.ArrayOf(elem)}}, Gauges: c.Variable.Gauges}
	})
}

// StrippedName makes up a name for an unnamed slice, map or channel variable,
// so that it is a holder apart from its function's other unnamed variables.
func StrippedName(kind reflect.Kind) string {
	switch kind {
	case reflect.Slice, reflect.Map, reflect.Chan:
		return "(" + kind.String() + ")"
	default:
		return ""
	}
}
