// Package walk follows every pointer from the roots, as the collector does, and passes
// types along as it goes.
package walk

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// Run visits all that is reachable, gives each object a view, and lists the roots.
// It shows each goroutine's frames to visit. A cancelled context ends it through
// package halt.
//
// The first sure view that an object gets mostly stands, and spreads to all that
// the object points at. So the steps go from the surest evidence to the least sure.
func Run(ctx context.Context, all *objects.Set, unwind *frames.Unwinder, names *Names,
	visit func(*objects.Goroutine, []frames.Frame)) {
	m := newMarker(ctx, all)
	defer m.leaves.finishHanded() // the copy must outlive the second core's work
	unwind.Begin(all.Copy)
	defer unwind.End()
	globals := &globalRoots{marker: m, Names: names}
	stacks := &stackRoots{marker: m, unwinder: unwind, budget: all.Copy.NewBudget()}
	specials := specialRoots{m}
	m.claimStatic = globals.claim

	// Declared types: those of the globals and locals that DWARF describes.
	globals.addGlobals()
	stacks.addGoroutines(visit)
	m.scanTyped()

	// Types that the code or the object itself shows: a method's receiver, a
	// header, an interface's type word, a channel, a closure. After this, all
	// but the garbage has been reached.
	stacks.typeReceivers()
	specials.addSpecialRoots()
	globals.guessGlobals()
	m.settle()
	stacks.typeArguments()
	specials.addFinalizedObjects() // only now is it clear that nothing else holds them
	m.settle()

	// The best fit among all descriptors. The heap comes first, because its
	// objects' sizes are known, and their types are evidence for the variables.
	m.inferHeap()
	stacks.inferStackObjects()
	starts := globals.starts()
	globals.inferGlobals(starts)
	globals.typePools()

	// What is left of the globals becomes roots word by word.
	globals.addOtherGlobals(starts)
	m.settle()
	m.inferHeap()
	specials.addRuntimeRoot(views.RootGoroutines, all.Copy.GoroutineList)

	m.finishLeaves()
	all.AddNativeNodes()
	bigarray.Discard(m.pending[:cap(m.pending)])
}
