// Package flow says what one compiled function does with its values: where each
// comes from, and which are stored, passed on, returned and compared.
//
// A value is a term over the function's arguments, such as "the word at 8 past the
// first argument, plus one". Terms have no types, and ignore the order of loads
// and stores: two loads of one address are one term, whatever was stored between them.
package flow

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// A Value names a Term of one function. Zero is a value of which nothing is known.
type Value int32

// An Op says how a Term is made.
type Op uint8

const (
	// Opaque is a value that is not followed. N tells one from another.
	Opaque Op = iota
	// Constant is N, which may be an address in the executable.
	Constant
	// Argument is what came in the register for argument N, or for [ClosureArgument].
	Argument
	// Frame is the function's stack pointer.
	Frame
	// Offset is A + N. A is no Offset or Constant itself.
	Offset
	// Sum is A + B.
	Sum
	// Difference is A - B.
	Difference
	// Load is the N bytes at the address A.
	Load
	// Result is register A, counted as for an Argument, after Calls[N].
	Result
	// Merge is a phi node: any one of Function.Inputs. N is its block, and A
	// only tells a block's merges apart.
	Merge
	// Test compares A with B by the arch.Condition N. It is one if that holds,
	// and else zero.
	Test
	// Barrier is the collector's buffer for pointers that are being written.
	Barrier
)

// A Term is how a value came about.
type Term struct {
	Op   Op
	A, B Value
	N    int64
}

const (
	// ClosureArgument is where the closure stands among the arguments. It follows those
	// of the processor that has most: arm64's sixteen.
	ClosureArgument = 16
	// ArgumentCount counts it too.
	ArgumentCount = ClosureArgument + 1
)

// A Function is one that has been read.
type Function struct {
	gobin.Func
	// Blocks are those that can run, each after all that lead to it other than by a loop.
	Blocks  []Block
	Calls   []Call
	Returns []Return
	// Stores leaves out those into the function's own frame.
	Stores   []Store
	Closures []Closure

	terms []Term
	// made has the place at which each term was first seen.
	made   []Place
	inputs map[Value][]Input
}

// A Place is an instruction, and the index of its block.
type Place struct {
	PC    uint64
	Block int
}

// A Block is a basic block: instructions that always run together.
type Block struct {
	// Next has the blocks that may follow, other than those that only panic.
	Next, Previous []int
	// Test is not zero if the block ends in a choice: Next[0] if it holds, else Next[1].
	Test Value
	// TestsFlag is set if what is compared is one byte, as a bool is.
	TestsFlag bool
	// Dominator is the last block through which every way to this one leads.
	Dominator int
	// LoopDepth counts the loops around the block.
	LoopDepth int
}

// A Store writes Bytes at Address.
type Store struct {
	Place
	Address, Value Value
	Bytes          int64
}

// A Call is one to another function.
type Call struct {
	Place
	Target  Value
	Routine Routine
	// Arguments has what was in the registers, which may be more than the callee takes.
	Arguments [ArgumentCount]Value
	// Channels are those of a select statement, the sending cases first.
	Channels []Value
	Sends    int
}

// A Return leaves the function.
type Return struct {
	Place
	Results [ArgumentCount]Value
}

// A Closure is a func value that the function fills in.
type Closure struct {
	Address Value
	Entry   uint64
	// Captures has its variables by offset.
	Captures map[int64]Value
}

// An Input is one value of a Merge, with the end of the block that it comes from.
type Input struct {
	Value Value
	From  Place
}

// Term returns how v came about.
func (f *Function) Term(v Value) Term { return f.terms[v] }

// Values returns how many there are. Each is less than that.
func (f *Function) Values() int { return len(f.terms) }

// Origin returns where v is first computed.
func (f *Function) Origin(v Value) Place { return f.made[v] }

// Inputs returns the values of a Merge. Those that come round a loop are last.
func (f *Function) Inputs(v Value) []Input { return f.inputs[v] }

// Constant returns the value of a Constant.
func (f *Function) Constant(v Value) (int64, bool) { return f.terms[v].N, f.terms[v].Op == Constant }

// IsZero reports whether v is zero or nil.
func (f *Function) IsZero(v Value) bool { return f.terms[v] == Term{Op: Constant} }

// Split splits v into a base and a constant that is added to it.
func (f *Function) Split(v Value) (base Value, offset int64) {
	if t := f.terms[v]; t.Op == Offset {
		return t.A, t.N
	}
	return v, 0
}

// Comparison returns what holds on going from a block to one of its Next.
func (f *Function) Comparison(from, to int) (a, b Value, c arch.Condition) {
	block := &f.Blocks[from]
	if block.Test == 0 {
		return 0, 0, arch.Unordered
	}
	t := f.terms[block.Test]
	if c = arch.Condition(t.N); slices.Index(block.Next, to) == 1 {
		c = c.Not()
	}
	return t.A, t.B, c
}
