package gobin

import (
	"debug/dwarf"
	"reflect"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
)

// typeAt returns the runtime's descriptor for a DWARF type where the linker
// kept one. Types that never reach the heap or an interface have none.
func (d *Debug) typeAt(offset dwarf.Offset, depth int) *Type {
	t, ok := d.types[offset]
	if ok || depth > MaxNesting {
		return t
	}
	d.types[offset] = nil // a type cannot contain itself
	if e, children := d.entry(offset); e != nil {
		t = d.convert(e, children, depth)
	}
	d.types[offset] = t
	return t
}

func (d *Debug) convert(e *dwarf.Entry, children *dwarf.Reader, depth int) *Type {
	number, _ := e.Val(attrKind).(int64)
	kind := reflect.Kind(number & kindMask)
	if offset, _ := e.Val(attrRuntimeType).(uint64); offset != 0 {
		// External linkers turn the offset into an address.
		for _, addr := range []uint64{d.binary.types.Start + offset, d.binary.bias + offset} {
			if t := d.binary.StaticType(addr); t != nil && t.Kind == kind {
				return t
			}
		}
	}
	switch {
	case e.Tag == dwarf.TagPointerType && e.Val(dwarf.AttrType) == nil:
		kind = reflect.UnsafePointer
	case e.Tag == dwarf.TagPointerType:
		kind = reflect.Pointer
	case e.Tag == dwarf.TagTypedef && kind == reflect.Invalid:
		return d.typeAt(offsetOf(e, dwarf.AttrType), depth+1)
	}
	size, _ := e.Val(dwarf.AttrByteSize).(int64)
	if kind == reflect.Invalid || size < 0 || size >= maxTypeBytes {
		return nil
	}
	t := &Type{Kind: kind, Size: uint64(size)}
	if fixed := fixedSize(kind); fixed != 0 {
		t.Size, t.HasPointers = fixed, true
	}
	d.name(t, e)
	d.dwarfType(t, e, children, depth)
	return t
}

// name gives t the name that the runtime would.
func (d *Debug) name(t *Type, e *dwarf.Entry) {
	full, _ := e.Val(dwarf.AttrName).(string)
	t.Name = symbol.TrimPaths(full)
	if pkg, rest := symbol.Split(full); pkg != "" && !strings.ContainsAny(pkg, "*( ") {
		t.Package, t.Named = pkg, true
		if name := d.packages[pkg]; name != "" {
			t.Name = name + "." + symbol.TrimPaths(rest)
		}
	}
}

// dwarfType fills in what t is made of.
func (d *Debug) dwarfType(t *Type, e *dwarf.Entry, children *dwarf.Reader, depth int) {
	switch t.Kind {
	case reflect.Pointer:
		t.load = func(t *Type) { t.elem = d.typeAt(offsetOf(e, dwarf.AttrType), 0) }
	case reflect.Slice, reflect.Chan, reflect.Map:
		t.load = func(t *Type) { t.key, t.elem = d.typeAt(offsetOf(e, attrKey), 0), d.typeAt(offsetOf(e, attrElem), 0) }
	case reflect.Array:
		t.elem = d.typeAt(offsetOf(e, dwarf.AttrType), depth+1)
		t.HasPointers = t.elem != nil && t.elem.HasPointers && t.Size > 0
	case reflect.Interface:
		// An interface with methods keeps its representation as its element.
		if layout := d.typeAt(offsetOf(e, dwarf.AttrType), depth+1); layout != nil && layout.Name == "runtime.iface" {
			t.elem = layout
		}
	case reflect.Struct:
		for e.Children {
			member, err := children.Next()
			if member == nil || err != nil || member.Tag != dwarf.TagMember {
				break
			}
			name, _ := member.Val(dwarf.AttrName).(string)
			offset, _ := member.Val(dwarf.AttrDataMemberLoc).(int64)
			t.addField(Field{Name: name, Type: d.typeAt(offsetOf(member, dwarf.AttrType), depth+1), Offset: uint64(offset)})
		}
		for _, f := range t.fields {
			t.HasPointers = t.HasPointers || f.Type.HasPointers
		}
	}
}
