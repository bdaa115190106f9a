// Package names takes apart the names of functions, types and fields for the rest of the analyser,
// and turns the conventions of Go and of the JVM into typed answers.
//
// It has to work from names: profiles have nothing else, and graphs store
// most of these facts only as names. New tests on names belong here.
package names

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// OwnFrame returns the index of the call nearest the leaf that is in the user's
// code or, failing that, outside the standard library. It is -1 if there is none.
func OwnFrame(stack snapshot.Stack, target snapshot.Target) int {
	own := slices.IndexFunc(stack, func(f *snapshot.Frame) bool {
		pkg := symbol.Package(f.Function)
		return target.Owns(pkg) || target.Module == "" && pkg != "" && !symbol.IsStandard(pkg) && !IsFetched(f)
	})
	if own >= 0 {
		return own
	}
	return slices.IndexFunc(stack, IsForeign)
}

// IsFetched reports whether a call is in a dependency, by where its file lies.
func IsFetched(f *snapshot.Frame) bool {
	return strings.Contains(f.File, "@") || strings.Contains(f.File, "/vendor/")
}

// IsStandard reports whether a call is in the standard library.
func IsStandard(f *snapshot.Frame) bool { return symbol.IsStandard(symbol.Package(f.Function)) }

// IsForeign reports whether a call is outside it.
func IsForeign(f *snapshot.Frame) bool { return !IsStandard(f) }

// Leaf returns the call nearest the leaf that is outside the runtime.
func Leaf(stack snapshot.Stack) *snapshot.Frame {
	if len(stack) == 0 {
		return &snapshot.Frame{Function: "(no stack)"}
	}
	return stack[max(0, slices.IndexFunc(stack, func(f *snapshot.Frame) bool { return !symbol.InRuntime(f.Function) }))]
}

// Entry returns the function that a goroutine was started with.
func Entry(stack snapshot.Stack) string {
	for _, f := range slices.Backward(stack) {
		if !symbol.InRuntime(f.Function) && !strings.Contains(f.Function, ".gowrap") && !symbol.Launches(f.Function) {
			return f.Function
		}
	}
	return Leaf(stack).Function
}

// nearCalls is how far from the leaf a caller still says what the memory is
// for. Registering one subscription in a real broker spreads over three calls.
const nearCalls = 4

// NearFunctions returns the calls near the leaf: any of the standard library that come first, and
// nearCalls more. They end before a goroutine's entry function or a dispatch loop, which all kinds
// of work pass through.
func NearFunctions(stack snapshot.Stack) []string {
	var near []string
	root, left := Entry(stack), nearCalls
	for i, f := range stack {
		if i > 0 && (left == 0 || f.Function == root || dispatches(f.Function)) {
			break
		}
		if left < nearCalls || IsForeign(f) {
			left--
		}
		if !symbol.InRuntime(f.Function) {
			near = append(near, f.Function)
		}
	}
	return near
}

// dispatches reports whether a function hands out work of many kinds.
func dispatches(function string) bool {
	method := function[strings.LastIndexByte(function, '.')+1:]
	return method == "ServeHTTP" || dispatchWords.In(method) && !ListenerNouns.In(method)
}

// RunsOn reports whether a function's name says that it goes on for long, with work of many kinds.
func RunsOn(f *snapshot.Frame) bool {
	return dispatches(f.Function) || lastingWords.In(Method(f.Function))
}

// Method returns "serve" for "http.(*conn).serve" and "http.(*conn).serve.func1".
func Method(function string) string {
	_, name := symbol.Split(function)
	parts := strings.Split(strings.ReplaceAll(name, "[...]", ""), ".")
	for len(parts) > 1 && strings.HasPrefix(parts[len(parts)-1], "func") {
		parts = parts[:len(parts)-1]
	}
	return parts[len(parts)-1]
}

// Position writes a call as "main.serve (main.go:12)".
func Position(f *snapshot.Frame) string {
	if f.File == "" {
		return symbol.Short(f.Function)
	}
	return fmt.Sprintf("%s (%s:%d)", symbol.Short(f.Function), symbol.ShortFile(f.File), f.Line)
}

// OnNetwork reports whether a stack passes through a socket.
func OnNetwork(stack snapshot.Stack) bool {
	return slices.ContainsFunc(stack, func(f *snapshot.Frame) bool { return symbol.Package(f.Function) == "net" })
}

// InCallback reports whether memory was allocated while an event was being delivered.
func InCallback(stack snapshot.Stack) bool {
	return slices.ContainsFunc(stack[:min(len(stack), nearCalls+1)], func(f *snapshot.Frame) bool {
		return IsForeign(f) && eventVerbs.Starts(Method(f.Function))
	})
}

// FirstGoFrame returns the index of the innermost call that someone wrote in Go, or 0.
func FirstGoFrame(stack snapshot.Stack) int {
	i := slices.IndexFunc(stack, func(f *snapshot.Frame) bool { return isGoSource(f.Function) })
	// cgo wraps a call that passes pointers in a closure, on the caller's own line.
	if i > 0 && i+1 < len(stack) && stack[i].Line == stack[i+1].Line && strings.HasPrefix(stack[i].Function, stack[i+1].Function+".func") {
		return i + 1
	}
	return max(i, 0)
}

// isGoSource reports whether a function is not C, the runtime's, or the glue that cgo makes.
func isGoSource(function string) bool {
	pkg, name := symbol.Split(function)
	return pkg != "" && !strings.ContainsAny(pkg, ": +") && !symbol.InRuntime(function) && !strings.HasPrefix(name, "_C") &&
		!strings.HasPrefix(name, "_cgo") && !cloneSuffixes[strings.Split(name, ".")[0]]
}

// cloneSuffixes follow a dot in the names of a C compiler's copies of a function.
var cloneSuffixes = symbol.Vocabulary{"isra": true, "constprop": true, "part": true, "cold": true, "so": true}

// Registers reports whether a function's name says that it takes in a listener.
func Registers(function string) bool {
	method := Method(function)
	return registeringVerbs.Starts(method) || AddVerbs.Starts(method) && RegistryWords.In(method)
}

// InBatch reports whether a function, in Go or C, belongs to a write batch or a transaction.
func InBatch(function string) bool {
	if isGoSource(function) { // its package's path may say anything
		function = strings.TrimSuffix(symbol.Local(function), Method(function))
	}
	return writeBatchNouns.In(function)
}

// Receiver returns a method's name without the method itself: "http.(*conn)." for "http.(*conn).serve".
func Receiver(function string) string { return strings.TrimSuffix(function, Method(function)) }

// MakesCancellable reports whether a function is one of package context's that deal with
// cancellation, as WithCancel and propagateCancel do.
func MakesCancellable(function string) bool {
	return IsContext(function) && strings.Contains(strings.ToLower(Method(function)), "cancel")
}

// AwaitsHangUp reports whether a function is the one that reads from an HTTP client while its request
// is handled. It ends when the client closes the connection.
func AwaitsHangUp(function string) bool { return function == "http.(*connReader).backgroundRead" }

// IsAllocationHook reports whether a stack is Go code that C has called, and that calls C's allocator itself.
func IsAllocationHook(stack snapshot.Stack) bool {
	inGo := slices.IndexFunc(stack, func(f *snapshot.Frame) bool { return f.Line > 0 })
	return inGo > 0 && strings.HasSuffix(stack[inGo-1].Function, "alloc") &&
		slices.ContainsFunc(stack, func(f *snapshot.Frame) bool { return f.Function == "runtime.cgocallback" })
}

// MakesGoroutine reports whether a call is the one that allocates the runtime's record of a goroutine.
func MakesGoroutine(f *snapshot.Frame) bool { return f.Function == "runtime.malg" }

// profilerCalls start the names of the calls that take a profile or a trace.
// pprof.Do and trace.WithRegion are not among them: they run the user's code.
var profilerCalls = []string{
	"net/http/pprof.", "runtime/pprof.StartCPUProfile", "runtime/pprof.profileWriter", "runtime/pprof.(*Profile).WriteTo",
	"runtime/pprof.WriteHeapProfile", "runtime/trace.Start.", "runtime/trace.(*traceMultiplexer).",
}

// InProfiler reports whether a call takes a profile or a trace.
func InProfiler(f *snapshot.Frame) bool {
	if !strings.HasPrefix(f.Function, "runtime/") && !strings.HasPrefix(f.Function, "net/http/") {
		return false
	}
	return f.Function == "runtime/trace.Start" ||
		slices.ContainsFunc(profilerCalls, func(call string) bool { return strings.HasPrefix(f.Function, call) })
}
