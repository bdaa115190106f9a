package gobin

import (
	"bytes"
	"debug/dwarf"
)

// This file decodes DWARF's entries. Package debug/dwarf needs a whole section in
// memory and allocates for every entry, and a large program has ten million.

// Go's own DWARF attributes.
const (
	attrKind          dwarf.Attr = 0x2900
	attrKey           dwarf.Attr = 0x2901
	attrElem          dwarf.Attr = 0x2902
	attrRuntimeType   dwarf.Attr = 0x2904
	attrPackageName   dwarf.Attr = 0x2905
	attrClosureOffset dwarf.Attr = 0x2907
)

// A form is how an attribute's value is encoded.
type form uint8

// The forms that Go's compiler and linker use.
const (
	formAddr        form = 0x01
	formData2       form = 0x05
	formData4       form = 0x06
	formData8       form = 0x07
	formString      form = 0x08
	formBlock       form = 0x09
	formBlock1      form = 0x0a
	formData1       form = 0x0b
	formFlag        form = 0x0c
	formSigned      form = 0x0d
	formUnsigned    form = 0x0f
	formRef         form = 0x10
	formOffset      form = 0x17
	formExpression  form = 0x18
	formFlagPresent form = 0x19
	formAddrIndex   form = 0x1b
	formImplicit    form = 0x21 // only in C's units
)

// An abbrev is the layout that many entries share.
type abbrev struct {
	tag      dwarf.Tag
	children bool
	attrs    []attribute
	// isGoUnit and isCapture are set if it has Go's attribute for those.
	isGoUnit, isCapture bool
}

type attribute struct {
	name dwarf.Attr
	form form
	// fixedBytes is the size of every value, or zero if they differ.
	fixedBytes uint8
}

var fixedBytesOf = [256]uint8{
	formData1: 1, formFlag: 1, formData2: 2, formData4: 4, formRef: 4, formOffset: 4, formData8: 8, formAddr: 8,
}

// abbrevs is indexed by an entry's code.
type abbrevs []abbrev

func parseAbbrevs(c cursor) abbrevs {
	const maxCode = 1 << 10 // Go has under a hundred
	var table abbrevs
	for code := c.unsigned(); code != 0 && code < maxCode; code = c.unsigned() {
		a := abbrev{tag: dwarf.Tag(c.unsigned()), children: c.fixed(1) != 0}
		for {
			attr := attribute{name: dwarf.Attr(c.unsigned()), form: form(min(c.unsigned(), 0xff))}
			if attr == (attribute{}) {
				break
			}
			if attr.form == formImplicit {
				c.signed()
			}
			attr.fixedBytes = fixedBytesOf[attr.form]
			a.attrs = append(a.attrs, attr)
			a.isGoUnit = a.isGoUnit || attr.name == attrPackageName
			a.isCapture = a.isCapture || attr.name == attrClosureOffset
		}
		table = append(table, make(abbrevs, max(int(code)+1-len(table), 0))...)
		table[code] = a
	}
	return table
}

// An entryOffset is a place in .debug_info. Zero is none.
type entryOffset uint32

// An entry has the attributes that we use. One that ends a list of children has no tag.
type entry struct {
	tag                    dwarf.Tag
	children               bool
	name, packageName      []byte
	typ, key, elem, origin entryOffset
	kind, runtimeType      uint64
	size, memberOffset     uint64
	closureOffset          uint64
	// location is used if it is not nil, and else the list at listOffset, if hasList.
	location   []byte
	listOffset uint64
	hasList    bool
	// pc is an index into .debug_addr, from the unit's addrBase, if pcIsIndex.
	pc, addrBase     uint64
	hasPC, pcIsIndex bool
}

var endOfChildren abbrev

// next reads an entry's code. At an unknown one it fails the cursor.
func (table abbrevs) next(c *cursor) *abbrev {
	code := c.unsigned()
	if code == 0 {
		return &endOfChildren
	}
	if code >= uint64(len(table)) || table[code].tag == 0 {
		*c = nil
		return &endOfChildren
	}
	return &table[code]
}

// read decodes an entry. It has no tag if the cursor failed.
func (table abbrevs) read(c *cursor) entry {
	a := table.next(c)
	e := entry{tag: a.tag, children: a.children}
	for _, attr := range a.attrs {
		number, data := c.value(attr.form)
		switch attr.name {
		case dwarf.AttrName:
			e.name = data
		case attrPackageName:
			e.packageName = data
		case dwarf.AttrType:
			e.typ = entryOffset(number)
		case attrKey:
			e.key = entryOffset(number)
		case attrElem:
			e.elem = entryOffset(number)
		case dwarf.AttrAbstractOrigin:
			e.origin = entryOffset(number)
		case attrKind:
			e.kind = number
		case attrRuntimeType:
			e.runtimeType = number
		case dwarf.AttrByteSize:
			e.size = number
		case dwarf.AttrDataMemberLoc:
			e.memberOffset = number
		case attrClosureOffset:
			e.closureOffset = number
		case dwarf.AttrLocation:
			e.location, e.listOffset, e.hasList = data, number, data == nil
		case dwarf.AttrLowpc:
			e.pc, e.hasPC, e.pcIsIndex = number, true, attr.form == formAddrIndex
		case dwarf.AttrAddrBase:
			e.addrBase = number
		}
	}
	if *c == nil {
		return entry{}
	}
	return e
}

// skip passes over an entry, and returns its layout.
func (table abbrevs) skip(c *cursor) *abbrev {
	a := table.next(c)
	var pending uint64
	for _, attr := range a.attrs {
		if pending += uint64(attr.fixedBytes); attr.fixedBytes == 0 {
			c.take(pending)
			c.value(attr.form)
			pending = 0
		}
	}
	c.take(pending)
	return a
}

// A cursor reads DWARF's encodings. It is nil after any error.
type cursor []byte

// value reads a number or bytes, as the form says.
func (c *cursor) value(f form) (uint64, []byte) {
	if size := fixedBytesOf[f]; size != 0 {
		return c.fixed(uint64(size)), nil
	}
	switch f {
	case formUnsigned, formAddrIndex:
		return c.unsigned(), nil
	case formSigned:
		return uint64(c.signed()), nil
	case formString:
		text := c.take(uint64(bytes.IndexByte(*c, 0))) // without a terminator, -1 fails the cursor
		c.take(1)
		return 0, text
	case formBlock1:
		return 0, c.take(c.fixed(1))
	case formBlock, formExpression:
		return 0, c.take(c.unsigned())
	case formFlagPresent:
		return 1, nil
	default:
		*c = nil
		return 0, nil
	}
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(*c)) {
		*c = nil
		return nil
	}
	data := (*c)[:n]
	*c = (*c)[n:]
	return data
}

func (c *cursor) fixed(size uint64) uint64 {
	value := Uint(*c, 0, size)
	c.take(size)
	return value
}

// unsigned drops what is beyond 64 bits, as the sign of a large constant is.
func (c *cursor) unsigned() uint64 {
	var value uint64
	for i, b := range *c {
		if value |= uint64(b&0x7f) << (7 * uint(i)); b < 0x80 {
			*c = (*c)[i+1:]
			return value
		}
	}
	*c = nil
	return 0
}

func (c *cursor) signed() int64 {
	before := len(*c)
	value := c.unsigned()
	unused := max(64-7*(before-len(*c)), 0)
	return int64(value) << unused >> unused
}
