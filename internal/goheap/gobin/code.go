package gobin

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
)

// A reference is an instruction's operand that is relative to the instruction.
type reference struct {
	pc, target uint64
	// address is set when the instruction takes the address and not the value.
	address bool
}

// references finds the moves, comparisons and address loads of whole words in
// r. It matches bytes without decoding instructions, which is many times
// faster; a false match seldom has a target that means anything.
func (b *Binary) references(r Range) iter.Seq[reference] {
	return func(yield func(reference) bool) {
		code := b.Bytes(r.Start, r.Size())
		for i := 2; i+5 <= len(code); i++ {
			if code[i]&0xc7 != 0x05 {
				continue
			}
			prefix, opcode, immediate := code[i-2], code[i-1], 0
			switch {
			case prefix == 0x0f && (opcode == 0x10 || opcode == 0x11): // MOVUPS
			case prefix&0xf8 != 0x48:
				continue
			case opcode == 0x8d, opcode == 0x8b, opcode == 0x89, opcode == 0x87, opcode == 0x39, opcode == 0x3b:
			case opcode == 0x83:
				immediate = 1
			case opcode == 0xc7, opcode == 0x81:
				immediate = 4
			default:
				continue
			}
			next := r.Start + uint64(i+5+immediate)
			target := next + uint64(int32(binary.LittleEndian.Uint32(code[i+1:])))
			if !yield(reference{pc: r.Start + uint64(i), target: target, address: opcode == 0x8d}) {
				return
			}
		}
	}
}

// GlobalsUsedBy returns the addresses of the globals that a function refers to.
func (b *Binary) GlobalsUsedBy(function string) []uint64 {
	var addrs []uint64
	for ref := range b.references(b.FuncNamed(function).Range) {
		if b.isGlobal(ref.target) && !slices.Contains(addrs, ref.target) {
			addrs = append(addrs, ref.target)
		}
	}
	return addrs
}

// GlobalReceiver returns the global on which caller calls method, or zero.
func (b *Binary) GlobalReceiver(caller, method string) uint64 {
	const callOpcode, callSize, reachBytes = 0xe8, 5, 32
	callee := b.FuncNamed(method)
	for ref := range b.references(b.FuncNamed(caller).Range) {
		code := b.Bytes(ref.pc, reachBytes)
		if !ref.address || !b.isGlobal(ref.target) || code == nil || code[0] != 0x05 { // into AX
			continue
		}
		for i := uint64(callSize); i+callSize <= reachBytes; i++ {
			if code[i] == callOpcode && ref.pc+i+callSize+uint64(int32(Uint(code, i+1, 4))) == callee.Start {
				return ref.target
			}
		}
	}
	return 0
}

func (b *Binary) isGlobal(addr uint64) bool {
	return b.Data.Contains(addr) || b.BSS.Contains(addr) || b.PlainData.Contains(addr) || b.PlainBSS.Contains(addr)
}

// A Use is the code's reference to a word of a global that may hold pointers.
type Use struct {
	Addr uint64
	// Function is the user that says most about the global.
	Function string
	// Address is set when some code takes the word's address, and Initial when
	// only package initialisation refers to it.
	Address, Initial bool
	pc               uint64
}

type codeIndex struct {
	closures  map[uint64]*Type
	mentioned map[uint64]bool
	uses      []Use
}

// Uses returns the code's references to Data and BSS, by address.
func (b *Binary) Uses() []Use { return b.indexCode().uses }

// ClosureType returns the struct in which the closures of the function at entry
// are allocated, or nil if they never reach the heap.
func (b *Binary) ClosureType(entry uint64) *Type { return b.indexCode().closures[entry] }

// Mentioned reports whether code refers to t's descriptor, as it does to allocate a t.
func (b *Binary) Mentioned(t *Type) bool { return b.indexCode().mentioned[t.Addr] }

func (b *Binary) indexCode() *codeIndex {
	if b.code.closures != nil {
		return &b.code
	}
	b.code = codeIndex{closures: map[uint64]*Type{}, mentioned: map[uint64]bool{}}
	uses := map[uint64]Use{}
	// To make a closure, code loads its struct's descriptor, allocates, and
	// then loads the function's address.
	const closureReachBytes = 96
	var closure *Type
	var closurePC uint64
	for ref := range b.references(b.text) {
		switch {
		case b.Data.Contains(ref.target) || b.BSS.Contains(ref.target):
			if ref.target%WordSize == 0 {
				uses[ref.target] = b.betterUse(uses[ref.target], ref)
			}
		case !ref.address:
		case b.text.Contains(ref.target):
			if closure != nil && ref.pc-closurePC < closureReachBytes {
				b.code.closures[ref.target] = closure
			}
			closure = nil
		default:
			if t := b.static[ref.target]; t != nil && t.Kind == reflect.Struct {
				b.code.mentioned[t.Addr] = true
				if t.IsClosure() {
					closure, closurePC = t, ref.pc
				}
			}
		}
	}
	for addr, use := range uses {
		if f := b.FuncAt(use.pc); f.Valid() {
			use.Function = user(f.Calls(use.pc))
			uses[addr] = use
		}
	}
	b.code.uses = slices.SortedFunc(maps.Values(uses), func(x, y Use) int { return cmp.Compare(x.Addr, y.Addr) })
	return &b.code
}

// IsClosure reports whether t is the struct behind a func value.
func (t *Type) IsClosure() bool { return strings.HasPrefix(t.Name, "struct { F uintptr;") }

// betterUse keeps the first user that does more than set the global up. Code is
// laid out with a package before those that import it, so that user tends to be
// in the global's own package.
func (b *Binary) betterUse(use Use, ref reference) Use {
	use.Addr, use.Address = ref.target, use.Address || ref.address
	if use.pc != 0 && !use.Initial {
		return use
	}
	_, name := symbol.Split(b.FuncAt(ref.pc).Name())
	if initial := name == "init" || strings.HasPrefix(name, "map.init."); use.pc == 0 || !initial {
		use.pc, use.Initial = ref.pc, initial
	}
	return use
}

// user picks, from the calls at an instruction, the one whose source names the
// global. An inlined method got it from its caller, as the receiver.
func user(calls []Call) string {
	for _, call := range calls[:len(calls)-1] {
		if _, isMethod := ParseMethod(call.Function); !isMethod {
			return call.Function
		}
	}
	return calls[len(calls)-1].Function
}
