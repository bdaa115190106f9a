package gobin

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
)

// A variable is a parameter, a local or a captured variable of one function.
type variable struct {
	name string
	typ  dwarf.Offset
	// location is used if it is not nil, and else the list at listOffset.
	location      []byte
	listOffset    int64
	closureOffset int64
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

func (d *Debug) variablesOf(entry uint64) []variable {
	variables, ok := d.variables[entry]
	if ok {
		return variables
	}
	e, r := d.entry(d.funcs[entry])
	for depth := 1; e != nil && e.Children && depth > 0; {
		child, err := r.Next()
		switch {
		case child == nil || err != nil:
			depth = 0
		case child.Tag == 0:
			depth--
		case child.Children:
			depth++
		case child.Tag == dwarf.TagVariable || child.Tag == dwarf.TagFormalParameter:
			variables = append(variables, d.variable(child))
		}
	}
	d.variables[entry] = variables
	return variables
}

func (d *Debug) variable(e *dwarf.Entry) variable {
	v := variable{listOffset: -1}
	switch location := e.Val(dwarf.AttrLocation).(type) {
	case []byte:
		v.location = location
	case int64:
		v.listOffset = location
	}
	v.closureOffset, _ = e.Val(attrClosureOffset).(int64)
	if origin, _ := d.entry(offsetOf(e, dwarf.AttrAbstractOrigin)); origin != nil {
		e = origin
	}
	v.typ = offsetOf(e, dwarf.AttrType)
	if name, _ := e.Val(dwarf.AttrName).(string); !strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "~") {
		v.name = strings.TrimPrefix(name, "&") // it was moved to the heap
	}
	return v
}

// Captures returns the known variables of the closures of the function at entry.
func (d *Debug) Captures(entry uint64) []Field {
	var fields []Field
	for _, v := range d.variablesOf(entry) {
		if v.closureOffset > 0 {
			fields = append(fields, Field{Name: v.name, Type: d.typeAt(v.typ, 0), Offset: uint64(v.closureOffset)})
		}
	}
	slices.SortFunc(fields, func(x, y Field) int { return cmp.Compare(x.Offset, y.Offset) })
	closure := Type{Size: maxTypeBytes}
	for _, f := range fields {
		closure.addField(f)
	}
	return closure.fields
}

// Locals returns the variables with pointers that are on the stack at pc.
func (d *Debug) Locals(f Func, pc uint64) []Local {
	var locals []Local
	for _, v := range d.variablesOf(f.Start) {
		location := v.location
		if location == nil && v.listOffset >= 0 {
			location = d.locationAt(uint64(v.listOffset), pc-f.Start)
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
	c := cursor(tail(d.locations, list))
	for len(c) > 0 {
		var r Range
		var location []byte
		if d.version5 {
			const baseIndex, offsetPair = 1, 4
			switch Uint(c.take(1), 0, 1) {
			case baseIndex:
				c.unsigned()
			case offsetPair:
				r = Range{c.unsigned(), c.unsigned()}
				location = c.take(c.unsigned())
			default:
				return nil
			}
		} else if r = (Range{Word(c.take(WordSize), 0), Word(c.take(WordSize), 0)}); r == (Range{}) {
			return nil
		} else if r.Start != 1<<64-1 { // that sets the base address
			location = c.take(Uint(c.take(2), 0, 2))
		}
		if r.Contains(pc) {
			return location
		}
	}
	return nil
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
			if n := len(pieces) - 1; onStack && n >= 0 && pieces[n].Within+pieces[n].Size == piece.Within && pieces[n].Offset+int64(pieces[n].Size) == piece.Offset {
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

// A cursor reads DWARF's encodings. It is empty after any error.
type cursor []byte

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(*c)) {
		*c = nil
		return nil
	}
	data := (*c)[:n]
	*c = (*c)[n:]
	return data
}

func (c *cursor) unsigned() uint64 {
	value, n := binary.Uvarint(*c)
	if n <= 0 {
		*c = nil
		return 0
	}
	*c = (*c)[n:]
	return value
}

func (c *cursor) signed() int64 {
	before := len(*c)
	value := c.unsigned()
	unused := max(64-7*(before-len(*c)), 0)
	return int64(value) << unused >> unused
}
