package goheap

import (
	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/profile"
)

// A goroutine is a runtime.g and the part of its stack that is in use.
type goroutine struct {
	addr, id, entry uint64
	stack           Range
	// data is the stack from base on.
	base uint64
	data []byte
	// pc is where the goroutine is, with base as its stack pointer, or zero if
	// that is not known. It is a return address unless interrupted is set.
	pc          uint64
	interrupted bool
	// registers are those of an interrupted goroutine.
	registers []uint64

	context, waiting, deferred, panicking uint64

	// The walk fills in the rest.
	name   string
	system bool
	state  profile.State
	// objects are the live variables whose address is taken, in order.
	objects []*node
}

// word returns a word of the stack, or zero.
func (g *goroutine) word(addr uint64) uint64 { return gobin.Word(g.data, addr-g.base) }

// The values of runtime.g.atomicstatus that matter here.
const (
	statusIdle      = 0
	statusRunning   = 2
	statusDead      = 6
	statusDeadExtra = 11
	statusScanning  = 0x1000
)

// goroutineList returns the longest of the candidates for runtime.allgs.
func (c *capture) goroutineList() []byte {
	var longest []byte
	for _, addr := range c.allGoroutines {
		list := c.sliceAt(addr, c.writable)
		// A new goroutine is listed just before it is set up.
		if n := uint64(len(list)) / wordSize; len(list) > len(longest) && (c.isGoroutine(word(list, n-1)) || c.isGoroutine(word(list, n/2))) {
			longest = list
		}
	}
	return longest
}

func (c *capture) readGoroutines(heapIsCurrent bool) {
	list, size := c.goroutineList(), c.layout.g.typ.Size
	count := min(uint64(len(list))/wordSize, 2*c.survey.pointerBytes/size)
	records := make([][]byte, count)
	var chunks []Chunk
	for i := range count {
		if heapIsCurrent {
			records[i] = c.heap.bytes(word(list, i), size)
		}
		if records[i] == nil {
			records[i] = c.stacks.take(size)
			chunks = appendChunk(chunks, word(list, i), records[i])
		}
	}
	c.memory.readAll(chunks)

	room := 2*c.survey.stackBytes + arenaBytes // damaged records could claim any amount
	for i, record := range records {
		if g, ok := c.parseGoroutine(word(list, uint64(i)), record); ok && g.stack.Size() <= room {
			c.goroutines = append(c.goroutines, g)
			room -= g.stack.Size()
		}
	}
}

func (c *capture) parseGoroutine(addr uint64, record []byte) (goroutine, bool) {
	l := &c.layout.g
	status := l.status.in(record) &^ statusScanning
	g := goroutine{
		addr: addr, id: l.id.in(record), entry: l.entry.in(record),
		stack:   Range{Start: l.low.in(record), End: l.high.in(record)},
		context: l.context.in(record), waiting: l.waiting.in(record),
		deferred: l.deferred.in(record), panicking: l.panicking.in(record),
	}
	if status == statusIdle || status == statusDead || status == statusDeadExtra || l.self.in(record) != addr ||
		g.stack.Start >= g.stack.End || (g.stack.Start|g.stack.End)%wordSize != 0 || !c.writable.holds(g.stack.Start, g.stack.Size()) {
		return g, false
	}
	g.base, g.pc = l.sp.in(record), l.pc.in(record)
	if sp := l.syscallSP.in(record); sp != 0 {
		g.base, g.pc = sp, l.syscallPC.in(record)
	} else if status == statusRunning {
		c.locateRunning(&g, l.m.in(record))
	}
	if !g.stack.Contains(g.base) || g.base%wordSize != 0 {
		g.base, g.pc = g.stack.Start, 0
	}
	return g, true
}

// locateRunning finds a goroutine that has a thread. If the thread is on the
// system stack, the goroutine's own record is right.
func (c *capture) locateRunning(g *goroutine, m uint64) {
	for _, thread := range c.threads {
		if g.stack.Contains(thread.SP) && c.binary.FuncAt(thread.PC).Valid() {
			g.base, g.pc, g.interrupted, g.registers = thread.SP, thread.PC, true, thread.Registers[:]
			return
		}
	}
	l := &c.layout.g
	if sp := word(c.memory.bytes(m+l.vdsoSP.offset, wordSize), 0); g.stack.Contains(sp) { // it is reading the clock
		g.base, g.pc = sp, word(c.memory.bytes(m+l.vdso.offset, wordSize), 0)
	}
}
