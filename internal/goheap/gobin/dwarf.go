package gobin

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"io"
	"slices"
	"strings"
)

// Go's own DWARF attributes.
const (
	attrKind          dwarf.Attr = 0x2900
	attrKey           dwarf.Attr = 0x2901
	attrElem          dwarf.Attr = 0x2902
	attrRuntimeType   dwarf.Attr = 0x2904
	attrPackageName   dwarf.Attr = 0x2905
	attrClosureOffset dwarf.Attr = 0x2907
)

// Debug is what a binary that is not stripped adds: the names and types of
// variables. For a stripped one every answer is empty.
type Debug struct {
	binary  *Binary
	data    *dwarf.Data
	globals []Global
	funcs   map[uint64]dwarf.Offset
	structs map[string]dwarf.Offset
	// packages maps import paths to package names.
	packages  map[string]string
	types     map[dwarf.Offset]*Type
	variables map[uint64][]variable
	// locations is .debug_loclists if version5 is set, and else .debug_loc.
	locations []byte
	version5  bool
}

// A Global is a variable in Data or BSS.
type Global struct {
	Name string
	Addr uint64
	// Size is set if there are symbols but no DWARF.
	Size uint64
	typ  dwarf.Offset
}

// LoadDebug indexes the symbols and DWARF. It may run beside any other call.
func (b *Binary) LoadDebug() *Debug {
	d := &Debug{
		binary: b, funcs: map[uint64]dwarf.Offset{}, structs: map[string]dwarf.Offset{}, packages: map[string]string{},
		types: map[dwarf.Offset]*Type{}, variables: map[uint64][]variable{},
	}
	if d.open() {
		d.index()
	} else {
		d.indexSymbols()
	}
	slices.SortStableFunc(d.globals, func(x, y Global) int { return cmp.Compare(x.Addr, y.Addr) })
	return d
}

// section returns a DWARF section, or nil. Line and frame tables, which are
// half of the DWARF, are never inflated.
func (d *Debug) section(name string) []byte {
	s := d.binary.file.Section(".debug_" + name)
	if s == nil {
		s = d.binary.file.Section(".zdebug_" + name)
	}
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(s.Open(), maxImageBytes))
	if err != nil {
		return nil
	}
	return data
}

func (d *Debug) open() bool {
	data, err := dwarf.New(d.section("abbrev"), nil, nil, d.section("info"), nil, nil, nil, d.section("str"))
	if err != nil {
		return false
	}
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		if data.AddSection(".debug_"+name, d.section(name)) != nil {
			return false
		}
	}
	d.data = data
	return true
}

func (d *Debug) index() {
	const languageGo = 0x16
	r := d.data.Reader()
	for {
		e, err := r.Next()
		if e == nil || err != nil {
			break
		}
		name, _ := e.Val(dwarf.AttrName).(string)
		switch e.Tag {
		case dwarf.TagCompileUnit:
			if language, _ := e.Val(dwarf.AttrLanguage).(int64); language == languageGo {
				if pkg, ok := e.Val(attrPackageName).(string); ok {
					d.packages[name] = pkg
				}
				d.version5 = d.version5 || e.Val(dwarf.AttrAddrBase) != nil
				continue
			}
		case dwarf.TagSubprogram:
			if pc, ok := e.Val(dwarf.AttrLowpc).(uint64); ok {
				d.funcs[pc+d.binary.bias] = e.Offset
			}
		case dwarf.TagStructType:
			d.structs[name] = e.Offset
		case dwarf.TagVariable:
			const opAddr = 0x03
			if location, _ := e.Val(dwarf.AttrLocation).([]byte); len(location) > 0 && location[0] == opAddr {
				d.addGlobal(Global{Name: name, Addr: Word(location, 1) + d.binary.bias, typ: offsetOf(e, dwarf.AttrType)})
			}
		}
		r.SkipChildren()
	}
	if d.version5 {
		d.locations = d.section("loclists")
	} else {
		d.locations = d.section("loc")
	}
}

func (d *Debug) indexSymbols() {
	symbols, _ := d.binary.file.Symbols() // a stripped binary has none
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_OBJECT && s.Size > 0 {
			d.addGlobal(Global{Name: s.Name, Addr: s.Value + d.binary.bias, Size: s.Size})
		}
	}
}

func (d *Debug) addGlobal(g Global) {
	// The compiler's own temporaries are parts of the variables that point at them.
	if (d.binary.Data.Contains(g.Addr) || d.binary.BSS.Contains(g.Addr)) && !strings.Contains(g.Name, "..stmp_") {
		d.globals = append(d.globals, g)
	}
}

func offsetOf(e *dwarf.Entry, attr dwarf.Attr) dwarf.Offset {
	offset, _ := e.Val(attr).(dwarf.Offset)
	return offset
}

// entry returns the entry at offset, and a reader that is at its children.
func (d *Debug) entry(offset dwarf.Offset) (*dwarf.Entry, *dwarf.Reader) {
	if offset == 0 {
		return nil, nil
	}
	r := d.data.Reader()
	r.Seek(offset)
	e, err := r.Next()
	if err != nil {
		return nil, nil
	}
	return e, r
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
	return d.typeAt(d.structs[pkg[:last]+strings.ReplaceAll(pkg[last:], ".", "%2e")+"."+name], 0)
}
