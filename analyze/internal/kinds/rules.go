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

func certainly(kind Kind, evidence, advice string) Answer {
	return Answer{Kind: kind, Certain: true, Evidence: evidence, Advice: advice}
}

// A rule gives an answer without a kind if it does not fit.
type rule struct {
	name  string
	apply func(Facts) Answer
}

// rules are in order of the strength of their evidence. docs/verdicts.md lists them.
var rules = []rule{
	{"chain", chain},
	{"timers", timers},
	{"finalizers", finalizers},
	{"blocked senders", blockedSenders},
	{"goroutines", goroutines},
	{"standard pile", standardPile},
	{"thread-locals", threadLocals},
	{"unused room", unusedRoom},
	{"absent readers", absentReaders},
	{"queue", queue},
	{"listeners", listeners},
	{"uncommitted", uncommitted},
	{"native batch", nativeBatch},
	{"hint", hint},
	{"class loaders", classLoaders},
	{"native", native},
	{"collection", collection},
}

// Classify returns the answer of the first rule that fits.
func Classify(f Facts) Answer {
	answer := Answer{Kind: HeapGrowth, Rule: "default", Certain: true}
	for _, r := range rules {
		if a := r.apply(f); a.Kind != "" {
			answer = a
			answer.Rule = r.name
			break
		}
	}
	answer.Particular = answer.Advice != ""
	answer.Advice = cmp.Or(answer.Advice, adviceFor(answer.Kind, f))
	return answer
}

// chain is a value that is wrapped again and again, or a function that defers without end.
func chain(f Facts) Answer {
	c := f.Chain
	switch {
	case c == nil:
		return Answer{}
	case c.Deferred:
		return certainly(GrowingCollection, Span(c.Links)+" deferred calls wait for the function to return", deferAdvice)
	}
	links := "funcs"
	if c.Type != "" {
		links = c.Type + " values"
	}
	return certainly(GrowingCollection, "a chain of "+Span(c.Links)+" "+links+", each wrapping the one before", chainAdvice)
}

// timers are callbacks that are registered with the runtime's clock.
func timers(f Facts) Answer {
	if f.Root != snapshot.RootTimers {
		return Answer{}
	}
	return certainly(RetainedListener, Span(f.Instances)+" timers are waiting to fire", timerResource.Advice)
}

func finalizers(f Facts) Answer {
	if f.Root != snapshot.RootFinalizers {
		return Answer{}
	}
	return certainly(GrowingCollection, "only finalizers or cleanups keep it", finalizerAdvice)
}

// blockedSenders that pile up on one channel are that channel's backlog.
func blockedSenders(f Facts) Answer {
	if f.Goroutines == nil || f.Goroutines.Senders == 0 {
		return Answer{}
	}
	return certainly(UnboundedChannel, units.Count(f.Goroutines.Senders)+" goroutines wait to send on the same channel", senderAdvice)
}

func goroutines(f Facts) Answer {
	g := f.Goroutines
	if g == nil {
		return Answer{}
	}
	a := Answer{Kind: GoroutineLeak, Certain: true}
	switch {
	case g.Handler != "" && g.ClientsStay:
		a.Advice = heldOpenAdvice
	case g.Handler != "" && g.State != snapshot.StateLock:
		a.Advice = handlerAdvice
	case g.Handler != "":
	case g.Connections && g.Accepted, f.Resource == serverResource:
		a.Advice = acceptedAdvice
	case f.Resource != nil:
		a.Advice = f.Resource.Advice
	case g.Connections:
		a.Advice = dialledAdvice
	}
	return a
}

// threadLocals stay for as long as their thread does, which in a pool is for good.
func threadLocals(f Facts) Answer {
	switch {
	case !f.PerThread:
		return Answer{}
	case f.Loaders:
		return certainly(GrowingCollection, "a class-loader leak, through a thread-local that is left set", threadLocalAdvice+" "+loaderAdvice)
	}
	return certainly(GrowingCollection, "these are the values of a thread-local, which live as long as their threads", threadLocalAdvice)
}

func classLoaders(f Facts) Answer {
	if !f.Loaders {
		return Answer{}
	}
	return certainly(GrowingCollection, "a class-loader leak", loaderAdvice)
}

// unusedRoom is left in a collection that was once large.
func unusedRoom(f Facts) Answer {
	r := f.Room
	if r == nil {
		return Answer{}
	}
	a := Answer{Kind: GrowingCollection, Advice: roomyBufferAdvice}
	what, members := "slices", units.Count(r.Members)+" members"
	switch r.Shape {
	case snapshot.ShapePool:
		a.Evidence, a.Advice = "the pool's "+units.Count(r.Members)+" objects get ever larger", pooledRoomAdvice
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
func absentReaders(f Facts) Answer {
	if f.Collection == nil || f.Collection.Unread == nil {
		return Answer{}
	}
	u := f.Collection.Unread
	a := Answer{Kind: RetainedListener, Certain: true, Evidence: fmt.Sprintf(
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
	a, waiting := Answer{Kind: UnboundedChannel, Certain: true}, c.count("items")+" wait"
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
	a := Answer{Kind: RetainedListener, Certain: o.Registry, Evidence: c.count(memberNouns[c.Role]) + " are registered"}
	switch {
	case o.Context:
		return certainly(RetainedListener, c.count("contexts")+" wait for their parent to be cancelled", contextResource.Advice)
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
		return Answer{Kind: UncommittedBytes, Evidence: c.count("writes") + " gathered through " + f.Mechanism.Writer}
	}
	if method == "" || f.Collection == nil && !f.Native {
		return Answer{}
	}
	gathered := "it has"
	if f.Collection != nil {
		gathered = f.Collection.count("writes")
	}
	// Clients, caches and loggers flush too, so a name must agree.
	certain := f.Owner.Commit != "" || f.Hint.Kind == UncommittedBytes
	return Answer{Kind: UncommittedBytes, Certain: certain, Evidence: gathered + " gathered, where " + method + " is there to release it"}
}

// nativeBatch is native memory that a write batch or a transaction is seen to fill.
func nativeBatch(f Facts) Answer {
	if !f.Native || f.Mechanism.Batch == "" {
		return Answer{}
	}
	return Answer{Kind: UncommittedBytes, Certain: true, Evidence: "its pages are first touched under " + f.Mechanism.Batch}
}

// hint lets a name decide where the structure gave no kind.
func hint(f Facts) Answer {
	if f.Hint.Kind == "" {
		return Answer{}
	}
	a := Answer{Kind: f.Hint.Kind, Evidence: "the kind is judged by " + f.Hint.Source + ", and not by structure"}
	if f.Collection != nil {
		a.Evidence = f.Collection.count("entries") + "; " + a.Evidence
	}
	if f.Owner.Context {
		a.Advice = contextResource.Advice
	}
	return a
}

func native(f Facts) Answer {
	if !f.Native {
		return Answer{}
	}
	return Answer{Kind: NativeGrowth, Certain: true}
}

// collection is the general kind for any holder. It is certain only for a map of
// data: a list may be a queue or a batch that gave no sign of it.
func collection(f Facts) Answer {
	c := f.Collection
	switch {
	case !f.Held:
		return Answer{}
	case f.Root == snapshot.RootUnseen:
		return Answer{Kind: HeapGrowth, Evidence: "these objects survived a full collection, but the dump has no path to them"}
	case c == nil:
		return Answer{Kind: GrowingCollection}
	}
	a := Answer{Kind: GrowingCollection, Certain: c.Shape == snapshot.ShapeMap && c.Role == Data, Evidence: c.count("entries") + " in a " + c.Type}
	if c.Closer != "" {
		a.Evidence, a.Advice = a.Evidence+"; they are of type "+c.Closer+", which has a Close method", closeAdvice
	}
	return a
}
