package arch

import "encoding/binary"

// An encoding is an arm64 instruction as it lies in memory. Package arm64asm names
// instructions, but keeps most of their numbers private and does not know the atomic
// ones, so those are read here. The fields have the names that Arm's manual gives them.
type encoding uint32

// encodingAt returns zero, which is no instruction, past the end of code.
func encodingAt(code []byte, at int) encoding {
	if at+armInstBytes > len(code) {
		return 0
	}
	return encoding(binary.LittleEndian.Uint32(code[at:]))
}

func (e encoding) field(low, width uint) int64 { return int64(e >> low & (1<<width - 1)) }
func (e encoding) signed(low, width uint) int64 {
	return e.field(low, width) << (64 - width) >> (64 - width)
}
func (e encoding) has(bit uint) bool            { return e.field(bit, 1) != 0 }
func (e encoding) is(mask, value encoding) bool { return e&mask == value }

func (e encoding) rd() Register { return Register(e.field(0, 5)) }
func (e encoding) rn() Register { return Register(e.field(5, 5)) }
func (e encoding) ra() Register { return Register(e.field(10, 5)) }
func (e encoding) rm() Register { return Register(e.field(16, 5)) }

// isPage reports whether e is an ADRP.
func (e encoding) isPage() bool { return e.is(0x9f000000, 0x90000000) }

func (e encoding) page(pc uint64) uint64 {
	return pc&^0xfff + uint64(e.signed(5, 19)<<2|e.field(29, 2))<<12
}

// isAddConstant reports whether e is a 64-bit ADD or SUB of a constant that sets no flags.
func (e encoding) isAddConstant() bool { return e.is(0xbf800000, 0x91000000) }

// hasConstant reports whether an addition, subtraction or comparison has a constant.
func (e encoding) hasConstant() bool { return e.is(0x1f000000, 0x11000000) }

// addend returns that constant, with a minus sign if it is subtracted.
func (e encoding) addend() int64 {
	n := e.field(10, 12) << (12 * e.field(22, 1))
	if e.subtracts() {
		return -n
	}
	return n
}

func (e encoding) subtracts() bool { return e.has(30) }

// shifts reports whether an addition, subtraction or comparison shifts its last register.
func (e encoding) shifts() bool {
	if extends := e.has(21); extends {
		return e.field(10, 3) != 0
	}
	return e.field(10, 6) != 0
}

// isScalable reports whether e belongs to SVE, whose stores are not read.
func (e encoding) isScalable() bool {
	return e.is(0x1e000000, 0x04000000) || e.is(0x9e000000, 0x80000000)
}

// isMemory reports whether e is among the loads and stores.
func (e encoding) isMemory() bool { return e.is(0x0a000000, 0x08000000) }

// A transfer is a plain load or store of one register, or of two that adjoin in memory.
type transfer struct {
	// memory is where the first register goes or comes from.
	memory       Operand
	registers    [2]Register
	count        int
	loads, float bool
	// step is added to the base register afterwards.
	step int64
}

func (e encoding) transfer() (transfer, bool) {
	const after, before = 1, 3 // the modes that move the base register
	t := transfer{registers: [2]Register{e.rd(), e.ra()}, count: 1, float: e.has(26), loads: e.has(22)}
	t.memory = Operand{Kind: InMemory, Base: e.rn(), Index: NoRegister}
	var mode int64
	size := e.field(30, 2)
	switch {
	case e.is(0x3a000000, 0x28000000): // a pair
		if !t.float {
			size /= 2
		}
		size += 2
		t.count, mode, t.memory.Value = 2, e.field(23, 2), e.signed(15, 7)<<size
	case e.is(0x3a000000, 0x38000000):
		if t.float && e.has(23) {
			size = 4
		} else if e.has(23) { // it extends the sign
			t.loads = true
		}
		switch {
		case e.has(24):
			t.memory.Value = e.field(10, 12) << size
		case !e.has(21):
			mode, t.memory.Value = e.field(10, 2), e.signed(12, 9)
		case e.field(10, 2) == 2:
			t.memory.Index, t.memory.Scale = e.rm(), 1<<(size*e.field(12, 1))
		default:
			return t, false
		}
	case e.is(0x3fa00000, 0x08800000): // LDAR and STLR
	default:
		return t, false
	}
	t.memory.Bytes = 1 << size
	switch mode {
	case after:
		t.step, t.memory.Value = t.memory.Value, 0
	case before:
		t.step = t.memory.Value
	}
	return t, true
}
