package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A queue without a limit counts as a leak on one snapshot alone if it has this many members and
// bytes. The numbers are meant to lie above any ordinary burst.
const hugeBacklog, hugeBacklogBytes = 1000, 1 << 20

// gatherFacts describes the region for the rules that name its kind.
func (t *tree) gatherFacts(r *region) {
	l := t.listOf(r)
	r.Facts = kinds.Facts{
		Language: t.w.Language, Held: true, Root: names.RootOf(r.top.Step), Instances: r.top.refs(),
		PerThread: t.isPerThread(r), Loaders: t.loaders(r) != nil,
		Native: weight(r.NativeBytes) > 0 && 2*weight(r.NativeBytes) >= weight(r.Bytes),
	}
	if l.grows() {
		r.Facts.Collection = t.collectionFacts(r, l)
		if registry := t.registryAbove(r, l); registry != nil {
			unread := l.members
			l = &list{node: registry, members: registry.lengths()}
			r.holder = t.aboveContainers(registry.nearestNamed())
			r.Facts.Collection = t.collectionFacts(r, l)
			r.Facts.Collection.UnreadItems = unread
		}
		if !l.is(snapshot.ShapeBytes, snapshot.ShapeHandle) {
			r.Members = l.members
		}
	}
	if l != nil {
		r.Focus = []snapshot.Focus{{Path: l.steps(), Holder: len(r.holder.steps()) - 1}}
	}
	r.Facts.Owner, r.Facts.Hint = t.ownerFacts(r, l), t.hint(r, l)
	if r.Facts.Native {
		r.Note("the memory lies outside the heap, where no heap profile shows it and no heap limit bounds it")
	}
	t.weighStructure(r, l)
	t.gatherSigns(r, l)
}

func (n *node) nearestNamed() *node {
	if n.isNamed() {
		return n
	}
	return n.namedParent()
}

func (t *tree) collectionFacts(r *region, l *list) *kinds.Collection {
	s := l.Shape
	c := &kinds.Collection{
		Shape: s.Kind, Type: l.typeName(t.w.Language), Members: l.members, Unlimited: s.Unlimited, Drains: l.drains(),
		Chained: l.chained && slices.Contains(t.types[l.Owner].Methods, "Read"),
		Indexed: l.is(snapshot.ShapeList) && slices.ContainsFunc(r.holder.parent.children, func(n *node) bool {
			return n.is(snapshot.ShapeMap) && n.lengths().SameGain(l.members)
		}),
	}
	if l.is(snapshot.ShapeChannel, snapshot.ShapeQueue) {
		c.Capacity = s.Capacity / max(s.Count, 1)
	}
	c.Role, _ = t.roleOf(l.node)
	for _, n := range r.nodes {
		if n.parent == l.node && n.isMember() && slices.Contains(t.types[n.Type].Methods, "Close") {
			c.Closer = n.Type
		}
		c.Deferred = c.Deferred || names.IsDeferredCall(n.Type) && n.Refs >= fanOut
		// append never leaves more than half of an array unused, so slices that use under an eighth
		// of theirs were cut from larger buffers.
		const pinnedFactor = 8
		isBulk := n.is(snapshot.ShapeBytes) && n.Shape.Count >= fanOut && 2*n.ShallowBytes >= r.Bytes.Last()
		if isBulk && n.ShallowBytes >= pinnedFactor*n.Shape.Length {
			c.UsedBytes, c.PinnedBytes = n.Shape.Length, n.ShallowBytes
		}
	}
	return c
}

// registryAbove handles a list that is really many queues, one for each listener in a registry,
// which nobody reads. It returns that registry, which is then the holder, or nil.
func (t *tree) registryAbove(r *region, l *list) *node {
	const leastMembers = 3 // fewer are as likely a pair of busy workers
	isQueue := l.is(snapshot.ShapeChannel, snapshot.ShapeQueue)
	hasReaders := slices.ContainsFunc(l.Shape.Waiters, func(w snapshot.Waiters) bool { return !w.Sending && w.Count >= l.Shape.Count })
	c := r.Facts.Collection
	if l.Shape.Count < leastMembers || l.is(snapshot.ShapeMap) || l.isLink() || c.Drains || hasReaders || c.Role != kinds.Data && !isQueue {
		return nil
	}
	for n := l.node; n.parent != nil; n = n.parent {
		if !n.isMember() || n.parent.Shape == nil {
			continue
		}
		// Members that can flush what they gather are writers, as one for each partition is.
		role, _ := t.roleOf(n.parent)
		isWriter := t.method(r.top.Owner, names.FlushVerbs)+t.method(r.top.Owner, names.CommitVerbs) != "" &&
			t.method(r.top.Owner, names.DeliveryVerbs) == ""
		if registered := t.isRegistry(n.parent.nearestNamed(), n.Type); isQueue || role > kinds.Record && !isWriter || role > kinds.Data && registered {
			return n.parent
		}
		break
	}
	return nil
}

// hint returns the kind that the names of the region's fields and types suggest, trying the
// innermost first.
func (t *tree) hint(r *region, l *list) kinds.Hint {
	if t.w.Language.Managed {
		if hint := t.managedHint(r); hint.Kind != "" {
			return hint
		}
	}
	for n := r.top; n != nil && n != r.holder.namedParent(); n = n.namedParent() {
		if n.Kind == snapshot.StepGoroutine || n.Kind == snapshot.StepRuntime || n.isStandIn() {
			continue
		}
		kind := kinds.OfName(names.Method("." + n.Name))
		// A map named "queues" or "batches" is not one itself: it has one in each entry.
		if l != nil && l.is(snapshot.ShapeMap) && kind != kinds.RetainedListener {
			kind = ""
		}
		// A field of a type named as a queue or a batch is part of one. A field of a listener is
		// not a list of listeners.
		if owner := kinds.OfType(n.Owner); kind == "" && n.isField() && owner != kinds.RetainedListener {
			kind = owner
		}
		if kind != "" {
			return kinds.Hint{Kind: kind, Source: "the name " + n.String()}
		}
	}
	if t.w.Language.Managed && l.grows() && !names.CacheNouns.In(r.holder.String()) {
		for _, class := range []string{l.Shape.Element, l.Shape.Key} {
			if kinds.OfType(class) == kinds.RetainedListener {
				return kinds.Hint{Kind: kinds.RetainedListener, Source: "the name " + class}
			}
		}
	}
	// For a holder without a name, use the calls in its main allocation stack, as with profiles.
	if sites := r.TopSites(); r.holder.isStandIn() && len(sites) > 0 && 2*sites[0].Bytes >= r.Bytes.Last() {
		hint, _ := kinds.OfStack(sites[0].Stack)
		return hint
	}
	return kinds.Hint{}
}

// weighStructure records where the structure alone shows a fault, or that what
// seems to grow may be garbage.
func (t *tree) weighStructure(r *region, l *list) {
	switch {
	case l.grows() && l.Shape.Unlimited:
		r.Proved = t.w.Size() == 1 && l.Shape.Length >= hugeBacklog && r.Bytes.Last() >= hugeBacklogBytes
	case r.Facts.Root == names.Finalizers && !t.w.Language.Managed:
		// An object with a finalizer outlives the collection that finds it dead, and
		// Go collects when the heap has doubled, but not under 4 MiB.
		if cycleBytes := max(t.w.Heap.Last()-r.Bytes.Last(), 4<<20); !t.collected() && r.Bytes.Last() <= 2*cycleBytes {
			r.Doubt("no collection was seen in the window, so this may be garbage that waits for one")
		}
	}
}

// collected reports whether the garbage fell by half between two graphs.
func (t *tree) collected() bool {
	var before int64
	for _, s := range t.w.Snapshots {
		garbage := max(s.Graph.AllocatedBytes-s.Graph.ReachableBytes, 0)
		if 2*garbage < before {
			return true
		}
		before = garbage
	}
	return false
}
