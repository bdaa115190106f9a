package arch

// decodeMemory takes a store that it does not know for Invalid, so that no write goes unseen.
func (d *armDecoder) decodeMemory(e encoding) {
	if t, ok := e.transfer(); ok {
		d.transfer(t)
		return
	}
	memory := Operand{Kind: InMemory, Base: e.rn(), Index: NoRegister, Bytes: 1 << e.field(30, 2)}
	value, source := dataRegister(e.rd()), dataRegister(e.rm())
	switch {
	case e.is(0x3f200c00, 0x38200000): // LDADD, SWP and the like
		const add, swap = 0, 8
		op := Other
		switch e.field(12, 4) {
		case add:
			op = Add
		case swap:
			op = Exchange
		}
		d.emit(Move, wholeRegister(scratch), source)
		d.emit(op, memory, wholeRegister(scratch)).Writes = setOf(scratch)
		d.emit(Move, value, wholeRegister(scratch))
	case e.is(0x3fa07c00, 0x08a07c00): // CAS
		d.emit(Other, memory, value)
		d.emit(Other, source, Operand{})
	case e.is(0x3fe00000, 0x08400000): // LDXR
		d.emit(Move, value, memory)
	case e.is(0x3fe00000, 0x08000000): // STXR, which also says whether it stored
		d.emit(Move, memory, value)
		d.emit(Other, source, Operand{})
	case e.is(0x3f000000, 0x18000000):
		d.emit(Move, value, d.literal(e))
	case e.is(0x3f000000, 0x1c000000), e.is(0xbec00000, 0x0c400000): // into vector registers
		d.emit(Other, elsewhere, Operand{})
	default:
		d.invalid()
	}
}

// literal returns the constant that a load takes from among the code.
func (d *armDecoder) literal(e encoding) Operand {
	const word, doubleWord = 0, 1
	at := int(d.pc-d.start) + int(e.signed(5, 19))*armInstBytes
	switch size := e.field(30, 2); {
	case at < 0:
	case size == word && at+4 <= len(d.code):
		return constant(int64(encodingAt(d.code, at)))
	case size == doubleWord && at+8 <= len(d.code):
		return constant(int64(encodingAt(d.code, at+4))<<32 | int64(encodingAt(d.code, at)))
	}
	return elsewhere
}

func (d *armDecoder) transfer(t transfer) {
	base := wholeRegister(t.memory.Base)
	order := []int{0, 1}[:t.count]
	if t.loads && t.count == 2 && t.registers[0] == d.resolve(t.memory).Base { // the base must last for both
		order = []int{1, 0}
	}
	for _, i := range order {
		memory, register := d.resolve(t.memory), dataRegister(t.registers[i])
		memory.Value += int64(i) * int64(memory.Bytes)
		if t.float {
			register = elsewhere
		}
		if t.loads {
			d.emit(Move, register, memory)
		} else {
			d.emit(Move, memory, register)
		}
	}
	if t.step != 0 {
		d.emit(Add, base, constant(t.step))
	}
}
