package gobin

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"reflect"
	"slices"
	"sort"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// typeTable lists where descriptors are. A large program has 100,000 structs and
// its heap a few thousand, so each becomes a Type only when it is asked for.
type typeTable struct {
	static, dynamic map[uint64]*Type
	itabs           map[uint64][2]*Type
	// bySize has the structs with pointers, and byName the named ones, by nameKey.
	bySize         []structShape
	byName         keyedOffsets
	byClue         map[structShape]keyedOffsets
	closureStructs wordSet
	methodsOf      map[*Type][]string
	found          map[typeName]*Type
	maps           []*Type
	sharedNames    map[string]string
	// loadLater is loadType, bound once and not for each type.
	loadLater func(*Type)

	mapDescriptorSize uint64
}

type typeName struct{ pkg, name string }

// keyedOffsets is a compact map from a key to many offsets. Sort it after the last add.
type keyedOffsets []keyedOffset

type keyedOffset struct{ key, offset uint32 }

func (k *keyedOffsets) add(key uint32, offset uint64) {
	*k = append(*k, keyedOffset{key, uint32(offset)})
}

func (k keyedOffsets) sort() {
	slices.SortFunc(k, func(x, y keyedOffset) int {
		return cmp.Compare(uint64(x.key)<<32|uint64(x.offset), uint64(y.key)<<32|uint64(y.offset))
	})
}

func (k keyedOffsets) with(key uint32) keyedOffsets {
	k = k[sort.Search(len(k), func(i int) bool { return k[i].key >= key }):]
	return k[:sort.Search(len(k), func(i int) bool { return k[i].key > key })]
}

var hashSeed = maphash.MakeSeed()

// nameKey hashes a type's import path and its name, without its package's name or
// type arguments. Different types may share a key.
func nameKey(pkg, name []byte) uint32 {
	name, _, _ = bytes.Cut(name, []byte("["))
	name = name[bytes.LastIndexByte(name, '.')+1:]
	return uint32(maphash.Bytes(hashSeed, pkg)>>32 ^ maphash.Bytes(hashSeed, name))
}

// loadCatalog scans for bytes that have the form of a struct's or a map's descriptor, because the
// runtime's own lists leave out named types.
func (b *Binary) loadCatalog() {
	b.typeTable = typeTable{
		static: map[uint64]*Type{}, dynamic: map[uint64]*Type{}, itabs: map[uint64][2]*Type{},
		found: map[typeName]*Type{}, closureStructs: newWordSet(b.types),
		methodsOf:   map[*Type][]string{},
		sharedNames: map[string]string{}, byClue: map[structShape]keyedOffsets{}, loadLater: b.loadType,
	}
	const fieldsOffset = descriptorSize + WordSize
	var maps []uint64
	for start, data := range b.scan(addrspace.Range{Start: b.types.Start + -b.types.Start%WordSize, End: b.types.End}, fieldsOffset) {
		for at := 0; at < chunkBytes && at+descriptorSize <= len(data); at += WordSize {
			kind := reflect.Kind(data[at+23] & kindMask)
			if kind != reflect.Struct && kind != reflect.Map || !plausible(data[at:]) {
				continue
			}
			addr, d := start+uint64(at), data[at:]
			if kind == reflect.Map {
				maps = append(maps, addr)
			} else if gap := Word(d, fieldsOffset) - addr; gap == 80 || gap == 96 { // the fields follow at once
				b.addStruct(addr, d)
			}
		}
	}
	slices.SortFunc(b.bySize, func(x, y structShape) int {
		return cmp.Or(cmp.Compare(x.size, y.size), cmp.Compare(x.offset, y.offset))
	})
	b.byName.sort()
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

func (b *Binary) addStruct(addr uint64, d []byte) {
	size, pointerBytes, name := Word(d, 0), Word(d, 8), b.typeName(d)
	isNamed := d[20]&flagNamed != 0
	if !isNamed && bytes.HasPrefix(name, []byte(closurePrefix)) {
		b.closureStructs.add(addr)
		return
	}
	if pointerBytes > 0 && size < 1<<32 && hasPlainMask(d) { // others are far too large to be told by their bits
		words := min(pointerBytes/WordSize, 64)
		bits := Uint(b.from(Word(d, 32)), 0, (words+7)/8) & (1<<words - 1)
		b.bySize = append(b.bySize, structShape{uint32(size), uint32(addr - b.types.Start), bits})
	}
	if isNamed {
		b.byName.add(nameKey(b.packageOf(addr, d), name), addr-b.types.Start)
	}
}

// Lookup returns a named struct type ("list.List" or "List"), or nil. Types that
// are declared in functions can share a name: it returns the first.
func (b *Binary) Lookup(pkg, name string) *Type {
	return memo.Get(b.found, typeName{pkg, name}, func() *Type { return b.search(pkg, name) })
}

func (b *Binary) search(pkg, name string) *Type {
	for _, entry := range b.byName.with(nameKey([]byte(pkg), []byte(name))) {
		t := b.StaticType(b.types.Start + uint64(entry.offset))
		if t == nil || t.Package != pkg {
			continue
		}
		if _, bare, _ := strings.Cut(t.Name, "."); name == t.Name || name == bare {
			return t
		}
	}
	return nil
}

// Maps returns the map types.
func (b *Binary) Maps() []*Type { return b.maps }
