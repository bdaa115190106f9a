package gobin

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/leakhunt/leakhunt/internal/base/memo"
)

// indexMethods leads from the nameKey of a receiver to its compiled methods' places in the table of
// names, since a type's descriptor may not list them all.
func (b *Binary) indexMethods(ctx context.Context) keyedOffsets {
	index := make(keyedOffsets, 0, b.funcCount())
	var offset uint64
	for name := range b.FuncNames() {
		if ctx.Err() != nil {
			return nil
		}
		if m, ok := ParseMethod(unsafe.String(unsafe.SliceData(name), len(name))); ok { // no part of it is kept
			index.add(nameKey([]byte(m.Package), []byte(m.Receiver)), offset)
		}
		offset += uint64(len(name)) + 1
	}
	index.sort()
	return index
}

// Methods returns the sorted names of an interface's methods, or of those of t
// and *t, even if they were inlined or are never called. The caller must not change them.
func (b *Binary) Methods(t *Type) []string {
	if !b.types.Contains(t.Addr) { // It may be made anew for each snapshot.
		return b.readMethods(t)
	}
	return memo.Get(b.methodsOf, t, func() []string { return b.readMethods(t) })
}

func (b *Binary) readMethods(t *Type) []string {
	if b.methods == nil {
		b.methods = b.indexMethods(context.Background())
	}
	var names []string
	if t.Kind == reflect.Interface {
		d := b.from(t.Addr)
		names = b.appendNames(names, Word(d, 56), Word(d, 64), 8)
	} else if t.Named {
		names = b.appendDescribed(names, t)
		if offset := Uint(b.from(t.Addr), 44, 4); offset != 0 {
			names = b.appendDescribed(names, b.StaticType(b.types.Start+offset))
		}
		names = b.appendCompiled(names, t)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (b *Binary) appendDescribed(names []string, t *Type) []string {
	if t == nil {
		return names
	}
	uncommon := b.uncommon(t.Addr, b.from(t.Addr))
	d := b.from(uncommon)
	return b.appendNames(names, uncommon+Uint(d, 8, 4), Uint(d, 4, 2), 16)
}

// appendNames reads a table whose entries start with the offset of a name.
func (b *Binary) appendNames(names []string, table, count, stride uint64) []string {
	for data := b.Bytes(table, uint64(uint16(count))*stride); len(data) > 0; data = data[stride:] {
		if name := b.nameAt(b.types.Start + Uint(data, 0, 4)); len(name) > 0 {
			names = append(names, string(name))
		}
	}
	return names
}

func (b *Binary) appendCompiled(names []string, t *Type) []string {
	_, bare, _ := strings.Cut(t.Generic(), ".")
	for _, entry := range b.methods.with(nameKey([]byte(t.Package), []byte(bare))) {
		if m, ok := ParseMethod(b.funcName(uint64(entry.offset))); ok && m.Package == t.Package && m.Receiver == bare {
			names = append(names, strings.Clone(m.Name))
		}
	}
	return names
}
