package cause

import (
	"cmp"
	"go/token"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// An adviser has what the advice on one candidate is built from.
type adviser struct {
	Cause
	blame
	kind kinds.Answer
	// goesOn is set if the growth is known not to stop.
	goesOn bool
}

// Advice says what to change, by name. Without an adder it is the kind's own advice. A library is
// called faulty only if the growth goesOn.
func (cause Cause) Advice(kind kinds.Answer, goesOn bool) string {
	switch isUnplaced := kind.Kind == kinds.HeapGrowth && !kind.Particular && cause.w.Basis == window.Profiles; {
	case isUnplaced && len(cause.of.Sites) == 0:
		return "" // there is nothing to follow
	case isUnplaced && cause.w.Target.PID == 0:
		return kind.Advice + " On the same machine, capture --pid names the field."
	case len(cause.Added) == 0:
		return kind.Advice
	}
	return adviser{cause, cause.blame(), kind, goesOn}.advice()
}

func (a adviser) advice() string {
	switch {
	case a.line == nil: // the standard library does it all, on a goroutine of its own
		return a.kind.Advice
	case a.of.Facts.Chain != nil:
		return a.forChain()
	case a.of.Facts.Room != nil:
		return a.forRoom()
	case a.kind.Kind == kinds.NativeGrowth && a.Added[0].Bytes > 0:
		return a.forNative()
	case a.kind.Kind == kinds.GoroutineLeak && a.library != nil && !a.kind.Particular:
		return a.forLibraryGoroutines()
	case a.kind.Kind == kinds.GoroutineLeak && !a.kind.Particular:
		return a.kind.Advice
	case a.kind.Particular || a.kind.Kind == kinds.NativeGrowth:
		return a.at(a.line) + a.orLibrary()
	case a.kind.Kind == kinds.UnboundedChannel:
		return a.forQueue()
	case a.kind.Kind == kinds.UncommittedBytes && (a.library == nil || a.call != nil):
		return "Commit or flush at a size limit in " + names.Position(a.yours()) + ", and take no writes while over it."
	case a.library != nil:
		return a.forLibraryCollection()
	}
	return a.forOwnCollection()
}

// at gives the kind's own advice a place.
func (a adviser) at(f *snapshot.Frame) string {
	return "At " + names.Position(f) + ", " + strings.ToLower(a.kind.Advice[:1]) + a.kind.Advice[1:]
}

// forChain prefers the line that assigns to the holder, to the helper that makes the link.
func (a adviser) forChain() string {
	if a.of.Facts.Chain.Deferred {
		return a.at(a.line) + a.inLibrary()
	}
	at, _ := lists.First(a.Added[0].Stack, func(f *snapshot.Frame) bool { return symbol.Short(f.Function) == a.of.Step().Owner })
	return names.Position(cmp.Or(at, a.line)) + " lengthens the chain. " + a.kind.Advice + a.inLibrary()
}

// forRoom points at the code that keeps the room: what puts back into a pool, or empties a collection.
func (a adviser) forRoom() string {
	switch {
	case a.of.Facts.Room.Shape == snapshot.ShapePool:
		return a.at(a.line) + a.inLibrary()
	case len(a.Removers) == 1 && !names.IsStandard(a.Removers[0]):
		return a.at(a.Removers[0]) + a.inLibrary()
	}
	return a.kind.Advice + a.inLibrary()
}

func (a adviser) forNative() string {
	switch inC := a.Added[0].Key > 0 && a.Added[0].Stack[0].Line == 0; {
	case !inC:
		return "Its pages are first written at " + names.Position(a.yours()) + ": free or unmap that memory when it is done with."
	case a.call != nil:
		return a.yourCall() + " allocates it in C. Close or free what that returns, on every path." + a.orLibrary()
	case a.library != nil && names.IsAllocationHook(a.Added[0].Stack):
		return "It is allocated for " + a.library.Path + ": close or free all that it returns, on every path."
	}
	return "Look for a missing free behind " + names.Position(a.line) + "."
}

func (a adviser) forLibraryGoroutines() string {
	if owner := a.of.Facts.Goroutines.Owner; owner != "" {
		return "Each " + owner + " has one. Reuse those instead of making new ones, or close each when it is done with. " +
			"If closing does not end it, the fault is in " + a.library.name() + "."
	}
	return "They are started at " + names.Position(a.line) + ": close or stop what that belongs to, when its work is over. " +
		"If you do, the fault is in " + a.library.name() + "."
}

func (a adviser) forQueue() string {
	var consumer string
	switch c := a.of.Facts.Collection; {
	case count(a.Removed) > 0:
		consumer = "Find out why " + names.Position(a.Removed[0].Line()) + " takes them more slowly than they come. "
	case a.Removed != nil:
		consumer = "Find out why nothing takes them. "
	case c != nil && (c.Drains || c.Chained):
		consumer = "Find out why its consumer is behind. "
	}
	if a.library != nil && a.call == nil {
		return consumer + "Limit what is sent to it, so that the producer waits or drops work."
	}
	return consumer + "Bound the queue at " + names.Position(a.yours()) + ", so that the producer waits or drops work."
}

func (a adviser) forOwnCollection() string {
	adder := names.Position(a.line)
	switch {
	case a.othersBalance:
		return "What is added through " + names.Position(a.partingCall()) + " stays, while other callers' members leave: see that " +
			symbol.Short(a.Removed[0].Line().Function) + " runs for it too."
	case count(a.Removed) > 0:
		return names.Position(a.Removed[0].Line()) + " removes some but not all: find the paths that miss it."
	case a.kind.Kind == kinds.RetainedListener && a.hasRemover():
		return "Undo each registration at " + adder + " when its task ends, with " + symbol.Short(a.Removers[0].Function) + "."
	case a.kind.Kind == kinds.RetainedListener:
		return "Undo each registration at " + adder + " when its task ends."
	case a.hasRemover():
		return "See why " + names.Position(a.Removers[0]) + " does not remove them, or cap the collection at " + adder + "."
	}
	return "Delete what " + adder + " adds when it is done with, or cap the collection there by size or age."
}

// hasRemover reports whether other code than the adder can remove.
func (a adviser) hasRemover() bool {
	return len(a.Removers) > 0 && a.Removers[0].Function != a.line.Function
}

// forLibraryCollection blames the call that is not undone, and the library only if its user has none to make.
func (a adviser) forLibraryCollection() string {
	undo, fault := a.undoMethod(), "the fault is in "+a.library.name()+"."
	switch {
	case a.call != nil && undo != "":
		return a.yourCall() + " is not undone: call " + undo + " when its work is over, or make fewer."
	case a.call != nil:
		return a.yourCall() + " adds them. Close or undo what it makes, or make fewer. If it leaves you nothing to undo, " + fault
	case undo != "":
		return "Call " + undo + " for each that is done with, or add fewer. If that is not yours to call, " + fault
	case a.kind.Kind == kinds.GrowingCollection && !a.goesOn:
		return "It is kept by " + a.library.name() + ", and may be a cache whose limit was not read. " +
			"Look for a size or an expiry to set, and for a newer version only if it never levels off."
	case count(a.Removed) > 0:
		return names.Position(a.Removed[0].Line()) + " removes some but not all." + a.inLibrary()
	case a.hasRemover():
		return "See why " + names.Position(a.Removers[0]) + " does not remove them." + a.inLibrary()
	}
	return a.kind.Advice + a.inLibrary()
}

// undoMethod returns an exported method that takes back what the adder adds, or "". It is one of the type
// that was called or that has the holder, and its name has a verb and no other word than theirs.
func (a adviser) undoMethod() string {
	g := a.w.Last().Graph
	if g == nil || len(a.of.Steps) == 0 {
		return ""
	}
	owners, topic := []string{a.of.Step().Owner, symbol.ReceiverType(a.line.Function)}, a.of.Step().Name
	if a.callee != nil {
		if !names.Registers(a.callee.Function) && !names.AddVerbs.Starts(names.Method(a.callee.Function)) {
			return "" // its caller did not ask for a member
		}
		owners, topic = slices.Insert(owners, 0, symbol.ReceiverType(a.callee.Function)), topic+" "+names.Method(a.callee.Function)
	}
	topics := symbol.NewVocabulary(strings.Join(symbol.Words(topic), " "))
	for _, owner := range owners {
		for _, method := range g.Types[owner].Methods {
			isOtherWord := func(word string) bool { return !topics[word] && !topics[word+"s"] }
			if token.IsExported(method) && names.UndoVerbs.Starts(method) && !slices.ContainsFunc(symbol.Words(method)[1:], isOtherWord) {
				return symbol.WithoutTypeArguments(symbol.Local(owner)) + "." + method
			}
		}
	}
	return ""
}

// orLibrary ends advice that the user may have no way to follow.
func (a adviser) orLibrary() string {
	if a.call == nil {
		return a.inLibrary()
	}
	return " If " + names.Method(a.callee.Function) + " leaves you nothing to close, the fault is in " + a.library.name() + "."
}

// inLibrary ends advice on a line that only the library can change.
func (a adviser) inLibrary() string {
	switch {
	case a.library == nil:
		return ""
	case a.goesOn:
		return " That code is in " + a.library.name() + ": look for a newer version."
	}
	return " That code is in " + a.library.name() + ": if it never levels off, look for a newer version."
}
