package heapcopy

import (
	"encoding/binary"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// A Special is the runtime's note on one object: a finalizer, a cleanup, a weak
// pointer's handle or a profile sample.
type Special struct {
	Object uint64
	Kind   uint8
	// Words follow the common header.
	Words [3]uint64
}

// A specialLink is the rest of one span's list.
type specialLink struct {
	addr   uint64
	span   addrspace.Range
	offset uint64 // of the last object; lists are sorted
	// length counts the specials read. landmark is one of them, which the list
	// must not lead back to; it moves on whenever length has doubled.
	length   int
	landmark uint64
}

const (
	// maxStoppedSpecials takes about 10 ms. The rest are read after the pause,
	// when a list may lose its end to the sweeper.
	maxStoppedSpecials = 1 << 15
	maxSpecials        = 1 << 26
	// Up to fewLists are followed one by one. One object can have any number of
	// cleanups, and a system call for each would take seconds.
	fewLists = 16
)

func (c *Copy) findSpecials() {
	c.unread = nil
	for s := range c.Heap.All() {
		if s.Specials != 0 {
			c.unread = append(c.unread, specialLink{addr: s.Specials, span: addrspace.Range{Start: s.Start, End: s.Start + s.Bytes()}})
		}
	}
}

// readSpecials follows all lists side by side, until it has limit specials.
func (c *Copy) readSpecials(limit int) {
	size := c.Layout.SpecialBytes + 3*mem.WordSize
	raw := make([]byte, uint64(len(c.unread))*size)
	// Specials that were made one after the other share a page.
	pages := image.NewMemory(c.image)
	var chunks []addrspace.Chunk
	for round := 0; len(c.unread) > 0 && len(c.Specials)+len(c.unread) <= limit; round++ {
		halt.Poll(c.ctx, round)
		chunks = chunks[:0]
		for i, link := range c.unread {
			chunks = append(chunks, addrspace.Chunk{Addr: link.addr, Data: raw[uint64(i)*size:][:size]})
		}
		if len(chunks) > fewLists {
			c.Memory.ReadAll(c.ctx, chunks)
		} else {
			for _, chunk := range chunks {
				for at := uint64(0); at+mem.WordSize <= size; at += mem.WordSize {
					binary.LittleEndian.PutUint64(chunk.Data[at:], pages.Peek(chunk.Addr+at))
				}
			}
		}
		rest := c.unread[:0]
		for i, link := range c.unread {
			if c.addSpecial(&link, chunks[i].Data) {
				rest = append(rest, link)
			}
		}
		c.unread = rest
	}
}

// addSpecial adds the special at a link, moves the link on, and reports whether
// the list has more.
func (c *Copy) addSpecial(link *specialLink, data []byte) bool {
	offset, body := c.Layout.Special.Offset.In(data), data[c.Layout.SpecialBytes:]
	if offset < link.offset || offset >= link.span.Size() {
		return false
	}
	c.Specials = bigarray.Append(&c.stacks.pool, c.Specials, Special{
		Object: link.span.Start + offset, Kind: uint8(c.Layout.Special.Kind.In(data)),
		Words: [3]uint64{mem.Word(body, 0), mem.Word(body, 1), mem.Word(body, 2)},
	})
	if link.length++; link.length&(link.length-1) == 0 {
		link.landmark = link.addr
	}
	link.addr, link.offset = mem.Word(data, 0), offset
	return link.addr != 0 && link.addr != link.landmark
}

// A Finalizer is one that is due and has not run yet. Its fields are addresses.
type Finalizer struct{ Function, Object, ObjectType uint64 }

// QueuedFinalizers reads the runtime.finBlocks, which pile up behind a
// finalizer that blocks. Any global that the queue's code uses may head their list.
func (c *Copy) QueuedFinalizers() (queued []Finalizer) {
	const blockBytes, countOffset, firstWord, entryWords = 4096, 16, 3, 5
	seen := map[uint64]bool{}
	for _, head := range c.finalizerQueues {
		for addr := c.Memory.Peek(head); c.isRuntimeBlock(addr, blockBytes) && !seen[addr]; {
			seen[addr] = true
			block := c.Memory.Bytes(addr, blockBytes)
			for i := range min(gobin.Uint(block, countOffset, 4), blockBytes/mem.WordSize/entryWords) {
				at := firstWord + i*entryWords
				if object := mem.Word(block, at+1); !c.IsFree(object) && !c.IsFree(mem.Word(block, at)) {
					queued = append(queued, Finalizer{Function: mem.Word(block, at), Object: object, ObjectType: mem.Word(block, at+4)})
				}
			}
			addr = mem.Word(block, 0)
		}
	}
	return queued
}

// QueuedCleanups returns the pointers in the runtime.cleanupBlocks of Go 1.25 and later.
func (c *Copy) QueuedCleanups() (pointers []uint64) {
	const allOffset, blockBytes, linkWord, countOffset, firstWord = 128, 512, 2, 24, 4
	if c.cleanupQueue == 0 {
		return nil
	}
	seen := map[uint64]bool{}
	for addr := c.Memory.Peek(c.cleanupQueue + allOffset); c.isRuntimeBlock(addr, mem.WordSize) && !seen[addr]; {
		seen[addr] = true
		block := c.Memory.Bytes(addr, blockBytes)
		for i := range min(gobin.Uint(block, countOffset, 4)*c.Binary.CleanupWords, blockBytes/mem.WordSize) {
			if pointer := mem.Word(block, firstWord+i); !c.IsFree(pointer) {
				pointers = append(pointers, pointer)
			}
		}
		addr = mem.Word(block, linkWord)
	}
	return pointers
}

func (c *Copy) isRuntimeBlock(addr, size uint64) bool {
	return addr%mem.WordSize == 0 && c.writable.Holds(addr, size) && !c.Heap.InArena(addr) && !c.Binary.Image.Contains(addr)
}
