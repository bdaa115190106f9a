package arch

import (
	"encoding/binary"
	"iter"
)

type arm64 struct{}

// The registers are numbered as they are named. These have a part to play in Go's code.
const (
	// scratch is kept for the platform, so Go's code never uses it. The decoder does,
	// for a value between two steps of one instruction.
	scratch Register = 18
	// temporary is the assembler's own, for an address that does not fit an instruction.
	temporary Register = 27
	link      Register = 30
	armSP     Register = 31
)

const armInstBytes = 4

func (arm64) Name() string { return "arm64" }

func (arm64) ABI() ABI {
	return ABI{
		Arguments: []Register{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
		Closure:   26, StackPointer: armSP, Barrier: 25,
		ManyLeftovers: true, Link: link, InterruptBytes: 16,
	}
}

func (arm64) PCQuantum() uint64 { return armInstBytes }

func (arm64) AddressBits() uint { return 48 }

// Frame allows for the link register, which a function with a frame saves in its lowest
// word. Its top word is left for the caller, which keeps the frame pointer just below
// its own.
func (arm64) Frame(depth uint64) Frame {
	const word = 8
	return Frame{LocalsEnd: max(depth, word) - word, ReturnsByLink: depth == 0, Size: depth, Arguments: depth + word}
}

// CallerSP reads the frame pointer that is saved below a return address. It points at the
// word below the caller's frame.
func (arm64) CallerSP(returnAddressAt uint64, load func(addr uint64) uint64) uint64 {
	const word = 8
	return load(returnAddressAt-word) + word
}

func (arm64) Thread(saved []byte) (Thread, bool) {
	var s struct { // the start of user_pt_regs in asm/ptrace.h
		Registers [armSP + 1]uint64
		PC        uint64
	}
	if _, err := binary.Decode(saved, binary.LittleEndian, &s); err != nil {
		return Thread{}, false
	}
	return Thread{PC: s.PC, SP: s.Registers[armSP], Registers: s.Registers}, true
}

// References looks for ADRP, which gives the page of a fixed address. Go's assembler
// follows it at once with the instruction that adds the rest.
func (arm64) References(code []byte, pc uint64) iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		for at := 0; at+2*armInstBytes <= len(code); at += armInstBytes {
			if encodingAt(code, at).isPage() && !referencesAt(code[at:], pc+uint64(at), yield) {
				return
			}
		}
	}
}

// referencesAt yields what the ADRP at the start of code leads to, and reports whether to go on.
func referencesAt(code []byte, pc uint64, yield func(Reference) bool) bool {
	page, next := encodingAt(code, 0), encodingAt(code, armInstBytes)
	base, addr := page.rd(), page.page(pc)
	pc += armInstBytes
	if next.isAddConstant() && next.rn() == base {
		if addr += uint64(next.addend()); next.rd() != temporary {
			return yield(Reference{PC: pc, Target: addr, Address: true})
		}
		base, next, pc = temporary, encodingAt(code, 2*armInstBytes), pc+armInstBytes
	}
	if t, ok := next.transfer(); ok && t.memory.Base == base && t.memory.Bytes >= 8 {
		for i := range uint64(t.count) {
			if !yield(Reference{PC: pc + i, Target: addr + uint64(t.memory.Value) + i*uint64(t.memory.Bytes)}) {
				return false
			}
		}
	}
	return true
}
