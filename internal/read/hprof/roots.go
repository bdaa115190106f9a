package hprof

import (
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Roots are ranked so that a path goes through the application's own fields. A
// consumer that waits in take() has the queue in a local, but does not own it.
// A local's rank rises with its frame's height, since outer frames live longer.
const (
	rankOwnStatic      = 0
	rankMainOwnObject  = 1
	rankOwnObject      = rankMainOwnObject + maxFrames + 1
	rankLibraryStatic  = rankOwnObject + maxFrames + 1
	rankOwnFrame       = rankLibraryStatic + 1
	rankLibraryThread  = rankOwnFrame + maxFrames + 1
	rankLibraryFrame   = rankLibraryThread + 1
	rankVirtualMachine = rankLibraryFrame + maxFrames + 1
)

// findPermanentClasses decides whose static fields are globals: those of a class
// whose loader is the JDK's, or the only one of its kind. Where a kind has
// several, the loaders may be the leak, and their classes count under whatever
// holds them.
func (b *builder) findPermanentClasses() {
	loaders := map[*class]map[objectID]bool{}
	for _, c := range b.classes {
		if loader := b.loaderOf(c); loader != none {
			kind := b.class(loader)
			if loaders[kind] == nil {
				loaders[kind] = map[objectID]bool{}
			}
			loaders[kind][loader] = true
		}
	}
	for _, c := range b.classes {
		if c.record == nil {
			continue
		}
		self, loader := b.index.find(c.address), b.loaderOf(c)
		c.permanent = loader == none || len(loaders[b.class(loader)]) == 1 && !strings.HasSuffix(b.class(loader).name, ".DelegatingClassLoader")
		if !c.permanent {
			b.imply(loader, self, b.labels.field("lang.ClassLoader", "<classes>"))
			continue
		}
		b.marks[self] |= rooted
		if loader != none {
			b.marks[loader] |= rooted
			b.addRoot(loader, b.runtimeLabel("class loaders"), rankVirtualMachine)
		}
		if loader == none && strings.HasSuffix(c.name, "[]") {
			b.addArrayClass(c, self)
			continue
		}
		b.addRoot(self, b.runtimeLabel("classes"), rankVirtualMachine)
		b.addStatics(c)
	}
}

// addArrayClass keeps one of the JDK's array classes alive only if it has arrays,
// as Eclipse MAT does. An array of objects gets an edge to its class. Primitive
// arrays are too many for that, so their class gets a root.
func (b *builder) addArrayClass(c *class, self objectID) {
	c.permanent = false
	for t := typeBoolean; t <= typeLong; t++ {
		if b.hasArrays[t] && c.name == b.classes[primitiveArrayClass(t)].name {
			b.addRoot(self, b.runtimeLabel("classes"), rankVirtualMachine)
		}
	}
}

func (b *builder) loaderOf(c *class) objectID {
	if c.record == nil {
		return none
	}
	return b.index.find(c.record.loader)
}

func (b *builder) addStatics(c *class) {
	rank := uint32(rankOwnStatic)
	if c.library {
		rank = rankLibraryStatic
	}
	for _, f := range c.record.statics {
		o, name := b.index.find(f.value), b.strings[f.name]
		if o == none || isPseudoField(name) {
			continue
		}
		if c.library && b.class(o).library {
			b.marks[o] |= rooted
		}
		b.addRoot(o, b.labels.of(snapshot.Step{Kind: snapshot.StepGlobal, Name: c.short + "." + name}), rank)
	}
}

func (b *builder) runtimeLabel(name string) labelID {
	return b.labels.of(snapshot.Step{Kind: snapshot.StepRuntime, Name: name})
}

func (b *builder) addRoot(o objectID, label labelID, rank uint32) {
	if o != none {
		b.marks[o] |= referenced
		b.g.Roots = append(b.g.Roots, heapgraph.Root{Object: o, Label: label, Rank: rank})
	}
}

func (b *builder) addRoots() {
	b.resolveThreads()
	bySerial := make(map[uint32]*javaThread, len(b.threads))
	for _, t := range b.threads {
		bySerial[t.serial] = t
		if o := b.index.find(t.address); o != none {
			b.marks[o] |= rooted
			b.addRoot(o, b.labels.of(t.step()), b.threadRank(o))
		}
	}
	b.addVirtualThreads()
	for _, r := range b.roots {
		o := b.index.find(r.address)
		switch t := bySerial[r.thread]; {
		case o == none:
		case r.tag == tagRootJNIGlobal:
			b.addRoot(o, b.runtimeLabel("JNI references"), rankVirtualMachine+1)
		case r.tag == tagRootClass:
			b.addRoot(o, b.runtimeLabel("classes"), rankVirtualMachine)
		case t == nil || r.tag == tagRootMonitor || r.tag == tagRootUnknown:
			b.addRoot(o, b.runtimeLabel("virtual machine"), rankVirtualMachine+2)
		default:
			b.addLocal(o, t, r.depth)
		}
	}
}

// addVirtualThreads makes threads of those that a dump before JDK 22 does not list.
// It has no stack for them either, so they go by the class of their task.
func (b *builder) addVirtualThreads() {
	const unstarted, terminated = 0, 99 // VirtualThread's own constants
	b.unlistedThreads = map[string]int64{}
	for o := range b.instances(extending("java.lang.VirtualThread")) {
		if state := b.numberNamed(o, "state"); b.marks[o]&rooted != 0 || state == unstarted || state == terminated {
			continue
		}
		task := b.refNamed(b.refNamed(b.refNamed(o, "cont"), "target"), "val$task")
		if task == none {
			task = o
		}
		b.marks[o] |= rooted
		b.unlistedThreads[b.class(task).name+".run"]++
		b.addRoot(o, b.labels.of(snapshot.Step{Kind: snapshot.StepGoroutine, Name: b.class(task).short + ".run"}), rankOwnObject)
	}
}

// threadRank puts a thread early if it was made to run the application's code.
func (b *builder) threadRank(o objectID) uint32 {
	// Since JDK 19 the task lies one object further.
	for _, task := range []objectID{o, b.refNamed(o, "target"), b.refNamed(b.refNamed(o, "holder"), "task")} {
		if task != none && !b.class(task).library {
			return rankOwnObject
		}
	}
	return rankLibraryThread
}

func (b *builder) addLocal(o objectID, t *javaThread, depth uint32) {
	step, height, ownFrame := snapshot.Step{Kind: snapshot.StepLocal}, uint32(maxFrames), false
	if i := int64(depth) - t.lostFrames; i >= 0 && i < int64(len(t.stack)) {
		function := t.stack[i].Function
		step.Owner, height, ownFrame = shortFunction(function), uint32(int64(len(t.stack))-i), !isLibrary(function)
	}
	rank := uint32(rankLibraryFrame)
	switch own := !b.class(o).library; {
	case own && t.isMain():
		rank = rankMainOwnObject
	case own:
		rank = rankOwnObject
	case ownFrame:
		rank = rankOwnFrame
	}
	label := b.labels.of(t.step(), step)
	if b.marks[o]&rooted != 0 {
		label |= lastTwin
	}
	b.addRoot(o, label, rank+height)
}

// linkThreadLocals puts each thread's value under its ThreadLocal, whose field
// says more than the thread's own table does.
func (b *builder) linkThreadLocals() {
	// A reloaded class's static field is no root: it is the value that keeps the
	// class, and so the ThreadLocal. The field still gives the name.
	reloaded := map[objectID]labelID{}
	for _, c := range b.classes {
		if c.record == nil || c.permanent {
			continue
		}
		for _, f := range c.record.statics {
			if o := b.index.find(f.value); o != none && b.class(o).role == snapshot.RolePerThread {
				reloaded[o] = b.labels.global(c, b.strings[f.name])
			}
		}
	}
	for entry := range b.instances(extending(threadLocalEntry)) {
		key := b.refNamed(entry, "referent")
		b.imply(key, b.refNamed(entry, "value"), elementLabel)
		if label, ok := reloaded[key]; ok {
			b.imply(entry, key, label)
		}
	}
}

// linkClassValues puts each class's value under its ClassValue. The JVM keeps it in
// a field of the class object, which a dump leaves out.
func (b *builder) linkClassValues() {
	for entry := range b.instances(extending("java.lang.ClassValue$Entry")) {
		b.imply(b.refNamed(b.refNamed(entry, "referent"), "classValue"), b.refNamed(entry, "value"), elementLabel)
	}
}

// addOrphans roots the objects that nothing refers to, if the dump is cut
// short. Roots are written last, so theirs may have been lost.
func (b *builder) addOrphans() {
	if !b.cut {
		return
	}
	label := b.runtimeLabel("cut off") | lastTwin
	for o, m := range b.marks {
		if m&referenced == 0 {
			b.addRoot(objectID(o), label, rankVirtualMachine)
		}
	}
}
