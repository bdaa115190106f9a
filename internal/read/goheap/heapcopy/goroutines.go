package heapcopy

import (
	"iter"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// A Stack is a runtime.g and the part of its stack that is in use.
type Stack struct {
	Addr, ID, Entry uint64
	// Creator is the return address of its go statement.
	Creator uint64
	// Extent is the whole stack, used or not.
	Extent addrspace.Range
	// Data is the stack from Base on.
	Base uint64
	Data []byte
	// PC is where the goroutine is, with Base as its stack pointer, or zero if
	// that is not known. It is a return address unless Interrupted is set.
	PC          uint64
	Interrupted bool
	// Link is the link register, on a processor that has one.
	Link uint64
	// Registers are those of an interrupted goroutine.
	Registers []uint64
	// Parked is set while it waits, and has not been woken. WaitSince is the runtime's clock at the first
	// collection that found it so, or zero.
	Parked    bool
	WaitSince int64

	Context, waiting, Deferred, Panicking uint64
}

// Word returns a word of the stack, or zero.
func (g *Stack) Word(addr uint64) uint64 { return gobin.Word(g.Data, addr-g.Base) }

// The values of runtime.g.atomicstatus that matter here.
const (
	statusIdle      = 0
	statusRunning   = 2
	statusWaiting   = 4
	statusDead      = 6
	statusLeaked    = 10
	statusDeadExtra = 11
	statusScanning  = 0x1000
)

// goroutineList returns the longest of the candidates for runtime.allgs, and where its array lies.
func (r *Process) goroutineList(writable mem.RangeSet) (longest []byte, array uint64) {
	for _, addr := range r.allGoroutines {
		list := r.sliceAt(addr, writable)
		// A new goroutine is listed just before it is set up.
		if n := uint64(len(list)) / mem.WordSize; len(list) > len(longest) &&
			(r.isGoroutine(mem.Word(list, n-1)) || r.isGoroutine(mem.Word(list, n/2))) {
			longest, array = list, r.Memory.Peek(addr)
		}
	}
	return longest, array
}

func (c *Copy) readGoroutines(heapIsCurrent bool) {
	var list []byte
	list, c.GoroutineList = c.goroutineList(c.writable)
	size := c.Layout.G.Type.Size
	count := min(uint64(len(list))/mem.WordSize, 2*c.Survey.PointerBytes/size)
	records := make([][]byte, count)
	var chunks []addrspace.Chunk
	for i := range count {
		if heapIsCurrent {
			records[i] = c.Heap.Bytes(mem.Word(list, i), size)
		}
		if records[i] == nil {
			records[i] = c.stacks.take(size)
			chunks = image.AppendChunk(chunks, mem.Word(list, i), records[i])
		}
	}
	c.Memory.ReadAll(c.ctx, chunks)

	room := 2*c.Survey.StackBytes + spans.ArenaBytes // damaged records could claim any amount
	for i, record := range records {
		if g, ok := c.parseGoroutine(mem.Word(list, uint64(i)), record); ok && g.Extent.Size() <= room {
			c.Goroutines = append(c.Goroutines, g)
			room -= g.Extent.Size()
		}
	}
}

func (c *Copy) parseGoroutine(addr uint64, record []byte) (Stack, bool) {
	l := &c.Layout.G
	status := l.Status.In(record) &^ statusScanning
	g := Stack{
		Addr: addr, ID: l.ID.In(record), Entry: l.Entry.In(record), Creator: l.Creator.In(record),
		Extent:  addrspace.Range{Start: l.Low.In(record), End: l.High.In(record)},
		Context: l.Context.In(record), waiting: l.Waiting.In(record),
		Deferred: l.Deferred.In(record), Panicking: l.Panicking.In(record),
		Parked: status == statusWaiting || status == statusLeaked, WaitSince: int64(l.WaitSince.In(record)),
	}
	if status == statusIdle || status == statusDead || status == statusDeadExtra || l.Self.In(record) != addr ||
		g.Extent.Start >= g.Extent.End || (g.Extent.Start|g.Extent.End)%mem.WordSize != 0 ||
		!c.writable.Holds(g.Extent.Start, g.Extent.Size()) {
		return g, false
	}
	g.Base, g.PC, g.Link = l.SP.In(record), l.PC.In(record), l.Link.In(record)
	if sp := l.SyscallSP.In(record); sp != 0 {
		g.Base, g.PC = sp, l.SyscallPC.In(record)
	} else if status == statusRunning {
		c.locateRunning(&g, l.M.In(record))
	}
	if !g.Extent.Contains(g.Base) || g.Base%mem.WordSize != 0 {
		g.Base, g.PC = g.Extent.Start, 0
	}
	return g, true
}

// locateRunning finds a goroutine that has a thread. If the thread is on the
// system stack, the goroutine's own record is right.
func (c *Copy) locateRunning(g *Stack, m uint64) {
	for _, thread := range c.threads {
		if g.Extent.Contains(thread.SP) && c.Binary.FuncAt(thread.PC).Valid() {
			g.Base, g.PC, g.Interrupted, g.Registers = thread.SP, thread.PC, true, thread.Registers[:]
			if link := c.Binary.Arch.ABI().Link; link != arch.NoRegister {
				g.Link = g.Registers[link]
			}
			return
		}
	}
	l := &c.Layout.G
	if sp := mem.Word(c.Memory.Bytes(m+l.VDSOSP.Offset, mem.WordSize), 0); g.Extent.Contains(sp) { // it is reading the clock
		g.Base, g.PC = sp, mem.Word(c.Memory.Bytes(m+l.VDSOPC.Offset, mem.WordSize), 0)
	}
}

// Sudogs yields the records of what g waits on: one, or one for each case of a select.
func (c *Copy) Sudogs(g *Stack, steps *mem.Budget) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for s := range chain(g.waiting, func(s uint64) uint64 { return c.Load(s + c.Layout.Sudog.Link.Offset) }) {
			if !steps.Spend(1) || !yield(s) {
				return
			}
		}
	}
}

// chain yields a linked list's addresses. The runtime reuses its records at once, so in a copy that was
// taken while the process ran a list can lead back into itself. Brent's method then ends it within three rounds.
func chain(first uint64, next func(uint64) uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var mark uint64
		for at, n := first, 1; at != 0 && at != mark && yield(at); at, n = next(at), n+1 {
			if n&(n-1) == 0 {
				mark = at
			}
		}
	}
}
