package hprof

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

type labelID = heapgraph.LabelID

// Every label is followed by its twin, which is the same but Last.
const (
	lastTwin     labelID = 1
	elementLabel labelID = 2
	keyLabel     labelID = 4
)

const (
	threadLocalEntry = "java.lang.ThreadLocal$ThreadLocalMap$Entry"
	weakMapEntry     = "java.util.WeakHashMap$Entry"
	weakRoot         = "weak references"
)

type labelKey struct {
	steps   [2]snapshot.Step
	restart bool
}

type labels struct {
	all []heapgraph.Label
	ids map[labelKey]labelID
}

func newLabels() *labels {
	l := &labels{ids: map[labelKey]labelID{}}
	l.of()
	l.of(snapshot.Step{Kind: snapshot.StepElement})
	l.of(snapshot.Step{Kind: snapshot.StepKey})
	return l
}

// of returns the label with up to two steps.
func (l *labels) of(steps ...snapshot.Step) labelID { return l.intern(false, steps) }

// under returns a Last label whose targets count under a weak root.
func (l *labels) under(name string) labelID {
	return l.intern(true, []snapshot.Step{{Kind: snapshot.StepWeak, Name: name}}) | lastTwin
}

// global returns a label whose targets count under a static field, wherever the edge starts.
func (l *labels) global(c *class, name string) labelID {
	return l.intern(true, []snapshot.Step{{Kind: snapshot.StepGlobal, Name: c.short + "." + name}})
}

func (l *labels) intern(restart bool, steps []snapshot.Step) labelID {
	key := labelKey{restart: restart}
	copy(key.steps[:], steps)
	label, ok := l.ids[key]
	if !ok {
		label, steps = labelID(len(l.all)), slices.Clone(steps)
		l.ids[key] = label
		weak := len(steps) > 0 && steps[0].Kind == snapshot.StepWeak
		l.all = append(l.all, heapgraph.Label{Steps: steps, Restart: restart},
			heapgraph.Label{Steps: steps, Restart: restart, Last: true, Weak: weak})
	}
	return label
}

func (l *labels) field(owner, name string) labelID {
	return l.of(snapshot.Step{Kind: snapshot.StepField, Owner: owner, Name: name})
}

// containers are the classes whose fields, and whose nested classes' fields,
// have no steps. Each line starts with a package.
var containers = classSet(`
java.lang String AbstractStringBuilder ThreadLocal
java.io ByteArrayOutputStream
java.nio ByteBuffer DirectByteBuffer
java.util AbstractMap ArrayDeque ArrayList Arrays Collections EnumMap HashMap HashSet Hashtable IdentityHashMap
java.util ImmutableCollections LinkedHashMap LinkedList Optional PriorityQueue Properties TreeMap TreeSet Vector WeakHashMap
java.util.concurrent ArrayBlockingQueue ConcurrentHashMap ConcurrentLinkedDeque ConcurrentLinkedQueue ConcurrentSkipListMap
java.util.concurrent ConcurrentSkipListSet CopyOnWriteArrayList CopyOnWriteArraySet DelayQueue LinkedBlockingDeque
java.util.concurrent LinkedBlockingQueue LinkedTransferQueue PriorityBlockingQueue
java.util.concurrent ScheduledThreadPoolExecutor$DelayedWorkQueue ForkJoinPool$WorkQueue
java.util TaskQueue
java.util.concurrent.atomic AtomicReference AtomicReferenceArray
kotlin.collections ArrayDeque
kotlin.collections.builders ListBuilder
kotlinx.coroutines.channels ArrayChannel BufferedChannel ChannelSegment
kotlinx.coroutines.flow SharedFlowImpl
kotlinx.coroutines.internal ConcurrentLinkedListNode LockFreeTaskQueue LockFreeTaskQueueCore
`)

func classSet(table string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(strings.TrimSpace(table)) {
		names := strings.Fields(line)
		for _, name := range names[1:] {
			set[names[0]+"."+name] = true
		}
	}
	return set
}

func isContainer(name string) bool {
	outer, _, _ := strings.Cut(name, "$")
	return containers[outer] || containers[name]
}

// ofField returns the label of one of c's references.
func (l *labels) ofField(c *class, f field) labelID {
	named := func() labelID { return l.field(f.owner.short, f.name) }
	switch captured, isCapture := captureName(f.name); {
	case f.owner.name == "java.lang.ref.Reference" && f.name == "referent":
		return l.under(referenceKind(c))
	case f.owner.name == threadLocalEntry:
		return elementLabel | lastTwin
	case isContainer(f.owner.name):
		if label, ok := containerLabel(f); ok {
			return label
		}
	case f.owner.library && c.extends("java.lang.ref.Reference") && slices.Contains([]string{"next", "prev", "discovered", "list", "queue"}, f.name):
		return named() | lastTwin
	case f.name == "this$0" && packageOf(f.owner.name) == "java.util.concurrent.locks":
		return named() | lastTwin
	case f.owner.name == jobSupport && (f.name == "_state" || f.name == "_parentHandle"):
		// A scope lists all its coroutines. What they wait for says more about why they stay.
		return named() | lastTwin
	case isCapture && c.role == snapshot.RoleFunc:
		return l.of(snapshot.Step{Kind: snapshot.StepCapture, Owner: c.short, Name: captured})
	}
	return named()
}

func referenceKind(c *class) string {
	switch {
	case c.extends("java.lang.ref.SoftReference"):
		return "soft references"
	case c.extends("java.lang.ref.FinalReference"):
		return "finalizers"
	default:
		return weakRoot
	}
}

// containerLabel labels a container's field, unless it leads out of the container.
func containerLabel(f field) (labelID, bool) {
	nested := strings.Contains(f.owner.name, "$")
	switch f.name {
	case "key", "k", "k0":
		return keyLabel, true
	case "value", "val", "v", "v0", "item", "element", "e0", "e1":
		if nested {
			return elementLabel, true
		}
	case "_channel", "this$0": // the way back from a segment, a view or an iterator
		return heapgraph.Inside | lastTwin, true
	case "comparator", "mutex", "waiter", "leader", "owner", "pool", "source", "supplier",
		"onUndeliveredElement", "onBufferOverflow", "closeHandler", "_closeCause":
		return 0, false
	}
	return heapgraph.Inside, true
}

// ofElements returns the label of an array's elements. A container's buckets
// are still its insides.
func ofElements(array *class) labelID {
	if name := strings.TrimSuffix(array.name, "[]"); strings.Contains(name, "$") && isContainer(name) && !containers[name] {
		return heapgraph.Inside
	}
	return elementLabel
}
