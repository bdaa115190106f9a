package hprof

import "encoding/binary"

// The tags of the records within a heap.
const (
	tagRootJNIGlobal   = 0x01
	tagRootJNILocal    = 0x02
	tagRootFrame       = 0x03
	tagRootNativeStack = 0x04
	tagRootClass       = 0x05
	tagRootThreadBlock = 0x06
	tagRootMonitor     = 0x07
	tagRootThread      = 0x08
	tagRootUnknown     = 0xff
	tagClass           = 0x20
	tagInstance        = 0x21
	tagObjectArray     = 0x22
	tagPrimitiveArray  = 0x23
)

// A valueType is the type of a field or of an array's elements.
type valueType uint8

const (
	typeObject  valueType = 2
	typeBoolean valueType = 4
	typeInt     valueType = 10
	typeLong    valueType = 11
)

var primitives = [...]struct {
	name  string
	code  byte // in a type descriptor
	bytes int
}{
	typeBoolean: {"boolean", 'Z', 1}, {"char", 'C', 2}, {"float", 'F', 4}, {"double", 'D', 8},
	{"byte", 'B', 1}, {"short", 'S', 2}, {"int", 'I', 4}, {"long", 'J', 8},
}

func (t valueType) bytes(refBytes int) int {
	if t == typeObject {
		return refBytes
	}
	return primitives[t].bytes
}

type root struct {
	tag     uint8
	address id
	// thread is a serial number, and depth counts frames from the leaf.
	thread, depth uint32
}

func (p *parser) heapRecord() {
	switch tag := p.u1(); tag {
	case tagInstance:
		p.instance()
	case tagObjectArray:
		p.objectArray()
	case tagPrimitiveArray:
		p.primitiveArray()
	case tagClass:
		p.classDump()
	case tagRootThread:
		if t := (javaThread{address: p.id(), serial: p.u4(), trace: p.u4()}); p.err == nil {
			p.threads = append(p.threads, &t)
			p.spend(recordCost)
		}
	case tagRootJNILocal, tagRootFrame:
		p.addRoot(root{tag: tag, address: p.id(), thread: p.u4(), depth: p.u4()})
	case tagRootNativeStack, tagRootThreadBlock:
		p.addRoot(root{tag: tag, address: p.id(), thread: p.u4()})
	case tagRootJNIGlobal:
		p.addRoot(root{tag: tag, address: p.id()})
		p.id()
	case tagRootClass, tagRootMonitor, tagRootUnknown:
		p.addRoot(root{tag: tag, address: p.id()})
	default:
		p.damaged("unknown heap record 0x%02x", tag)
	}
}

func (p *parser) addRoot(r root) {
	if p.err == nil {
		p.roots = append(p.roots, r)
		p.spend(recordCost)
	}
}

func (p *parser) addObject(address id, class classID, position uint64) {
	if p.err != nil {
		return
	}
	// A dump does not say how wide references and headers are. They must be
	// narrow if this object starts before the last array would end with wide ones.
	if address > p.array && (address|p.array)%8 == 0 {
		p.narrowRefs = p.narrowRefs || address < p.wideRefsEnd
		p.narrowHeaders = p.narrowHeaders || address < p.wideHeaderEnd
	}
	p.addresses.add(address)
	p.classOf.add(class)
	p.positions.add(position)
	p.spend(objectCost)
}

// class returns the class at an address. Its own record may be still to come.
func (p *parser) class(address id) *class {
	recent := &p.recent[address*0x9e3779b97f4a7c15>>56]
	if *recent == nil || (*recent).address != address {
		known, ok := p.classAt[address]
		if !ok {
			known = classID(len(p.classes))
			p.classAt[address] = known
			p.classes = append(p.classes, &class{id: known, address: address, bodyBytes: -1})
			p.spend(classCost)
		}
		*recent = p.classes[known]
	}
	return *recent
}

func (p *parser) instance() {
	w := p.dump.idBytes
	head := p.take(2*w + 8)
	address, classAddress, length := decodeID(head, w), decodeID(head[w+4:], w), binary.BigEndian.Uint32(head[2*w+4:])
	if length >= maxRecordBytes {
		p.damaged("an instance of %d bytes", length)
		return
	}
	body := p.take(int(length))
	if p.err != nil {
		return
	}
	c := p.class(classAddress)
	if c.bodyBytes < 0 && c.form == instanceForm {
		c.bodyBytes, c.example = len(body), objectID(p.addresses.n)
	} else if c.bodyBytes != len(body) {
		p.damaged("instances of one class differ in size")
	}
	p.addObject(address, c.id, p.bodies.add(body))
	p.spend(len(body) * (1 + edgeCost/w) / 2) // about half of all fields refer to something
}

func (p *parser) objectArray() {
	address, _, length, c := p.id(), p.u4(), p.u4(), p.class(p.id())
	if p.err != nil {
		return
	}
	if c.bodyBytes >= 0 {
		p.damaged("a class has both instances and arrays")
	}
	c.form = objectArrayForm
	position := p.elements.n
	p.elements.add(id(length))
	p.elements.add(0)
	p.addObject(address, c.id, uint64(position))
	for i := uint32(0); i < length && p.err == nil; i++ {
		if element := p.id(); element != 0 {
			p.elements.add(element)
			p.spend(edgeCost)
		}
	}
	*p.elements.at(position + 1) = id(p.elements.n - position - 2)
	p.array, p.wideRefsEnd, p.wideHeaderEnd = address, address+16+8*id(length), 0
}

func (p *parser) primitiveArray() {
	w := p.dump.idBytes
	head := p.take(w + 9)
	address, length, t := decodeID(head, w), binary.BigEndian.Uint32(head[w+4:]), p.check(head[w+8])
	if t == typeObject {
		p.damaged("a primitive array of objects")
		return
	}
	bytes := int64(length) * int64(t.bytes(0))
	p.skip(bytes - p.keepArray(bytes))
	p.hasArrays[t] = true
	p.addObject(address, primitiveArrayClass(t), uint64(length))
	p.array, p.wideRefsEnd, p.wideHeaderEnd = address, 0, address+24+id(bytes)
}

func (p *parser) check(code uint8) valueType {
	t := valueType(code)
	if t != typeObject && (t < typeBoolean || t > typeLong) {
		p.damaged("unknown type %d", code)
		return typeBoolean
	}
	return t
}

// value returns the next value if it is a reference, and otherwise skips it.
func (p *parser) value() (valueType, id) {
	t := p.check(p.u1())
	if t == typeObject {
		return t, p.id()
	}
	p.skip(int64(t.bytes(0)))
	return t, 0
}

func (p *parser) classDump() {
	address, _ := p.id(), p.u4()
	r := &classRecord{super: p.id(), loader: p.id(), others: []id{p.id(), p.id()}}
	p.skip(int64(2*p.dump.idBytes + 4))
	for n := p.u2(); n > 0 && p.err == nil; n-- {
		p.u2()
		_, constant := p.value()
		r.others = append(r.others, constant)
	}
	for n := p.u2(); n > 0 && p.err == nil; n-- {
		f := declaredField{name: p.id()}
		f.typ, f.value = p.value()
		r.statics = append(r.statics, f)
	}
	for n := p.u2(); n > 0 && p.err == nil; n-- {
		r.fields = append(r.fields, declaredField{name: p.id(), typ: p.check(p.u1())})
	}
	// Some JVMs write an array class more than once.
	if c := p.class(address); p.err == nil && c.record == nil {
		c.record = r
		p.addObject(address, classObjectClass, uint64(c.id))
		p.spend(recordCost*(len(r.statics)+len(r.fields)) + edgeCost*len(r.others))
	}
}
