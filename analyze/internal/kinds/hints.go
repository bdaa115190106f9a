package kinds

import (
	"cmp"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

var nouns = []struct {
	kind  Kind
	words symbol.Vocabulary
}{{RetainedListener, names.ListenerNouns}, {UnboundedChannel, names.QueueNouns}, {UncommittedBytes, names.BatchNouns}}

// OfName returns the kind that a name suggests, if it suggests just one.
func OfName(name string) Kind {
	var found Kind
	for _, n := range nouns {
		if !n.words.In(name) {
			continue
		}
		if found != "" {
			return ""
		}
		found = n.kind
	}
	return found
}

// OfType returns the kind that the last word of a type's name suggests: a WriteBatch is a batch,
// and a BatchProcessor is not.
func OfType(typeName string) Kind {
	for _, n := range nouns {
		if n.words.Ends(symbol.Local(typeName)) {
			return n.kind
		}
	}
	return ""
}

// OfStack returns the kind that the calls near an allocation suggest. A queue that is filled by a
// listener belongs to the listener.
func OfStack(stack snapshot.Stack) (h Hint, context bool) {
	for _, f := range names.NearFunctions(stack) {
		if kind := ofCall(f); kind != "" && (h.Kind == "" || kind == RetainedListener && h.Kind == UnboundedChannel) {
			h, context = Hint{kind, "the call " + symbol.Short(f) + " that allocates it"}, names.IsContext(f)
		}
	}
	return h, context
}

// ofCall returns the kind that a function's name suggests. A noun is not enough without a verb that
// adds: (*Batch).Put counts, and processBatch does not.
func ofCall(function string) Kind {
	method := names.Method(function)
	adds := names.AddVerbs.Starts(method)
	switch {
	case names.MakesCancellable(function): // a child registers with its parent
		return RetainedListener
	case symbol.IsStandard(symbol.Package(function)):
		return ""
	case names.SubscribeVerbs.Starts(method), names.ListenerNouns.In(method) && (adds || names.DeliveryVerbs.Starts(method)):
		return RetainedListener
	case names.EnqueueVerbs.Starts(method):
		return UnboundedChannel
	case !adds:
		return ""
	}
	kind := cmp.Or(OfType("."+method), OfType(names.Receiver(function)))
	if kind == RetainedListener { // a method of a listener adds something else
		return ""
	}
	return kind
}
