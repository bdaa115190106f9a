package mutators

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// An anchorSet has a bit for the hop of each anchor, counted from the path's end.
type anchorSet uint64

func (r *route) bit(hop int) anchorSet { return 1 << (len(r.hops) - 1 - hop) }

// A pointer is what is known of where a value points. The zero pointer knows nothing.
type pointer struct {
	// It points offset bytes into a value of type typ.
	typ    *gobin.Type
	offset int64
	// header is set if it points at a map or a channel; typ is then the type of that. elements is
	// set if more values of the type follow, as in a slice.
	header, elements bool
	// indexed is set if a variable index went into it.
	indexed bool
	// anchor is set if it points into what that anchor holds. With isAnchor, it points at the
	// anchor's variable itself.
	anchor   *anchor
	isAnchor bool
	// through has the anchors by which it was reached.
	through anchorSet
	// fresh is zero unless the object has just been allocated. If this function did that,
	// it is the allocation's loop depth plus one. If a caller did, it is one, and inherited
	// is set.
	fresh     int
	inherited bool
	// static is its address if it points just before a global anchor that has no type, perhaps at its owner.
	static uint64
	// inField is set if it was read from a named struct, and guessed if only its use gave its type.
	inField, guessed bool
}

func (p pointer) isKnown() bool {
	return p.typ != nil || p.anchor != nil || p.fresh > 0 || p.static != 0
}

func (p pointer) plus(offset int64) pointer {
	if p.static != 0 {
		p.static += uint64(offset)
	} else if p.isKnown() {
		p.offset += offset
	}
	return p
}

// A cell is the innermost value at an address: no struct and no array. Its pointer's
// type and offset are those of that value.
type cell struct {
	pointer
	// owner and field say where it lies, if in a struct. The wrappers of sync/atomic do not count.
	owner *gobin.Type
	field string
	// It lies at nearOffset in the owner of the anchor near, if that is set.
	near       *anchor
	nearOffset int64
}

// isLength reports whether the cell is the length of a slice or a string.
func (c cell) isLength() bool {
	return c.typ != nil && (c.typ.Kind == reflect.Slice || c.typ.Kind == reflect.String) && c.offset == gobin.WordSize
}

func (c cell) isInteger() bool {
	return c.typ != nil && c.typ.Kind >= reflect.Int && c.typ.Kind <= reflect.Uintptr
}

// cellAt goes down through the structs and arrays at p, and notes the anchors that it passes.
func (r *route) cellAt(p pointer) cell {
	if p.static != 0 && !p.indexed {
		p = r.global(p.static)
	}
	c := cell{pointer: p}
	if p.header || p.typ == nil {
		return c
	}
	if size := int64(p.typ.Size); p.elements && size > 0 {
		c.offset = (c.offset%size + size) % size
	}
	if uint64(c.offset) >= p.typ.Size {
		return cell{pointer: pointer{fresh: p.fresh}}
	}
	for range gobin.MaxNesting {
		t := c.typ
		if t == nil || t.Kind != reflect.Struct && t.Kind != reflect.Array {
			break
		}
		if t.Kind == reflect.Struct {
			r.enterStruct(&c)
		} else if c.indexed { // which element is not known
			c.near = nil
		}
		part, within := views.PartAt(t, uint64(c.offset))
		c.typ, c.offset = part, int64(within)
		if fields := t.Fields(); t.Generic() == "atomic.Pointer" && len(fields) > 0 {
			c.typ = fields[0].Type.Elem() // a [0]*T
		}
	}
	return c
}

func (r *route) enterStruct(c *cell) {
	if c.anchor != nil && !r.isInside(c.anchor, c.typ) {
		c.anchor, c.isAnchor = nil, false
	}
	for _, a := range r.anchors {
		if !sameType(a.owner, c.typ) {
			continue
		}
		if c.near, c.nearOffset = a, c.offset; uint64(c.offset)-a.offset < a.typ.Size {
			c.anchor, c.isAnchor, c.through = a, true, c.through|r.bit(a.hop)
		}
	}
	if c.typ.Package == "sync/atomic" {
		return
	}
	for _, f := range c.typ.Fields() {
		if uint64(c.offset)-f.Offset < f.Type.Size {
			c.owner, c.field = c.typ, f.Name
		}
	}
	c.inField = c.inField || c.typ.Named
}

// load returns the pointer that lies in a cell.
func (r *route) load(c cell) pointer {
	p := pointer{anchor: c.anchor, through: c.through, inField: c.inField, guessed: c.guessed}
	if c.typ == nil || c.header {
		return pointer{}
	}
	switch kind := c.typ.Kind; {
	case kind == reflect.Pointer:
		p.typ = c.typ.Elem()
	case kind == reflect.Map || kind == reflect.Chan:
		p.typ, p.header = c.typ, true
	case kind == reflect.Slice && c.offset == 0:
		return r.element(p, c.typ)
	case kind == reflect.UnsafePointer:
	case kind == reflect.Interface && c.offset == gobin.WordSize && c.isAnchor:
		p.typ = c.anchor.leadsTo
	default:
		return pointer{}
	}
	return p
}

// element returns a pointer to an element of a slice or map of type t that was reached as p was.
func (r *route) element(p pointer, t *gobin.Type) pointer {
	e := pointer{elements: true, anchor: p.anchor, through: p.through, inField: p.inField, guessed: p.guessed}
	if t == nil {
		return e
	}
	if e.typ = t.Elem(); e.anchor != nil && e.anchor.inner && r.isCollection(t) {
		e.anchor = nil // a member is not part of the collection's structure
	}
	return e
}

// global returns a pointer to a global, if that is on the route.
func (r *route) global(addr uint64) pointer {
	for _, a := range r.anchors {
		if owner := r.hops[a.hop].OwnerAddress; a.owner != nil && addr-owner < a.owner.Size {
			return pointer{typ: a.owner, offset: int64(addr - owner), through: ^anchorSet(0)}
		}
		if a.address != 0 && addr-a.address < a.typ.Size {
			return pointer{typ: a.typ, offset: int64(addr - a.address), anchor: a, isAnchor: true, through: r.bit(a.hop)}
		}
	}
	if r.untyped.Contains(addr) {
		return pointer{static: addr}
	}
	return pointer{}
}
