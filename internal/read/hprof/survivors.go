package hprof

import "strings"

// unseenRoot names what the JVM holds where a dump does not show it: in the fields of
// class objects, in its own tables and, before JDK 22, on the stacks of virtual threads.
const unseenRoot = "references that the dump leaves out"

// addSurvivors gives a root to the objects that survived the dump's collection, and
// that no path in the dump leads to. Something holds them.
func (b *builder) addSurvivors() {
	if b.cut || !b.wasCollected() {
		return
	}
	g := b.g
	reached := make([]bool, len(g.Class))
	var stack []objectID
	reach := func(start objectID) {
		reached[start] = true
		for stack = append(stack, start); len(stack) > 0; {
			o := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			for _, to := range g.EdgeTo[g.FirstEdge[o]:g.FirstEdge[o+1]] {
				if !reached[to] {
					reached[to], stack = true, append(stack, to)
				}
			}
		}
	}
	for _, root := range g.Roots {
		reach(root.Object)
	}
	label := b.runtimeLabel(unseenRoot) | lastTwin
	// What nothing refers to comes first. The rest then lies on cycles, or behind them.
	for _, skip := range []mark{referenced, 0} {
		for o := range objectID(b.addresses.n) {
			if !reached[o] && b.marks[o]&skip == 0 && !isFiller(b.class(o)) {
				b.addRoot(o, label, rankVirtualMachine)
				reach(o)
			}
		}
	}
}

// isFiller reports whether an object that nothing reaches may be what a collector
// writes over a hole that it does not close, or is a class that was never used.
func isFiller(c *class) bool {
	return c.name == "int[]" || c.name == "java.lang.Object" || c.form == classObjectForm ||
		strings.HasPrefix(c.name, "jdk.internal.vm.Filler")
}

// wasCollected reports whether the dump has no garbage. A file does not say so, but
// any running program drops builders and iterators all the time. Dumps from before
// JDK 15 are taken as Eclipse MAT takes them.
func (b *builder) wasCollected() bool {
	if b.options.Collected {
		return true
	}
	if b.padsClasses || b.classNamed("java.lang.StringBuilder") == nil {
		return false
	}
	for o := range b.instances(isShortLived) {
		if b.marks[o]&referenced == 0 {
			return false
		}
	}
	return true
}

func isShortLived(c *class) bool {
	return c.name == "java.lang.StringBuilder" || c.library && (strings.HasSuffix(c.name, "Itr") || strings.HasSuffix(c.name, "Iterator"))
}
