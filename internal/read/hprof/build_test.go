package hprof

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A writer builds a dump. Objects lie far apart unless gap is lowered.
type writer struct {
	idBytes      int
	gap, next    id
	records      []byte
	heap, roots  [][]byte
	classRecords [][]byte
	classes      map[string]*testClass
	loader       id // of the classes declared next
	threads      uint32
}

type testClass struct {
	address id
	serial  uint32
	fields  []string // with inherited ones
}

// values are the fields of an instance, or a class's statics.
type values map[string]id

func newWriter(idBytes int) *writer {
	w := &writer{idBytes: idBytes, gap: 1 << 12, next: 1 << 20, classes: map[string]*testClass{}}
	w.class("java/lang/Object", "", "", nil)
	w.class("java/lang/Thread", "", "target", nil)
	return w
}

func (w *writer) encode(parts ...any) (b []byte) {
	for _, part := range parts {
		if address, ok := part.(id); ok && w.idBytes == 4 {
			part = uint32(address)
		}
		b, _ = binary.Append(b, binary.BigEndian, part)
	}
	return b
}

func (w *writer) record(tag uint8, parts ...any) []byte {
	body := w.encode(parts...)
	return w.encode(tag, uint32(0), uint32(len(body)), body)
}

func (w *writer) address() id {
	w.next += w.gap
	return w.next
}

func (w *writer) text(s string) id {
	name := id(len(w.records) + 1)
	w.records = append(w.records, w.record(tagString, name, []byte(s))...)
	return name
}

func fieldType(field string) (string, valueType) {
	name, suffix, _ := strings.Cut(field, ":")
	return name, map[string]valueType{"": typeObject, "I": typeInt, "J": typeLong}[suffix]
}

// class declares a class. Its fields are references, or end in ":I" or ":J".
func (w *writer) class(name, super, fields string, statics values) {
	c := &testClass{address: w.address(), serial: uint32(len(w.classRecords) + 1), fields: strings.Fields(fields)}
	var superAddress id
	declared := w.encode(uint16(len(c.fields)))
	for _, f := range c.fields {
		name, t := fieldType(f)
		declared = append(declared, w.encode(w.text(name), t)...)
	}
	if parent := w.classes[super]; parent != nil {
		superAddress, c.fields = parent.address, slices.Concat(c.fields, parent.fields)
	}
	r := w.encode(uint8(tagClass), c.address, uint32(0), superAddress, w.loader, id(0), id(0), id(0), id(0), uint32(0), uint16(0), uint16(len(statics)))
	for name, value := range statics {
		r = append(r, w.encode(w.text(name), typeObject, value)...)
	}
	load := w.record(tagLoadClass, c.serial, c.address, uint32(0), w.text(name))
	w.records, w.classRecords, w.classes[name] = append(w.records, load...), append(w.classRecords, append(r, declared...)), c
}

func (w *writer) object(class string, fields values) id {
	var body []byte
	for _, f := range w.classes[class].fields {
		switch name, t := fieldType(f); t {
		case typeInt:
			body = append(body, w.encode(uint32(fields[name]))...)
		case typeLong:
			body = append(body, w.encode(uint64(fields[name]))...)
		default:
			body = append(body, w.encode(fields[name])...)
		}
	}
	address := w.address()
	w.heap = append(w.heap, w.encode(uint8(tagInstance), address, uint32(0), w.classes[class].address, uint32(len(body)), body))
	return address
}

func (w *writer) array(elementClass string, elements ...id) id {
	class := "[L" + elementClass + ";"
	if w.classes[class] == nil {
		w.class(class, "", "", nil)
	}
	address := w.address()
	r := w.encode(uint8(tagObjectArray), address, uint32(0), uint32(len(elements)), w.classes[class].address)
	for _, element := range elements {
		r = append(r, w.encode(element)...)
	}
	w.heap = append(w.heap, r)
	return address
}

func (w *writer) bytes(content []byte) id {
	address := w.address()
	w.heap = append(w.heap, w.encode(uint8(tagPrimitiveArray), address, uint32(0), uint32(len(content)), uint8(8), content))
	return address
}

// global makes o the static field app.Main.<name>.
func (w *writer) global(name string, o id) { w.class("com/acme/app/Main", "", "", values{name: o}) }

// A call is a frame, such as "java/lang/Thread.run", and one of its locals.
type call struct {
	function string
	local    id
}

func (w *writer) thread(leafFirst ...call) {
	w.threads++
	trace := w.encode(w.threads, w.threads, uint32(len(leafFirst)))
	for depth, c := range leafFirst {
		class, method, _ := strings.Cut(c.function, ".")
		if w.classes[class] == nil {
			w.class(class, "", "", nil)
		}
		name := w.text(method)
		w.records = append(w.records, w.record(tagFrame, name, name, id(0), id(0), w.classes[class].serial, uint32(7))...)
		trace = append(trace, w.encode(name)...)
		w.roots = append(w.roots, w.encode(uint8(tagRootFrame), c.local, w.threads, uint32(depth)))
	}
	w.records = append(w.records, w.record(tagTrace, trace)...)
	w.roots = append(w.roots, w.encode(uint8(tagRootThread), w.object("java/lang/Thread", nil), w.threads, w.threads))
}

const testMillis = 1_700_000_000_000

func (w *writer) header(version string) []byte {
	return w.encode([]byte(Magic+version+"\x00"), uint32(w.idBytes), uint64(testMillis), w.records)
}

// dump is a file as HotSpot writes it, with a segment for each record.
func (w *writer) dump() []byte {
	file := w.header("2")
	for _, r := range slices.Concat(w.classRecords, w.heap, w.roots) {
		file = append(file, w.record(tagHeapSegment, r)...)
	}
	return append(file, w.record(tagHeapEnd)...)
}

// oldDump is version 1.0.1, with one record and the classes last.
func (w *writer) oldDump() []byte {
	return append(w.header("1"), w.record(tagHeap, slices.Concat(slices.Concat(w.roots, w.heap, w.classRecords)...))...)
}

func mustRead(t *testing.T, file []byte) *snapshot.Snapshot {
	t.Helper()
	s, err := Read(t.Context(), bytes.NewReader(file), "test.hprof", Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func holderAt(t *testing.T, s *snapshot.Snapshot, path ...string) *snapshot.Holder {
	t.Helper()
	h := &snapshot.Holder{Children: s.Graph.Holders}
	for _, step := range path {
		i := slices.IndexFunc(h.Children, func(c *snapshot.Holder) bool { return c.String() == step })
		if i < 0 {
			t.Fatalf("no %s on the path %v, only %v", step, path, h.Children)
		}
		h = h.Children[i]
	}
	return h
}

// expect compares by printed form.
func expect(t *testing.T, what, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}
