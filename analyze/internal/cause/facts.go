package cause

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Count sums the changes.
func Count(list []Activity) int64 {
	var n int64
	for _, a := range list {
		n += a.Count
	}
	return n
}

// Facts returns what the cause says about the kind.
func (cause Cause) Facts() kinds.Mechanism {
	var m kinds.Mechanism
	if len(cause.Added) == 0 {
		return m
	}
	adder := cause.Added[0]
	if cause.Module != nil && cause.Module.Path == StandardPath {
		m.Opens = kinds.ResourceMade(adder.Stack)
	}
	// A consumer removes members one at a time, on another goroutine than the adder's. A sweep or a
	// flush removes many in one write, so a trace sees few removals. The numbers tell the two
	// apart: a consumer makes at least leastTakes, and one for every addsPerTake additions.
	const leastTakes, addsPerTake = 10, 50
	if takes := Count(cause.Removed); takes >= leastTakes && addsPerTake*takes >= Count(cause.Added) {
		if taker := cause.Removed[0]; names.Entry(taker.Stack) != names.Entry(adder.Stack) {
			m.Consumer = symbol.Short(taker.Line().Function)
		}
	}
	const nearCallers = 3
	near := adder.Stack[adder.Key:min(len(adder.Stack), adder.Key+nearCallers)]
	m.Registers = slices.ContainsFunc(near, func(f *snapshot.Frame) bool { return names.Registers(f.Function) })
	for _, f := range adder.Stack[adder.Key:] {
		if pkg := symbol.Package(f.Function); pkg != symbol.Package(adder.Line().Function) || pkg == "main" {
			break
		}
		if names.WriterNouns.Ends(names.Receiver(symbol.Local(f.Function))) {
			m.Writer = symbol.Short(f.Function)
		}
	}
	for _, f := range adder.Stack {
		if adder.Bytes > 0 && m.Batch == "" && names.InBatch(f.Function) {
			m.Batch = symbol.Short(f.Function)
		}
	}
	return m
}
