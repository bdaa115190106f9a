package analyze

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/profile"
)

func packageOf(function string) string {
	pkg, _ := symbol.Split(function)
	return pkg
}

// The first path elements of Go's standard library, and of the JDK's packages.
var standardRoots = wordSet(`archive bufio bytes cmp compress container context crypto database debug embed
	encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path
	plugin reflect regexp runtime slices sort strconv strings sync syscall testing text time unicode unique
	vendor weak java javax jdk sun kotlin kotlinx`)

func isStandard(pkg string) bool {
	root, _, _ := strings.Cut(pkg, "/")
	if first, _, dotted := strings.Cut(root, "."); dotted {
		return root == pkg && standardRoots[first]
	}
	return standardRoots[root]
}

// isOwn reports whether a package is surely part of the user's program.
func isOwn(pkg string, target profile.Target) bool {
	m := target.Module
	return pkg == "main" || m != "" && (pkg == m || strings.HasPrefix(pkg, m+"/"))
}

// ownFrame returns the index of the call to show the user, or -1.
func ownFrame(stack profile.Stack, target profile.Target) int {
	own := slices.IndexFunc(stack, func(f *profile.Frame) bool {
		pkg := packageOf(f.Function)
		fetched := strings.Contains(f.File, "@") || strings.Contains(f.File, "/vendor/")
		return isOwn(pkg, target) || target.Module == "" && pkg != "" && !isStandard(pkg) && !fetched
	})
	if own >= 0 {
		return own
	}
	return slices.IndexFunc(stack, func(f *profile.Frame) bool { return !isStandard(packageOf(f.Function)) })
}

// leafFunction returns the allocating function: the first outside the runtime.
func leafFunction(stack profile.Stack) string {
	for _, f := range stack {
		if !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "internal/runtime/") {
			return f.Function
		}
	}
	if len(stack) == 0 {
		return "(no stack)"
	}
	return stack[0].Function
}

// entryFunction returns the function that a goroutine was started with.
func entryFunction(stack profile.Stack) string {
	for _, f := range slices.Backward(stack) {
		if !strings.HasPrefix(f.Function, "runtime.") && !strings.Contains(f.Function, ".gowrap") && !symbol.Launches(f.Function) {
			return f.Function
		}
	}
	return leafFunction(stack)
}

// nearCalls is how far from the leaf a caller still says what the memory is
// for. Registering one subscription in a real broker spreads over three calls.
const nearCalls = 4

// nearFunctions returns the calls near the leaf: those of the standard library,
// which only does as it is asked, and nearCalls more. They end before a
// goroutine's root or a dispatch loop, which all kinds of work pass through.
func nearFunctions(stack profile.Stack) []string {
	var near []string
	root, left := entryFunction(stack), nearCalls
	for i, f := range stack {
		standard := isStandard(packageOf(f.Function))
		if i > 0 && (left == 0 || f.Function == root || dispatches(f.Function)) {
			break
		}
		if !standard || left < nearCalls {
			left--
		}
		if !strings.HasPrefix(f.Function, "runtime.") {
			near = append(near, f.Function)
		}
	}
	return near
}

// callersOf returns the near functions that two sites of one leak may share. A
// library routine that both happen to call ties nothing together.
func callersOf(stack profile.Stack) []string {
	near := nearFunctions(stack)
	if i := slices.IndexFunc(near, func(f string) bool { return !isStandard(packageOf(f)) }); i >= 0 {
		return near[i:]
	}
	if slices.ContainsFunc(stack, func(f *profile.Frame) bool { return !isStandard(packageOf(f.Function)) }) {
		return nil
	}
	return near
}

// position writes a call as "main.serve (main.go:12)".
func position(f *profile.Frame) string {
	if f.File == "" {
		return symbol.Short(f.Function)
	}
	return fmt.Sprintf("%s (%s:%d)", symbol.Short(f.Function), path.Base(f.File), f.Line)
}
