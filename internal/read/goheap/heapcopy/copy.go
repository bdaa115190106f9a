package heapcopy

import (
	"context"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// Limits bound one copy.
type Limits struct {
	// MaxPause is the longest that the process may be stopped. With zero it is never stopped.
	MaxPause time.Duration
	// Frozen is set for an image that does not change, which needs no pause.
	Frozen     bool
	MaxObjects int64
}

// A Copy is the copy of all that may hold pointers.
type Copy struct {
	*Process
	ctx     context.Context
	options Limits

	Time       time.Time
	Heap       spans.Heap
	Globals    [2]Section
	Goroutines []Stack
	threads    []arch.Thread
	Specials   []Special
	// GoroutineList is the array that points at each runtime.g, in use or not.
	GoroutineList uint64
	// allocBits holds pages by address.
	allocBits map[uint64][]byte
	// Mapped is all of the address space, and the others are parts of it.
	Mapped, writable, Fileless mem.RangeSet

	// Count is what the runtime itself said of its heap.
	Count RuntimeCount
	Pause time.Duration
	// Inexact says why the copy is not of one moment, if it is not.
	Inexact string
	// lostBytes could not be read, or changed too late to be.
	lostBytes uint64

	buffer buffer
	stacks buffer
	chunks []addrspace.Chunk
	// unread are the lists of specials that are still to be followed.
	unread []specialLink
}

// A Section is the copy of Data or BSS.
type Section struct {
	addrspace.Range
	// Mask has one bit for each word of data, set for pointers.
	Data, Mask []byte
}

func newSection(r addrspace.Range, mask []byte) Section {
	return Section{Range: r, Data: touched[byte](r.Size())[:r.Size()], Mask: mask}
}

// Release gives the copied memory back. The figures and the list of spans stay.
func (c *Copy) Release() {
	for i := range c.Heap.Spans {
		c.Heap.Spans[i].Data = nil
	}
	c.buffer.release()
	c.stacks.release()
	c.Goroutines, c.Globals, c.spanReader, c.chunks = nil, [2]Section{}, spanReader{}, nil
	c.allocBits, c.Specials = nil, nil
}

// Coverage returns the share of the heap that was read, given the bytes that
// were copied but could not be understood.
func (c *Copy) Coverage(unreadBytes uint64) float64 {
	total := float64(c.Survey.AllocatedBytes + c.Survey.StackBytes)
	damaged := float64(c.Survey.DamagedSpans) / float64(c.Survey.DamagedSpans+c.Survey.Spans)
	return max(0, 1-float64(c.lostBytes+unreadBytes)/total-damaged)
}

// Load returns a word of the heap. One that was not copied is read from the
// process, which may have changed it since.
func (c *Copy) Load(addr uint64) uint64 {
	if data := c.Heap.Bytes(addr, mem.WordSize); data != nil {
		return mem.Word(data, 0)
	}
	if c.Heap.SpanAt(addr) == nil {
		return 0
	}
	return c.Memory.Peek(addr)
}

// NewBudget returns as many steps as a loop that is linear in the heap can need.
func (c *Copy) NewBudget() mem.Budget { return mem.Budget(c.Survey.PointerBytes / 2) }
