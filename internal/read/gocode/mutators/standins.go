package mutators

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A stripped executable does not describe a struct that is never allocated or put into
// an interface. Its methods still have its name, and the heap gives one field's offset.

// standInBytes is how much of such a struct, past that field, is taken to exist.
// Its real size is not known; this leaves room for neighbours such as a counter
// or a limit.
const standInBytes = 256

var wordType = &gobin.Type{Name: "word", Kind: reflect.Uintptr, Size: gobin.WordSize}

// describeOwner makes up the owner of a hop that has only an offset: a struct of plain words, with
// a field of type t at that offset.
func (r *route) describeOwner(hop *locate.Hop, t *gobin.Type) {
	pkg := r.packageOf(hop.Step.Owner)
	if pkg == "" {
		return
	}
	var fields []gobin.Field
	size := hop.Offset + t.Size + standInBytes
	for at := uint64(0); at < size; at += fields[len(fields)-1].Type.Size {
		field := gobin.Field{Name: views.OffsetStep("", at).Name, Type: wordType, Offset: at}
		if at == hop.Offset {
			field.Type = t
		}
		fields = append(fields, field)
	}
	hop.Owner, hop.Type = gobin.NewStruct(pkg, hop.Step.Owner, size, fields), t
}

// packageOf returns the import path of a type that has methods, given its short name, or "".
func (r *route) packageOf(typeName string) string {
	var packages []string
	receiver := []byte("(*" + lastName.FindString(typeName) + ")")
	for name := range r.binary.FuncNames() {
		if bytes.Contains(name, receiver) {
			if m, ok := gobin.ParseMethod(string(name)); ok && symbol.Short(m.Package+"."+m.Receiver) == typeName {
				packages = append(packages, m.Package)
			}
		}
	}
	if slices.Sort(packages); len(slices.Compact(packages)) != 1 {
		return ""
	}
	return packages[0]
}

// findStatics allows for an inner anchor that is a field of a struct among the globals. The code has only
// that struct's address, or a global that points at it.
func (r *route) findStatics(set *objects.Set) {
	a := r.anchors[0]
	if a.address == 0 || r.hops[a.hop].Type != nil {
		return
	}
	r.untyped, r.statics = addrspace.Range{Start: a.address - standInBytes, End: a.address}, map[uint64]uint64{}
	for _, segment := range set.Globals {
		for at := uint64(0); at+gobin.WordSize <= uint64(len(segment.Data)); at += gobin.WordSize {
			if value := gobin.Word(segment.Data, at); r.untyped.Contains(value) || value == a.address {
				r.statics[segment.Start+at] = value
			}
		}
	}
}
