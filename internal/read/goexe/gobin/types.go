package gobin

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

// A Type is a Go type, from a runtime descriptor, from DWARF or put together by
// the caller. What it refers to is loaded on first use.
type Type struct {
	// Name is as the runtime prints it, without import paths.
	Name string
	// Package is a named type's import path.
	Package string
	Kind    reflect.Kind
	Size    uint64
	// HasPointers is set when the collector scans values of the type.
	HasPointers bool
	Named       bool
	// Direct is set when an interface holds the value itself, not a pointer to it.
	Direct bool
	// Addr is the descriptor's address, if there is one.
	Addr uint64

	elem, key, group *Type
	fields           []Field
	load             func(*Type)
	gcData           []byte
	mask             []byte
}

// A Field is a member of a struct. Fields are in order and do not overlap.
type Field struct {
	Name   string
	Type   *Type
	Offset uint64
}

// NewStruct returns a struct type that has no descriptor. Its fields may leave gaps.
func NewStruct(pkg, name string, size uint64, fields []Field) *Type {
	return &Type{Name: name, Package: pkg, Kind: reflect.Struct, Size: size, HasPointers: true, Named: pkg != "", fields: fields}
}

// PointerTo returns a type that points at t.
func PointerTo(t *Type) *Type {
	return &Type{Name: "*" + t.Name, Kind: reflect.Pointer, Size: WordSize, HasPointers: true, elem: t}
}

func (t *Type) loaded() *Type {
	if load := t.load; load != nil {
		t.load = nil
		load(t)
	}
	return t
}

// Elem returns the element type of an array, channel, map, pointer or slice, or nil.
func (t *Type) Elem() *Type { return t.loaded().elem }

// Key returns a map's key type, or nil.
func (t *Type) Key() *Type { return t.loaded().key }

// Group returns the type of a map's groups or buckets, or nil.
func (t *Type) Group() *Type { return t.loaded().group }

// Fields returns a struct's fields.
func (t *Type) Fields() []Field { return t.loaded().fields }

// Field finds a field by its path of names. The receiver may be nil.
func (t *Type) Field(path ...string) (Field, bool) {
	found := Field{Type: t}
next:
	for _, name := range path {
		if found.Type == nil {
			return Field{}, false
		}
		for _, f := range found.Type.Fields() {
			if f.Name == name {
				found = Field{Name: name, Type: f.Type, Offset: found.Offset + f.Offset}
				continue next
			}
		}
		return Field{}, false
	}
	return found, true
}

// Generic returns the name without type arguments.
func (t *Type) Generic() string {
	name, _, _ := strings.Cut(t.Name, "[")
	return name
}

// IsShape reports whether t stands for many types in the code of a generic function.
func (t *Type) IsShape() bool { return strings.Contains(t.Name, "go.shape.") }

// MaxNesting bounds walks through inline structs and arrays, which only damage
// can make endless.
const MaxNesting = 40

// Mask returns one bit for each word, set for pointers. It takes memory in
// proportion to Size: check that against a real object first.
func (t *Type) Mask() []byte {
	if t.mask == nil {
		t.mask = make([]byte, t.Size/WordSize/8+1)
		t.fillMask(t.mask, 0, 0)
	}
	return t.mask
}

func (t *Type) fillMask(mask []byte, at uint64, depth int) {
	if !t.HasPointers || depth > MaxNesting {
		return
	}
	set := func(word uint64) {
		if word/8 < uint64(len(mask)) {
			mask[word/8] |= 1 << (word % 8)
		}
	}
	switch t.loaded(); {
	case t.gcData != nil:
		for i := range min(uint64(len(t.gcData))*8, t.Size/WordSize) {
			if t.gcData[i/8]>>(i%8)&1 != 0 {
				set(at + i)
			}
		}
	case t.Kind == reflect.Struct:
		for _, f := range t.fields {
			f.Type.fillMask(mask, at+f.Offset/WordSize, depth+1)
		}
	case t.Kind == reflect.Array:
		for i := uint64(0); t.elem != nil && t.elem.Size > 0 && i+t.elem.Size <= t.Size; i += t.elem.Size {
			t.elem.fillMask(mask, at+i/WordSize, depth+1)
		}
	case t.Kind == reflect.Interface:
		set(at + 1)
	default:
		set(at)
	}
}

// The layout of internal/abi.Type, and what follows it for each kind.
const (
	descriptorSize = 48
	flagUncommon   = 1 << 0
	flagExtraStar  = 1 << 1
	flagNamed      = 1 << 2
	flagLazyMask   = 1 << 4 // from Go 1.24
	flagDirect     = 1 << 5 // in the kind byte until Go 1.25, then in the flags
	kindProgram    = 1 << 6 // until Go 1.23
	kindMask       = 1<<5 - 1
	maxTypeBytes   = 1 << 47
)

// plausible reports whether d could start a descriptor.
func plausible(d []byte) bool {
	if len(d) < descriptorSize {
		return false
	}
	kind, align := reflect.Kind(d[23]&kindMask), d[21]
	aligned := align == d[22] && align > 0 && align <= WordSize && align&(align-1) == 0
	if kind == reflect.Invalid || kind > reflect.UnsafePointer || !aligned {
		return false
	}
	size, pointerBytes := Word(d, 0), Word(d, 8)
	if want := fixedSize(kind); want != 0 && size != want {
		return false
	}
	return d[20] < 64 && size < maxTypeBytes && size%uint64(align) == 0 && pointerBytes <= size &&
		(pointerBytes == 0 || pointerBytes%WordSize == 0 && size%WordSize == 0)
}

// fixedSize returns the size of the kinds that hold a pointer of their own.
func fixedSize(kind reflect.Kind) uint64 {
	switch kind {
	case reflect.Chan, reflect.Func, reflect.Map, reflect.Pointer, reflect.UnsafePointer:
		return WordSize
	case reflect.Interface, reflect.String:
		return 2 * WordSize
	case reflect.Slice:
		return 3 * WordSize
	default:
		return 0
	}
}

// StaticType returns the type whose descriptor is at addr in the executable, or nil.
func (b *Binary) StaticType(addr uint64) *Type {
	if !b.types.Contains(addr) || addr%WordSize != 0 {
		return nil
	}
	return memo.Get(b.static, addr, func() *Type { return b.parseType(addr) })
}

// TypeAt is like StaticType, but also reads the descriptors that package reflect
// makes at run time. Those have no names.
func (b *Binary) TypeAt(addr uint64) *Type {
	if addr == 0 || b.Image.Contains(addr) {
		return b.StaticType(addr)
	}
	t, ok := b.dynamic[addr]
	if !ok && len(b.dynamic) < maxDynamicTypes {
		t = b.parseType(addr)
		b.dynamic[addr] = t
	}
	return t
}

// maxDynamicTypes bounds the reads that stray type words can cause.
const maxDynamicTypes = 1 << 16

// ForgetDynamicTypes drops what was read from the process's heap, where
// addresses are reused. It also frees the pages of descriptors, since the types that matter are parsed by now.
func (b *Binary) ForgetDynamicTypes() {
	clear(b.dynamic)
	clear(b.reusedPages[:])
}

// fetch returns part of a descriptor, wherever it lies.
func (b *Binary) fetch(addr, size uint64) []byte {
	if b.Image.Contains(addr) {
		return b.copyOf(addr, size)
	}
	const maxBytes = 1 << 16 // thousands of fields
	if size > maxBytes {
		return nil
	}
	data := make([]byte, size)
	b.memory(addr, data)
	return data
}

func (b *Binary) parseType(addr uint64) *Type {
	d := b.fetch(addr, descriptorSize)
	if !plausible(d) {
		return b.parseBareType(addr, d)
	}
	t := &Type{
		Addr: addr, Kind: reflect.Kind(d[23] & kindMask), Size: Word(d, 0), HasPointers: Word(d, 8) != 0,
		Direct: (d[20]|d[23])&flagDirect != 0, load: b.loadLater,
	}
	if !b.types.Contains(addr) {
		t.Name = "reflect-made " + t.Kind.String()
		return t
	}
	name := b.typeName(d)
	if len(name) == 0 {
		return nil
	}
	t.Name, t.Named = symbol.Short(string(name)), d[20]&flagNamed != 0
	t.Package = b.shared(b.packageOf(addr, d))
	return t
}

// shared returns one string for all equal names of packages and fields.
func (b *Binary) shared(name []byte) string {
	text, ok := b.sharedNames[string(name)]
	if !ok {
		text = string(name)
		b.sharedNames[text] = text
	}
	return text
}

// typeName returns the name in the static descriptor d, with its import paths.
func (b *Binary) typeName(d []byte) []byte {
	name := b.nameAt(b.types.Start + Uint(d, 40, 4))
	if d[20]&flagExtraStar != 0 {
		return bytes.TrimPrefix(name, []byte("*"))
	}
	return name
}

// packageOf returns the import path of a named type whose descriptor d is at addr.
func (b *Binary) packageOf(addr uint64, d []byte) []byte {
	if uncommon := b.uncommon(addr, d); uncommon != 0 && d[20]&flagNamed != 0 {
		offset := Uint(d, uncommon-addr, 4) // a scan has these bytes at hand
		if offset == 0 {
			offset = Uint(b.copyOf(uncommon, 4), 0, 4)
		}
		if offset != 0 {
			return b.nameAt(b.types.Start + offset)
		}
	}
	return nil
}

// parseBareType reads the stand-in that Go 1.22 and 1.23 make for a very large
// type when they allocate one. It has only a size and pointer bits.
func (b *Binary) parseBareType(addr uint64, d []byte) *Type {
	size, pointerBytes := Word(d, 0), Word(d, 8)
	sized := pointerBytes > 0 && pointerBytes <= size && size < maxTypeBytes && size%WordSize == 0
	if b.Image.Contains(addr) || Uint(d, 23, 1) != 0 || !sized {
		return nil
	}
	return &Type{Size: size, HasPointers: true, load: func(t *Type) {
		t.gcData = make([]byte, (pointerBytes/WordSize+7)/8)
		b.memory(Word(d, 32), t.gcData)
	}}
}

// hasPlainMask reports whether the descriptor d points at its pointer bits. Those
// of a very large type are worked out when the runtime needs them.
func hasPlainMask(d []byte) bool { return d[20]&flagLazyMask == 0 && d[23]&kindProgram == 0 }

func (b *Binary) loadType(t *Type) {
	d := b.fetch(t.Addr, descriptorSize)
	if len(d) == descriptorSize && t.HasPointers && hasPlainMask(d) {
		words := Word(d, 8) / WordSize
		t.gcData = b.fetch(Word(d, 32), (words+7)/8)
	}
	extra := func(i uint64) uint64 { return Word(b.fetch(t.Addr+descriptorSize+i*WordSize, WordSize), 0) }
	switch t.Kind {
	case reflect.Array, reflect.Chan, reflect.Pointer, reflect.Slice:
		t.elem = b.TypeAt(extra(0))
	case reflect.Map:
		t.key, t.elem, t.group = b.TypeAt(extra(0)), b.TypeAt(extra(1)), b.TypeAt(extra(2))
	case reflect.Struct:
		const fieldSize = 3 * WordSize
		data := b.fetch(extra(1), uint64(uint32(extra(2)))*fieldSize)
		t.fields = slices.Grow(t.fields, len(data)/fieldSize)
		for ; len(data) > 0; data = data[fieldSize:] {
			// Names made at run time lie outside the image and stay unread: they
			// may be the application's data.
			t.addField(Field{Name: b.shared(b.nameAt(Word(data, 0))), Type: b.TypeAt(Word(data, 8)), Offset: Word(data, 16)})
		}
	}
}

// addField leaves out a field that could not be where it says.
func (t *Type) addField(f Field) {
	var end uint64
	if n := len(t.fields); n > 0 {
		end = t.fields[n-1].Offset + t.fields[n-1].Type.Size
	}
	if f.Type != nil && f.Offset >= end && f.Offset <= t.Size && f.Type.Size <= t.Size-f.Offset {
		t.fields = append(t.fields, f)
	}
}

// nameAt decodes an internal/abi.Name.
func (b *Binary) nameAt(addr uint64) []byte {
	s := b.segmentAt(addr)
	if s == nil {
		return nil
	}
	data := b.copyOf(addr, min(1+binary.MaxVarintLen32, s.End-addr))
	if len(data) < 2 || b.Data.Contains(addr) || b.PlainData.Contains(addr) {
		return nil
	}
	length, n := binary.Uvarint(data[1:])
	if n <= 0 || length > s.End-addr-uint64(1+n) {
		return nil
	}
	const maxNameBytes = 1024 // unnamed structs can run to pages
	return b.copyOf(addr+uint64(1+n), min(length, maxNameBytes))
}

// uncommon returns the address of the package and method table of the descriptor
// d at addr, or zero.
func (b *Binary) uncommon(addr uint64, d []byte) uint64 {
	if len(d) < descriptorSize || d[20]&flagUncommon == 0 {
		return 0
	}
	end := addr + descriptorSize
	switch reflect.Kind(d[23] & kindMask) {
	case reflect.Pointer, reflect.Slice, reflect.Func:
		return end + WordSize
	case reflect.Chan:
		return end + 2*WordSize
	case reflect.Array:
		return end + 3*WordSize
	case reflect.Struct, reflect.Interface:
		return end + 4*WordSize
	case reflect.Map:
		if b.mapDescriptorSize == 0 {
			return 0
		}
		return addr + b.mapDescriptorSize
	default:
		return end
	}
}

// IsEmptyInterface reports whether an interface type has no methods, so that
// its values start with a type and not with a method table.
func (b *Binary) IsEmptyInterface(t *Type) bool {
	if t.Addr == 0 {
		return t.elem == nil // see dwarfType
	}
	return Word(b.fetch(t.Addr+descriptorSize+2*WordSize, WordSize), 0) == 0
}

// Itab returns the interface and the concrete type of the method table at addr,
// or nils.
func (b *Binary) Itab(addr uint64) (iface, concrete *Type) {
	pair, ok := b.itabs[addr]
	if !ok && len(b.itabs) < maxItabs {
		d := b.fetch(addr, 2*WordSize)
		if iface := b.StaticType(Word(d, 0)); iface != nil && iface.Kind == reflect.Interface {
			if concrete := b.StaticType(Word(d, WordSize)); concrete != nil {
				pair = [2]*Type{iface, concrete}
			}
		}
		b.itabs[addr] = pair
	}
	return pair[0], pair[1]
}

// maxItabs bounds the reads that stray words can cause. Large programs have
// tens of thousands of method tables.
const maxItabs = 1 << 18
