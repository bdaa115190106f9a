package arch

import (
	"iter"
	"sync"

	"golang.org/x/arch/arm64/arm64asm"
)

// Decode takes an instruction that does several things apart into steps.
func (arm64) Decode(code []byte, pc uint64) iter.Seq[Inst] {
	return func(yield func(Inst) bool) {
		d := armDecoder{code: code, start: pc}
		for at := 0; at < len(code); at += armInstBytes {
			raw := code[at:min(at+armInstBytes, len(code))]
			d.pc, d.steps, d.known, d.next = pc+uint64(at), d.steps[:0], d.next, knownValue{}
			d.decode(raw)
			for i, step := range d.steps {
				if step.PC, step.Size = d.pc+uint64(i), 1; i == len(d.steps)-1 {
					step.Size = uint64(len(raw) - i)
				}
				if !yield(step) {
					return
				}
			}
		}
	}
}

// An armDecoder decodes one instruction after another, each into at most four steps.
type armDecoder struct {
	code      []byte
	start, pc uint64
	steps     []Inst
	// known is the constant or address that the previous instruction put in a
	// register, and next the one that this instruction does. arm64 needs several
	// instructions for what is one operand on amd64.
	known, next knownValue
}

// A knownValue says that a register holds a constant, or points at some memory.
type knownValue struct {
	register Register
	Operand
}

// resolve writes out memory whose base register has just been set up.
func (d *armDecoder) resolve(o Operand) Operand {
	if k := d.known; k.Kind == InMemory && k.register == o.Base {
		o.Base, o.Value = k.Base, o.Value+k.Value
	}
	return o
}

func (d *armDecoder) emit(op Op, dst, src Operand) *Inst {
	inst := Inst{Op: op, Dst: dst, Src: src, KeepsFlags: true}
	if dst.Kind == Constant { // the zero register takes anything
		inst.Dst = Operand{}
	}
	if dst.Kind == InRegister && op != Compare && op != Branch {
		inst.Writes = setOf(dst.Base)
	}
	if op == Move && dst.Kind == InRegister && src.Kind == Constant {
		d.next = knownValue{dst.Base, src}
	}
	d.steps = append(d.steps, inst)
	return &d.steps[len(d.steps)-1]
}

func (d *armDecoder) invalid() {
	d.steps = append(d.steps, Inst{Op: Invalid, Writes: allRegisters})
}

// armLock is needed because arm64asm.Decode writes to a table of its own.
var armLock sync.Mutex

func (d *armDecoder) decode(code []byte) {
	const oldUndefined = 0xbea71700 // what Go wrote for UNDEF until 1.22
	switch e := encodingAt(code, 0); {
	case len(code) < armInstBytes, e.isScalable():
		d.invalid()
	case e == 0, e == oldUndefined: // padding, or a place that is never reached
		d.emit(Other, Operand{}, Operand{})
	case e.isMemory():
		d.decodeMemory(e)
	default:
		armLock.Lock()
		raw, err := arm64asm.Decode(code)
		armLock.Unlock()
		if err != nil {
			d.invalid()
		} else if !d.decodeJump(&raw) && !d.decodeArithmetic(&raw) {
			d.decodeOther(&raw)
		}
	}
}

var elsewhere = Operand{Kind: Elsewhere, Base: NoRegister, Index: NoRegister}

func wholeRegister(r Register) Operand {
	return Operand{Kind: InRegister, Base: r, Index: NoRegister, Bytes: 8}
}

// dataRegister is for a field in which the number of the stack pointer stands for zero.
func dataRegister(r Register) Operand {
	if r == armSP {
		return constant(0)
	}
	return wholeRegister(r)
}

func (d *armDecoder) operand(arg arm64asm.Arg) Operand {
	switch arg := arg.(type) {
	case nil:
		return Operand{}
	case arm64asm.Imm:
		return constant(int64(arg.Imm))
	case arm64asm.Imm64:
		return constant(int64(arg.Imm))
	case arm64asm.PCRel:
		return constant(int64(d.pc) + int64(arg))
	case arm64asm.RegSP:
		if r := arm64asm.Reg(arg); r != arm64asm.SP && r != arm64asm.WSP {
			return d.operand(r)
		}
		return wholeRegister(armSP)
	case arm64asm.Reg:
		if arg <= arm64asm.WZR {
			o := dataRegister(Register(arg - arm64asm.W0))
			o.Bytes /= 2
			return o
		} else if arg <= arm64asm.XZR {
			return dataRegister(Register(arg - arm64asm.X0))
		}
	}
	return elsewhere
}

// armConditions has the conditions by their numbers. Go asks whether a difference is
// negative (MI) or not (PL) where it knows that it cannot overflow.
var armConditions = [16]Condition{
	Equal, NotEqual, GreaterOrEqual, Less, Less, GreaterOrEqual, Unordered, Unordered,
	Greater, LessOrEqual, GreaterOrEqual, Less, Greater, LessOrEqual,
}

func (d *armDecoder) decodeJump(raw *arm64asm.Inst) bool {
	e, first := encoding(raw.Enc), d.operand(raw.Args[0])
	switch raw.Op {
	case arm64asm.B, arm64asm.BR:
		if _, depends := raw.Args[0].(arm64asm.Cond); depends {
			d.emit(Branch, Operand{}, d.operand(raw.Args[1])).Condition = armConditions[e.field(0, 4)]
		} else {
			d.emit(Jump, Operand{}, first)
		}
	case arm64asm.BL, arm64asm.BLR:
		d.emit(Call, Operand{}, first).Writes = allRegisters
	case arm64asm.RET:
		d.emit(Return, Operand{}, Operand{})
	case arm64asm.CBZ, arm64asm.CBNZ:
		d.branchOn(e, first, Equal, d.operand(raw.Args[1]))
	case arm64asm.TBZ, arm64asm.TBNZ:
		ifClear := Unordered
		switch d.operand(raw.Args[1]).Value {
		case 0: // as of a bool
			first.Bytes, ifClear = 1, Equal
		case 31, 63: // the sign
			ifClear = GreaterOrEqual
		default:
			first = elsewhere
		}
		d.branchOn(e, first, ifClear, d.operand(raw.Args[2]))
	default:
		return false
	}
	return true
}

// branchOn is for a branch that tests a register by itself.
func (d *armDecoder) branchOn(e encoding, tested Operand, ifZero Condition, target Operand) {
	inst := d.emit(Branch, tested, target)
	if inst.Dst, inst.Condition = tested, ifZero; e.has(24) {
		inst.Condition = ifZero.Not()
	}
}

func (d *armDecoder) decodeArithmetic(raw *arm64asm.Inst) bool {
	e, first, second := encoding(raw.Enc), d.operand(raw.Args[0]), d.operand(raw.Args[1])
	if first.Kind != InRegister && first.Kind != Constant {
		return false
	}
	last := elsewhere // of an addition, subtraction or comparison
	if !e.shifts() {
		last = dataRegister(e.rm())
	}
	switch raw.Op {
	case arm64asm.ADD, arm64asm.SUB, arm64asm.ADDS, arm64asm.SUBS:
		if e.hasConstant() {
			d.addConstant(first, second.Base, e.addend())
		} else {
			d.combine(first, second, last, e.subtracts())
		}
		if raw.Op == arm64asm.ADDS || raw.Op == arm64asm.SUBS {
			d.emit(Other, Operand{}, elsewhere).KeepsFlags = false
		}
	case arm64asm.MADD, arm64asm.MSUB:
		d.combine(first, dataRegister(e.ra()), elsewhere, raw.Op == arm64asm.MSUB)
	case arm64asm.NEG:
		d.emit(Move, first, last)
		d.emit(Negate, first, Operand{})
	case arm64asm.CMP, arm64asm.CMN:
		if e.hasConstant() {
			last = constant(-e.addend())
		} else if raw.Op == arm64asm.CMN {
			last = elsewhere
		}
		d.emit(Compare, first, last).Dst = first
	default:
		return false
	}
	return true
}

func (d *armDecoder) addConstant(dst Operand, base Register, n int64) {
	addr := d.resolve(Operand{Kind: InMemory, Base: base, Index: NoRegister, Value: n})
	if dst.Base == temporary && addr.Base != temporary { // it serves only the next instruction
		d.next = knownValue{temporary, addr}
		d.emit(Other, dst, Operand{})
		return
	}
	d.emit(Address, dst, addr)
}

// combine sets dst to the sum of a and b, or to their difference.
func (d *armDecoder) combine(dst, a, b Operand, subtracts bool) {
	op := Add
	if subtracts {
		op = Subtract
	}
	d.emit(Move, wholeRegister(scratch), a)
	d.emit(op, wholeRegister(scratch), b)
	d.emit(Move, dst, wholeRegister(scratch))
}

func (d *armDecoder) decodeOther(raw *arm64asm.Inst) {
	e, first, second := encoding(raw.Enc), d.operand(raw.Args[0]), d.operand(raw.Args[1])
	switch raw.Op {
	case arm64asm.MOV, arm64asm.SXTB, arm64asm.SXTH, arm64asm.SXTW, arm64asm.UXTB, arm64asm.UXTH:
		if second.Kind == InRegister && second.Base == armSP {
			d.addConstant(first, armSP, 0)
		} else {
			d.emit(Move, first, second)
		}
	case arm64asm.ORR: // Go loads many constants this way
		if second.Kind == Constant {
			d.emit(Move, first, d.operand(raw.Args[2]))
		} else {
			d.emit(Other, first, Operand{})
		}
	case arm64asm.MOVK: // sets 16 bits of a longer constant
		value, shift := elsewhere, 16*e.field(21, 2)
		if d.known.Kind == Constant && d.known.register == e.rd() {
			value = constant(d.known.Value&^(0xffff<<shift) | e.field(5, 16)<<shift)
		}
		d.emit(Move, first, value)
	case arm64asm.UBFX:
		low, width := d.operand(raw.Args[2]).Value, d.operand(raw.Args[3]).Value
		if widens := low == 0 && (width == 8 || width == 16 || width == 32); !widens {
			second = elsewhere
		}
		d.emit(Move, first, second)
	case arm64asm.ADRP:
		page := int64(e.page(d.pc))
		d.emit(Move, first, constant(page))
		d.next = knownValue{e.rd(), Operand{Kind: InMemory, Base: NoRegister, Index: NoRegister, Value: page}}
	case arm64asm.CSET:
		d.emit(Set, first, Operand{}).Condition = armConditions[e.field(12, 4)].Not()
	case arm64asm.TST, arm64asm.CCMP, arm64asm.CCMN, arm64asm.FCMP, arm64asm.FCMPE, arm64asm.FCCMP, arm64asm.FCCMPE, arm64asm.MSR:
		d.emit(Other, Operand{}, elsewhere).KeepsFlags = false
	case arm64asm.ANDS, arm64asm.BICS, arm64asm.ADCS, arm64asm.SBCS, arm64asm.NEGS, arm64asm.NGCS:
		d.emit(Other, first, elsewhere).KeepsFlags = false
	case arm64asm.SVC:
		d.steps = append(d.steps, Inst{Op: Other, Src: elsewhere, Writes: allRegisters})
	case arm64asm.DC, arm64asm.SYS: // these can zero memory
		d.invalid()
	default:
		d.emit(Other, first, Operand{})
	}
}
