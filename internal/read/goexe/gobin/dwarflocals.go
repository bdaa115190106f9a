package gobin

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// A variable is a parameter, a local or a captured variable of one function.
type variable struct {
	name string
	typ  entryOffset
	// location is used if it is not nil, and else the list at listOffset, if hasList.
	location   []byte
	listOffset uint64
	hasList    bool
}

// A Local is a variable, or a piece of one, that lies in a stack frame.
type Local struct {
	// Name is empty for the compiler's temporaries.
	Name string
	Type *Type
	// Offset counts from the end of the frame, where the arguments start.
	Offset int64
	// The piece is Size bytes from byte Within of the variable.
	Within, Size uint64
}

// funcAt returns where the variables of the function at entry are, if it has any.
func (d *Debug) funcAt(entry uint64) (funcEntry, bool) {
	i, ok := slices.BinarySearchFunc(d.funcs, entry-d.binary.text.Start, func(f funcEntry, pc uint64) int {
		return cmp.Compare(uint64(f.pc), pc)
	})
	if !ok {
		return funcEntry{}, false
	}
	return d.funcs[i], true
}

func (d *Debug) variablesOf(entry uint64) []variable {
	variables, ok := d.variables[entry]
	if ok {
		return variables
	}
	if f, ok := d.funcAt(entry); ok {
		for c := cursor(d.info.bytes(uint64(f.start), uint64(f.end-f.start))); len(c) > 0; {
			if e := d.abbrevs.read(&c); isVariable(e.tag) {
				variables = append(variables, d.variable(e))
			}
		}
	}
	d.variables[entry] = variables
	return variables
}

func (d *Debug) variable(e entry) variable {
	v := variable{location: slices.Clone(e.location), listOffset: e.listOffset, hasList: e.hasList}
	if e.origin != 0 {
		c := d.kept.from(e.origin)
		e = d.abbrevs.read(&c)
	}
	v.typ = e.typ
	if name := string(e.name); !strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "~") {
		v.name = strings.TrimPrefix(name, "&") // it was moved to the heap
	}
	return v
}

// Captures returns the known variables of the closures of the function at entry.
func (d *Debug) Captures(entry uint64) []Field {
	f, _ := d.funcAt(entry)
	var fields []Field
	for _, kept := range d.kept.list[d.kept.before(f.start):d.kept.before(f.end)] {
		c := d.kept.from(kept.offset)
		if e := d.abbrevs.read(&c); e.closureOffset > 0 {
			v := d.variable(e)
			fields = append(fields, Field{Name: v.name, Type: d.typeAt(v.typ, 0), Offset: e.closureOffset})
		}
	}
	slices.SortFunc(fields, func(x, y Field) int { return cmp.Compare(x.Offset, y.Offset) })
	closure := Type{Size: maxTypeBytes}
	for _, f := range fields {
		closure.addField(f)
	}
	return closure.fields
}

// Locals returns the variables with pointers that are on the stack at pc. The
// caller must not change them.
func (d *Debug) Locals(f Func, pc uint64) []Local {
	return memo.Get(d.locals, pc, func() []Local { return d.readLocals(f, pc) })
}

func (d *Debug) readLocals(f Func, pc uint64) []Local {
	var locals []Local
	for _, v := range d.variablesOf(f.Start) {
		location := v.location
		if v.hasList {
			location = d.locationAt(v.listOffset, pc-f.Start)
		}
		// From Go 1.27, the pieces of a variable are also listed, as "list.ptr".
		pieces := stackPieces(location)
		if len(pieces) == 0 || strings.Contains(v.name, ".") {
			continue
		}
		t := d.typeAt(v.typ, 0)
		if t == nil || !t.HasPointers {
			continue
		}
		for _, piece := range pieces {
			piece.Name, piece.Type = v.name, t
			if piece.Size == 0 {
				piece.Size = t.Size
			}
			locals = append(locals, piece)
		}
	}
	return locals
}

// Structs returns the struct types that a function's variables have or point
// at. DWARF often does not say where such a struct lies.
func (d *Debug) Structs(f Func) []*Type {
	var types []*Type
	for _, v := range d.variablesOf(f.Start) {
		t := d.typeAt(v.typ, 0)
		if t != nil && t.Kind == reflect.Pointer {
			t = t.Elem()
		}
		if t != nil && t.Kind == reflect.Struct && !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	return types
}

// locationAt searches a location list. Go's lists count from the function's entry.
func (d *Debug) locationAt(list, pc uint64) []byte {
	section, next := d.locations[0], nextLocation4
	if d.version5 {
		section, next = d.locations[1], nextLocation5
	}
	// A list does not give its length. Most have a few entries.
	for size := uint64(256); size <= maxEntryBytes; size *= 8 {
		data := section.bytes(list, size)
		for c := cursor(data); ; {
			r, location, more := next(&c)
			if c == nil {
				break
			}
			if !more || r.Contains(pc) {
				return location
			}
		}
		if uint64(len(data)) < size {
			break
		}
	}
	return nil
}

// nextLocation4 reads an entry of DWARF 4's lists, and reports false at their end.
func nextLocation4(c *cursor) (addrspace.Range, []byte, bool) {
	const setsBase = 1<<64 - 1
	switch r := (addrspace.Range{Start: c.fixed(WordSize), End: c.fixed(WordSize)}); {
	case r == addrspace.Range{}:
		return addrspace.Range{}, nil, false
	case r.Start == setsBase:
		return addrspace.Range{}, nil, true
	default:
		return r, c.take(c.fixed(2)), true
	}
}

func nextLocation5(c *cursor) (addrspace.Range, []byte, bool) {
	const baseIndex, offsetPair = 1, 4
	switch c.fixed(1) {
	case baseIndex:
		c.unsigned()
		return addrspace.Range{}, nil, true
	case offsetPair:
		return addrspace.Range{Start: c.unsigned(), End: c.unsigned()}, c.take(c.unsigned()), true
	default:
		return addrspace.Range{}, nil, false
	}
}

// stackPieces evaluates a location, joining pieces that lie side by side. A
// variable that is in one piece has Size zero.
func stackPieces(location []byte) []Local {
	const opReg0, opReg31, opRegX, opFrameOffset, opPiece, opFrameEnd = 0x50, 0x6f, 0x90, 0x91, 0x93, 0x9c
	var pieces []Local
	var piece Local
	onStack := false
	for c := cursor(location); len(c) > 0; {
		switch op := c.take(1)[0]; {
		case op == opFrameOffset:
			piece.Offset, onStack = c.signed(), true
		case op == opFrameEnd:
			piece.Offset, onStack = 0, true
		case op == opRegX:
			c.unsigned()
		case op == opPiece:
			piece.Size = c.unsigned()
			if n := len(pieces) - 1; onStack && n >= 0 && pieces[n].adjoins(piece) {
				pieces[n].Size += piece.Size
			} else if onStack && piece.Size > 0 {
				pieces = append(pieces, piece)
			}
			piece, onStack = Local{Within: piece.Within + piece.Size}, false
		case op < opReg0 || op > opReg31:
			return nil
		}
	}
	if onStack && piece.Within == 0 {
		pieces = append(pieces, piece)
	}
	return pieces
}

// adjoins reports whether next follows l, both in the variable and on the stack.
func (l Local) adjoins(next Local) bool {
	return l.Within+l.Size == next.Within && l.Offset+int64(l.Size) == next.Offset
}
