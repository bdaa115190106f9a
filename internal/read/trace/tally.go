package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxStacks keeps a snapshot's figures small. Rarer stacks are left out.
const maxStacks = 32

// A tally counts equal stacks.
type tally map[string]*snapshot.TracedStack

func keyOf(stack snapshot.Stack) string {
	var key strings.Builder
	for _, f := range stack {
		fmt.Fprintln(&key, f.Function, f.Line)
	}
	return key.String()
}

func (t tally) add(stack snapshot.Stack, count, bytes int64) {
	key := keyOf(stack)
	sum := t[key]
	if sum == nil {
		sum = &snapshot.TracedStack{Stack: stack}
		t[key] = sum
	}
	sum.Count += count
	sum.Bytes += bytes
}

// largest returns the stacks, most frequent first.
func (t tally) largest() []snapshot.TracedStack {
	var stacks []snapshot.TracedStack
	for _, key := range slices.Sorted(maps.Keys(t)) {
		stacks = append(stacks, *t[key])
	}
	slices.SortStableFunc(stacks, func(a, b snapshot.TracedStack) int { return cmp.Compare(b.Count, a.Count) })
	return slices.Clone(stacks[:min(len(stacks), maxStacks)])
}

// cover adds a time in which nothing was missed to a trace.
func cover(trace *snapshot.Trace, from, until perf.Time) {
	if until <= from {
		return
	}
	if trace.Start.IsZero() {
		trace.Start = time.Now().Add(time.Duration(from - perf.Now())).Round(0)
	}
	trace.Duration += time.Duration(until - from)
}
