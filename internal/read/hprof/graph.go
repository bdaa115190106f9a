package hprof

import (
	"context"
	"encoding/binary"
	"iter"
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A mark is one fact about an object.
type mark uint8

const (
	// rooted objects (threads, classes, loaders, a library's constants) belong
	// under their own roots, so references to them are Last.
	rooted mark = 1 << iota
	referenced
	inside   // it is part of a container
	measured // a container has counted its members
	isHandle
	ownsNative
	implies
)

type impliedEdge struct {
	to    objectID
	label labelID
}

// A builder turns a dump into a graph.
type builder struct {
	*dump
	g      *heapgraph.Graph
	index  addressIndex
	labels *labels
	marks  []mark
	// native has the off-heap bytes of the objects marked ownsNative.
	native map[objectID]int64
	forms  map[heapgraph.Form]heapgraph.FormID
	// implied are the edges that no field stores, of the objects marked implies.
	implied map[objectID][]impliedEdge
	// weakEntry is the class of a WeakHashMap's entries, or nil.
	weakEntry *class
	// stackChunk is the class whose instances are followed by a virtual thread's frames, or nil.
	stackChunk *class
	options    Options
}

func (d *dump) graph(ctx context.Context, o Options) (*builder, error) {
	if err := d.resolveClasses(); err != nil {
		return nil, err
	}
	index, err := newAddressIndex(&d.addresses)
	if err != nil {
		return nil, err
	}
	b := &builder{
		dump: d, g: &heapgraph.Graph{}, index: index, labels: newLabels(), marks: make([]mark, d.addresses.n),
		native: map[objectID]int64{}, forms: map[heapgraph.Form]heapgraph.FormID{}, implied: map[objectID][]impliedEdge{},
		weakEntry: d.classNamed(weakMapEntry), stackChunk: d.classNamed("jdk.internal.vm.StackChunk"), options: o,
	}
	for _, step := range []func(){
		b.addClasses, b.findPermanentClasses, b.addRoots, b.linkThreadLocals, b.linkClassValues, b.addCoroutineChannels,
		b.findNativeMemory, b.readCounters, b.addObjects, b.addCollections, b.addStreams, b.addOrphans, b.addSurvivors,
	} {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		step()
	}
	b.g.Labels = b.labels.all
	return b, nil
}

func (b *builder) class(o objectID) *class { return b.classes[*b.classOf.at(int(o))] }
func (b *builder) body(o objectID) []byte  { return b.bodies.at(*b.positions.at(int(o))) }

// instances yields the instances of the classes that match.
func (b *builder) instances(match func(*class) bool) iter.Seq[objectID] {
	matches, first := make([]bool, len(b.classes)), objectID(b.addresses.n)
	for _, c := range b.classes {
		if matches[c.id] = c.form == instanceForm && c.bodyBytes >= 0 && match(c); matches[c.id] {
			first = min(first, c.example)
		}
	}
	return func(yield func(objectID) bool) {
		for start := int(first) / pageLength * pageLength; start < b.addresses.n && int(first) < b.addresses.n; start += pageLength {
			for i, class := range b.classOf.pages[start/pageLength][:min(pageLength, b.addresses.n-start)] {
				if matches[class] && !yield(objectID(start+i)) {
					return
				}
			}
		}
	}
}

// instancesWith yields the instances of each class of which pick returns some fields, with those.
func (b *builder) instancesWith(pick func(*class) []field) iter.Seq2[objectID, []field] {
	picked := make([][]field, len(b.classes))
	instances := b.instances(func(c *class) bool {
		picked[c.id] = pick(c)
		return len(picked[c.id]) > 0
	})
	return func(yield func(objectID, []field) bool) {
		instances(func(o objectID) bool { return yield(o, picked[b.class(o).id]) })
	}
}

// extending matches a class and its subclasses.
func extending(name string) func(*class) bool {
	return func(c *class) bool { return c.extends(name) }
}

func (b *builder) ref(body []byte, f field) objectID {
	return b.index.find(decodeID(body[f.offset:], b.idBytes))
}

func number(body []byte, f field) int64 {
	if f.typ == typeLong {
		return int64(binary.BigEndian.Uint64(body[f.offset:]))
	}
	return int64(int32(binary.BigEndian.Uint32(body[f.offset:])))
}

// refNamed returns what a field of o refers to, or none.
func (b *builder) refNamed(o objectID, name string) objectID {
	if o != none {
		for _, f := range b.class(o).refs {
			if f.name == name {
				return b.ref(b.body(o), f)
			}
		}
	}
	return none
}

// numberNamed returns an int or long field that a library declares, or zero.
func (b *builder) numberNamed(o objectID, name string) int64 {
	if o != none {
		for _, f := range b.class(o).fields {
			if f.name == name && f.owner.library && (f.typ == typeInt || f.typ == typeLong) {
				return number(b.body(o), f)
			}
		}
	}
	return 0
}

func (b *builder) addClasses() {
	types := make(map[string]snapshot.Type, len(b.classes))
	for _, c := range b.classes {
		class := heapgraph.Class{Name: c.short, Record: c.form == instanceForm, Untyped: c.bodyBytes > 0 && c.fields == nil}
		if c.form == nativeForm {
			class.Space = heapgraph.SpaceNative
		}
		b.g.Classes = append(b.g.Classes, class)
		t := snapshot.Type{Role: c.role, Package: packageOf(c.name)}
		for _, f := range c.fields {
			// A dump has no declared types, so the fields of one instance stand for those of all.
			described := snapshot.Field{Name: f.name, Type: primitives[f.typ].name}
			if f.typ == typeObject {
				f.label = b.labels.ofField(c, f)
				c.refs = append(c.refs, f)
				if to := b.ref(b.body(c.example), f); to != none {
					described.Type = b.class(to).short
				}
			}
			t.Fields = append(t.Fields, described)
		}
		if known, taken := types[c.short]; !taken || len(known.Fields) == 0 {
			types[c.short] = t
		}
	}
	b.g.Describe = func(name string) (snapshot.Type, bool) {
		t, ok := types[name]
		return t, ok
	}
}

// addObjects fills in every object and its edges. The objects that stand for
// native memory and for the bootstrap loader come after the dump's own.
func (b *builder) addObjects() {
	g, n := b.g, b.addresses.n
	total, edges := n+len(b.native), b.countEdges()
	loader := b.classNamed("java.lang.ClassLoader")
	if loader != nil {
		total++
	}
	g.Class, g.Size, g.FirstEdge = make([]classID, total), make([]uint32, total), make([]uint32, total+1)
	g.EdgeTo, g.EdgeLabel = make([]objectID, 0, edges), make([]labelID, 0, edges)
	g.HugeSize = map[objectID]int64{}
	classLabel := b.labels.field("lang.Object", "<class>") | lastTwin
	arrayLabels := make([]labelID, len(b.classes))
	for _, c := range b.classes {
		arrayLabels[c.id] = ofElements(c)
	}
	nextNative := objectID(n)
	for o := range objectID(n) {
		c := b.class(o)
		g.Class[o], g.FirstEdge[o] = c.id, uint32(len(g.EdgeTo))
		b.setSize(o, b.addContents(o, c, arrayLabels[c.id]))
		if c.record != nil && !c.permanent {
			b.addEdge(c.address, classLabel)
		}
		if b.marks[o]&implies != 0 {
			for _, e := range b.implied[o] {
				b.link(e.to, e.label)
			}
		}
		if b.marks[o]&ownsNative != 0 {
			g.Class[nextNative] = nativeClass
			b.setSize(nextNative, b.native[o])
			g.EdgeTo, g.EdgeLabel = append(g.EdgeTo, nextNative), append(g.EdgeLabel, heapgraph.Inside)
			nextNative++
		}
	}
	// The bootstrap loader is no Java object, but Eclipse MAT counts it as one.
	if loader != nil {
		o := objectID(total - 1)
		g.Class[o] = loader.id
		b.setSize(o, b.instanceBytes(loader))
		g.Roots = append(g.Roots, heapgraph.Root{Object: o, Label: b.runtimeLabel("class loaders"), Rank: rankVirtualMachine})
	}
	for o := n; o <= total; o++ {
		g.FirstEdge[o] = uint32(len(g.EdgeTo))
	}
}

// countEdges returns about how many edges there are, so that they are not copied.
func (b *builder) countEdges() int {
	count := b.elements.n + len(b.native) + 16*len(b.classes)
	for _, edges := range b.implied {
		count += len(edges)
	}
	for o := range objectID(b.addresses.n) {
		c := b.class(o)
		if c.record != nil && !c.permanent {
			count++
		}
		if len(c.refs) > 0 {
			body := b.body(o)
			for i := range c.refs {
				if decodeID(body[c.refs[i].offset:], b.idBytes) != 0 {
					count++
				}
			}
		}
	}
	return count
}

// addContents adds the edges of an object's fields or elements, and returns its size.
func (b *builder) addContents(o objectID, c *class, arrayLabel labelID) int64 {
	refBytes, _, arrayHeader := b.layout()
	position := *b.positions.at(int(o))
	switch c.form {
	case instanceForm:
		body := b.bodies.at(position)
		// The map drops an entry whose key is gone when it is next used.
		stale := c == b.weakEntry && b.refNamed(o, "referent") == none
		for i := range c.refs {
			label := c.refs[i].label
			if stale && label == elementLabel {
				label = b.labels.under(weakRoot)
			}
			b.addEdge(decodeID(body[c.refs[i].offset:], b.idBytes), label)
		}
		if c == b.stackChunk {
			return c.heapBytes + 8*max(b.numberNamed(o, "size"), 0)
		}
		return c.heapBytes
	case objectArrayForm:
		for i := range int(*b.elements.at(int(position) + 1)) {
			b.addEdge(*b.elements.at(int(position) + 2 + i), arrayLabel)
		}
		return align(arrayHeader + refBytes*b.arrayLength(o))
	case classObjectForm:
		b.addClassEdges(b.classes[position])
		return align(declaredBytes(b.classes[position].record.statics, refBytes))
	default:
		return align(arrayHeader + int64(position)*int64(c.element.bytes(0)))
	}
}

func (b *builder) arrayLength(o objectID) int64 {
	switch {
	case o == none:
		return 0
	case b.class(o).form == objectArrayForm:
		return int64(*b.elements.at(int(*b.positions.at(int(o)))))
	case b.class(o).form == primitiveArrayForm:
		return int64(*b.positions.at(int(o)))
	default:
		return 0
	}
}

// elementsOf returns what an array of objects refers to.
func (b *builder) elementsOf(array objectID) (elements []objectID) {
	if array == none || b.class(array).form != objectArrayForm {
		return nil
	}
	position := int(*b.positions.at(int(array)))
	for i := range int(*b.elements.at(position + 1)) {
		elements = append(elements, b.index.find(*b.elements.at(position + 2 + i)))
	}
	return elements
}

func (b *builder) addClassEdges(c *class) {
	other := b.labels.field("lang.Class", "<runtime>")
	b.addEdge(c.record.super, other|lastTwin)
	b.addEdge(c.record.loader, b.labels.field("lang.Class", "classLoader"))
	for _, address := range c.record.others {
		b.addEdge(address, other|lastTwin)
	}
	for _, f := range c.record.statics {
		if name := b.strings[f.name]; isPseudoField(name) {
			b.addEdge(f.value, other|lastTwin)
		} else if !c.permanent && f.value != 0 {
			b.addEdge(f.value, b.labels.field(c.short, name))
		}
	}
}

// isPseudoField recognises what the JVM lists among statics, such as "<resolved_references>".
func isPseudoField(name string) bool { return strings.HasPrefix(name, "<") }

func (b *builder) setSize(o objectID, bytes int64) {
	b.g.Size[o] = uint32(min(bytes, heapgraph.Huge))
	if bytes >= heapgraph.Huge {
		b.g.HugeSize[o] = bytes
	}
}

func (b *builder) addEdge(address id, label labelID) {
	if to := b.index.find(address); to != none {
		b.resolved++
		b.link(to, label)
	} else if address != 0 {
		b.dangling++
	}
}

func (b *builder) imply(from, to objectID, label labelID) {
	if from != none && to != none {
		b.marks[from] |= implies
		b.implied[from] = append(b.implied[from], impliedEdge{to, label})
	}
}

func (b *builder) link(to objectID, label labelID) {
	if b.marks[to]&rooted != 0 {
		label |= lastTwin
	}
	b.marks[to] |= referenced
	if label == heapgraph.Inside {
		b.marks[to] |= inside
	}
	b.g.EdgeTo, b.g.EdgeLabel = append(b.g.EdgeTo, to), append(b.g.EdgeLabel, label)
}
