package calls

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// A Start is the code from which a search sets out.
type Start struct {
	// Loops is set if the place where a goroutine waits is inside a loop.
	Loops bool

	parts   []*part
	entries []uint64
}

// A part is what a function can still do once a call in it returns.
type part struct {
	*body
	function gobin.Func
	loops    bool
	// pcs are those of its instructions, and lines their places in the source.
	pcs   []uint64
	lines map[line]bool
}

type line struct {
	function string
	number   int
}

// Functions returns the start for calls of whole functions.
func Functions(entries ...uint64) Start { return Start{entries: entries} }

// Resuming returns what a goroutine does next, given its return addresses outside the
// runtime, innermost first. From the first loop outward only loops count: what follows
// them runs at shutdown, and bounds nothing.
func (g *Graph) Resuming(returns []uint64) Start {
	var s Start
	for _, pc := range returns {
		p := g.partAt(pc)
		if s.Loops = s.Loops || p.loops; p.loops || !s.Loops {
			s.parts = append(s.parts, p)
		}
	}
	return s
}

func (g *Graph) partAt(pc uint64) *part {
	return memo.Get(g.parts, pc, func() *part { return g.after(pc) })
}

// after returns the loops that pc is in or, if there are none, all that can follow it.
func (g *Graph) after(pc uint64) *part {
	f := g.binary.FuncAt(pc - 1)
	l := g.listingOf(f)
	at := l.indexOf(pc)
	if at == len(l.code) {
		return &part{body: &body{}, function: f}
	}
	here := l.blockOf[at]
	ahead, behind := l.around(here)
	p := &part{function: f, loops: ahead[here]}
	detours := slices.Repeat([]int{never}, len(l.code))
	for i, block := range l.blockOf {
		restOfBlock := block == here && i >= at && here != l.offPath
		if restOfBlock || ahead[block] && (behind[block] || !p.loops) {
			p.pcs, detours[i] = append(p.pcs, l.code[i].PC), 0
		}
	}
	p.body = g.read(f, l.code, detours)
	return p
}

// has reports whether the part has code of a line of the source.
func (p *part) has(l line) bool {
	if p.lines == nil {
		p.lines = map[line]bool{}
		for _, pc := range p.pcs {
			for _, call := range p.function.Calls(pc) {
				p.lines[line{symbol.WithoutShapes(call.Function), call.Line}] = true
			}
		}
	}
	return p.lines[l]
}

// waiters are the runtime's functions in which a loop waits for its next round.
var waiters = []string{"runtime.selectgo", "runtime.chanrecv1", "runtime.chanrecv2", "time.Sleep"}

// Waits returns the return addresses of a function's waits on a channel or the clock.
func (g *Graph) Waits(f gobin.Func) []uint64 {
	var returns []uint64
	for _, inst := range g.instructions(f) {
		if target, ok := inst.Target(); ok && inst.Op == arch.Call && slices.Contains(waiters, g.binary.FuncAt(target).Name()) {
			returns = append(returns, inst.PC+inst.Size)
		}
	}
	return returns
}

// IsOver reports whether a goroutine is done with a stack that it once had, and went through it without
// waiting: no call of then lies in a loop that the goroutine is in now, or in one that sleeps or receives.
// Both have return addresses.
func (g *Graph) IsOver(then, now []uint64) bool {
	return !slices.ContainsFunc(then, func(pc uint64) bool {
		p := g.partAt(pc)
		inLoop := func(other uint64) bool { return slices.Contains(p.pcs, other) }
		return p.loops && (slices.ContainsFunc(now, inLoop) || slices.ContainsFunc(g.Waits(p.function), inLoop))
	})
}
