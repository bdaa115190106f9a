package gobin

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
)

type typeTable struct {
	static, dynamic map[uint64]*Type
	itabs           map[uint64][2]*Type
	// structs is ordered by size.
	structs, maps     []*Type
	byName            map[typeName]*Type
	mapDescriptorSize uint64
	// methods is keyed by "import/path.Type", without type arguments.
	methods map[string][]string
}

type typeName struct{ pkg, name string }

// loadCatalog finds every struct and map descriptor by its looks, because the
// runtime's own lists leave out named types.
func (b *Binary) loadCatalog() {
	b.typeTable = typeTable{
		static: map[uint64]*Type{}, dynamic: map[uint64]*Type{},
		itabs: map[uint64][2]*Type{}, byName: map[typeName]*Type{},
	}
	data := b.from(b.types.Start)
	data = data[:min(uint64(len(data)), b.types.Size())]
	var maps []uint64
	for at := -b.types.Start % WordSize; at+descriptorSize <= uint64(len(data)); at += WordSize {
		kind, addr := reflect.Kind(data[at+23]&kindMask), b.types.Start+at
		if kind != reflect.Struct && kind != reflect.Map || !plausible(data[at:]) {
			continue
		}
		if kind == reflect.Map {
			maps = append(maps, addr)
		} else if gap := Word(data, at+56) - addr; gap == 80 || gap == 96 { // the fields follow at once
			b.addStruct(b.StaticType(addr))
		}
	}
	slices.SortStableFunc(b.structs, func(x, y *Type) int { return int(x.Size) - int(y.Size) })
	for _, name := range []string{"abi.MapType", "abi.SwissMapType", "abi.OldMapType"} {
		if t := b.Lookup("internal/abi", name); t != nil {
			b.mapDescriptorSize = t.Size
		}
	}
	for _, addr := range maps {
		if t := b.StaticType(addr); t != nil && t.Key() != nil && t.Elem() != nil && t.Group() != nil {
			b.maps = append(b.maps, t)
		}
	}
}

func (b *Binary) addStruct(t *Type) {
	if t == nil {
		return
	}
	b.structs = append(b.structs, t)
	if !t.Named {
		return
	}
	// Function names give a type by its import path alone, so it is also filed
	// without its package's name. Types declared in functions can share a name.
	_, bare, _ := strings.Cut(t.Name, ".")
	for _, key := range []typeName{{t.Package, t.Name}, {t.Package, bare}} {
		if b.byName[key] == nil {
			b.byName[key] = t
		}
	}
}

// Lookup returns a named struct type ("list.List" or "List"), or nil.
func (b *Binary) Lookup(pkg, name string) *Type { return b.byName[typeName{pkg, name}] }

// Structs returns the struct types of more than above and at most upTo bytes.
func (b *Binary) Structs(above, upTo uint64) []*Type {
	first := func(size uint64) int {
		i, _ := slices.BinarySearchFunc(b.structs, size, func(t *Type, size uint64) int { return int(t.Size) - int(size) })
		return i
	}
	return b.structs[first(min(above, upTo)+1):first(upTo+1)]
}

// Maps returns the map types.
func (b *Binary) Maps() []*Type { return b.maps }

// Methods returns the sorted names of an interface's methods, or of those of t
// and *t, even if they were inlined or are never called.
func (b *Binary) Methods(t *Type) []string {
	var names []string
	if t.Kind == reflect.Interface {
		d := b.from(t.Addr)
		names = b.appendNames(names, Word(d, 56), Word(d, 64), 8)
	} else if t.Named {
		names = b.appendMethods(names, t)
		if offset := Uint(b.from(t.Addr), 44, 4); offset != 0 {
			names = b.appendMethods(names, b.StaticType(b.types.Start+offset))
		}
		_, bare, _ := strings.Cut(t.Generic(), ".")
		names = append(names, b.compiledMethods()[t.Package+"."+bare]...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (b *Binary) appendMethods(names []string, t *Type) []string {
	if t == nil {
		return names
	}
	uncommon := b.uncommon(t)
	d := b.from(uncommon)
	return b.appendNames(names, uncommon+Uint(d, 8, 4), Uint(d, 4, 2), 16)
}

// appendNames reads a table whose entries start with the offset of a name.
func (b *Binary) appendNames(names []string, table, count, stride uint64) []string {
	for data := b.Bytes(table, uint64(uint16(count))*stride); len(data) > 0; data = data[stride:] {
		if name := b.nameAt(b.types.Start + Uint(data, 0, 4)); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (b *Binary) compiledMethods() map[string][]string {
	if b.methods == nil {
		b.methods = map[string][]string{}
		for name := range bytes.SplitSeq(b.names, []byte{0}) {
			if m, ok := ParseMethod(string(name)); ok {
				key := m.Package + "." + m.Receiver
				b.methods[key] = append(b.methods[key], m.Name)
			}
		}
	}
	return b.methods
}
