package views

import (
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// ClosureOf returns the view of the closures of the function at entry, or nil.
func (c *Catalog) ClosureOf(entry uint64) *View {
	v, ok := c.closures[entry]
	if ok || !c.Binary.Image.Contains(entry) {
		return v
	}
	if f := c.Binary.FuncAt(entry); f.Valid() && f.Start == entry {
		name := symbol.Short(f.Name())
		c.describeFunc(name, f.Name())
		v = c.newView(View{
			Name: name, Size: mem.WordSize, Trusted: true, Closure: true, HasPointers: true,
			Rest: c.Labels.Extend(0, snapshot.Step{Kind: snapshot.StepCapture, Owner: name}),
			Fill: func(v *View) { c.layCaptures(v, f) },
		})
	}
	c.closures[entry] = v
	return v
}

func (c *Catalog) layCaptures(v *View, f gobin.Func) {
	const maxBytes = 1 << 16 // larger variables are captured by reference
	captures := c.captures(f)
	if n := len(captures) - 1; n >= 0 {
		v.Slots = make([]*Slot, min(captures[n].Offset+captures[n].Type.Size, maxBytes)/mem.WordSize)
	}
	for _, field := range captures {
		if field.Offset+field.Type.Size <= maxBytes {
			c.layType(c.inside(place{view: v}, field.Offset,
				snapshot.Step{Kind: snapshot.StepCapture, Owner: v.Name, Name: field.Name}), field.Type)
		}
	}
}

// captures takes types from the closure's own struct where there is one, and
// names from DWARF.
func (c *Catalog) captures(f gobin.Func) []gobin.Field {
	named := c.Debug.Captures(f.Start)
	method, isMethod := gobin.ParseMethod(f.Name())
	t := c.Binary.ClosureType(f.Start)
	if t == nil || len(t.Fields()) == 0 {
		if isMethod && method.Value && method.Pointer {
			return []gobin.Field{{Name: "receiver", Offset: mem.WordSize, Type: gobin.PointerTo(c.Receiver(method))}}
		}
		return named
	}
	var fields []gobin.Field
	for _, field := range t.Fields()[1:] {
		field.Name = StrippedName(field.Type.Kind)
		for _, n := range named {
			if n.Offset == field.Offset && n.Name != "" {
				field.Name = n.Name
			}
		}
		if isMethod && method.Value {
			field.Name = "receiver"
		}
		fields = append(fields, field)
	}
	return fields
}

// Receiver returns a method's receiver type. If the binary does not describe
// it, the result has only a name, and is as small as a type with a pointer can be.
func (c *Catalog) Receiver(m gobin.Method) *gobin.Type {
	key := gobin.Method{Package: m.Package, Receiver: m.Receiver}
	t := c.receivers[key]
	if t == nil {
		if t = c.Debug.Struct(m.Package, m.Receiver); t == nil {
			t = gobin.NewStruct(m.Package, symbol.Short(m.Package+"."+m.Receiver), mem.WordSize, nil)
			c.values[t] = c.newView(View{Type: t, Vague: true, Rest: c.unknownLabel})
		}
		c.receivers[key] = t
	}
	return t
}
