package flow

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

const (
	// maxFunctionBytes leaves out generated tables. Code that people write is far smaller.
	maxFunctionBytes = 128 << 10
	// maxCells keeps the states of one function's blocks within 16 MiB.
	maxCells = 4 << 20
	// maxPasses is enough for loops that nest six deep.
	maxPasses = 8
	// registerCount is the most that a processor has. In a state, the flags follow
	// them, and then the words of the frame.
	registerCount = 32
	flagsCell     = registerCount
)

// A Reader reads the functions of one executable.
type Reader struct {
	binary   *gobin.Binary
	abi      arch.ABI
	routines map[uint64]Routine
	// argumentCounts has how many registers each callee may take.
	argumentCounts map[uint64]int
	// These are scratch space. A function keeps copies of just the size that it needs.
	code []arch.Inst
	last Function
}

// NewReader returns a Reader that is not safe for concurrent use.
func NewReader(binary *gobin.Binary) *Reader {
	return &Reader{binary: binary, abi: binary.Arch.ABI(), routines: map[uint64]Routine{}, argumentCounts: map[uint64]int{}}
}

func (r *Reader) routineAt(entry uint64) Routine {
	return memo.Get(r.routines, entry, func() Routine { return routineOf(r.binary.FuncAt(entry).Name()) })
}

func (r *Reader) argumentsAt(entry uint64) int {
	return memo.Get(r.argumentCounts, entry, func() int {
		if most, known := r.binary.FuncAt(entry).MaxArguments(); known {
			return min(most, ClosureArgument)
		}
		return ClosureArgument
	})
}

// A state has a value for each register, the flags and each word of the frame.
type state []Value

// A machine executes one function symbolically: its registers and frame hold
// terms, not numbers.
type machine struct {
	*Reader
	*Function
	known map[Term]Value
	// cellAt leads from an offset in the frame to a place in a state.
	cellAt map[int64]int
	// shared are the cells whose address is taken, so that a callee may change them.
	shared []int
	now    state
	here   Place
	// comparedBytes is the size of what was last compared.
	comparedBytes uint8
	// frameStores are kept only to find closures.
	frameStores []Store
}

// Read returns what f does, or nil if it is too large or has no code.
func (r *Reader) Read(f gobin.Func) *Function {
	if !f.Valid() || f.Size() > maxFunctionBytes {
		return nil
	}
	if r.code = slices.AppendSeq(r.code[:0], f.Instructions()); len(r.code) == 0 {
		return nil
	}
	r.last = Function{
		Func: f, Calls: r.last.Calls, Stores: r.last.Stores,
		terms: append(r.last.terms[:0], Term{}), made: append(r.last.made[:0], Place{}),
	}
	m := &machine{Reader: r, Function: &r.last, known: make(map[Term]Value, len(r.code)/2)}
	var codes [][]arch.Inst
	m.Blocks, codes = r.Cut(r.code)
	m.layFrame()
	if len(m.Blocks)*len(m.now) > maxCells {
		return nil
	}
	m.settle(codes)
	m.findClosures()
	kept := r.last
	kept.Calls, kept.Stores = slices.Clone(kept.Calls), slices.Clone(kept.Stores)
	kept.terms, kept.made = slices.Clone(kept.terms), slices.Clone(kept.made)
	return &kept
}

// layFrame gives a cell to each word of the frame that the code names. The stack
// pointer does not move between a function's prologue and its epilogue.
func (m *machine) layFrame() {
	m.cellAt = map[int64]int{}
	var taken []int64
	for _, inst := range m.code {
		for _, o := range [...]arch.Operand{inst.Dst, inst.Src} {
			if o.Kind != arch.InMemory || o.Base != m.abi.StackPointer {
				continue
			}
			if inst.Op == arch.Address {
				taken = append(taken, o.Value)
			} else if _, ok := m.cellAt[o.Value]; !ok {
				m.cellAt[o.Value] = flagsCell + 1 + len(m.cellAt)
			}
		}
	}
	slices.Sort(taken)
	for _, offset := range slices.Compact(taken) {
		for word := range int64(3) { // the variable's size is not known; a slice has three
			if cell, ok := m.cellAt[offset+word*gobin.WordSize]; ok {
				m.shared = append(m.shared, cell)
			}
		}
	}
	m.now = make(state, flagsCell+1+len(m.cellAt))
}

// settle runs the blocks until going round the loops changes nothing more. Each pass
// records anew what the function does.
func (m *machine) settle(codes [][]arch.Inst) {
	size := len(m.now)
	cells := make(state, 2*size*len(m.Blocks))
	in := func(block int) state { return cells[2*block*size:][:size] }
	out := func(block int) state { return cells[(2*block+1)*size:][:size] }
	for i, register := range m.abi.Arguments {
		in(0)[register] = m.term(Term{Op: Argument, N: int64(i)})
	}
	in(0)[m.abi.Closure] = m.term(Term{Op: Argument, N: ClosureArgument})

	// varies marks the cells that a loop changes, by the block at its start.
	varies := map[int][]bool{}
	for pass, again := 0, true; again && pass < maxPasses; pass++ {
		m.Calls, m.Stores, m.Returns, m.frameStores, again = m.Calls[:0], m.Stores[:0], m.Returns[:0], m.frameStores[:0], false
		for i := range m.Blocks {
			m.here = Place{Block: i}
			m.join(in(i), out, varies[i])
			m.now = out(i)
			copy(m.now, in(i))
			for _, inst := range codes[i] {
				m.here.PC = inst.PC
				m.run(inst)
			}
			for _, head := range m.Blocks[i].Next {
				if head <= i {
					if varies[head] == nil {
						varies[head] = make([]bool, size)
					}
					again = markChanges(varies[head], in(head), m.now) || again
				}
			}
		}
	}
	m.collectInputs(codes, in, out)
}

// markChanges reports whether it marked a cell that it had not before.
func markChanges(varies []bool, before, after state) (more bool) {
	for cell := range varies {
		if !varies[cell] && before[cell] != after[cell] && before[cell] != 0 {
			varies[cell], more = true, true
		}
	}
	return more
}

// mergeOf returns the term for a cell of the current block that has several values.
func (m *machine) mergeOf(cell int) Term {
	return Term{Op: Merge, A: Value(cell), N: int64(m.here.Block)}
}

// join works out the state at the start of the current block. A cell that is unset on
// one way in is dead.
func (m *machine) join(start state, out func(int) state, varies []bool) {
	for i, before := range m.Blocks[m.here.Block].Previous {
		if i == 0 {
			copy(start, out(before))
		} else if before < m.here.Block {
			for cell, v := range out(before) {
				if v == 0 {
					start[cell] = 0
				} else if start[cell] != v && start[cell] != 0 {
					start[cell] = m.term(m.mergeOf(cell))
				}
			}
		}
	}
	for cell, changes := range varies {
		if changes && start[cell] != 0 {
			start[cell] = m.term(m.mergeOf(cell))
		}
	}
}

func (m *machine) collectInputs(codes [][]arch.Inst, in, out func(int) state) {
	m.inputs = map[Value][]Input{}
	for merge, t := range m.terms {
		if t.Op != Merge || in(int(t.N))[t.A] != Value(merge) {
			continue
		}
		var inputs []Input
		for _, before := range m.Blocks[t.N].Previous {
			from := Place{PC: m.Start, Block: before}
			if code := codes[before]; len(code) > 0 {
				from.PC = code[len(code)-1].PC
			}
			if v := out(before)[t.A]; v != Value(merge) {
				inputs = append(inputs, Input{v, from})
			}
		}
		m.inputs[Value(merge)] = inputs
	}
}

// findClosures looks for a function's address being stored: the words after it are its variables.
func (m *machine) findClosures() {
	const maxCaptureBytes = 256 // later variables are seldom the ones that lead to a collection
	for _, stores := range [][]Store{m.Stores, m.frameStores} {
		for i, first := range stores {
			entry, ok := m.Constant(first.Value)
			if !ok || !m.binary.IsEntry(uint64(entry)) {
				continue
			}
			closure := Closure{Address: first.Address, Entry: uint64(entry), Captures: map[int64]Value{}}
			base, start := m.Split(first.Address)
			for _, s := range stores[i+1:] {
				other, at := m.Split(s.Address)
				if at -= start; other == base && at > 0 && at < maxCaptureBytes && closure.Captures[at] == 0 {
					closure.Captures[at] = s.Value
				}
			}
			m.Closures = append(m.Closures, closure)
		}
	}
}
