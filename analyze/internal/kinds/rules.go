package kinds

import (
	"cmp"
	"fmt"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Kind is the kind of a leak, as the report writes it.
type Kind string

// The kinds.
const (
	UnboundedChannel  Kind = "unbounded-channel"
	RetainedListener  Kind = "retained-listener"
	UncommittedBytes  Kind = "uncommitted-bytes"
	GoroutineLeak     Kind = "goroutine-leak"
	GrowingCollection Kind = "growing-collection"
	NativeGrowth      Kind = "native-growth"
	HeapGrowth        Kind = "heap-growth"
)

// Specific reports whether a kind says why the memory stays, and not only where it is.
func Specific(k Kind) bool {
	return k == UnboundedChannel || k == RetainedListener || k == UncommittedBytes || k == GoroutineLeak
}

// An Answer is a kind, with what it rests on.
type Answer struct {
	Kind Kind
	// Rule names the rule that gave the answer.
	Rule string
	// Certain is set when the evidence is one that no other kind shares.
	Certain  bool
	Evidence string
	Advice   string
	// Particular is set when the advice is for this very fault, and not for its whole kind.
	Particular bool
}

// TakesLimit reports whether a limit is a cure, as it is for a queue or a cache. One on what is never
// closed or unregistered only makes the program hang.
func (a Answer) TakesLimit() bool { return !a.Particular && a.Kind != RetainedListener }

func certainly(rule string, kind Kind, evidence, advice string) Answer {
	return Answer{Rule: rule, Kind: kind, Certain: true, Evidence: evidence, Advice: advice}
}

// Classify returns the answer of the first rule that fits. They are in order of the strength of their
// evidence, and docs/verdicts.md lists them. One that does not fit gives the zero Answer.
func Classify(f Facts) Answer {
	var a Answer
	for _, rule := range []func(Facts) Answer{structure, queue, listeners, uncommitted, general} {
		if a = rule(f); a.Kind != "" {
			break
		}
	}
	a.Particular = a.Advice != ""
	a.Advice = cmp.Or(a.Advice, adviceFor(a.Kind, f))
	return a
}

// structure has the rules that need only one fact.
func structure(f Facts) Answer {
	switch c, opened := f.Collection, f.Mechanism.Opens; {
	case f.Descriptors != nil:
		return f.Descriptors.answer()
	case f.Chain != nil:
		return chain(f.Chain)
	case f.Root == snapshot.RootTimers: // callbacks that are registered with the runtime's clock
		return certainly("timers", RetainedListener, Span(f.Instances)+" timers are waiting to fire", timerResource.Advice)
	case f.Root == snapshot.RootFinalizers:
		return certainly("finalizers", GrowingCollection, "only finalizers or cleanups keep it", finalizerAdvice)
	case f.Goroutines != nil && f.Goroutines.Senders > 0: // they are that channel's backlog
		return certainly("blocked senders", UnboundedChannel, units.Count(f.Goroutines.Senders)+" goroutines wait to send on the same channel", senderAdvice)
	case f.Goroutines != nil:
		return certainly("goroutines", GoroutineLeak, "", goroutineAdvice(f.Goroutines, f.Resource))
	// What the standard library keeps for its caller is known by who adds to one of its own fields, or by its allocation stack.
	case opened != nil && opened.kind != RetainedListener && c != nil:
		return Answer{Rule: "standard pile", Kind: GrowingCollection, Evidence: c.count("entries") + " stand for " + opened.Name, Advice: opened.Advice}
	case f.Resource != nil:
		return Answer{Rule: "standard pile", Kind: f.Resource.kind, Evidence: "this is the memory of " + f.Resource.Name, Advice: f.Resource.Advice}
	// A thread-local's value stays for as long as its thread does, which in a pool is for good.
	case f.PerThread && f.Loaders:
		return certainly("thread-locals", GrowingCollection, "a class-loader leak, through a thread-local that is left set", threadLocalAdvice+" "+loaderAdvice)
	case f.PerThread:
		return certainly("thread-locals", GrowingCollection, "these are the values of a thread-local, which live as long as their threads", threadLocalAdvice)
	case f.Room != nil:
		return unusedRoom(f.Room)
	case c != nil && c.Unread != nil:
		return absentReaders(c.Unread)
	}
	return Answer{}
}

// chain is a value that is wrapped again and again, or a function that defers without end.
func chain(c *Chain) Answer {
	if c.Deferred {
		return certainly("chain", GrowingCollection, Span(c.Links)+" deferred calls wait for the function to return", deferAdvice)
	}
	links := "funcs"
	if c.Type != "" {
		links = c.Type + " values"
	}
	return certainly("chain", GrowingCollection, "a chain of "+Span(c.Links)+" "+links+", each wrapping the one before", chainAdvice)
}

// goroutineAdvice is empty unless they stand for connections or another resource.
func goroutineAdvice(g *Goroutines, resource *Resource) string {
	switch {
	case g.Handler != "" && g.ClientsStay:
		return heldOpenAdvice
	case g.Handler != "" && g.State != snapshot.StateLock:
		return handlerAdvice
	case g.Handler != "":
	case g.Connections && g.Accepted:
		return acceptedAdvice
	case resource != nil:
		return resource.Advice
	case g.Connections:
		return dialledAdvice
	}
	return ""
}

// unusedRoom is left in a collection that was once large.
func unusedRoom(r *Room) Answer {
	a := Answer{Rule: "unused room", Kind: GrowingCollection, Advice: roomyBufferAdvice}
	what, members := "slices", units.Count(r.Members)+" members"
	switch r.Shape {
	case snapshot.ShapePool:
		a.Evidence, a.Advice = "the pool's "+units.Count(r.Members)+" objects have become larger", pooledRoomAdvice
		return a
	case snapshot.ShapeMap:
		what, a.Advice = "maps", emptiedMapAdvice
	case snapshot.ShapeBytes:
		what, members = "buffers", units.Bytes(r.Members)
	}
	a.Evidence = fmt.Sprintf("what grows is unused room: %s %s hold %s in all, and keep the size that they once needed",
		units.Count(r.Count), what, members)
	return a
}

// absentReaders are listeners that each fill a queue which nobody reads.
func absentReaders(u *Unread) Answer {
	a := Answer{Rule: "absent readers", Kind: RetainedListener, Certain: true, Evidence: fmt.Sprintf(
		"%s listeners each have a queue that fills with nobody reading: %s items in all", Span(u.Queues), Span(u.Items))}
	if u.Registry != "" {
		a.Advice = "Take each listener out of " + u.Registry + " when its reader goes away."
	}
	return a
}

// queue is a collection that is built to be read, and fills faster than it is.
func queue(f Facts) Answer {
	c := f.Collection
	if c == nil || c.Shape == snapshot.ShapeMap || c.Indexed { // a list with an index is a cache's order of use
		return Answer{}
	}
	a, waiting := Answer{Rule: "queue", Kind: UnboundedChannel, Certain: true}, c.count("items")+" wait"
	switch isQueue := c.Shape == snapshot.ShapeChannel || c.Shape == snapshot.ShapeQueue; {
	case isQueue && c.Unlimited && c.Capacity > 0:
		a.Evidence = fmt.Sprintf("%s in a queue of unlimited capacity (%d)", waiting, c.Capacity)
	case isQueue && c.Capacity > 0:
		a.Evidence = fmt.Sprintf("%s in a %s with room for %s", waiting, c.Shape, units.Count(c.Capacity))
	case isQueue:
		a.Evidence = waiting + " in a queue"
	case c.Drains:
		a.Evidence = waiting + "; the front moves, so something reads them, but too slowly"
	case c.Chained:
		a.Evidence = waiting + " in a chain of arrays that is written at one end and read at the other"
	case f.Mechanism.Consumer != "" && !f.Owner.Registry && !f.Mechanism.Registers:
		// Tasks that end in any order are taken out by other goroutines too.
		a.Evidence = waiting + " for " + f.Mechanism.Consumer + ", which takes them too slowly"
		a.Certain = f.Owner.Consumer != "" || f.Hint.Kind == UnboundedChannel
	case f.Owner.Consumer != "":
		a.Evidence, a.Certain = waiting+" for a consumer: "+f.Owner.Consumer, false
	default:
		return Answer{}
	}
	return a
}

var memberNouns = map[MemberRole]string{
	Func: "callbacks", Channel: "channels", Interface: "listeners", Wrapper: "listeners", Record: "listeners",
}

// listeners are members that can be called or signalled. So can queued tasks, open streams and
// pending replies, so the kind is certain only in a registry. A record that also has other fields
// counts only in a registry.
func listeners(f Facts) Answer {
	c, o := f.Collection, f.Owner
	if c == nil || c.Role == Data {
		return Answer{}
	}
	o.Registry = o.Registry || f.Mechanism.Registers
	a := Answer{Rule: "listeners", Kind: RetainedListener, Certain: o.Registry, Evidence: c.count(memberNouns[c.Role]) + " are registered"}
	switch {
	case o.Context:
		return certainly("listeners", RetainedListener, c.count("contexts")+" wait for their parent to be cancelled", contextResource.Advice)
	case c.Role >= Channel:
		a.Certain = a.Certain && f.Hint.Kind != UnboundedChannel
	case o.Registry:
		a.Certain = c.Role > Record
	case c.Role == Record, o.Lookup, o.Commit != "", o.Flush != "", f.Hint.Kind != "":
		return Answer{}
	}
	return a
}

// uncommitted is data that gathers in something that can commit or flush it.
func uncommitted(f Facts) Answer {
	method := cmp.Or(f.Owner.Commit, f.Owner.Flush)
	if c := f.Collection; method == "" && f.Mechanism.Writer != "" && c != nil && c.Shape != snapshot.ShapeMap {
		return Answer{Rule: "uncommitted", Kind: UncommittedBytes, Evidence: c.count("writes") + " gathered through " + f.Mechanism.Writer}
	}
	if method == "" || f.Mechanism.ByCommit || f.Collection == nil && !f.Native {
		return Answer{}
	}
	gathered := "it has"
	if f.Collection != nil {
		gathered = f.Collection.count("writes")
	}
	// Clients, caches and loggers flush too, so a name must agree.
	certain := f.Owner.Commit != "" || f.Hint.Kind == UncommittedBytes
	return Answer{Rule: "uncommitted", Kind: UncommittedBytes, Certain: certain, Evidence: gathered + " gathered, where " + method + " is there to release it"}
}

// general has the rules for what has no telling structure. The last always fits.
func general(f Facts) Answer {
	switch {
	case f.Native && f.Mechanism.Batch != "":
		return certainly("native batch", UncommittedBytes, "its pages are first touched under "+f.Mechanism.Batch, "")
	case f.Hint.Kind != "":
		return hint(f)
	case f.Loaders:
		return certainly("class loaders", GrowingCollection, "a class-loader leak", loaderAdvice)
	case f.Native:
		return certainly("native", NativeGrowth, "", "")
	case !f.Held:
		return certainly("default", HeapGrowth, "", "")
	case f.Root == snapshot.RootUnseen:
		return Answer{Rule: "collection", Kind: HeapGrowth, Evidence: "these objects survived a full collection, but the dump has no path to them"}
	}
	return collection(f.Collection)
}

// hint lets a name decide where the structure gave no kind.
func hint(f Facts) Answer {
	a := Answer{Rule: "hint", Kind: f.Hint.Kind, Evidence: "the kind is judged by " + f.Hint.Source + ", and not by structure"}
	if f.Collection != nil {
		a.Evidence = f.Collection.count("entries") + "; " + a.Evidence
	}
	if f.Owner.Context {
		a.Advice = contextResource.Advice
	}
	return a
}

// collection is the general kind for any holder. It is certain only for a map of
// data: a list may be a queue or a batch that gave no sign of it.
func collection(c *Collection) Answer {
	a := Answer{Rule: "collection", Kind: GrowingCollection}
	if c == nil {
		return a
	}
	a.Certain, a.Evidence = c.Shape == snapshot.ShapeMap && c.Role == Data, c.count("entries")+" in a "+c.Type
	if c.Closer != "" {
		a.Evidence, a.Advice = a.Evidence+"; they are of type "+c.Closer+", which has a Close method", closeAdvice
	}
	return a
}
