package gobin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"hash/maphash"
	"io"
	"slices"
	"strings"
)

// Debug is what a binary that is not stripped adds: the names and types of
// variables. For a stripped one every answer is empty.
type Debug struct {
	binary  *Binary
	globals []Global
	dwarfIndex
	info section
	// locations matches locationSections.
	locations [2]section

	// These remember answers, so that a later snapshot reads nothing again.
	types     map[entryOffset]*Type
	variables map[uint64][]variable
	locals    map[uint64][]Local
}

// A Global is a variable in Data or BSS.
type Global struct {
	Name string
	Addr uint64
	// Size is set if there are symbols but no DWARF.
	Size uint64
	typ  entryOffset
}

func (b *Binary) newDebug() *Debug {
	d := &Debug{binary: b, types: map[entryOffset]*Type{}, variables: map[uint64][]variable{}, locals: map[uint64][]Local{}}
	d.structs, d.packages = map[uint64]entryOffset{}, map[string]string{}
	return d
}

// loadInfo indexes the DWARF, or else the symbols.
func (d *Debug) loadInfo(ctx context.Context) {
	if d.info = d.binary.openSection("info"); !d.indexInfo(ctx) {
		d.indexSymbols()
	}
	slices.SortStableFunc(d.globals, func(x, y Global) int { return cmp.Compare(x.Addr, y.Addr) })
}

// HasDWARF reports whether the executable describes its variables.
func (d *Debug) HasDWARF() bool { return len(d.funcs) > 0 }

// locationSections hold the location lists of DWARF 4 and 5. Go writes one of
// them, and C code that was linked in may have added the other.
var locationSections = [2]string{"loc", "loclists"}

// loadLocations makes the location lists ready to be read in parts.
func (d *Debug) loadLocations(ctx context.Context) {
	for i, name := range locationSections {
		d.locations[i] = d.binary.openSection(name)
		if deflated, ok := d.locations[i].(*deflatedSection); ok {
			for w := (window{stream: deflated.stream()}); ctx.Err() == nil && w.more(); {
				w.data = nil
			}
		}
	}
}

// indexSymbols reads only the names that it needs, where debug/elf would read all.
func (d *Debug) indexSymbols() {
	file := d.binary.file
	table := file.SectionByType(elf.SHT_SYMTAB) // a stripped binary has none
	if table == nil || int(table.Link) >= len(file.Sections) {
		return
	}
	symbols, names := bufio.NewReader(table.Open()), file.Sections[table.Link].Open()
	const maxNameBytes = 1024
	symbol, name := make([]byte, elf.Sym64Size), make([]byte, maxNameBytes)
	for {
		if _, err := io.ReadFull(symbols, symbol); err != nil {
			return
		}
		addr, size := Word(symbol, 8)+d.binary.bias, Word(symbol, 16)
		if elf.ST_TYPE(symbol[4]) != elf.STT_OBJECT || size == 0 || !d.mayHoldPointers(addr, nil) {
			continue
		}
		if _, err := names.Seek(int64(Uint(symbol, 0, 4)), io.SeekStart); err != nil {
			return
		}
		n, _ := io.ReadFull(names, name) // the read is short near the table's end
		if text, _, _ := bytes.Cut(name[:n], []byte{0}); d.mayHoldPointers(addr, text) {
			d.globals = append(d.globals, Global{Name: string(text), Addr: addr, Size: size})
		}
	}
}

// mayHoldPointers reports whether a global is worth listing. The compiler's own
// temporaries are parts of the variables that point at them.
func (d *Debug) mayHoldPointers(addr uint64, name []byte) bool {
	return (d.binary.Data.Contains(addr) || d.binary.BSS.Contains(addr)) && !bytes.Contains(name, []byte("..stmp_"))
}

// Globals returns the variables by address.
func (d *Debug) Globals() []Global { return d.globals }

// TypeOf returns a global's type, or nil.
func (d *Debug) TypeOf(g Global) *Type { return d.typeAt(g.typ, 0) }

// Struct returns the struct type of an import path and a bare name, or nil.
func (d *Debug) Struct(pkg, name string) *Type {
	if t := d.binary.Lookup(pkg, name); t != nil {
		return t
	}
	last := strings.LastIndexByte(pkg, '/') + 1
	full := pkg[:last] + strings.ReplaceAll(pkg[last:], ".", "%2e") + "." + name
	return d.typeAt(d.structs[maphash.String(hashSeed, full)], 0)
}
