package arch

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

type amd64 struct{}

// The registers, in DWARF's order.
const (
	rax Register = iota
	rdx
	rcx
	rbx
	rsi
	rdi
	rbp
	rsp
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
)

func (amd64) Name() string { return "amd64" }

func (amd64) ABI() ABI {
	return ABI{
		Arguments: []Register{rax, rbx, rcx, rdi, rsi, r8, r9, r10, r11},
		Closure:   rdx, StackPointer: rsp, Barrier: r11, Link: NoRegister,
	}
}

func (amd64) PCQuantum() uint64 { return 1 }

func (amd64) AddressBits() uint { return 47 }

// Frame allows for the return address, which the call pushes, and for the frame
// pointer, which a function with a frame pushes next.
func (amd64) Frame(depth uint64) Frame {
	const word = 8
	return Frame{LocalsEnd: max(depth, word) - word, ReturnAddress: depth, Size: depth + word, Arguments: depth + word}
}

func (amd64) CallerSP(returnAddressAt uint64, _ func(uint64) uint64) uint64 {
	const word = 8
	return returnAddressAt + word
}

func (amd64) Thread(saved []byte) (Thread, bool) {
	var s struct { // the start of user_regs_struct in sys/user.h
		R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI uint64
		_, IP, _, _, SP                                                  uint64
	}
	if _, err := binary.Decode(saved, binary.LittleEndian, &s); err != nil {
		return Thread{}, false
	}
	return Thread{PC: s.IP, SP: s.SP, Registers: [32]uint64{
		s.AX, s.DX, s.CX, s.BX, s.SI, s.DI, s.BP, s.SP, s.R8, s.R9, s.R10, s.R11, s.R12, s.R13, s.R14, s.R15,
	}}, true
}

// References matches bytes instead of decoding, which would take seconds for a
// large program. Each instruction that it looks for has a prefix, an opcode, a
// ModRM byte that says "relative to the next instruction", and a 32-bit distance.
func (amd64) References(code []byte, pc uint64) iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		for at := 0; at < len(code); at += 8 {
			skipped, maybe := nextCandidates(code[at:])
			for at += skipped; maybe != 0; maybe &= maybe - 1 {
				start := min(at+bits.TrailingZeros64(maybe)/8, len(code))
				if ref, ok := referenceAt(code[start:], pc+uint64(start)); ok && !yield(ref) {
					return
				}
			}
		}
	}
}

// The bits that matter of a prefix for 64-bit operands, of the one that leads to
// MOVUPS, and of a ModRM byte for a relative address.
const (
	rexMask, rex           = 0xf8, 0x48
	escape                 = 0x0f
	relativeMask, relative = 0xc7, 0x05
)

// nextCandidates tests eight places at a time, until at one of them the prefix
// and the ModRM byte may fit. It sets the top bit of a byte for each such place.
func nextCandidates(code []byte) (skipped int, maybe uint64) {
	const each, top = 0x0101010101010101, 0x8080808080808080
	for rest := code; len(rest) >= 10; rest = rest[8:] {
		prefixes := binary.LittleEndian.Uint64(rest)
		modRMs := binary.LittleEndian.Uint64(rest[2:])&(relativeMask*each) ^ relative*each
		// A byte of these is zero where both fit, and taking one from it then borrows.
		wide, vector := modRMs|(prefixes&(rexMask*each)^rex*each), modRMs|(prefixes^escape*each)
		if maybe = ((wide-each)&^wide | (vector-each)&^vector) & top; maybe != 0 {
			return skipped, maybe
		}
		skipped += 8
	}
	return skipped, top // too near the end to tell
}

func referenceAt(code []byte, pc uint64) (Reference, bool) {
	const lea = 0x8d
	size := uint64(7)
	if uint64(len(code)) < size || code[2]&relativeMask != relative || code[0]&rexMask != rex && code[0] != escape {
		return Reference{}, false
	}
	switch opcode := code[1]; {
	case code[0] == escape:
		if opcode != 0x10 && opcode != 0x11 { // MOVUPS
			return Reference{}, false
		}
	case opcode == lea, opcode == 0x8b, opcode == 0x89, opcode == 0x87, opcode == 0x39, opcode == 0x3b: // MOV, XCHG, CMP
	case opcode == 0x83: // with a constant of one byte
		size++
	case opcode == 0xc7, opcode == 0x81: // with one of four
		size += 4
	default:
		return Reference{}, false
	}
	distance := int32(binary.LittleEndian.Uint32(code[3:]))
	return Reference{PC: pc + 2, Target: pc + size + uint64(distance), Address: code[1] == lea}, true
}
