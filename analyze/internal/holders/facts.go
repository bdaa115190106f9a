package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A queue without a limit counts as a leak on one snapshot alone if it has this many members and
// bytes. The numbers are meant to lie above any ordinary burst.
const hugeBacklog, hugeBacklogBytes = 1000, 1 << 20

// gatherFacts describes a field for the rules that name its kind and its outlook.
func (t *table) gatherFacts(g growth, c *candidate.Candidate) {
	l, loaders := g.list, t.loaders(g.region)
	c.Facts = kinds.Facts{
		Language: t.w.Language, Held: true, Root: g.Root(), Instances: g.refs(),
		PerThread: t.isPerThread(g.region), Loaders: loaders != nil,
		Native: weight(c.NativeBytes) > 0 && 2*weight(c.NativeBytes) >= weight(c.Bytes),
		Owner:  t.ownerFacts(g.region, l), Hint: t.hint(g, c),
	}
	c.Signs.Room = roomOf(g, c.Facts.Native)
	c.Facts.Chain = t.chainOf(g)
	switch pool := g.swellingPool(); {
	case pool != nil:
		c.Focus = []snapshot.Focus{{Path: pool.steps(), Holder: len(pool.nearestNamed().steps()) - 1}}
		c.Facts.Room = &kinds.Room{Shape: snapshot.ShapePool, Count: pool.Shape.Count, Members: slices.Max(pool.field.lengths())}
	case c.Facts.Chain != nil && (!l.is(snapshot.ShapeList) || l.node != g.top):
		c.Members, c.Signs.Room = c.Facts.Chain.Links, nil // its list is only something that the links have
	case l != nil:
		t.addList(g, c)
	}
	if loaders != nil {
		c.Note("it keeps %s class loaders, each with all its classes and their static fields", kinds.Span(loaders))
	}
	if c.Facts.Native {
		c.Note("the memory lies outside the heap, where no heap profile shows it and no heap limit bounds it")
	}
	c.Proved = t.w.Size() == 1 && l != nil && l.shape.Unlimited && l.shape.Length >= hugeBacklog && c.Bytes.Last() >= hugeBacklogBytes
	if g.Root() == snapshot.RootFinalizers {
		t.describeFinalizers(g, c)
	}
}

func (t *table) describeFinalizers(g growth, c *candidate.Candidate) {
	if n, ok := lists.First(g.nodes, func(n *node) bool {
		return n.Kind == snapshot.StepCapture && !symbol.InRuntime(n.Owner) && n.namedParent() == g.top && 2*n.Sizes().Total() >= g.size.Last()
	}); ok {
		c.Note("most of it is held by what the func %s captures", n.Owner)
	}
	// An object with a finalizer outlives the collection that finds it dead, and
	// Go collects when the heap has doubled, but not under 4 MiB.
	cycleBytes := max(t.w.Heap.Last()-c.Bytes.Last(), 4<<20)
	if !t.collected() && c.Bytes.Last() <= 2*cycleBytes {
		c.Doubt("no collection was seen in the window, so this may be garbage that waits for one")
	}
}

// addList describes the collection in which the field's memory gathers.
func (t *table) addList(g growth, c *candidate.Candidate) {
	l := g.list
	focus := snapshot.Focus{Path: l.steps(), Holder: len(c.Steps) - 1}
	c.Focus = []snapshot.Focus{focus}
	switch {
	case g.isRoom:
		c.Facts.Room = &kinds.Room{Shape: l.shape.Kind, Count: l.shape.Count, Members: l.shape.Length}
	case l.grows():
		c.Facts.Collection = t.collectionFacts(g)
		c.Signs.Gather(t.w, l.members, focus)
		if !l.is(snapshot.ShapeBytes, snapshot.ShapeHandle) {
			c.Members = l.members
		}
	}
}

func (t *table) collectionFacts(g growth) *kinds.Collection {
	l := g.list
	c := &kinds.Collection{
		Shape: l.shape.Kind, Type: l.typeName(t.w.Language), Members: l.members, Unlimited: l.shape.Unlimited, Drains: l.drains(),
		Chained: l.chained && slices.Contains(t.types[l.Owner].Methods, "Read"),
		Indexed: l.is(snapshot.ShapeList) && slices.ContainsFunc(slices.Concat(g.holder.siblings(), g.top.siblings()), func(n *node) bool {
			lengths := n.field.lengths()
			return n.Is(snapshot.ShapeMap) && (lengths.SameGain(l.members) || slices.Equal(lengths, l.members))
		}),
	}
	if l.is(snapshot.ShapeChannel, snapshot.ShapeQueue) {
		c.Capacity = l.shape.Capacity / max(l.shape.Count, 1)
	}
	if isOneEach := l.shape.Count >= fanOut && l.shape.LongestLength() == 1; l.Shape != nil && !isOneEach { // that is no registry
		c.Role, _ = t.roleOf(l.node)
	}
	for _, n := range g.nodes {
		if n.parent == l.node && n.IsMember() && slices.Contains(t.types[n.Type].Methods, "Close") {
			c.Closer = n.Type
		}
		if queues := listAt(n); t.isUnread(queues) && 2*n.Sizes().Total() >= g.size.Last() {
			c.Unread = &kinds.Unread{Queues: queues.field.counts(), Items: queues.members}
			if n == l.node {
				c.Unread.Registry = n.collectionAbove()
			}
		}
	}
	return c
}

// collectionAbove names the collection whose members have the field, or is empty.
func (n *node) collectionAbove() string {
	if above := n.namedParent(); n.isField() && above != nil && n.parent.IsMember() && above.field != nil {
		return above.field.name
	}
	return ""
}

// isUnread reports whether these are the queues of many listeners, which fill with nobody reading. A
// plain list is such a queue only if its owner is named as a listener, or is told of events. l may be nil.
func (t *table) isUnread(l *list) bool {
	const leastQueues = 3 // fewer are as likely a pair of busy workers
	if !l.grows() || l.shape.Count < leastQueues || l.shape.Length < fanOut*l.shape.Count || l.is(snapshot.ShapeMap) || l.chained {
		return false
	}
	owner := t.types[l.Owner]
	isListeners := kinds.OfType(l.Owner) == kinds.RetainedListener ||
		len(owner.Fields) <= smallOwnerFields && slices.ContainsFunc(owner.Methods, names.HearingVerbs.Starts)
	hasReaders := slices.ContainsFunc(l.shape.Waiters, func(w snapshot.Waiters) bool { return !w.Sending && w.Count >= l.shape.Count })
	isQueue := l.is(snapshot.ShapeChannel, snapshot.ShapeQueue) || isListeners && l.is(snapshot.ShapeSlice, snapshot.ShapeList)
	return isQueue && !hasReaders && !l.drains() && !l.field.isLongestOnes()
}

// hint returns the kind that the names of the field and of its types suggest. The holder's own name
// outranks those inside its container.
func (t *table) hint(g growth, c *candidate.Candidate) kinds.Hint {
	named := func(kind kinds.Kind, name string) kinds.Hint {
		return kinds.Hint{Kind: kind, Source: "the name " + name}
	}
	// Where no methods are listed, as in a JVM's dump, a type's name has to say what it can do.
	isOpaque := func(typeName string) bool { return len(t.types[typeName].Methods) == 0 }
	if g.holder != g.top && isOpaque(g.holder.Type) && names.WriterNouns.Ends(symbol.Local(g.holder.Type)) {
		return named(kinds.UncommittedBytes, g.holder.Type)
	}
	for _, n := range g.nodes {
		isBatch := n == g.top && n.isBatchHandle() || isOpaque(n.Type) && names.UncommittedWords.In(symbol.Local(n.Type))
		if isBatch && 2*n.Sizes().Total() >= g.size.Last() {
			return named(kinds.UncommittedBytes, n.Type)
		}
	}
	for _, n := range slices.Backward(g.ownFields()) {
		if n.Kind == snapshot.StepGoroutine || n.Kind == snapshot.StepRuntime || fields.IsStandIn(n.Holder) {
			continue
		}
		kind := kinds.OfName(names.Method("." + n.Name))
		// A map named "queues" or "batches" is not one itself: it has one in each entry.
		if g.list.is(snapshot.ShapeMap) && kind != kinds.RetainedListener {
			kind = ""
		}
		// A field of a type named as a queue or a batch is part of one. A field of a listener is
		// not a list of listeners.
		if owner := kinds.OfType(n.Owner); kind == "" && n.isField() && owner != kinds.RetainedListener {
			kind = owner
		}
		if kind != "" {
			return named(kind, n.String())
		}
	}
	if l := g.list; l.grows() && !names.CacheNouns.In(g.name) {
		for _, class := range []string{l.shape.Element, l.shape.Key} {
			if isOpaque(class) && kinds.OfType(class) == kinds.RetainedListener {
				return named(kinds.RetainedListener, class)
			}
		}
	}
	// For a holder without a name, use the calls in its main allocation stack, as with profiles.
	if sites := c.TopSites(); fields.IsStandIn(g.holder.Holder) && len(sites) > 0 && 2*sites[0].Bytes >= c.Bytes.Last() {
		hint, _ := kinds.OfStack(sites[0].Stack)
		return hint
	}
	return kinds.Hint{}
}

// ownFields returns the named steps from the region's top up to its holder. Nothing further up says
// anything of its kind.
func (r *region) ownFields() []*node {
	own := []*node{r.top.nearestNamed()}
	for n := own[0]; n != r.holder; own = append(own, n) {
		n = n.namedParent()
	}
	return own
}

// isBatchHandle reports whether the node is a native handle that is named as something to commit.
func (n *node) isBatchHandle() bool {
	return n.Is(snapshot.ShapeHandle) && names.HandleBatchNouns.In(symbol.Local(n.Type))
}

// isPerThread reports whether the region is a thread-local variable's values, or a field of those.
func (t *table) isPerThread(r *region) bool {
	return slices.ContainsFunc([]*node{r.top, r.holder, r.holder.namedParent()}, func(n *node) bool {
		return n != nil && t.types[n.Type].Role == snapshot.RolePerThread
	})
}

// loaders counts the region's class loaders if they multiply, and is nil otherwise.
func (t *table) loaders(r *region) trend.Series {
	var most trend.Series
	for _, n := range r.nodes {
		if t.types[n.Type].Role != snapshot.RoleLoader || n.field == nil || n.Objects < 2 {
			continue
		}
		// Many classes can point at one loader.
		count := n.field.refs()
		for i := range count {
			count[i] = count[i] * n.Objects / max(n.field.last().Refs, 1)
		}
		if weight(count) >= 2 && (most == nil || weight(count) > weight(most)) {
			most = count
		}
	}
	return most
}

// ownersOf returns the room of a field that grows only by being set in more of the same objects, as a
// value that is computed on first use is. It is nil for any other.
func ownersOf(g growth) *outlook.Room {
	owners := trend.Series(lists.Map(g.history, func(row *snapshot.FieldUsage) int64 { return row.Instances }))
	used := g.refs()
	if g.is(snapshot.ShapeMap) { // one that was made beforehand counts from its first member
		used = g.counts()
	}
	isFixed := g.Kind == snapshot.StepField && g.Depth == 0 && fanOut*owners.Range() <= used.Rise() && used.Last() < owners.Last()
	// Slices and lists are there to be appended to, which takes long to show among many.
	isSetOnce := g.last().Shape == nil || g.is(snapshot.ShapeBytes) || g.is(snapshot.ShapeMap) && g.shapeSeries((*snapshot.Shape).LongestLength).Rise() <= 0
	if !isFixed || !isSetOnce || used.Rise() < fanOut || used.First() == 0 || !used.InStep(g.size) {
		return nil
	}
	// Those that it is newly set in must bring no more than the earlier ones have, give or take a half.
	if 2*float64(g.size.Rise())/float64(used.Rise()) > 3*float64(g.size.First())/float64(used.First()) {
		return nil
	}
	return &outlook.Room{Kind: outlook.Owners, Used: used, Capacity: owners.Last()}
}

// roomOf returns the capacity that was allocated beforehand and that the members are filling, or
// nil.
func roomOf(g growth, isNative bool) *outlook.Room {
	n, l := g.top, g.list
	isInline := n.isField() && n.Refs <= 1 && n.Shape == nil && n.Objects == 0 && len(n.children) == 1
	if isInline && len(g.size) > 1 && n.children[0].IsMember() && n.children[0].field != nil && n.children[0].field.multiplies {
		return &outlook.Room{Kind: outlook.Array, Used: n.children[0].field.refs()}
	}
	if room := ownersOf(g); room != nil {
		return room
	}
	// A mapping's capacity is only addresses: each page that is filled is new memory.
	if isNative || !l.grows() || l.shape.Capacity == 0 || l.shape.Unlimited || l.is(snapshot.ShapeMap) && !l.shape.Limited {
		return nil
	}
	room := &outlook.Room{Used: l.members, Capacity: l.shape.Capacity, HoldsAll: g.isFilling}
	capacities := l.field.shapeSeries(func(s *snapshot.Shape) int64 { return s.Capacity })
	// Growing doubles a buffer and rounds it up a little, which leaves it at least two fifths full.
	// An emptier one was sized on purpose.
	isRoomy := 5*slices.Min(room.Used) < 2*room.Capacity
	switch {
	case l.is(snapshot.ShapeChannel, snapshot.ShapeQueue) || l.shape.Limited:
		room.Kind = outlook.Queue
	case capacities.Range() > 0 || l.chained:
		return nil
	case isRoomy && (room.HoldsAll || l.shape.Count == 1):
		room.Kind = outlook.Reserved
	case !room.HoldsAll:
		return nil
	}
	return room
}
