package walk

import (
	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// specialRoots adds the roots that lie in the runtime's records outside the heap.
type specialRoots struct{ *marker }

// addSpecialRoots adds what the runtime keeps alive from outside the heap.
func (r *specialRoots) addSpecialRoots() {
	release := r.Binary.Release
	for _, s := range r.Copy.Specials {
		r.poll()
		switch s.Kind {
		case 0:
		case release.Finalizer:
			r.addRuntimeRoot(views.RootFinalizers, s.Words[0])
		case release.WeakHandle:
			r.addRuntimeRoot(views.RootWeak, s.Words[0])
		case release.Cleanup:
			for _, pointer := range s.Words[:release.CleanupWords] {
				r.addRuntimeRoot(views.RootCleanups, pointer)
			}
		}
	}
	for _, f := range r.Copy.QueuedFinalizers() {
		r.addRuntimeRoot(views.RootFinalizers, f.Function)
		r.addRuntimeRoot(views.RootFinalizers, f.Object)
		r.pointAs(f.Object, f.ObjectType)
	}
	for _, pointer := range r.Copy.QueuedCleanups() {
		r.addRuntimeRoot(views.RootCleanups, pointer)
	}
}

// addFinalizedObjects adds the objects that only wait for their finalizers. It
// runs last, so that a finalizer does not make every such object look shared.
func (r *specialRoots) addFinalizedObjects() {
	const parameterWord = 2 // of runtime.specialfinalizer, counted from fn
	for _, s := range r.Copy.Specials {
		if span, slot := r.Heap.Find(s.Object); s.Kind == r.Binary.Finalizer && span != nil &&
			r.stateOf(span, slot) == views.Unreached {
			r.addRuntimeRoot(views.RootFinalizers, span.Object(slot))
			r.pointAs(span.Object(slot), s.Words[parameterWord])
		}
	}
}

// addRuntimeRoot roots the target of a pointer, if it is in the heap.
func (r *specialRoots) addRuntimeRoot(name string, pointer uint64) {
	if s, slot := r.Heap.Find(pointer); s != nil {
		r.point(nil, pointer, r.Views.Untyped, 0)
		r.Roots = bigarray.Push(r.Roots, objects.Root{Object: heapgraph.ObjectID(s.First + slot),
			Label: r.Views.RuntimeLabel(name), Tier: objects.TierRuntime})
	}
}

// pointAs types the target of a pointer whose type is at a descriptor's address.
func (r *specialRoots) pointAs(pointer, descriptor uint64) {
	if t := r.Binary.StaticType(descriptor); t != nil && t.Direct {
		if s := r.Views.Boxed(t); s.Kind == views.SlotPointer {
			r.point(nil, pointer, s.Target, s.Extent)
		}
	}
}
