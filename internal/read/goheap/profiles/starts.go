package profiles

import (
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A statement is a go or defer statement, with the name of the goroutines that it started or that ran it.
type statement struct {
	name string
	pc   uint64
}

// Starts returns, for each name of goroutines, the go statement that started most of them.
func (p *Profiler) Starts() map[string]snapshot.Stack { return p.commonest(p.starts) }

// Defers returns, for each name of goroutines, the defer statement that most of them last ran in a loop.
func (p *Profiler) Defers() map[string]snapshot.Stack { return p.commonest(p.defers) }

// countDefer finds a goroutine's latest deferred call whose record is on the heap. The compiler keeps
// the record on the stack unless the statement is in a loop.
func (p *Profiler) countDefer(g *objects.Goroutine) {
	l, record := &p.copy.Layout.Deferred, g.Deferred
	for last := uint64(0); record > last && g.Extent.Contains(record); {
		last, record = record, g.Word(record+l.Link.Offset)
	}
	if record != 0 && !g.Extent.Contains(record) {
		p.defers[statement{g.Name, p.copy.Load(record + l.PC.Offset)}]++
	}
}

func (p *Profiler) commonest(counts map[statement]int) map[string]snapshot.Stack {
	commonest := map[string]statement{}
	for s, count := range counts {
		if best := commonest[s.name]; count > counts[best] || count == counts[best] && s.pc < best.pc {
			commonest[s.name] = s
		}
	}
	stacks := map[string]snapshot.Stack{}
	for name, s := range commonest {
		f := p.binary.FuncAt(s.pc - 1)
		if !f.Valid() {
			continue
		}
		for _, call := range f.Calls(s.pc - 1) {
			stacks[name] = append(stacks[name], p.frameOf(call))
		}
	}
	return stacks
}
