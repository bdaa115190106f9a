package cause

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Advice says what to change, by name. Without an adder it is the kind's own advice.
func (cause Cause) Advice(w *window.Window, facts kinds.Facts, kind kinds.Answer) string {
	if len(cause.Added) == 0 {
		return kind.Advice
	}
	adder := cause.Added[0]
	// Point at the first caller outside the standard library, since the fault lies there.
	stack := adder.Stack[adder.Key:]
	stack = stack[max(0, slices.IndexFunc(stack, func(f *snapshot.Frame) bool { return !symbol.IsStandard(symbol.Package(f.Function)) })):]
	// If the holder is the user's own field, point at the user's call, even if a library's
	// container does the adding.
	if own := slices.IndexFunc(stack, isOwn(w)); own > 0 && cause.Module != nil && cause.Module.Main {
		stack = stack[own:]
	}
	place, module := names.Position(stack[0]), moduleOf(w, symbol.Package(stack[0].Function))
	var sentences []string
	switch {
	case kind.Kind == kinds.NativeGrowth && adder.Bytes > 0:
		sentences = append(sentences, "Look for a missing free behind "+strings.Join(cause.cLines(), " or ")+
			". Since malloc reuses pages, not each of them need be at fault.")
	case kind.Kind == kinds.GoroutineLeak && module.isDependency():
		sentences = append(sentences, "They are started at "+place+": close or stop what that belongs to, when its work is over.")
	case facts.Room != nil: // the fault is not where members are added
		sentences = append(sentences, kind.Advice)
	case kind.Particular || kind.Kind == kinds.GoroutineLeak || kind.Kind == kinds.NativeGrowth:
		sentences = append(sentences, kind.Advice)
		if !symbol.IsStandard(symbol.Package(stack[0].Function)) {
			sentences = append(sentences, "The place is "+place+".")
		}
	default:
		sentences = append(sentences, cause.remedy(kind.Kind, facts.Collection, place, module.isDependency()))
	}
	if module.isDependency() {
		sentences = append(sentences, libraryAdvice(w, kind, module, stack))
	}
	return strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), " ")
}

// remedy says what should have removed the members and, unless the adder is in a library that the
// user cannot edit, what to change at the adder.
func (cause Cause) remedy(kind kinds.Kind, c *kinds.Collection, adder string, inLibrary bool) string {
	var state string
	switch {
	case Count(cause.Removed) > 0 && kind == kinds.UnboundedChannel:
		state = "Find out why " + names.Position(cause.Removed[0].Line()) + " takes them more slowly than they come."
	case Count(cause.Removed) > 0:
		state = names.Position(cause.Removed[0].Line()) + " removes some but not all: find the paths that miss it."
	case cause.Removers != nil && len(cause.Removers) == 0:
		state = "No code that removes from it was found."
	case cause.Removed == nil && kind == kinds.UnboundedChannel && c != nil && (c.Drains || c.Chained):
		state = "Find out why its consumer is behind."
	case len(cause.Removers) > 0:
		state = cause.callRemover(kind)
	}
	if inLibrary {
		return state
	}
	change := map[kinds.Kind]string{
		kinds.UnboundedChannel: "Bound the queue at %s, so that the producer waits or drops work when the consumer is behind.",
		kinds.RetainedListener: "Undo each registration at %s when its task ends.",
		kinds.UncommittedBytes: "Commit or flush at a size limit in %s, and take no writes while over it.",
	}[kind]
	if change == "" {
		change = "Delete what %s adds when it is done with, or cap the collection there by size or age."
	}
	return strings.TrimSpace(state + " " + fmt.Sprintf(change, adder))
}

// callRemover names the code that should have run. An exported one is the user's to call.
func (cause Cause) callRemover(kind kinds.Kind) string {
	remover := cause.Removers[0]
	verb := "should remove them"
	if cause.Removed != nil {
		verb += ", but never did"
	}
	if kind != kinds.UnboundedChannel && token.IsExported(names.Method(remover.Function)) {
		return fmt.Sprintf("%s %s: see that it is called, and that it works.", names.Position(remover), verb)
	}
	return fmt.Sprintf("%s %s: find what keeps it from doing so.", names.Position(remover), verb)
}

// cLines returns the Go lines whose C calls touched most new pages.
func (cause Cause) cLines() []string {
	const mostLines = 3
	var lines []string
	for _, a := range cause.Added {
		if line := names.Position(a.Line()); !slices.Contains(lines, line) && len(lines) < mostLines {
			lines = append(lines, line)
		}
	}
	return lines
}

func isOwn(w *window.Window) func(*snapshot.Frame) bool {
	return func(f *snapshot.Frame) bool { return w.Target.Owns(symbol.Package(f.Function)) }
}

// libraryAdvice is for an adder that the user cannot edit.
func libraryAdvice(w *window.Window, kind kinds.Answer, module *Module, stack snapshot.Stack) string {
	advice := fmt.Sprintf("This is inside %s: look for a newer version", strings.TrimSpace(module.Path+" "+module.Version))
	// Further down than this, the user's call has little to do with the addition.
	const nearCalls = 4
	switch own := slices.IndexFunc(stack, isOwn(w)); {
	case kind.Kind == kinds.UnboundedChannel:
		return advice + ", or for an option that limits the queue."
	case kind.Kind == kinds.UncommittedBytes:
		return advice + ", or flush it sooner and check the error."
	case own > 0 && own <= nearCalls && kind.Kind != kinds.NativeGrowth && !kind.Particular:
		return advice + ", or for a call that undoes " + symbol.Short(stack[own-1].Function) + "."
	}
	return advice + "."
}
