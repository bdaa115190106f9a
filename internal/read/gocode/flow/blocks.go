package flow

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

// A span is a block while the function is being cut up.
type span struct {
	code []arch.Inst
	next []*span
	// index is its place in Function.Blocks, once it is visited.
	index                 int
	visited, led, isPanic bool
}

func (s *span) last() arch.Inst { return s.code[len(s.code)-1] }

// Cut splits a function's code, which must not be empty, into the basic blocks that can run
// without a panic. They are in reverse postorder, and come with the code of each.
func (r *Reader) Cut(code []arch.Inst) ([]Block, [][]arch.Inst) {
	spans := r.spansOf(code)
	var order []*span
	var visit func(*span)
	visit = func(s *span) {
		s.visited = true
		s.next = slices.DeleteFunc(s.next, func(to *span) bool { return to.isPanic })
		for _, to := range s.next {
			if !to.visited {
				visit(to)
			}
		}
		order = append(order, s)
	}
	// An empty first block gives a loop at the function's very start a way in.
	visit(&span{next: spans[:1:1]})
	slices.Reverse(order)

	blocks, codes := make([]Block, len(order)), make([][]arch.Inst, len(order))
	for i, s := range order {
		s.index, codes[i] = i, s.code
	}
	for i, s := range order {
		for _, to := range s.next {
			blocks[i].Next = append(blocks[i].Next, to.index)
			blocks[to.index].Previous = append(blocks[to.index].Previous, i)
		}
	}
	findDominators(blocks)
	findLoops(blocks)
	return blocks, codes
}

func (r *Reader) isPanic(inst arch.Inst) bool {
	target, direct := inst.Target()
	return inst.Op == arch.Call && direct && r.routineAt(target) == neverReturns
}

func (r *Reader) spansOf(code []arch.Inst) []*span {
	at := map[uint64]*span{code[0].PC: nil}
	for _, inst := range code {
		if target, direct := inst.Target(); direct && inst.Op != arch.Call {
			at[target] = nil
		}
		if inst.Op == arch.Jump || inst.Op == arch.Branch || inst.Op == arch.Return || r.isPanic(inst) {
			at[inst.PC+inst.Size] = nil
		}
	}
	var spans []*span
	end := len(code)
	for i, inst := range slices.Backward(code) {
		if _, starts := at[inst.PC]; starts {
			at[inst.PC] = &span{code: code[i:end], isPanic: r.isPanic(code[end-1])}
			spans, end = append(spans, at[inst.PC]), i
		}
	}
	slices.Reverse(spans)

	var switches []*span
	for _, s := range spans {
		link := func(pc uint64) {
			if to := at[pc]; to != nil {
				s.next, to.led = append(s.next, to), true
			}
		}
		last := s.last()
		if target, direct := last.Target(); direct && last.Op != arch.Call {
			link(target)
		} else if last.Op == arch.Jump {
			switches = append(switches, s)
		}
		if last.Op != arch.Jump && last.Op != arch.Return && !s.isPanic {
			link(last.PC + last.Size)
		}
	}
	// A jump table is not read. It is taken to lead to every block that nothing
	// else leads to.
	for _, s := range switches {
		for _, to := range spans[1:] {
			if restarts := slices.Contains(to.next, spans[0]); !to.led && !restarts { // the block that calls morestack is not a case
				s.next = append(s.next, to)
			}
		}
	}
	return spans
}

// findDominators uses the algorithm of Cooper, Harvey and Kennedy. One pass is enough
// where every loop has one way in, as all have that are made without goto.
func findDominators(blocks []Block) {
	for i := 1; i < len(blocks); i++ {
		common := blocks[i].Previous[0]
		for _, other := range blocks[i].Previous[1:] {
			if other < i {
				common = commonDominator(blocks, common, other)
			}
		}
		blocks[i].Dominator = common
	}
}

func commonDominator(blocks []Block, a, b int) int {
	for a != b {
		a, b = min(a, b), blocks[max(a, b)].Dominator
	}
	return a
}

// CommonDominator returns the last block through which every way to a, and to b, leads.
func (f *Function) CommonDominator(a, b int) int { return commonDominator(f.Blocks, a, b) }

// findLoops counts, for each block, the loops whose end it can reach without passing their start.
func findLoops(blocks []Block) {
	lastLoop := make([]int, len(blocks))
	for head := 1; head < len(blocks); head++ {
		var mark func(int)
		mark = func(i int) {
			if i < head || lastLoop[i] == head {
				return
			}
			lastLoop[i] = head
			blocks[i].LoopDepth++
			for _, before := range blocks[i].Previous {
				mark(before)
			}
		}
		for _, before := range blocks[head].Previous {
			mark(before)
		}
	}
}
