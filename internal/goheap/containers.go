package goheap

import (
	"reflect"
	"strings"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/profile"
)

// containers lays out the standard library's containers, whose insides have no
// steps. It is filled by init because its functions refer back to it.
var containers map[string]func(*walker, place, *gobin.Type)

func init() {
	containers = map[string]func(*walker, place, *gobin.Type){
		"bytes.Buffer":        (*walker).layBuffer,
		"container/list.List": (*walker).layList,
		"reflect.Value":       (*walker).layReflectValue,
		"sync.Map":            (*walker).laySyncMap,
		"sync.eface":          (*walker).layPoolMember,
		"sync.Pool":           (*walker).layPool,
	}
	for _, pkg := range []string{"sync/atomic", "internal/runtime/atomic", "runtime/internal/atomic"} {
		containers[pkg+".Pointer"] = (*walker).layAtomicPointer
	}
	for _, name := range []string{
		"strings.Builder", "sync/atomic.Value", "container/list.Element", "container/ring.Ring",
		"sync.readOnly", "sync.entry", "sync.poolLocal", "sync.poolLocalInternal", "sync.poolChain", "sync.poolChainElt", "sync.poolDequeue",
	} {
		containers[name] = (*walker).layMembers
	}
	for _, pkg := range []string{"internal/sync", "internal/concurrent"} {
		containers[pkg+".HashTrieMap"] = (*walker).layMembers
		containers[pkg+".entry"] = (*walker).layMembers
		containers[pkg+".indirect"] = (*walker).layTrieBranch
	}
}

// memberSteps gives the steps of the fields in which containers keep their members.
func memberSteps(field string) []profile.Step {
	switch field {
	case "key", "keys":
		return []profile.Step{{Kind: profile.StepKey}}
	case "value", "Value", "elem", "elems":
		return []profile.Step{{Kind: profile.StepElement}}
	default:
		return nil
	}
}

func (w *walker) layMembers(p place, t *gobin.Type) {
	for _, f := range t.Fields() {
		w.layType(w.inside(p, f.Offset, memberSteps(f.Name)...), f.Type)
	}
}

func (w *walker) layBuffer(p place, t *gobin.Type) {
	if f, ok := t.Field("buf"); ok && f.Offset == 0 {
		w.laySlice(p, f.Type.Elem(), gaugeBuffer)
	}
}

func (w *walker) layList(p place, t *gobin.Type) {
	w.layMembers(p, t)
	if f, ok := t.Field("len"); ok {
		p.measure(gauge{kind: gaugeList, lengthOffset: f.Offset, form: w.anyForm(profile.ShapeList)})
	}
}

func (w *walker) layReflectValue(p place, _ *gobin.Type) {
	p.put(slot{})
	w.inside(p, wordSize).put(slot{kind: slotReflect})
}

// layAtomicPointer finds T in the first field, a [0]*T.
func (w *walker) layAtomicPointer(p place, t *gobin.Type) {
	var elem *gobin.Type
	if fields := t.Fields(); len(fields) > 0 && fields[0].Type.Kind == reflect.Array && fields[0].Type.Elem() != nil {
		elem = fields[0].Type.Elem().Elem()
	}
	w.layPointer(p, elem)
}

// laySyncMap measures the two maps of Go 1.22 and 1.23 as one. A trie is
// measured at its root.
func (w *walker) laySyncMap(p place, t *gobin.Type) {
	w.layMembers(p, t)
	read, _ := t.Field("read")
	if dirty, ok := t.Field("dirty"); ok {
		w.inside(p, read.Offset).measure(gauge{kind: gaugeSyncMap, lengthOffset: dirty.Offset - read.Offset, form: w.anyForm(profile.ShapeMap)})
	}
}

func (w *walker) layTrieBranch(p place, t *gobin.Type) {
	children, ok := t.Field("children")
	parent, hasParent := t.Field("parent")
	if !ok || !hasParent {
		w.layMembers(p, t)
		return
	}
	w.layType(w.inside(p, parent.Offset), parent.Type)
	w.layArray(w.inside(p, children.Offset), children.Type, w.layType)
	entry := w.sibling(t, "entry")
	key, _ := entry.Field("key")
	value, _ := entry.Field("value")
	overflow, _ := entry.Field("overflow")
	p.measure(gauge{
		kind: gaugeTrie, form: w.form(profile.ShapeMap, key.Type, value.Type),
		trie: &trieLayout{parent: parent.Offset, children: children.Offset, fanout: children.Type.Size / wordSize, overflow: overflow.Offset},
	})
}

// sibling returns another generic type of t's package with the same arguments.
func (w *walker) sibling(t *gobin.Type, name string) *gobin.Type {
	_, arguments, _ := strings.Cut(t.Name, "[")
	return w.binary.Lookup(t.Package, name+"["+arguments)
}

func (w *walker) layPool(p place, t *gobin.Type) {
	for _, f := range t.Fields() {
		if f.Type.Kind == reflect.UnsafePointer { // its length follows
			w.inside(p, f.Offset).put(slot{kind: slotString, target: w.poolLocals})
		} else {
			w.layType(w.inside(p, f.Offset), f.Type)
		}
	}
}

func (w *walker) layPoolMember(p place, _ *gobin.Type) {
	p.put(slot{})
	w.inside(p, wordSize).put(slot{kind: slotAny})
}

// className hides the types that a sync.Map is made of.
func (w *walker) className(t *gobin.Type) string {
	if t.Package == "internal/sync" && strings.HasSuffix(t.Name, "[interface {},interface {}]") {
		return "sync.Map"
	}
	return w.mention(t)
}

// specialPointer knows the pointers whose declared type is not the whole truth.
func (w *walker) specialPointer(p place, elem *gobin.Type) (slot, bool) {
	switch qualified(elem) {
	case "internal/sync.node", "internal/concurrent.node":
		return slot{kind: slotTrie, target: w.viewOf(w.sibling(elem, "entry")), other: w.viewOf(w.sibling(elem, "indirect"))}, true
	case "time.Timer", "time.Ticker":
		if t := w.binary.Lookup("runtime", "timeTimer"); t != nil {
			return slot{kind: slotPointer, target: w.viewOf(t), extent: t.Size}, true
		}
	case "container/ring.Ring":
		if p.view.typ != elem {
			p.measure(gauge{kind: gaugeRing, form: w.anyForm(profile.ShapeList)})
		}
	}
	return slot{}, false
}

// channelOf returns the view of a runtime.hchan.
func (w *walker) channelOf(elem *gobin.Type) *view {
	if elem == nil || elem.IsShape() {
		return w.untyped
	}
	return w.memo(viewKey{role: "channel", typ: elem}, func() view {
		l, name := &w.layout.channel, "chan "+elem.Name
		w.roles[name] = profile.RoleChannel
		return view{name: name, collection: reflect.Chan, size: l.size, trusted: true, hasPointers: true, fill: func(v *view) {
			v.slots = make([]*slot, l.size/wordSize)
			p := place{view: v}
			buffer := w.newView(*w.arrayOf(elem))
			buffer.name, buffer.trusted = name, true
			w.inside(p, l.buffer.offset).put(slot{kind: slotPointer, target: buffer})
			for _, queue := range []member{l.senders, l.receivers} {
				w.layPointer(w.inside(p, queue.offset), w.binary.Lookup("runtime", "sudog"))
			}
			p.measure(gauge{kind: gaugeChannel, form: w.form(profile.ShapeChannel, nil, elem)})
		}}
	})
}

// closureOf returns the view of the closures of the function at entry, or nil.
func (w *walker) closureOf(entry uint64) *view {
	v, ok := w.closures[entry]
	if ok || !w.binary.Image.Contains(entry) {
		return v
	}
	if f := w.binary.FuncAt(entry); f.Valid() && f.Start == entry {
		name := symbol.Short(f.Name())
		w.describeFunc(name, f.Name())
		v = w.newView(view{
			name: name, size: wordSize, trusted: true, closure: true, hasPointers: true,
			rest: w.labels.extend(0, profile.Step{Kind: profile.StepCapture, Owner: name}),
			fill: func(v *view) { w.layCaptures(v, f) },
		})
	}
	w.closures[entry] = v
	return v
}

func (w *walker) layCaptures(v *view, f gobin.Func) {
	const maxBytes = 1 << 16 // larger variables are captured by reference
	captures := w.captures(f)
	if n := len(captures) - 1; n >= 0 {
		v.slots = make([]*slot, min(captures[n].Offset+captures[n].Type.Size, maxBytes)/wordSize)
	}
	for _, c := range captures {
		if c.Offset+c.Type.Size <= maxBytes {
			w.layType(w.inside(place{view: v}, c.Offset, profile.Step{Kind: profile.StepCapture, Owner: v.name, Name: c.Name}), c.Type)
		}
	}
}

// captures takes types from the closure's own struct where there is one, and
// names from DWARF.
func (w *walker) captures(f gobin.Func) []gobin.Field {
	named := w.debug.Captures(f.Start)
	method, isMethod := gobin.ParseMethod(f.Name())
	t := w.binary.ClosureType(f.Start)
	if t == nil || len(t.Fields()) == 0 {
		if isMethod && method.Value && method.Pointer {
			return []gobin.Field{{Name: "receiver", Offset: wordSize, Type: gobin.PointerTo(w.receiver(method))}}
		}
		return named
	}
	var fields []gobin.Field
	for _, field := range t.Fields()[1:] {
		field.Name = strippedName(field.Type.Kind)
		for _, n := range named {
			if n.Offset == field.Offset && n.Name != "" {
				field.Name = n.Name
			}
		}
		if isMethod && method.Value {
			field.Name = "receiver"
		}
		fields = append(fields, field)
	}
	return fields
}

// receiver returns a method's receiver type. If the binary does not describe
// it, the result has only a name, and is as small as a type with a pointer can be.
func (w *walker) receiver(m gobin.Method) *gobin.Type {
	key := gobin.Method{Package: m.Package, Receiver: m.Receiver}
	t := w.receivers[key]
	if t == nil {
		if t = w.debug.Struct(m.Package, m.Receiver); t == nil {
			t = gobin.NewStruct(m.Package, symbol.Short(m.Package+"."+m.Receiver), wordSize, nil)
			w.viewsByKey[viewKey{role: "value", typ: t}] = w.newView(view{typ: t, vague: true, rest: w.unknownLabel})
		}
		w.receivers[key] = t
	}
	return t
}
