// Package arch holds all that depends on the processor: its instructions, its
// registers, and how Go lays out calls and stack frames on it.
//
// To add a processor, implement [Arch] in files of its own and list it in byMachine.
// Words are 8 bytes and little-endian on every one.
package arch

import (
	"debug/elf"
	"iter"
)

// An Arch is one kind of processor. Its methods are safe for concurrent use.
type Arch interface {
	// Name is the processor's GOARCH.
	Name() string
	// ABI says which registers Go's calls use.
	ABI() ABI
	// PCQuantum is the unit, in bytes, in which Go's function tables count code.
	PCQuantum() uint64
	// AddressBits is how many bits the addresses of a process can have.
	AddressBits() uint
	// Frame lays out the frame of a function that has lowered the stack pointer
	// by depth bytes.
	Frame(depth uint64) Frame
	// CallerSP returns the stack pointer that goes with a return address on a stack.
	CallerSP(returnAddressAt uint64, load func(addr uint64) uint64) uint64
	// Decode yields every instruction of code, which starts with one at pc.
	Decode(code []byte, pc uint64) iter.Seq[Inst]
	// References yields the moves, comparisons and address loads of whole words at
	// fixed addresses. It is for scanning a whole program, and far quicker than
	// Decode, but may also yield a few that are none. Those seldom have a target
	// that means anything.
	References(code []byte, pc uint64) iter.Seq[Reference]
	// Thread reads the registers in a core file's NT_PRSTATUS note, from its pr_reg
	// field on. It reports false if there are too few.
	Thread(saved []byte) (Thread, bool)
}

var byMachine = map[elf.Machine]Arch{elf.EM_X86_64: amd64{}, elf.EM_AARCH64: arm64{}}

// For returns the Arch of an ELF file, and reports whether there is one.
func For(class elf.Class, machine elf.Machine) (Arch, bool) {
	a, ok := byMachine[machine]
	return a, ok && class == elf.ELFCLASS64
}

// Named returns the Arch of a GOARCH, and reports whether there is one.
func Named(goarch string) (Arch, bool) {
	for _, a := range byMachine {
		if a.Name() == goarch {
			return a, true
		}
	}
	return nil, false
}

// A Register is a general-purpose register, by its number in DWARF.
type Register uint8

// NoRegister marks a place where an operand has none.
const NoRegister Register = 0xff

// A RegisterSet has one bit for each Register.
type RegisterSet uint64

// Has reports whether r is in the set.
func (s RegisterSet) Has(r Register) bool { return s>>r&1 != 0 }

func setOf(registers ...Register) RegisterSet {
	var s RegisterSet
	for _, r := range registers {
		s |= 1 << r
	}
	return s
}

// An ABI is the part of Go's internal calling convention that concerns registers.
type ABI struct {
	// Arguments take the integer and pointer arguments, receiver first, and the results.
	Arguments []Register
	// Closure points at the closure that is being called.
	Closure, StackPointer Register
	// Barrier is where a write barrier returns its buffer. It keeps the other registers.
	Barrier Register
	// ManyLeftovers is set if there are so many argument registers that those a call
	// does not use often hold stale values, which must not be taken for arguments.
	ManyLeftovers bool
	// Link is where a call leaves its return address, or NoRegister if that is pushed.
	Link Register
	// InterruptBytes lie between the frame of an interrupted function and that of the
	// call which a signal's handler makes for it. Their first word is the saved Link.
	InterruptBytes uint64
}

// A Frame says where the parts of a stack frame lie, in bytes above the stack pointer.
type Frame struct {
	// LocalsEnd is where the local variables end.
	LocalsEnd uint64
	// ReturnAddress is where the address to return to is saved, unless ReturnsByLink
	// says that it is still in the link register.
	ReturnAddress uint64
	ReturnsByLink bool
	// Size leads to the caller's stack pointer.
	Size uint64
	// Arguments is where the arguments start.
	Arguments uint64
}

// A Thread is the saved registers of one thread.
type Thread struct {
	ID     int
	PC, SP uint64
	// Registers are the general-purpose ones. They are indexed by Register, which is DWARF's order.
	Registers [32]uint64
}

// A Reference is an instruction's use of a fixed address.
type Reference struct {
	// PC lies inside the instruction.
	PC, Target uint64
	// Address is set when the instruction takes the address, and not the value there.
	Address bool
}
