package trace

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
)

// A store is an instruction that writes memory. Its Op is Move, Add or Subtract, or
// else nothing is known of it. The registers that it names still have, in a sample,
// the values that it used.
type store arch.Inst

// A write is what one store did to a word. A sample has no memory in it, so this comes
// from the instruction and the registers.
type write struct {
	kind writeKind
	// amount is the new value of an assigned word, or what was added to it.
	amount int64
}

type writeKind uint8

const (
	unknownWrite writeKind = iota
	assigned
	increased
)

// storeBefore returns the instruction that ends at pc.
func (c *goCode) storeBefore(pc uint64) store {
	s, ok := c.stores[pc]
	// memmove is not decoded: it puts data in X15, which the decoder takes for
	// zero, as it is in all other Go code.
	if f := c.binary.FuncAt(pc - 1); !ok && f.Name() != "runtime.memmove" {
		s = lastStore(slices.Collect(f.Instructions()), pc)
		c.stores[pc] = s
	}
	return s
}

func lastStore(code []arch.Inst, end uint64) store {
	i := slices.IndexFunc(code, func(inst arch.Inst) bool { return inst.PC+inst.Size == end })
	if i < 0 || code[i].Dst.Kind != arch.InMemory {
		return store{}
	}
	s := code[i]
	if s.Src.Kind == arch.InRegister && s.Writes.Has(s.Src.Base) { // an atomic add or swap
		s.Src = constantIn(s.Src.Base, code, i)
	}
	if s.Op == arch.Exchange {
		s.Op = arch.Move
	}
	return store(s)
}

// constantIn returns the constant that the straight code before an instruction puts
// into a register, or else no operand.
func constantIn(r arch.Register, code []arch.Inst, at int) arch.Operand {
	isJumpedTo := func(pc uint64) bool {
		return slices.ContainsFunc(code, func(inst arch.Inst) bool {
			target, ok := inst.Target()
			return ok && target == pc
		})
	}
	for ; at > 0 && !isJumpedTo(code[at].PC); at-- {
		if inst := code[at-1]; inst.Writes.Has(r) {
			if inst.Op == arch.Move && inst.Src.Kind == arch.Constant {
				return inst.Src
			}
			break
		}
	}
	return arch.Operand{}
}

// effect returns what the store did to the word of the given size at addr.
func (s store) effect(sample *perf.Sample, addr uint64, bytes uint8) write {
	register := func(r arch.Register) uint64 {
		if int(r) >= len(sample.Registers) {
			return 0
		}
		return sample.Registers[r]
	}
	var amount int64
	switch s.Src.Kind {
	case arch.Constant:
		amount = s.Src.Value
	case arch.InRegister:
		amount = int64(register(s.Src.Base))
	default:
		return write{}
	}
	if bytes < wordBytes {
		amount = int64(int32(amount))
	}
	start := register(s.Dst.Base) + register(s.Dst.Index)*uint64(s.Dst.Scale) + uint64(s.Dst.Value)
	isWithin := start <= addr && addr+uint64(bytes) <= start+uint64(s.Dst.Bytes)
	switch {
	case s.Op == arch.Move && s.Src.Kind == arch.Constant && amount == 0 && isWithin:
		return write{assigned, 0}
	case start != addr || s.Dst.Bytes != bytes:
		return write{}
	case s.Op == arch.Move:
		return write{assigned, amount}
	case s.Op == arch.Add:
		return write{increased, amount}
	case s.Op == arch.Subtract:
		return write{increased, -amount}
	default:
		return write{}
	}
}

// A length follows a word's value from one write to the next.
type length struct {
	value int64
	known bool
}

// apply returns by how much a write changed the length, and whether that can be told.
// If a length was cleared from an unknown value, it is taken to have lost one.
func (l *length) apply(w write) (change int64, ok bool) {
	before := *l
	switch w.kind {
	case increased:
		l.value += w.amount
		return w.amount, true
	case assigned:
		*l = length{w.amount, true}
		if !before.known && w.amount == 0 {
			return -1, true
		}
		return w.amount - before.value, before.known
	default:
		l.known = false
		return 0, false
	}
}
