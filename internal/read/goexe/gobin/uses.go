package gobin

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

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

// A codeIndex is what one pass over all the code found.
type codeIndex struct {
	// closures maps a function's entry to the descriptor of its closures.
	closures  map[uint64]uint64
	mentioned wordSet
	uses      []Use
}

// Uses returns the code's references to Data and BSS, by address.
func (b *Binary) Uses() []Use { return b.indexedCode().uses }

// ClosureType returns the struct in which the closures of the function at entry
// are allocated, or nil if they never reach the heap.
func (b *Binary) ClosureType(entry uint64) *Type {
	return b.StaticType(b.indexedCode().closures[entry])
}

// Mentioned reports whether code refers to t's descriptor, as it does to allocate a t.
func (b *Binary) Mentioned(t *Type) bool { return b.indexedCode().mentioned.has(t.Addr) }

func (b *Binary) indexedCode() *codeIndex {
	if b.code == nil {
		b.code = b.indexCode(context.Background())
	}
	return b.code
}

// IsClosure reports whether t is the struct behind a func value.
func (t *Type) IsClosure() bool { return strings.HasPrefix(t.Name, closurePrefix) }

const closurePrefix = "struct { F uintptr;"

// A codeScan builds a codeIndex from references that come in the order of the code.
type codeScan struct {
	codeIndex
	binary *Binary
	// useOf maps an address to its place in uses.
	useOf map[uint64]int
	// closure is the descriptor that was loaded at closurePC.
	closure, closurePC uint64
	// function is the last that was looked at, and initial says if it only sets globals up.
	function addrspace.Range
	initial  bool
}

func (b *Binary) indexCode(ctx context.Context) *codeIndex {
	const maxInstructionBytes = 16
	s := codeScan{binary: b, useOf: map[uint64]int{}}
	s.closures, s.mentioned = map[uint64]uint64{}, newWordSet(b.types)
	var last uint64
	for addr, code := range b.scan(b.text, maxInstructionBytes) {
		if ctx.Err() != nil {
			return nil
		}
		for ref := range b.Arch.References(code, addr) {
			if ref.PC > last { // else it lay in the overlap
				s.add(ref)
				last = ref.PC
			}
		}
	}
	index := s.codeIndex
	b.nameUsers(index.uses)
	slices.SortFunc(index.uses, func(x, y Use) int { return cmp.Compare(x.Addr, y.Addr) })
	return &index
}

func (s *codeScan) add(ref arch.Reference) {
	// To make a closure, code loads its struct's descriptor, allocates, and
	// then loads the function's address.
	const closureReachBytes = 96
	switch b := s.binary; {
	case b.Data.Contains(ref.Target) || b.BSS.Contains(ref.Target):
		if ref.Target%WordSize == 0 {
			s.addUse(ref)
		}
	case !ref.Address:
	case b.text.Contains(ref.Target):
		if s.closure != 0 && ref.PC-s.closurePC < closureReachBytes {
			s.closures[ref.Target] = s.closure
		}
		s.closure = 0
	default:
		s.mentioned.add(ref.Target)
		if b.closureStructs.has(ref.Target) {
			s.closure, s.closurePC = ref.Target, ref.PC
		}
	}
}

// addUse keeps the first user that does more than set the global up. Code is
// laid out with a package before those that import it, so that user tends to be
// in the global's own package.
func (s *codeScan) addUse(ref arch.Reference) {
	i, seen := s.useOf[ref.Target]
	if !seen {
		i, s.useOf[ref.Target] = len(s.uses), len(s.uses)
		s.uses = append(s.uses, Use{Addr: ref.Target, pc: ref.PC, Initial: true})
	}
	use := &s.uses[i]
	use.Address = use.Address || ref.Address
	if use.Initial && !s.isInitial(ref.PC) {
		use.pc, use.Initial = ref.PC, false
	}
}

func (s *codeScan) isInitial(pc uint64) bool {
	if !s.function.Contains(pc) {
		f := s.binary.FuncAt(pc)
		_, name := symbol.Split(f.Name())
		s.function, s.initial = f.Range, name == "init" || strings.HasPrefix(name, "map.init.")
	}
	return s.initial
}

// nameUsers sets each use's Function. It takes them a function at a time, because
// one that sets up a package can have thousands.
func (b *Binary) nameUsers(uses []Use) {
	slices.SortFunc(uses, func(x, y Use) int { return cmp.Compare(x.pc, y.pc) })
	var u user
	for i := range uses {
		if !u.Contains(uses[i].pc) {
			u.open(b.FuncAt(uses[i].pc))
		}
		uses[i].Function = u.nameAt(uses[i].pc)
	}
}

// A user is a function with its table of inlined calls decoded.
type user struct {
	Func
	name  string
	steps []inlineStep
}

type inlineStep struct {
	end  uint64
	call int64
}

func (u *user) open(f Func) {
	u.Func, u.name, u.steps = f, f.Name(), u.steps[:0]
	for end, call := range f.steps(f.valueTable(valueInline)) {
		u.steps = append(u.steps, inlineStep{end, call})
	}
}

// nameAt picks, from the calls at an instruction, the one whose source names the
// global. An inlined method got it from its caller, as the receiver.
func (u *user) nameAt(pc uint64) string {
	for range maxInlineDepth {
		i := sort.Search(len(u.steps), func(i int) bool { return u.steps[i].end > pc })
		if i == len(u.steps) {
			break
		}
		call, ok := u.inlinedCall(u.steps[i].call)
		if !ok {
			break
		}
		name := u.binary.funcName(call.nameOffset)
		if _, isMethod := ParseMethod(name); !isMethod {
			return name
		}
		pc = call.parentPC
	}
	return u.name
}

// A wordSet is a set of the words in a range. Any other address is never in it.
type wordSet struct {
	addrspace.Range
	bits []uint64
}

func newWordSet(r addrspace.Range) wordSet { return wordSet{r, make([]uint64, r.Size()/WordSize/64+1)} }

func (s *wordSet) add(addr uint64) {
	if i := (addr - s.Start) / WordSize; s.Contains(addr) && addr%WordSize == 0 {
		s.bits[i/64] |= 1 << (i % 64)
	}
}

func (s *wordSet) has(addr uint64) bool {
	i := (addr - s.Start) / WordSize
	return s.Contains(addr) && addr%WordSize == 0 && s.bits[i/64]>>(i%64)&1 != 0
}
