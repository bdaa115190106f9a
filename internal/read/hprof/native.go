package hprof

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const directBuffer = "java.nio.DirectByteBuffer"

// maxNativeBytes is 1 TiB. A Unix time in milliseconds has been larger since 2004, so a timestamp
// is not taken for a size.
const maxNativeBytes = 1 << 40

// smallOwnerFields is the most fields that a class may have for a long with a
// neutral name to be taken as a count of bytes: a handle, the count and two more.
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
	bufferWords      = strings.Fields("batch transaction txn tx buffer buf")
	uncommittedWords = strings.Fields("uncommitted unflushed")
)

// nativeFields are the fields of one class that may speak of native memory.
type nativeFields struct {
	// named and unnamed may hold an address, with or without saying so.
	named, unnamed []field
	sizes          []field
}

// mayCount reports whether a field is the application's, and may hold a number or an AtomicLong.
func (f field) mayCount() bool {
	return !f.owner.library && (f.typ == typeInt || f.typ == typeLong || f.typ == typeObject)
}

func findNativeFields(c *class) (n nativeFields) {
	for _, f := range c.fields {
		switch {
		case !f.mayCount():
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

// address returns the first of the fields' values that can be one, or zero.
func (n *nativeFields) address(body []byte) uint64 {
	for _, f := range n.named {
		if v := number(body, f); v >= 1<<16 && v%8 == 0 {
			return uint64(v)
		}
	}
	// Without a name, only where malloc puts things on 64-bit Linux and macOS.
	for _, f := range n.unnamed {
		if v := number(body, f); v >= 1<<46 && v < 1<<48 && v%16 == 0 {
			return uint64(v)
		}
	}
	return 0
}

func (b *builder) findNativeMemory() {
	b.findDirectBuffers()
	b.findCompressors()
	b.findLeases()
	byClass := make([]nativeFields, len(b.classes))
	for _, c := range b.classes {
		if len(leaseLengths(c)) == 0 { // a lease's address is its pool's, and stays when it is given back
			byClass[c.id] = findNativeFields(c)
		}
	}
	var handles []objectID
	for o := range b.instances(func(c *class) bool { return len(byClass[c.id].named)+len(byClass[c.id].unnamed) > 0 }) {
		if byClass[b.class(o).id].address(b.body(o)) != 0 {
			b.marks[o] |= isHandle
			handles = append(handles, o)
		}
	}
	if len(handles) == 0 {
		return
	}
	// A handle's own count goes before its owner's.
	for _, own := range []bool{true, false} {
		for o := range b.instances(func(c *class) bool { return len(byClass[c.id].sizes)+len(byClass[c.id].unnamed) > 0 }) {
			if own == (b.marks[o]&isHandle != 0) {
				b.countHandle(o, &byClass[b.class(o).id])
			}
		}
	}
	if b.options.NativeBytes == nil {
		return
	}
	// Ask the running JVM about the handles for which no count was found. A size of
	// zero means that it could not tell.
	handles = slices.DeleteFunc(handles, func(o objectID) bool { return b.marks[o]&isHandle == 0 })
	addresses := make([]uint64, len(handles))
	for i, o := range handles {
		addresses[i] = byClass[b.class(o).id].address(b.body(o))
	}
	for i, bytes := range b.options.NativeBytes(addresses) {
		b.addCollection(handles[i], heapgraph.Form{Kind: snapshot.ShapeHandle}, bytes, 0)
		b.addNative(handles[i], bytes)
	}
}

func (b *builder) findDirectBuffers() {
	for o := range b.instances(extending(directBuffer)) {
		// A view has its memory from another buffer, and a mapping from a file.
		if b.refNamed(o, "att") == none && b.refNamed(o, "viewedBuffer") == none && b.refNamed(o, "fd") == none {
			b.addNative(o, b.numberNamed(o, "capacity"))
		}
	}
	// The JVM maps its module image itself, so that buffer has no descriptor.
	for o := range b.instances(extending("jdk.internal.jimage.BasicImageReader")) {
		view := b.refNamed(o, "memoryMap")
		b.dropNative(view)
		b.dropNative(b.refNamed(view, "att"))
	}
}

// zlibBytes is what zlib allocates for a stream, by the formulas in its zconf.h.
var zlibBytes = map[string]int64{"java.util.zip.Deflater": (128 + 128 + 6) << 10, "java.util.zip.Inflater": (32 + 7) << 10}

// findCompressors sizes the zlib streams that have not been ended.
func (b *builder) findCompressors() {
	for name, bytes := range zlibBytes {
		for o := range b.instances(extending(name)) {
			if b.numberNamed(b.refNamed(o, "zsRef"), "address") != 0 {
				b.addNative(o, bytes)
			}
		}
	}
	// Each open jar keeps a few for reuse. They come and go as classes are loaded.
	for jar := range b.instances(extending("java.util.zip.ZipFile$CleanableResource")) {
		for _, inflater := range b.elementsOf(b.refNamed(b.refNamed(jar, "inflaterCache"), "elements")) {
			b.dropNative(inflater)
		}
	}
}

// leaseLengths returns the fields for a length, if the class may have a part of a pool's buffer.
func leaseLengths(c *class) []field {
	if c.library || !slices.ContainsFunc(c.fields, func(f field) bool { return f.name == "offset" }) {
		return nil
	}
	return c.fieldsThat(func(f field) bool { return f.typ == typeInt && (f.name == "length" || f.name == "maxLength") })
}

// findLeases moves the bytes of a pool's direct buffers to the objects that have a part of one, by an
// offset and a length. A pool holds what it lends out, but is not why that stays.
func (b *builder) findLeases() {
	for o, lengths := range b.instancesWith(leaseLengths) {
		for _, f := range b.class(o).refs {
			pool := b.ref(b.body(o), f)
			if pool == none || b.marks[pool]&ownsNative == 0 || !b.class(pool).extends(directBuffer) {
				continue
			}
			bytes := min(slices.Max(append(b.counts(o, lengths), 0)), b.native[pool])
			b.native[pool] -= bytes
			b.addNative(o, bytes)
			break
		}
	}
}

// readCounters sums each field that is named as a count of uncommitted bytes. The
// analyser takes it as a gauge, and looks for what grows by as much.
func (b *builder) readCounters() {
	isCounter := func(f field) bool {
		return f.mayCount() && says(f.name, uncommittedWords) && says(f.name, []string{"bytes"}) && !says(f.name, otherWords)
	}
	for o, counters := range b.instancesWith(func(c *class) []field { return c.fieldsThat(isCounter) }) {
		for _, f := range counters {
			for _, bytes := range b.counts(o, []field{f}) {
				if b.counters == nil {
					b.counters = map[string]float64{}
				}
				b.counters[f.owner.short+"."+f.name] += float64(bytes)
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
		b.addCollection(handle, heapgraph.Form{Kind: snapshot.ShapeHandle}, slices.Max(counts), 0)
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

func (b *builder) dropNative(o objectID) {
	if o != none {
		b.marks[o] &^= ownsNative
		delete(b.native, o)
	}
}
