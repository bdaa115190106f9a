package arch

import (
	"iter"

	"golang.org/x/arch/x86/x86asm"
)

func (amd64) Decode(code []byte, pc uint64) iter.Seq[Inst] {
	return func(yield func(Inst) bool) {
		for at := uint64(0); at < uint64(len(code)); {
			inst := decodeAMD64(code[at:], pc+at)
			if !yield(inst) {
				return
			}
			at += inst.Size
		}
	}
}

const allRegisters = ^RegisterSet(0)

func decodeAMD64(code []byte, pc uint64) Inst {
	raw, err := x86asm.Decode(code, 64)
	if err != nil || raw.Op == 0 || raw.Len == 0 { // a stray prefix has no Op
		return Inst{PC: pc, Size: 1, Op: Invalid, Writes: allRegisters}
	}
	inst := Inst{PC: pc, Size: uint64(raw.Len), Op: Other, Writes: unnamedWrites(&raw)}
	first, second := operandOf(&raw, 0, pc), operandOf(&raw, 1, pc)
	inst.Dst, inst.Src = first, second
	switch raw.Op {
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.MOVUPS, x86asm.MOVQ, x86asm.MOVSD_XMM:
		inst.Op = Move
		if raw.Args[1] == x86asm.X15 { // Go keeps it zero
			inst.Src = constant(0)
		}
	case x86asm.XOR:
		if first == second { // how a register is zeroed
			inst.Op, inst.Src = Move, constant(0)
		}
	case x86asm.LEA:
		inst.Op = Address
	case x86asm.ADD, x86asm.XADD:
		inst.Op = Add
	case x86asm.SUB:
		inst.Op = Subtract
	case x86asm.INC:
		inst.Op, inst.Src = Add, constant(1)
	case x86asm.DEC:
		inst.Op, inst.Src = Subtract, constant(1)
	case x86asm.NEG:
		inst.Op = Negate
	case x86asm.XCHG:
		inst.Op = Exchange
	case x86asm.CMP:
		inst.Op = Compare
	case x86asm.TEST:
		if first == second {
			inst.Op, inst.Src = Compare, constant(0)
		} else {
			inst.Dst, inst.Src = Operand{}, first
		}
	case x86asm.NOP:
		inst.Dst = Operand{}
	case x86asm.PUSH, x86asm.BT, x86asm.MUL, x86asm.DIV, x86asm.IDIV: // these only read their first operand
		inst.Dst, inst.Src = Operand{}, first
	case x86asm.CALL:
		inst.Op, inst.Dst, inst.Src = Call, Operand{}, first
	case x86asm.JMP:
		inst.Op, inst.Dst, inst.Src = Jump, Operand{}, first
	case x86asm.RET:
		inst.Op, inst.Dst = Return, Operand{}
	default:
		if c, ok := conditionals[raw.Op]; ok {
			inst.Op, inst.Condition = c.op, c.condition
		}
		if _, goes := raw.Args[0].(x86asm.Rel); goes {
			inst.Op, inst.Dst, inst.Src = Branch, Operand{}, first
		}
	}
	if inst.Dst.Kind == InRegister && inst.Op != Compare {
		inst.Writes |= setOf(inst.Dst.Base)
	}
	if exchanges := raw.Op == x86asm.XCHG || raw.Op == x86asm.XADD; exchanges && second.Kind == InRegister {
		inst.Writes |= setOf(second.Base)
	}
	return inst
}

type conditional struct {
	op        Op
	condition Condition
}

// conditionals has the jumps, sets and moves that depend on the order of two numbers.
var conditionals = func() map[x86asm.Op]conditional {
	all := map[x86asm.Op]conditional{}
	add := func(c Condition, jump, set, move x86asm.Op) {
		all[jump], all[set], all[move] = conditional{Branch, c}, conditional{Set, c}, conditional{Select, c}
	}
	add(Equal, x86asm.JE, x86asm.SETE, x86asm.CMOVE)
	add(NotEqual, x86asm.JNE, x86asm.SETNE, x86asm.CMOVNE)
	add(Less, x86asm.JL, x86asm.SETL, x86asm.CMOVL)
	add(Less, x86asm.JB, x86asm.SETB, x86asm.CMOVB)
	add(LessOrEqual, x86asm.JLE, x86asm.SETLE, x86asm.CMOVLE)
	add(LessOrEqual, x86asm.JBE, x86asm.SETBE, x86asm.CMOVBE)
	add(Greater, x86asm.JG, x86asm.SETG, x86asm.CMOVG)
	add(Greater, x86asm.JA, x86asm.SETA, x86asm.CMOVA)
	add(GreaterOrEqual, x86asm.JGE, x86asm.SETGE, x86asm.CMOVGE)
	add(GreaterOrEqual, x86asm.JAE, x86asm.SETAE, x86asm.CMOVAE)
	return all
}()

// unnamedWrites returns the registers that an instruction changes without naming them.
func unnamedWrites(raw *x86asm.Inst) RegisterSet {
	switch raw.Op {
	case x86asm.CALL, x86asm.SYSCALL, x86asm.CPUID:
		return allRegisters
	case x86asm.PUSH, x86asm.POP, x86asm.PUSHFQ, x86asm.POPFQ, x86asm.RET:
		return setOf(rsp)
	case x86asm.LEAVE:
		return setOf(rsp, rbp)
	case x86asm.IMUL:
		if raw.Args[1] != nil {
			return 0
		}
		return setOf(rax, rdx)
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B, x86asm.RDTSC, x86asm.XGETBV:
		return setOf(rax, rdx)
	case x86asm.RDTSCP:
		return setOf(rax, rdx, rcx)
	case x86asm.CWD, x86asm.CDQ, x86asm.CQO:
		return setOf(rdx)
	case x86asm.CMPXCHG, x86asm.CBW, x86asm.CWDE, x86asm.CDQE:
		return setOf(rax)
	case x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ, x86asm.STOSB, x86asm.STOSW, x86asm.STOSD, x86asm.STOSQ:
		return setOf(rsi, rdi, rcx)
	default:
		return 0
	}
}

func constant(value int64) Operand {
	return Operand{Kind: Constant, Base: NoRegister, Index: NoRegister, Value: value}
}

func operandOf(raw *x86asm.Inst, i int, pc uint64) Operand {
	next := int64(pc) + int64(raw.Len)
	o := Operand{Kind: Elsewhere, Base: NoRegister, Index: NoRegister}
	switch arg := raw.Args[i].(type) {
	case nil:
		return Operand{}
	case x86asm.Imm:
		return constant(int64(arg))
	case x86asm.Rel:
		return constant(next + int64(arg))
	case x86asm.Reg:
		if o.Base, o.Bytes = registerOf(arg); o.Base != NoRegister {
			o.Kind = InRegister
		}
	case x86asm.Mem:
		if arg.Segment == x86asm.FS || arg.Segment == x86asm.GS {
			break
		}
		// x86asm leaves a distance of 32 bits without its sign.
		o.Kind, o.Scale, o.Bytes, o.Value = InMemory, arg.Scale, uint8(raw.MemBytes), int64(int32(arg.Disp))
		o.Base, _ = registerOf(arg.Base)
		o.Index, _ = registerOf(arg.Index)
		if arg.Base == x86asm.RIP {
			o.Value += next
		}
	}
	return o
}

// encodingOrder lists the registers as the processor and x86asm number them.
var encodingOrder = [16]Register{rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15}

// registerOf returns the whole register of which r is a part, and the part's size.
func registerOf(r x86asm.Reg) (_ Register, bytes uint8) {
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		return encodingOrder[r-x86asm.AL], 1
	case r >= x86asm.AH && r <= x86asm.R15B: // AH to BH are parts of the first four again
		return encodingOrder[r-x86asm.AH], 1
	case r >= x86asm.AX && r <= x86asm.R15W:
		return encodingOrder[r-x86asm.AX], 2
	case r >= x86asm.EAX && r <= x86asm.R15L:
		return encodingOrder[r-x86asm.EAX], 4
	case r >= x86asm.RAX && r <= x86asm.R15:
		return encodingOrder[r-x86asm.RAX], 8
	default:
		return NoRegister, 0
	}
}
