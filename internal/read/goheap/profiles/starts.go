package profiles

import "github.com/leakhunt/leakhunt/internal/snapshot"

// A start is a go statement, with the name of the goroutines that it started.
type start struct {
	name string
	pc   uint64
}

// Starts returns, for each name of goroutines, the go statement that started most of them.
func (p *Profiler) Starts() map[string]snapshot.Stack {
	commonest := map[string]start{}
	for s, count := range p.starts {
		if best := commonest[s.name]; count > p.starts[best] || count == p.starts[best] && s.pc < best.pc {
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
