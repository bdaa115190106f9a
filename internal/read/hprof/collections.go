package hprof

import (
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A gauge says how to measure a library's container. Members are counted where
// no field is named, which holds for every version of the library.
type gauge struct {
	kind snapshot.ShapeKind
	// length and capacity name numbers; the capacity may also be that of an array.
	length, capacity, array string
}

const (
	// unlimited is the capacity of Channel.UNLIMITED and of a new LinkedBlockingQueue().
	unlimited = math.MaxInt32

	subscription = "java.util.concurrent.SubmissionPublisher$BufferedSubscription"
	// unlimitedBuffer is what a SubmissionPublisher rounds that capacity down to.
	unlimitedBuffer = 1 << 30
)

var gauges = map[string]gauge{
	"java.io.ByteArrayOutputStream":   {kind: snapshot.ShapeBytes, length: "count", array: "buf"},
	"java.lang.AbstractStringBuilder": {kind: snapshot.ShapeBytes, length: "count", array: "value"},

	"java.util.ArrayList":                       {kind: snapshot.ShapeSlice, length: "size", array: "elementData"},
	"java.util.Vector":                          {kind: snapshot.ShapeSlice, length: "elementCount", array: "elementData"},
	"java.util.Arrays$ArrayList":                {kind: snapshot.ShapeSlice},
	"java.util.ImmutableCollections$ListN":      {kind: snapshot.ShapeSlice},
	"java.util.concurrent.CopyOnWriteArrayList": {kind: snapshot.ShapeSlice},
	"kotlin.collections.builders.ListBuilder":   {kind: snapshot.ShapeSlice},
	"java.util.LinkedList":                      {kind: snapshot.ShapeList},

	"java.lang.ThreadLocal$ThreadLocalMap":       {kind: snapshot.ShapeMap},
	"java.util.EnumMap":                          {kind: snapshot.ShapeMap},
	"java.util.HashMap":                          {kind: snapshot.ShapeMap, array: "table"},
	"java.util.Hashtable":                        {kind: snapshot.ShapeMap, array: "table"},
	"java.util.IdentityHashMap":                  {kind: snapshot.ShapeMap, length: "size"},
	"java.util.TreeMap":                          {kind: snapshot.ShapeMap},
	"java.util.WeakHashMap":                      {kind: snapshot.ShapeMap},
	"java.util.concurrent.ConcurrentHashMap":     {kind: snapshot.ShapeMap, array: "table"},
	"java.util.concurrent.ConcurrentSkipListMap": {kind: snapshot.ShapeMap},

	"java.util.ArrayDeque":                        {kind: snapshot.ShapeQueue},
	"java.util.PriorityQueue":                     {kind: snapshot.ShapeQueue},
	"java.util.TaskQueue":                         {kind: snapshot.ShapeQueue},
	"java.util.concurrent.ArrayBlockingQueue":     {kind: snapshot.ShapeQueue, array: "items"},
	"java.util.concurrent.ConcurrentLinkedDeque":  {kind: snapshot.ShapeQueue},
	"java.util.concurrent.ConcurrentLinkedQueue":  {kind: snapshot.ShapeQueue},
	"java.util.concurrent.ForkJoinPool$WorkQueue": {kind: snapshot.ShapeQueue},
	"java.util.concurrent.LinkedBlockingDeque":    {kind: snapshot.ShapeQueue, capacity: "capacity"},
	"java.util.concurrent.LinkedBlockingQueue":    {kind: snapshot.ShapeQueue, capacity: "capacity"},
	"java.util.concurrent.LinkedTransferQueue":    {kind: snapshot.ShapeQueue},
	"java.util.concurrent.PriorityBlockingQueue":  {kind: snapshot.ShapeQueue},

	"java.util.concurrent.ScheduledThreadPoolExecutor$DelayedWorkQueue": {kind: snapshot.ShapeQueue},

	"kotlin.collections.ArrayDeque":                 {kind: snapshot.ShapeQueue},
	bufferedChannel:                                 {kind: snapshot.ShapeQueue, capacity: "capacity"},
	"kotlinx.coroutines.channels.ArrayChannel":      {kind: snapshot.ShapeQueue, length: "size", capacity: "capacity"},
	"kotlinx.coroutines.flow.SharedFlowImpl":        {kind: snapshot.ShapeQueue, length: "bufferSize", capacity: "bufferCapacity"},
	"kotlinx.coroutines.internal.LockFreeTaskQueue": {kind: snapshot.ShapeQueue},
}

// placeholders fill the slots of sets and channels without being members.
var placeholders = map[string]bool{"java.lang.Object": true, "java.lang.Boolean": true, "kotlinx.coroutines.internal.Symbol": true}

// A vote counts members, and finds the class of most of them by the Boyer-Moore
// majority vote.
type vote struct {
	count, lead int64
	class       *class
}

func (v *vote) add(c *class, placeholder bool) {
	v.count++
	switch {
	case placeholder:
	case v.lead == 0 || c == v.class:
		v.class = c
		v.lead++
	default:
		v.lead--
	}
}

func (v *vote) name() string {
	if v.class == nil {
		return ""
	}
	return v.class.short
}

type collector struct {
	*builder
	gauges      []gauge // by class
	placeholder []bool  // by class
	stack       []objectID
}

func (b *builder) addCollections() {
	c := &collector{builder: b, gauges: make([]gauge, len(b.classes)), placeholder: make([]bool, len(b.classes))}
	for _, class := range b.classes {
		c.placeholder[class.id] = placeholders[class.name]
		for _, up := range class.lineage {
			if g, ok := gauges[up.name]; ok && class.form == instanceForm {
				c.gauges[class.id] = g
				break
			}
		}
	}
	c.measureSubscriptions()
	c.measureLinkedQueues()
	c.measureLimitedArrays()
	for o := range objectID(b.addresses.n) {
		switch class := b.g.Class[o]; {
		case c.gauges[class].kind != "":
			c.measure(o, c.gauges[class])
		case b.classes[class].form == objectArrayForm && b.marks[o]&(inside|measured) == 0 && b.arrayLength(o) > 0:
			c.measure(o, gauge{kind: snapshot.ShapeSlice})
		}
	}
}

// measureSubscriptions makes a queue of each subscriber's buffer. The
// subscription itself is a link in its publisher's list of listeners.
func (c *collector) measureSubscriptions() {
	for o := range c.instances(extending(subscription)) {
		if buffer := c.refNamed(o, "array"); buffer != none && c.marks[buffer]&measured == 0 {
			c.marks[buffer] |= measured
			_, items := c.members(buffer)
			capacity := c.numberNamed(o, "maxCapacity")
			form := heapgraph.Form{Kind: snapshot.ShapeQueue, Element: items.name(), Unlimited: capacity >= unlimitedBuffer}
			c.addCollection(buffer, form, items.count, capacity)
		}
	}
}

// measureLinkedQueues finds the queues that programs write for themselves: a chain
// that is linked one way, whose owner keeps its tail, can only be added to at one
// end and taken from at the other.
func (c *collector) measureLinkedQueues() {
	isTail := func(f field) bool { return !f.owner.library && says(f.name, []string{"tail"}) }
	leadsBack := func(f field) bool { return says(f.name, []string{"prev", "previous", "before"}) }
	tails, oneWay := make([]int, len(c.classes)), make([]bool, len(c.classes))
	for _, class := range c.classes {
		tails[class.id], oneWay[class.id] = slices.IndexFunc(class.refs, isTail), !slices.ContainsFunc(class.refs, leadsBack)
	}
	for o := range c.instances(func(class *class) bool { return tails[class.id] >= 0 }) {
		owner := c.class(o)
		tail := c.ref(c.body(o), owner.refs[tails[owner.id]])
		if tail == none || !oneWay[c.class(tail).id] {
			continue
		}
		for _, f := range owner.refs {
			head := c.ref(c.body(o), f)
			// What has not been flushed waits for its writer, and not for a reader.
			if head == none || head == tail || c.class(head) != c.class(tail) || says(f.name, uncommittedWords) {
				continue
			}
			var length int64
			for link := head; link != none && c.marks[link]&measured == 0; link = c.refNamed(link, "next") {
				c.marks[link] |= measured
				length++
			}
			if length > 1 {
				c.addCollection(head, heapgraph.Form{Kind: snapshot.ShapeQueue, Element: c.class(head).short}, length, 0)
			}
		}
	}
}

// measureLimitedArrays finds the arrays whose owner has fields for a size and a maximum
// size, as a pool of objects does. The array is enlarged up to that limit, and no further.
func (c *collector) measureLimitedArrays() {
	sizeAndLimit := func(class *class) []field {
		has := func(names ...string) int {
			return slices.IndexFunc(class.fields, func(f field) bool { return f.typ == typeInt && slices.Contains(names, f.name) })
		}
		if size, limit := has("size"), has("maxCapacity", "maxSize"); !class.library && size >= 0 && limit >= 0 {
			return []field{class.fields[size], class.fields[limit]}
		}
		return nil
	}
	for o, fields := range c.instancesWith(sizeAndLimit) {
		body := c.body(o)
		size, limit := number(body, fields[0]), number(body, fields[1])
		for _, f := range c.class(o).refs {
			array := c.ref(body, f)
			if array == none || c.class(array).form != objectArrayForm || c.marks[array]&measured != 0 {
				continue
			}
			if _, members := c.members(array); members.count == size && c.arrayLength(array) <= limit {
				c.marks[array] |= measured
				c.addCollection(array, heapgraph.Form{Kind: snapshot.ShapeSlice, Element: members.name(), Limited: true}, size, limit)
			}
		}
	}
}

func (c *collector) measure(o objectID, g gauge) {
	keys, elements := c.members(o)
	length, capacity := max(keys.count, elements.count), int64(0)
	switch {
	case g.length != "":
		length = c.numberNamed(o, g.length)
	case g.capacity != "" && c.class(o).role == snapshot.RoleChannel:
		length = c.backlog(o)
	}
	if g.capacity != "" {
		capacity = c.numberNamed(o, g.capacity)
	} else if g.array != "" {
		capacity = c.arrayLength(c.refNamed(o, g.array))
	}
	form := heapgraph.Form{Kind: g.kind, Key: keys.name(), Element: elements.name(), Unlimited: g.capacity != "" && capacity == unlimited}
	if g.kind == snapshot.ShapeMap && capacity > 0 {
		form.SlotBytes, _, _ = c.layout()
	}
	c.addCollection(o, form, length, capacity)
}

// members walks a container's insides, each of which is walked once in all.
func (c *collector) members(container objectID) (keys, elements vote) {
	g := c.g
	for c.stack = append(c.stack, container); len(c.stack) > 0; {
		o := c.stack[len(c.stack)-1]
		c.stack = c.stack[:len(c.stack)-1]
		for e := g.FirstEdge[o]; e < g.FirstEdge[o+1]; e++ {
			to := g.EdgeTo[e]
			switch class := g.Class[to]; g.EdgeLabel[e] {
			case keyLabel, keyLabel | lastTwin:
				keys.add(c.classes[class], c.placeholder[class])
			case elementLabel, elementLabel | lastTwin:
				elements.add(c.classes[class], c.placeholder[class])
			case heapgraph.Inside:
				if class != nativeClass && c.gauges[class].kind == "" && c.marks[to]&measured == 0 {
					c.marks[to] |= measured
					c.stack = append(c.stack, to)
				}
			}
		}
	}
	return keys, elements
}

func (b *builder) addCollection(o objectID, form heapgraph.Form, length, capacity int64) {
	formID, ok := b.forms[form]
	if !ok {
		formID = heapgraph.FormID(len(b.g.Forms))
		b.forms[form], b.g.Forms = formID, append(b.g.Forms, form)
	}
	b.g.Collections = append(b.g.Collections, heapgraph.Collection{
		In: o, Form: formID, Length: min(max(length, 0), maxNativeBytes), Capacity: min(max(capacity, 0), maxNativeBytes),
	})
}
