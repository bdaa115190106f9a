package goheap

import "github.com/leakhunt/leakhunt/internal/goheap/gobin"

// A special is the runtime's note on one object: a finalizer, a cleanup, a weak
// pointer's handle or a profile sample.
type special struct {
	object uint64
	kind   uint8
	// words follow the common header.
	words [3]uint64
}

// A specialLink is the rest of one span's list.
type specialLink struct {
	addr   uint64
	span   Range
	offset uint64 // of the last object; lists are sorted
	length int
}

const (
	// maxStoppedSpecials takes about 10 ms. The rest are read after the pause,
	// when a list may lose its end to the sweeper.
	maxStoppedSpecials = 1 << 15
	maxSpecials        = 1 << 26
	// maxSpanSpecials ends a damaged list. A span has up to 1,024 objects.
	maxSpanSpecials = 1 << 13
)

func (c *capture) findSpecials() {
	c.unread = nil
	for s := range c.heap.all() {
		if s.specials != 0 {
			c.unread = append(c.unread, specialLink{addr: s.specials, span: Range{Start: s.start, End: s.start + s.bytes()}})
		}
	}
}

// readSpecials follows all lists side by side, until it has limit specials.
func (c *capture) readSpecials(limit int) {
	size := c.layout.specialBytes + 3*wordSize
	var raw []byte
	for len(c.unread) > 0 && len(c.specials)+len(c.unread) <= limit {
		if raw == nil {
			raw = make([]byte, uint64(len(c.unread))*size)
		}
		chunks := c.chunks[:0]
		for i, link := range c.unread {
			chunks = append(chunks, Chunk{Addr: link.addr, Data: raw[uint64(i)*size:][:size]})
		}
		c.memory.readAll(chunks)
		rest := c.unread[:0]
		for i, link := range c.unread {
			data := chunks[i].Data
			offset, body := c.layout.special.offset.in(data), data[c.layout.specialBytes:]
			if offset < link.offset || offset >= link.span.Size() {
				continue
			}
			c.specials = append(c.specials, special{
				object: link.span.Start + offset, kind: uint8(c.layout.special.kind.in(data)),
				words: [3]uint64{word(body, 0), word(body, 1), word(body, 2)},
			})
			if next := word(data, 0); next != 0 && next != link.addr && link.length < maxSpanSpecials {
				rest = append(rest, specialLink{addr: next, span: link.span, offset: offset, length: link.length + 1})
			}
		}
		c.unread = rest
	}
}

// The names of the runtime's roots.
const (
	rootRuntime    = "runtime"
	rootTimers     = "runtime timers"
	rootFinalizers = "finalizers"
	rootCleanups   = "cleanups"
	rootWeak       = "weak pointers"
	rootPools      = "sync.Pool"
)

// addSpecialRoots adds what the runtime keeps alive from outside the heap.
func (w *walker) addSpecialRoots() {
	release := w.binary.Release
	for _, s := range w.specials {
		switch s.kind {
		case 0:
		case release.Finalizer:
			w.addRuntimeRoot(rootFinalizers, s.words[0])
		case release.WeakHandle:
			w.addRuntimeRoot(rootWeak, s.words[0])
		case release.Cleanup:
			for _, pointer := range s.words[:release.CleanupWords] {
				w.addRuntimeRoot(rootCleanups, pointer)
			}
		}
	}
	w.addQueuedFinalizers()
	w.addQueuedCleanups()
}

// addFinalizedObjects adds the objects that only wait for their finalizers. It
// runs last, so that a finalizer does not make every such object look shared.
func (w *walker) addFinalizedObjects() {
	const parameterWord = 2 // of runtime.specialfinalizer, counted from fn
	for _, s := range w.specials {
		if span, slot := w.heap.find(s.object); s.kind == w.binary.Finalizer && span != nil && w.stateOf(span, slot) == unreached {
			w.addRuntimeRoot(rootFinalizers, span.object(slot))
			w.pointAs(span.object(slot), s.words[parameterWord])
		}
	}
}

// pointAs types the target of a pointer whose type is at a descriptor's address.
func (w *walker) pointAs(pointer, descriptor uint64) {
	if t := w.binary.StaticType(descriptor); t != nil && t.Direct {
		if s := w.boxed(t); s.kind == slotPointer {
			w.point(nil, pointer, s.target, s.extent)
		}
	}
}

// addQueuedFinalizers reads the runtime.finBlocks, which pile up behind a
// finalizer that blocks. Any global that the queue's code uses may head their list.
func (w *walker) addQueuedFinalizers() {
	const blockBytes, countOffset, firstWord, entryWords = 4096, 16, 3, 5
	seen := map[uint64]bool{}
	for _, head := range w.finalizerQueues {
		for addr := w.memory.peek(head); w.isRuntimeBlock(addr, blockBytes) && !seen[addr]; {
			seen[addr] = true
			block := w.memory.bytes(addr, blockBytes)
			for i := range min(gobin.Uint(block, countOffset, 4), blockBytes/wordSize/entryWords) {
				at := firstWord + i*entryWords
				if object := word(block, at+1); !w.isFree(object) && !w.isFree(word(block, at)) {
					w.addRuntimeRoot(rootFinalizers, word(block, at))
					w.addRuntimeRoot(rootFinalizers, object)
					w.pointAs(object, word(block, at+4))
				}
			}
			addr = word(block, 0)
		}
	}
}

// addQueuedCleanups reads the runtime.cleanupBlocks of Go 1.25 and later.
func (w *walker) addQueuedCleanups() {
	const allOffset, blockBytes, linkWord, countOffset, firstWord = 128, 512, 2, 24, 4
	if w.cleanupQueue == 0 {
		return
	}
	seen := map[uint64]bool{}
	for addr := w.memory.peek(w.cleanupQueue + allOffset); w.isRuntimeBlock(addr, wordSize) && !seen[addr]; {
		seen[addr] = true
		block := w.memory.bytes(addr, blockBytes)
		for i := range min(gobin.Uint(block, countOffset, 4)*w.binary.CleanupWords, blockBytes/wordSize) {
			if pointer := word(block, firstWord+i); !w.isFree(pointer) {
				w.addRuntimeRoot(rootCleanups, pointer)
			}
		}
		addr = word(block, linkWord)
	}
}

func (w *walker) isRuntimeBlock(addr, size uint64) bool {
	return addr%wordSize == 0 && w.writable.holds(addr, size) && !w.heap.inArena(addr) && !w.binary.Image.Contains(addr)
}
