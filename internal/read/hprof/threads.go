package hprof

import (
	"maps"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

type javaThread struct {
	address       id
	serial, trace uint32
	stack         snapshot.Stack
	// lostFrames were left off the leaf end of a deep stack.
	lostFrames int64
	// function is what the thread runs. The thread's name is the application's
	// data, and is not read.
	function string
}

type trace struct {
	frames []id // leaf first
	lost   int64
}

func (t *javaThread) step() snapshot.Step {
	return snapshot.Step{Kind: snapshot.StepGoroutine, Name: shortFunction(t.function)}
}

func (t *javaThread) isMain() bool { return strings.HasSuffix(t.function, ".main") }

func shortFunction(function string) string {
	class := packageOf(function)
	return shortName(class) + function[len(class):]
}

func (d *dump) resolveThreads() {
	frames, stacks := map[id]*snapshot.Frame{}, map[uint32]snapshot.Stack{}
	for _, t := range d.threads {
		if _, ok := stacks[t.trace]; !ok {
			for _, name := range d.traces[t.trace].frames {
				if f := d.frames[name]; frames[name] == nil {
					frames[name] = &snapshot.Frame{
						Function: javaName(d.strings[d.serials[f.class]]) + "." + d.strings[f.method],
						File:     d.strings[f.file], Line: int(max(f.line, 0)),
					}
				}
				stacks[t.trace] = append(stacks[t.trace], frames[name])
			}
		}
		t.stack, t.lostFrames = withoutCarriage(stacks[t.trace]), d.traces[t.trace].lost
		t.function = entry(t.stack)
	}
}

// withoutCarriage cuts a virtual thread's stack down to the application's outermost call. The
// calls outside it only run the thread's one task, and are the same for all.
func withoutCarriage(stack snapshot.Stack) snapshot.Stack {
	if !slices.ContainsFunc(stack, func(f *snapshot.Frame) bool { return f.Function == "java.lang.VirtualThread.run" }) {
		return stack
	}
	for i, f := range slices.Backward(stack) {
		if !isLibrary(f.Function) && !strings.Contains(f.Function, "$$Lambda") {
			return stack[:i+1]
		}
	}
	return stack
}

// entry returns the outermost call that is more than a way to start a thread.
func entry(stack snapshot.Stack) string {
	for _, f := range slices.Backward(stack) {
		if class := packageOf(f.Function); class != "java.lang.Thread" && !strings.Contains(class, "$$Lambda") && !strings.HasPrefix(class, "java.lang.invoke.") {
			return f.Function
		}
	}
	return "java.lang.Thread.run"
}

func (d *dump) mainClass() string {
	if i := slices.IndexFunc(d.threads, (*javaThread).isMain); i >= 0 {
		return packageOf(d.threads[i].function)
	}
	return ""
}

// threadGroups counts the threads that share a stack.
func (d *dump) threadGroups() []snapshot.GoroutineGroup {
	var groups []snapshot.GoroutineGroup
	groupOf := map[stackkey.Key]int{}
	for _, t := range d.threads {
		if len(t.stack) == 0 {
			continue
		}
		key := stackkey.Of(t.stack)
		if _, ok := groupOf[key]; !ok {
			groupOf[key], groups = len(groups), append(groups, snapshot.GoroutineGroup{Stack: t.stack})
		}
		groups[groupOf[key]].Count++
	}
	for _, function := range slices.Sorted(maps.Keys(d.unlistedThreads)) {
		groups = append(groups, snapshot.GoroutineGroup{Stack: snapshot.Stack{{Function: function}}, Count: d.unlistedThreads[function]})
	}
	return groups
}
