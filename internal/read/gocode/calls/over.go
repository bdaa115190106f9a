package calls

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/memo"
)

// IsOver reports whether a goroutine is done with a stack that it once had, and went through it without
// waiting: no call of then lies in a loop that the goroutine is in now, or in one that sleeps or receives.
// Both have return addresses.
func (g *Graph) IsOver(then, now []uint64) bool {
	return !slices.ContainsFunc(then, func(pc uint64) bool {
		p := memo.Get(g.parts, pc, func() *part { return g.after(pc) })
		inLoop := func(other uint64) bool { return slices.Contains(p.pcs, other) }
		return p.loops && (slices.ContainsFunc(now, inLoop) || slices.ContainsFunc(g.Waits(p.function), inLoop))
	})
}
