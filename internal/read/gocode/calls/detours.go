package calls

import (
	"slices"
	"sort"

	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// maxBodyBytes leaves out generated tables and parsers, which take long to decode.
const maxBodyBytes = 256 << 10

// A listing is a function's instructions, in their basic blocks.
type listing struct {
	code   []arch.Inst
	blocks []flow.Block
	// blockOf has each instruction's block. Code that only panics is in offPath, to which nothing leads.
	blockOf []int
	offPath int
}

// instructions are good until the next call.
func (g *Graph) instructions(f gobin.Func) []arch.Inst {
	if f.Size() > maxBodyBytes {
		return nil
	}
	g.code = slices.AppendSeq(g.code[:0], f.Instructions())
	return g.code
}

func (g *Graph) listingOf(f gobin.Func) listing {
	l := listing{code: g.instructions(f)}
	if len(l.code) == 0 {
		return l
	}
	var codes [][]arch.Inst
	l.blocks, codes = g.flow.Cut(l.code)
	l.offPath = len(l.blocks)
	l.blocks = append(l.blocks, flow.Block{})
	l.blockOf = slices.Repeat([]int{l.offPath}, len(l.code))
	for block, code := range codes {
		for _, inst := range code {
			l.blockOf[l.indexOf(inst.PC)] = block
		}
	}
	return l
}

func (l listing) indexOf(pc uint64) int {
	return sort.Search(len(l.code), func(i int) bool { return l.code[i].PC >= pc })
}

// around marks the blocks that can run after one of the given blocks, and those that can run before.
func (l listing) around(blocks ...int) (ahead, behind []bool) {
	spread := func(edges func(flow.Block) []int) []bool {
		reached := make([]bool, len(l.blocks))
		for todo := slices.Clone(blocks); len(todo) > 0; todo = todo[1:] {
			for _, to := range edges(l.blocks[todo[0]]) {
				if !reached[to] {
					reached[to], todo = true, append(todo, to)
				}
			}
		}
		return reached
	}
	return spread(func(b flow.Block) []int { return b.Next }), spread(func(b flow.Block) []int { return b.Previous })
}

// unavoidable marks the blocks on every way from the entry to a return.
func (l listing) unavoidable() []bool {
	returns, dominated := 0, make([]int, len(l.blocks))
	for i, inst := range l.code {
		if inst.Op != arch.Return || l.blockOf[i] == l.offPath {
			continue
		}
		returns++
		for block := l.blockOf[i]; block != 0; block = l.blocks[block].Dominator {
			dominated[block]++
		}
	}
	marks := make([]bool, len(l.blocks))
	for block, count := range dominated {
		marks[block] = count > 0 && count == returns
	}
	return marks
}

// rearmers are the functions by which a timer's callback has itself called again.
var rearmers = []string{"time.AfterFunc", "time.(*Timer).Reset", "time.resetTimer"}

// detoursOf returns each instruction's cost against Reach.Detours: zero if it always runs or is in
// or between loops, and one if it depends on a condition. If the function rearms its timer,
// code on the paths that skip the rearming costs two, since those end the cycle.
func (g *Graph) detoursOf(l listing) []int {
	var loops, rearming []int
	for block, b := range l.blocks {
		if b.LoopDepth > 0 {
			loops = append(loops, block)
		}
	}
	for i, inst := range l.code {
		if target, ok := inst.Target(); ok && inst.Op == arch.Call && g.traitsOf(target).rearms {
			rearming = append(rearming, l.blockOf[i])
		}
	}
	always := l.unavoidable()
	afterLoop, beforeLoop := l.around(loops...)
	afterRearming, beforeRearming := l.around(rearming...)
	detours := make([]int, len(l.code))
	for i, block := range l.blockOf {
		goesOn := afterRearming[block] || beforeRearming[block] || slices.Contains(rearming, block)
		amongLoops := afterLoop[block] && beforeLoop[block]
		switch {
		case len(rearming) > 0 && !goesOn:
			detours[i] = 2
		case !always[block] && !amongLoops:
			detours[i] = 1
		}
	}
	return detours
}
