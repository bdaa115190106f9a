package gobin

import (
	"debug/dwarf"
	"reflect"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

// typeAt returns the runtime's descriptor for a DWARF type where the linker
// kept one, and else puts the type together.
func (d *Debug) typeAt(offset entryOffset, depth int) *Type {
	t, ok := d.types[offset]
	if ok || depth > MaxNesting {
		return t
	}
	d.types[offset] = nil // a type cannot contain itself
	if found := d.described.with(uint32(offset)); len(found) > 0 {
		t = d.binary.StaticType(d.binary.types.Start + uint64(found[0].offset))
	} else if found := d.aliases.with(uint32(offset)); len(found) > 0 {
		t = d.typeAt(entryOffset(found[0].offset), depth+1)
	} else {
		t = d.convert(d.kept.from(offset), depth)
	}
	d.types[offset] = t
	return t
}

func (d *Debug) convert(c cursor, depth int) *Type {
	e := d.abbrevs.read(&c)
	kind := reflect.Kind(e.kind & kindMask)
	switch {
	case e.tag == dwarf.TagPointerType && e.typ == 0:
		kind = reflect.UnsafePointer
	case e.tag == dwarf.TagPointerType:
		kind = reflect.Pointer
	}
	if kind == reflect.Invalid || e.size >= maxTypeBytes {
		return nil
	}
	t := &Type{Kind: kind, Size: e.size}
	if fixed := fixedSize(kind); fixed != 0 {
		t.Size, t.HasPointers = fixed, true
	}
	d.name(t, string(e.name))
	d.dwarfType(t, &e, c, depth)
	return t
}

// name gives t the name that the runtime would.
func (d *Debug) name(t *Type, full string) {
	t.Name = symbol.TrimPaths(full)
	if pkg, rest := symbol.Split(full); pkg != "" && !strings.ContainsAny(pkg, "*( ") {
		t.Package, t.Named = pkg, true
		if name := d.packages[pkg]; name != "" {
			t.Name = name + "." + symbol.TrimPaths(rest)
		}
	}
}

// dwarfType fills in what t is made of.
func (d *Debug) dwarfType(t *Type, e *entry, children cursor, depth int) {
	typ, key, elem := e.typ, e.key, e.elem
	switch t.Kind {
	case reflect.Pointer:
		t.load = func(t *Type) { t.elem = d.typeAt(typ, 0) }
	case reflect.Slice, reflect.Chan, reflect.Map:
		t.load = func(t *Type) { t.key, t.elem = d.typeAt(key, 0), d.typeAt(elem, 0) }
	case reflect.Array:
		t.elem = d.typeAt(typ, depth+1)
		t.HasPointers = t.elem != nil && t.elem.HasPointers && t.Size > 0
	case reflect.Interface:
		// An interface with methods keeps its representation as its element.
		if layout := d.typeAt(typ, depth+1); layout != nil && layout.Name == "runtime.iface" {
			t.elem = layout
		}
	case reflect.Struct:
		for e.children {
			member := d.abbrevs.read(&children)
			if member.tag != dwarf.TagMember {
				break
			}
			t.addField(Field{Name: string(member.name), Type: d.typeAt(member.typ, depth+1), Offset: member.memberOffset})
		}
		for _, f := range t.fields {
			t.HasPointers = t.HasPointers || f.Type.HasPointers
		}
	}
}
