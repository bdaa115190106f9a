package native

// These are amd64's registers, by DWARF's numbers. Frames are only ever found by the
// first two, so no others are followed.
const (
	framePointer, stackPointer, returnAddress = 6, 7, 16
	wordBytes                                 = 8
)

// A frame is the state of one call.
type frame struct{ pc, sp, bp uint64 }

// A rule says how to get from a frame to its caller's. The zero rule does not know.
type rule struct {
	// The caller's stack pointer is the register base plus offset.
	base   uint64
	offset int64
	// savedBP is where the caller's frame pointer lies, counted from its stack pointer.
	// It is zero while the register itself still has it.
	savedBP int64
	// outermost is set in the first frame of a thread.
	outermost bool
}

func (r rule) caller(f frame, stack memory) (caller frame, ok bool) {
	switch {
	case r.outermost:
		return frame{}, false
	case r.base == stackPointer:
		caller.sp = f.sp + uint64(r.offset)
	case r.base == framePointer:
		caller.sp = f.bp + uint64(r.offset)
	default:
		return frame{}, false
	}
	// In an epilogue the slot lies below the sampled stack, and the register is restored.
	if caller.bp, ok = stack.word(caller.sp + uint64(r.savedBP)); r.savedBP == 0 || !ok {
		caller.bp = f.bp
	}
	caller.pc, ok = stack.word(caller.sp - wordBytes)
	return caller, ok && caller.sp > f.sp
}

// The instructions of an unwind table, from section 6.4.2 of DWARF 5. The first three
// have an operand in their low six bits.
const (
	opAdvance, opOffset, opRestore = 0x40, 0x80, 0xc0

	opNop, opAdvance1, opAdvance2, opAdvance4        = 0x00, 0x02, 0x03, 0x04
	opOffsetWide, opRestoreWide, opUndefined, opSame = 0x05, 0x06, 0x07, 0x08
	opRegister, opRemember, opRecall                 = 0x09, 0x0a, 0x0b
	opFrame, opFrameBase, opFrameOffset, opFrameExpr = 0x0c, 0x0d, 0x0e, 0x0f
	opExpr, opOffsetSigned, opValueExpr, opArgsSize  = 0x10, 0x11, 0x16, 0x2e
)

// A machine runs a function's instructions, which give the rule for each address in turn.
type machine struct {
	common
	at         uint64
	rule       rule
	remembered []rule
}

// run stops at the rule for pc. It reports false if it meets what it cannot follow.
func (m *machine) run(c *cursor, pc uint64) bool {
	for len(c.data) > 0 && m.at <= pc {
		op := c.fixed(1)
		switch operand := op & 0x3f; op &^ 0x3f {
		case opAdvance:
			m.at += operand * m.codeUnit
		case opOffset:
			m.save(operand, int64(c.unsigned()))
		case opRestore:
			m.save(operand, 0)
		default:
			if !m.do(op, c) {
				return false
			}
		}
	}
	return !c.bad
}

func (m *machine) do(op uint64, c *cursor) bool {
	switch op {
	case opNop:
	case opAdvance1, opAdvance2, opAdvance4:
		m.at += c.fixed(1<<(op-opAdvance1)) * m.codeUnit
	case opOffsetWide:
		m.save(c.unsigned(), int64(c.unsigned()))
	case opOffsetSigned:
		m.save(c.unsigned(), c.signed())
	case opRestoreWide, opSame:
		m.save(c.unsigned(), 0)
	case opUndefined:
		m.rule.outermost = c.unsigned() == returnAddress || m.rule.outermost
	case opRegister:
		register, _ := c.unsigned(), c.unsigned()
		return !isFollowed(register)
	case opExpr, opValueExpr:
		register := c.unsigned()
		c.take(c.unsigned())
		return !isFollowed(register)
	case opRemember:
		m.remembered = append(m.remembered, m.rule)
	case opRecall:
		last := len(m.remembered) - 1
		if last < 0 {
			return false
		}
		m.rule, m.remembered = m.remembered[last], m.remembered[:last]
	case opFrame:
		m.rule.base, m.rule.offset = c.unsigned(), int64(c.unsigned())
	case opFrameBase:
		m.rule.base = c.unsigned()
	case opFrameOffset:
		m.rule.offset = int64(c.unsigned())
	case opFrameExpr:
		c.take(c.unsigned())
		m.rule.base = 0
	case opArgsSize:
		c.unsigned()
	default:
		return false
	}
	return true
}

func isFollowed(register uint64) bool { return register == framePointer || register == returnAddress }

func (m *machine) save(register uint64, units int64) {
	if register == framePointer {
		m.rule.savedBP = units * m.dataUnit
	}
}
