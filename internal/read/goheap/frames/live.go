package frames

import (
	"sort"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
)

// A StackSlot is a variable whose address is taken, in one frame.
type StackSlot struct {
	*Variable
	Addr  uint64
	Depth uint32
	Live  bool
	// Held is set when the application's own variables point at it.
	Held bool
}

// hiddenPointers returns, as words, the pointers that g holds outside its
// frames: its registers, the closure that it is about to run, its panic and its
// deferred calls, which come last.
func (u *Unwinder) hiddenPointers(g *objects.Goroutine) (words []byte, firstDeferred uint64) {
	add := func(pointer uint64) {
		for i := 0; pointer != 0 && i < mem.WordSize; i++ {
			words = append(words, byte(pointer>>(8*i)))
		}
	}
	for _, register := range g.Registers {
		if !g.System && !u.copy.IsFree(register) {
			add(register)
		}
	}
	add(g.Context)
	add(g.Panicking)
	firstDeferred = uint64(len(words)) / mem.WordSize
	l := &u.copy.Layout.Deferred
	// Records on the heap are reached from the g, and so is the rest of the list.
	for d, last := g.Deferred, uint64(0); d != 0 && u.budget.Spend(1); {
		next, fn := u.copy.Load(d+l.Link.Offset), u.copy.Load(d+l.Func.Offset)
		if g.Extent.Contains(d) {
			if d <= last {
				break
			}
			next, fn, last = g.Word(d+l.Link.Offset), g.Word(d+l.Func.Offset), d
			add(next)
		}
		add(fn)
		d = next
	}
	return words, firstDeferred
}

// markObjects finds which of g's variables whose address is taken are live.
func (u *Unwinder) markObjects(g *objects.Goroutine, extra []byte) {
	u.slots = u.slots[:0]
	for i, f := range u.frames {
		if f.Conservative {
			u.clearStale(g, f)
		}
		for j := range f.objects {
			v := &f.objects[j]
			if n := len(u.slots); n == 0 || f.SP+v.Offset >= u.slots[n-1].Addr+u.slots[n-1].Size {
				u.slots = append(u.slots, StackSlot{Variable: v, Addr: f.SP + v.Offset, Depth: uint32(len(u.frames) - 1 - i)})
			}
		}
	}
	if len(u.slots) == 0 {
		return
	}
	for i := range uint64(len(extra)) / mem.WordSize {
		u.mark(mem.Word(extra, i), false)
	}
	for _, f := range u.frames {
		for j := range f.objects {
			v := &f.objects[j]
			if live := (objects.Object{Data: g.Data[:v.Size], Mask: f.Live, MaskAt: v.Offset / mem.WordSize}); live.HasPointers() {
				u.mark(f.SP+v.Offset, false)
			}
		}
		for j := range f.Variables {
			u.markFrom(g, &f.Variables[j], f.SP+f.Variables[j].Offset)
		}
	}
	for len(u.marked) > 0 {
		s := &u.slots[u.marked[len(u.marked)-1]]
		u.marked = u.marked[:len(u.marked)-1]
		u.markFrom(g, s.Variable, s.Addr)
	}
}

func (u *Unwinder) markFrom(g *objects.Goroutine, v *Variable, addr uint64) {
	o := v.Object(g, addr)
	o.AnyPointer(func(pointer uint64) bool {
		if g.Extent.Contains(pointer) {
			u.mark(pointer, !v.Plan.InRuntime && pointer-addr >= v.Size)
		}
		return false
	})
}

func (u *Unwinder) mark(pointer uint64, held bool) {
	i := sort.Search(len(u.slots), func(i int) bool { return u.slots[i].Addr > pointer }) - 1
	if i < 0 || pointer-u.slots[i].Addr >= u.slots[i].Size {
		return
	}
	s := &u.slots[i]
	if s.Held = s.Held || held; !s.Live {
		s.Live = true
		u.marked = append(u.marked, i)
	}
}

// clearStale zeroes the words of our copy of a frame that lead to free slots.
func (u *Unwinder) clearStale(g *objects.Goroutine, f Frame) {
	for addr := f.SP; addr < f.SP+f.Size+f.ArgBytes; addr += mem.WordSize {
		if u.copy.IsFree(g.Word(addr)) {
			clear(g.Data[addr-g.Base:][:mem.WordSize])
		}
	}
}
