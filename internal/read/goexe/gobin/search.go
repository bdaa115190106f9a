package gobin

import (
	"bytes"
	"iter"
	"math"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// FuncNames yields the names of all functions, inlined or not. Each is good only until the next.
func (b *Binary) FuncNames() iter.Seq[[]byte] {
	const maxNameBytes = 16 << 10 // type arguments can run to pages
	return func(yield func([]byte) bool) {
		next := b.names.Start
		for addr, chunk := range b.scan(b.names, maxNameBytes) {
			for next < addr+min(chunkBytes, uint64(len(chunk))) {
				name, _, _ := bytes.Cut(chunk[next-addr:], []byte{0})
				if next += uint64(len(name)) + 1; !yield(name) {
					return
				}
			}
		}
	}
}

// A Match is a function that has code of a wanted name.
type Match struct {
	Func
	// Rank is the best that its own name, or that of a function inlined into it, was given.
	Rank int
}

// FuncsWith returns the functions whose names are wanted, and those into which such a
// function was inlined. A name's two ranks are for these two cases. One is the best,
// and zero is for a name that is not wanted. It reads the tables of the whole program.
func (b *Binary) FuncsWith(rank func(name []byte) (own, inlined int)) []Match {
	type ranks struct{ own, inlined int }
	names := map[uint64]ranks{}
	offset, firstWanted := uint64(0), uint64(math.MaxUint64)
	for name := range b.FuncNames() {
		if own, inlined := rank(name); own > 0 {
			names[offset], firstWanted = ranks{own, inlined}, min(firstWanted, offset)
		}
		offset += uint64(len(name)) + 1
	}
	var matches []Match
	for i := b.firstFuncNaming(firstWanted); i < b.funcCount() && len(names) > 0; i++ {
		f := b.funcByIndex(i)
		if !f.Valid() {
			continue
		}
		best := names[f.field(recordName)].own
		for call := range f.inlinedCalls() {
			if r := names[call.nameOffset].inlined; r > 0 && (best == 0 || r < best) {
				best = r
			}
		}
		if best > 0 {
			matches = append(matches, Match{f, best})
		}
	}
	return matches
}

// firstFuncNaming returns an index before which no function has the name at that offset, or a later one,
// as its own or inlined. The linker writes each name where it first meets it, going through the functions
// in order. So a search for the program's own code passes over most of its libraries.
func (b *Binary) firstFuncNaming(offset uint64) (index int) {
	var latest uint64
	for i := range b.funcCount() {
		f := b.funcByIndex(i)
		if !f.Valid() {
			continue
		}
		if own := f.field(recordName); own >= offset {
			break
		} else if own > latest {
			index, latest = i, own
		}
	}
	return index
}

// inlinedCalls yields the entries of f's tree of inlined calls.
func (f Func) inlinedCalls() iter.Seq[inlinedCall] {
	return func(yield func(inlinedCall) bool) {
		const maxEntries = 1 << 12
		// The tree does not give its length: its last entry is the highest in use.
		last := int64(-1)
		for _, index := range f.steps(f.valueTable(valueInline)) {
			last = max(last, index)
		}
		for i := range min(last+1, maxEntries) {
			if call, ok := f.inlinedCall(i); ok && !yield(call) {
				return
			}
		}
	}
}

// FuncsUsing returns the functions that refer to an address in r, in their order. It
// scans the code of the whole program.
func (b *Binary) FuncsUsing(r addrspace.Range) []Func {
	const maxInstructionBytes = 16
	var users []Func
	var last Func
	for addr, code := range b.scan(b.text, maxInstructionBytes) {
		for ref := range b.Arch.References(code, addr) {
			if !r.Contains(ref.Target) || ref.PC < last.End {
				continue
			}
			if f := b.FuncAt(ref.PC); f.Valid() {
				users, last = append(users, f), f
			}
		}
	}
	return users
}
