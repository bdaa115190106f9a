package flow

import (
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

func (m *machine) term(t Term) Value {
	v, ok := m.known[t]
	if !ok {
		v = Value(len(m.terms))
		m.known[t], m.terms, m.made = v, append(m.terms, t), append(m.made, m.here)
	}
	return v
}

func (m *machine) constant(n int64) Value { return m.term(Term{Op: Constant, N: n}) }

// opaque returns an unknown value that is unique to the current instruction.
func (m *machine) opaque() Value { return m.term(Term{Op: Opaque, N: int64(m.here.PC)}) }

func (m *machine) offset(v Value, n int64) Value {
	if c, ok := m.Constant(v); ok {
		return m.constant(c + n)
	}
	base, at := m.Split(v)
	if at+n == 0 || base == 0 {
		return base
	}
	return m.term(Term{Op: Offset, A: base, N: at + n})
}

// number returns the value of a constant that is no address. Addresses are not
// folded into offsets, so that an element of a global array can still be traced to
// the array.
func (m *machine) number(v Value) (int64, bool) {
	n, ok := m.Constant(v)
	return n, ok && !m.binary.Image.Contains(uint64(n))
}

func (m *machine) sum(a, b Value) Value {
	if n, ok := m.number(b); ok {
		return m.offset(a, n)
	}
	if n, ok := m.number(a); ok {
		return m.offset(b, n)
	}
	a, x := m.Split(a)
	b, y := m.Split(b)
	if t := m.terms[b]; t.Op == Difference && m.IsZero(t.A) {
		return m.offset(m.term(Term{Op: Difference, A: a, B: t.B}), x+y)
	}
	return m.offset(m.term(Term{Op: Sum, A: a, B: b}), x+y)
}

func (m *machine) difference(a, b Value) Value {
	if n, ok := m.number(b); ok {
		return m.offset(a, -n)
	}
	a, x := m.Split(a)
	b, y := m.Split(b)
	// For arm64 the compiler turns n - (n - k), the length of a slice's tail, into n + k - n.
	// That is turned back, so that it does not look as if n grew.
	if sum := m.terms[a]; sum.Op == Sum && b != 0 && (sum.A == b || sum.B == b) {
		a, b = b, m.term(Term{Op: Difference, A: b, B: sum.A + sum.B - b})
	}
	return m.offset(m.term(Term{Op: Difference, A: a, B: b}), x-y)
}

func (m *machine) register(r arch.Register) Value {
	if r == m.abi.StackPointer {
		return m.term(Term{Op: Frame})
	}
	return m.now[r]
}

func (m *machine) address(o arch.Operand) Value {
	var v Value
	if o.Base == arch.NoRegister {
		v, o.Value = m.constant(o.Value), 0
	} else {
		v = m.register(o.Base)
	}
	switch {
	case o.Index == arch.NoRegister:
	case o.Scale == 1:
		v = m.sum(v, m.now[o.Index])
	default:
		v = m.sum(v, m.opaque())
	}
	return m.offset(v, o.Value)
}

// frameOffset reports whether addr is a fixed place in the frame.
func (m *machine) frameOffset(addr Value) (int64, bool) {
	base, offset := m.Split(addr)
	return offset, m.terms[base].Op == Frame
}

func (m *machine) load(addr Value, bytes uint8) Value {
	if offset, ok := m.frameOffset(addr); ok {
		if cell, ok := m.cellAt[offset]; ok && m.now[cell] != 0 {
			return m.now[cell]
		}
	}
	return m.term(Term{Op: Load, A: addr, N: int64(bytes)})
}

func (m *machine) read(o arch.Operand) Value {
	switch o.Kind {
	case arch.InRegister:
		return m.register(o.Base)
	case arch.Constant:
		return m.constant(o.Value)
	case arch.InMemory:
		return m.load(m.address(o), o.Bytes)
	default:
		return m.opaque()
	}
}

func (m *machine) setFrame(offset int64, v Value) {
	if cell, ok := m.cellAt[offset]; ok {
		m.now[cell] = v
	}
}

func (m *machine) store(addr, v Value, bytes int64) {
	s := Store{Place: m.here, Address: addr, Value: v, Bytes: bytes}
	if offset, ok := m.frameOffset(addr); ok {
		for at := int64(0); at < bytes; at += gobin.WordSize {
			m.setFrame(offset+at, v)
		}
		if bytes == gobin.WordSize {
			m.frameStores = append(m.frameStores, s)
		}
	} else if base, _ := m.Split(addr); m.terms[base].Op != Barrier {
		m.Stores = append(m.Stores, s)
	}
}

func (m *machine) run(inst arch.Inst) {
	var result, swapped Value
	switch inst.Op {
	case arch.Move:
		result = m.read(inst.Src)
	case arch.Address:
		result = m.address(inst.Src)
	case arch.Add:
		swapped = m.read(inst.Dst)
		result = m.sum(swapped, m.read(inst.Src))
	case arch.Subtract:
		result = m.difference(m.read(inst.Dst), m.read(inst.Src))
	case arch.Negate:
		result = m.difference(m.constant(0), m.read(inst.Dst))
	case arch.Exchange:
		result, swapped = m.read(inst.Src), m.read(inst.Dst)
	case arch.Set:
		result = m.test(inst.Condition)
	case arch.Compare:
		m.now[flagsCell] = m.term(Term{Op: Test, A: m.read(inst.Dst), B: m.read(inst.Src)})
		m.comparedBytes = inst.Dst.Bytes
		return
	case arch.Branch:
		m.branch(inst)
		return
	case arch.Jump:
		if m.handsOver(inst) {
			m.call(inst)
			m.leave()
		}
		return
	case arch.Call:
		m.call(inst)
		return
	case arch.Return:
		m.leave()
		return
	case arch.Select, arch.Other, arch.Invalid:
	}
	m.finish(inst, result, swapped)
}

// finish writes an instruction's result, and for an exchange also swapped, the
// value that goes back into its source.
func (m *machine) finish(inst arch.Inst, result, swapped Value) {
	if result == 0 && (inst.Writes != 0 || inst.Dst.Kind == arch.InMemory) {
		result = m.opaque()
	}
	if inst.Dst.Kind == arch.InMemory {
		m.store(m.address(inst.Dst), result, int64(inst.Dst.Bytes))
	}
	for set := uint32(inst.Writes); set != 0; set &= set - 1 {
		switch r := arch.Register(bits.TrailingZeros32(set)); {
		case inst.Dst.Kind == arch.InRegister && r == inst.Dst.Base:
			m.now[r] = result
		case inst.Src.Kind == arch.InRegister && r == inst.Src.Base && swapped != 0:
			m.now[r] = swapped
		default:
			m.now[r] = m.opaque()
		}
	}
	onlyMoves := inst.Op == arch.Move || inst.Op == arch.Address || inst.Op == arch.Set || inst.Op == arch.Select
	if !onlyMoves && !inst.KeepsFlags && !isIdle(inst) {
		m.now[flagsCell] = 0
	}
}

// handsOver reports whether a jump is a tail call, as in a wrapper, or in a trampoline
// that the linker adds for a call that is too far for arm64.
func (m *machine) handsOver(inst arch.Inst) bool {
	target, known := inst.Target()
	if inst.Src.Kind == arch.InRegister {
		n, isConstant := m.Constant(m.now[inst.Src.Base])
		target, known = uint64(n), isConstant
	}
	return known && !m.Contains(target)
}

func (m *machine) branch(inst arch.Inst) {
	b := &m.Blocks[m.here.Block]
	if len(b.Next) != 2 {
		return
	}
	if inst.Dst.Kind == arch.None {
		b.Test, b.TestsFlag = m.test(inst.Condition), m.comparedBytes == 1
		return
	}
	v := m.read(inst.Dst)
	t := m.terms[v]
	isNumber := t.Op == Load && t.N > 1 || t.Op == Offset || t.Op == Sum || t.Op == Difference
	if inst.Dst.Bytes == 1 && isNumber { // it asks whether that is odd, not whether it is zero
		v = m.opaque()
	}
	b.Test = m.term(Term{Op: Test, A: v, B: m.constant(0), N: int64(inst.Condition)})
	b.TestsFlag = inst.Dst.Bytes == 1 || t.Op == Load && t.N == 1
}

// isIdle reports whether an instruction is padding, or marks an inlined call.
func isIdle(inst arch.Inst) bool {
	isBare := inst.Dst.Kind == arch.None && inst.Src.Kind == arch.None
	return inst.Op == arch.Exchange && inst.Dst == inst.Src || inst.Op == arch.Other && isBare
}

// test returns whether the last comparison came out as c says.
func (m *machine) test(c arch.Condition) Value {
	flags := m.terms[m.now[flagsCell]]
	if flags.Op != Test {
		return m.term(Term{Op: Test, A: m.opaque()})
	}
	return m.term(Term{Op: Test, A: flags.A, B: flags.B, N: int64(c)})
}

func (m *machine) arguments() (all [ArgumentCount]Value) {
	for i, r := range m.abi.Arguments {
		all[i] = m.now[r]
	}
	all[ClosureArgument] = m.now[m.abi.Closure]
	return all
}

func (m *machine) leave() { m.Returns = append(m.Returns, Return{m.here, m.arguments()}) }

func (m *machine) call(inst arch.Inst) {
	c := Call{Place: m.here, Target: m.read(inst.Src), Arguments: m.arguments()}
	if target, direct := inst.Target(); direct {
		if c.Routine = m.routineAt(target); c.Routine == Ordinary && m.abi.ManyLeftovers {
			clear(c.Arguments[m.argumentsAt(target):ClosureArgument])
		}
	}
	switch c.Routine {
	case writeBarrier:
		m.now[m.abi.Barrier] = m.term(Term{Op: Barrier})
		return
	case keepsRegisters:
		return
	case Select:
		m.readCases(&c)
	default:
	}
	index := int64(len(m.Calls))
	m.Calls = append(m.Calls, c)
	clear(m.now[:flagsCell+1])
	result := func(i int) Value { return m.term(Term{Op: Result, A: Value(i), N: index}) }
	for i, r := range m.abi.Arguments {
		if i < 3 || c.Routine == Ordinary { // no routine returns more than a slice
			m.now[r] = result(i)
		}
	}
	for _, cell := range m.shared {
		if _, ok := m.number(m.now[cell]); ok && c.Routine != GrowSlice {
			m.now[cell] = m.opaque()
		}
	}
	switch data, length := m.abi.Arguments[0], m.abi.Arguments[1]; c.Routine {
	case GrowSlice: // a slice that has moved is still the same one
		m.now[data], m.now[length] = c.Arguments[0], c.Arguments[1]
	case moveSlice:
		m.now[data], m.now[length] = c.Arguments[1], c.Arguments[2]
	case MapIterate: // an iterator starts with pointers to the key and the element
		if offset, ok := m.frameOffset(c.Arguments[2]); ok {
			m.setFrame(offset, result(1))
			m.setFrame(offset+gobin.WordSize, result(0))
		}
	default:
	}
}

// readCases finds the channels in the array of runtime.scase that a select has made in its frame.
func (m *machine) readCases(c *Call) {
	const caseBytes, maxCases = 2 * gobin.WordSize, 64
	sends, _ := m.number(c.Arguments[3])
	receives, _ := m.number(c.Arguments[4])
	for i := range min(sends+receives, maxCases) {
		c.Channels = append(c.Channels, m.load(m.offset(c.Arguments[0], i*caseBytes), gobin.WordSize))
	}
	c.Sends = int(sends)
}
