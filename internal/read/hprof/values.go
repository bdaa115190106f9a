package hprof

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"net/netip"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
)

// A keptArray is the start of a primitive array, which lies in dump.bodies.
type keptArray struct {
	object   objectID
	bytes    uint32
	position uint64
}

// keepArray takes the start of the array that is about to be added, and returns how much that is.
func (p *parser) keepArray(size int64) int64 {
	if !p.keepsValues || size == 0 {
		return 0
	}
	const keptCost = 16
	start := p.take(int(min(size, contents.MaxTextBytes)))
	p.arrays.add(keptArray{objectID(p.addresses.n), uint32(len(start)), p.bodies.add(start)})
	p.spend(keptCost + len(start))
	return int64(len(start))
}

// A source is the [contents.Source] of a dump.
type source struct {
	*builder
	noInlineMembers
	heap *contents.Heap
}

// heap returns the graph with, if the dump was read for them, its values.
func (b *builder) heap() *contents.Heap {
	h := &contents.Heap{Graph: b.g, Moving: true, Address: func(o objectID) (uint64, bool) {
		if int(o) >= b.addresses.n {
			return 0, false
		}
		return uint64(*b.addresses.at(int(o))), true
	}}
	if b.keepsValues {
		h.Source = source{builder: b, heap: h}
	}
	return h
}

// noInlineMembers is for both sources: the members of a Java collection are objects of their own.
type noInlineMembers struct{}

func (noInlineMembers) Members(objectID) (iter.Seq[contents.Value], bool) { return nil, false }

func (noInlineMembers) MemberAt(heapgraph.Slot) (contents.Value, int, bool) {
	return contents.Value{}, 0, false
}

func (s source) Object(o objectID) (contents.Value, bool) {
	if int(o) >= s.addresses.n {
		return contents.Value{}, false
	}
	switch c := s.class(o); {
	case c.form == primitiveArrayForm:
		return s.array(o), true
	case c.form != instanceForm || isContainer(c.name) && s.heap.IsCollection(o):
		return contents.Value{}, false
	case c.name == "java.lang.String":
		return s.text(o), true
	case isBox(c):
		return scalar(s.body(o), c.fields[0]), true
	}
	v := contents.Value{Kind: contents.Record, Parts: s.fields(o)}
	if peer := s.peer(o); peer != "" {
		v.Kind, v.Text = contents.Peer, peer
	}
	return v, true
}

// isBox recognises Integer, AtomicLong and their kind.
func isBox(c *class) bool {
	return c.library && len(c.fields) == 1 && c.fields[0].name == "value" && c.fields[0].typ != typeObject
}

func (s source) fields(o objectID) iter.Seq[contents.Value] {
	return func(yield func(contents.Value) bool) {
		for _, f := range s.class(o).fields {
			v := contents.Scalar("null")
			if f.typ != typeObject {
				v = scalar(s.body(o), f)
			} else if to := s.ref(s.body(o), f); to != none {
				v = s.heap.Open(to)
			} else if decodeID(s.body(o)[f.offset:], s.idBytes) != 0 {
				v.Text = "(not in the dump)"
			}
			if !yield(v.Named(f.name)) {
				return
			}
		}
	}
}

func scalar(body []byte, f field) contents.Value {
	v := contents.Scalar(primitive(f.typ, body[f.offset:]))
	if v.Type = primitives[f.typ].name; f.typ == typeLong || f.typ == typeInt {
		v.Number = number(body, f)
	}
	return v
}

func primitive(t valueType, data []byte) string {
	var raw uint64
	for _, b := range data[:primitives[t].bytes] {
		raw = raw<<8 | uint64(b)
	}
	switch primitives[t].code {
	case 'Z':
		return strconv.FormatBool(raw != 0)
	case 'C':
		return "'" + string(rune(raw)) + "'"
	case 'F':
		return fmt.Sprint(math.Float32frombits(uint32(raw)))
	case 'D':
		return fmt.Sprint(math.Float64frombits(raw))
	default:
		unused := 64 - 8*primitives[t].bytes
		return strconv.FormatInt(int64(raw<<unused)>>unused, 10)
	}
}

// contents returns the start of a primitive array, and whether there is more.
func (s source) contents(o objectID) (data []byte, cut bool) {
	i := sort.Search(s.arrays.n, func(i int) bool { return s.arrays.at(i).object >= o })
	if i == s.arrays.n || s.arrays.at(i).object != o {
		return nil, false
	}
	kept := s.arrays.at(i)
	return s.bodies.at(kept.position)[:kept.bytes], s.arrayLength(o)*int64(s.class(o).element.bytes(0)) > int64(kept.bytes)
}

func (s source) array(o objectID) contents.Value {
	const leastTextBytes = 8 // fewer before zeros are as likely a number
	t := s.class(o).element
	data, cut := s.contents(o)
	isControl := func(b byte) bool { return b < ' ' && !strings.ContainsRune("\t\r\n", rune(b)) }
	text := bytes.TrimRight(data, "\x00") // a buffer's text is followed by zeros
	switch code := primitives[t].code; {
	case len(text) == 0:
	case code == 'C':
		return contents.Value{Kind: contents.String, Text: strings.TrimRight(fromUTF16(data, binary.BigEndian), "\x00"), Cut: cut}
	case code == 'B' && len(text) >= min(len(data), leastTextBytes) && utf8.Valid(text) && !slices.ContainsFunc(text, isControl):
		return contents.Value{Kind: contents.String, Text: string(text), Cut: cut}
	}
	return contents.Value{Kind: contents.List, Text: "length " + units.Count(s.arrayLength(o)), Parts: func(yield func(contents.Value) bool) {
		for i := range len(data) / t.bytes(0) {
			if !yield(contents.Scalar(primitive(t, data[i*t.bytes(0):])).Named(contents.Index(i))) {
				return
			}
		}
	}}
}

// text reads a String: chars until Java 8, and then bytes in the coding that a field names.
func (s source) text(o objectID) contents.Value {
	array := s.refNamed(o, "value")
	if array == none || s.class(array).form != primitiveArrayForm {
		return contents.Scalar("(not in the dump)")
	}
	data, cut := s.contents(array)
	v := contents.Value{Kind: contents.String, Cut: cut}
	coder := slices.IndexFunc(s.class(o).fields, func(f field) bool { return f.name == "coder" })
	switch {
	case coder < 0:
		v.Text = fromUTF16(data, binary.BigEndian)
	case s.body(o)[s.class(o).fields[coder].offset] != 0:
		v.Text = fromUTF16(data, binary.LittleEndian) // the processor's order, as on amd64 and arm64
	default:
		latin1 := make([]rune, len(data))
		for i, b := range data {
			latin1[i] = rune(b)
		}
		v.Text = string(latin1)
	}
	return v
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	codes := make([]uint16, len(data)/2)
	for i := range codes {
		codes[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(codes))
}

// peer returns the other end of a socket or a socket channel, and else nothing.
func (s source) peer(o objectID) string {
	switch c := s.class(o); {
	case c.extends("java.net.SocketImpl"):
		return s.endpoint(s.refNamed(o, "address"), s.numberNamed(o, "port"))
	case c.extends("java.nio.channels.SocketChannel"), c.extends("java.nio.channels.AsynchronousSocketChannel"):
		remote := s.refNamed(s.refNamed(o, "remoteAddress"), "holder")
		return s.endpoint(s.refNamed(remote, "addr"), s.numberNamed(remote, "port"))
	}
	return ""
}

func (s source) endpoint(address objectID, port int64) string {
	if address == none || port == 0 { // a socket that listens has no port at the other end
		return ""
	}
	raw := binary.BigEndian.AppendUint32(nil, uint32(s.numberNamed(s.refNamed(address, "holder"), "address")))
	if long := s.refNamed(s.refNamed(address, "holder6"), "ipaddress"); long != none {
		raw, _ = s.contents(long)
	}
	ip, ok := netip.AddrFromSlice(raw)
	if !ok {
		return ""
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(port)).String()
}
