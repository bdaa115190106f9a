package hprof

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// maxNativeBytes is just under the milliseconds since 1970, which are no size.
const maxNativeBytes = 1 << 40

// smallOwnerFields is a handle, a count and a few more.
const smallOwnerFields = 4

// A dump does not show native memory. It shows a long that holds an address
// and, in that object or its owner, perhaps a count of the bytes behind it.
var (
	addressWords = strings.Fields("handle address addr pointer ptr peer native")
	sizeWords    = strings.Fields("bytes size length len usage used")
	// otherWords name limits, lifetime totals, clocks and counts of other things,
	// all of which may be large or rise while memory does not.
	otherWords = strings.Fields(`max maximum min limit threshold capacity default initial block peak
		total cumulative read written sent received in out processed flushed committed transferred freed
		time timestamp nanos millis ns ms at deadline start last created
		count num number id seq sequence serial version epoch offset position index hash seed records rows calls
		puts gets reads writes ops hits misses errors events messages requests`)
	// bufferWords pick, of several handles, the one that a count is about.
	bufferWords = strings.Fields("batch transaction txn tx buffer buf")
)

// nativeFields are the fields of one class that may speak of native memory.
type nativeFields struct {
	direct bool // it is a direct byte buffer
	image  bool // it reads the JDK's module image
	// named and unnamed may hold an address, with or without saying so.
	named, unnamed []field
	sizes          []field
}

func findNativeFields(c *class) (n nativeFields) {
	n.direct = c.fields != nil && c.extends("java.nio.DirectByteBuffer")
	n.image = c.extends("jdk.internal.jimage.BasicImageReader")
	for _, f := range c.fields {
		switch {
		case f.owner.library || f.typ != typeLong && f.typ != typeInt && f.typ != typeObject:
		case says(f.name, sizeWords):
			if !says(f.name, otherWords) {
				n.sizes = append(n.sizes, f)
			}
		case f.typ != typeLong:
		case says(f.name, addressWords):
			n.named = append(n.named, f)
		case !says(f.name, otherWords):
			n.unnamed = append(n.unnamed, f)
		}
	}
	return n
}

func (n *nativeFields) holdAddress(body []byte) bool {
	for _, f := range n.named {
		if v := number(body, f); v >= 1<<16 && v%8 == 0 {
			return true
		}
	}
	// Without a name, only where malloc puts things on 64-bit Linux and macOS.
	for _, f := range n.unnamed {
		if v := number(body, f); v >= 1<<46 && v < 1<<48 && v%16 == 0 {
			return true
		}
	}
	return false
}

func (b *builder) findNativeMemory() {
	byClass := make([]nativeFields, len(b.classes))
	for _, c := range b.classes {
		byClass[c.id] = findNativeFields(c)
	}
	handles := false
	var mapped []objectID
	for o := range objectID(b.addresses.n) {
		switch n := &byClass[*b.classOf.at(int(o))]; {
		case n.direct:
			// A view has its memory from another buffer, and a mapping from a file.
			if b.refNamed(o, "att") == none && b.refNamed(o, "viewedBuffer") == none && b.refNamed(o, "fd") == none {
				b.addNative(o, b.numberNamed(o, "capacity"))
			}
		case n.image:
			// The JVM maps this file itself, so the buffer has no descriptor.
			view := b.refNamed(o, "memoryMap")
			mapped = append(mapped, view, b.refNamed(view, "att"))
		case len(n.named)+len(n.unnamed) > 0 && n.holdAddress(b.body(o)):
			b.marks[o] |= isHandle
			handles = true
		}
	}
	for _, o := range mapped {
		if o != none {
			b.marks[o] &^= ownsNative
			delete(b.native, o)
		}
	}
	if !handles {
		return
	}
	// A handle's own count goes before its owner's.
	for _, own := range []bool{true, false} {
		for o := range objectID(b.addresses.n) {
			if n := &byClass[*b.classOf.at(int(o))]; len(n.sizes)+len(n.unnamed) > 0 && own == (b.marks[o]&isHandle != 0) {
				b.countHandle(o, n)
			}
		}
	}
}

// countHandle gives o's count of bytes to o or to the handle that it owns.
func (b *builder) countHandle(o objectID, n *nativeFields) {
	handle := b.handleOf(o)
	if handle == none {
		return
	}
	counts := b.counts(o, n.sizes)
	// A neutral name may count anything, so there must be little else that it could be.
	if len(counts) == 0 && len(b.class(o).fields) <= smallOwnerFields {
		if counts = b.counts(o, n.unnamed); len(counts) > 1 {
			return
		}
	}
	if len(counts) > 0 {
		b.marks[handle] &^= isHandle
		b.addCollection(handle, heapgraph.Form{Kind: profile.ShapeHandle}, slices.Max(counts), 0)
		b.addNative(handle, slices.Max(counts))
	}
}

func (b *builder) handleOf(o objectID) objectID {
	if b.marks[o]&isHandle != 0 {
		return o
	}
	best, body := none, b.body(o)
	for _, f := range b.class(o).refs {
		to := b.ref(body, f)
		if to == none || b.marks[to]&isHandle == 0 {
			continue
		}
		if says(f.name, bufferWords) || says(b.class(to).short, bufferWords) {
			return to
		}
		if best == none {
			best = to
		}
	}
	return best
}

// counts returns the values of those fields that could be a number of bytes.
func (b *builder) counts(o objectID, fields []field) (values []int64) {
	for _, f := range fields {
		var v int64
		if f.typ != typeObject {
			v = number(b.body(o), f)
		} else if box := b.ref(b.body(o), f); box != none && strings.HasPrefix(b.class(box).name, "java.util.concurrent.atomic.Atomic") {
			v = b.numberNamed(box, "value")
		} else {
			continue
		}
		if v >= 0 && v < maxNativeBytes {
			values = append(values, v)
		}
	}
	return values
}

func (b *builder) addNative(o objectID, bytes int64) {
	if bytes > 0 && bytes < maxNativeBytes {
		b.marks[o] |= ownsNative
		b.native[o] = bytes
	}
}
