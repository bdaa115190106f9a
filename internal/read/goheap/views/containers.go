package views

import (
	"reflect"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/layout"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// containers has the functions that lay out the standard library's containers,
// whose internal fields are left out of paths. It is filled by init because its
// functions refer back to it.
var containers map[string]func(*Catalog, place, *gobin.Type)

func init() {
	containers = map[string]func(*Catalog, place, *gobin.Type){
		"bytes.Buffer":           (*Catalog).layBuffer,
		"container/list.List":    (*Catalog).layList,
		"reflect.Value":          (*Catalog).layReflectValue,
		"sync.Map":               (*Catalog).laySyncMap,
		"sync.eface":             (*Catalog).layPoolMember,
		"sync.poolLocalInternal": (*Catalog).layPoolCache,
		"sync.poolDequeue":       (*Catalog).layPoolRing,
		"sync.Pool":              (*Catalog).layPool,
	}
	for _, pkg := range []string{"sync/atomic", "internal/runtime/atomic", "runtime/internal/atomic"} {
		containers[pkg+".Pointer"] = (*Catalog).layAtomicPointer
	}
	for _, name := range []string{
		"strings.Builder", "sync/atomic.Value", "container/list.Element", "container/ring.Ring",
		"sync.readOnly", "sync.entry", "sync.poolLocal", "sync.poolChain", "sync.poolChainElt",
	} {
		containers[name] = (*Catalog).layMembers
	}
	for _, pkg := range []string{"internal/sync", "internal/concurrent"} {
		containers[pkg+".HashTrieMap"] = (*Catalog).layMembers
		containers[pkg+".entry"] = (*Catalog).layMembers
		containers[pkg+".indirect"] = (*Catalog).layTrieBranch
	}
}

// memberSteps gives the steps of the fields in which containers keep their members.
func memberSteps(field string) []snapshot.Step {
	switch field {
	case "key", "keys":
		return []snapshot.Step{{Kind: snapshot.StepKey}}
	case "value", "Value", "elem", "elems":
		return []snapshot.Step{{Kind: snapshot.StepElement}}
	default:
		return nil
	}
}

func (c *Catalog) layMembers(p place, t *gobin.Type) {
	for _, f := range t.Fields() {
		c.layType(c.inside(p, f.Offset, memberSteps(f.Name)...), f.Type)
	}
}

func (c *Catalog) layBuffer(p place, t *gobin.Type) {
	if f, ok := t.Field("buf"); ok && f.Offset == 0 {
		c.laySlice(p, f.Type.Elem(), GaugeBuffer)
	}
}

func (c *Catalog) layList(p place, t *gobin.Type) {
	c.layMembers(p, t)
	if f, ok := t.Field("len"); ok {
		p.measure(Gauge{Kind: GaugeList, LengthOffset: f.Offset, Form: c.anyForm(snapshot.ShapeList)})
	}
}

func (c *Catalog) layReflectValue(p place, _ *gobin.Type) {
	p.put(Slot{})
	c.inside(p, mem.WordSize).put(Slot{Kind: SlotReflect})
}

// layAtomicPointer finds T in the first field, a [0]*T.
func (c *Catalog) layAtomicPointer(p place, t *gobin.Type) {
	var elem *gobin.Type
	if fields := t.Fields(); len(fields) > 0 && fields[0].Type.Kind == reflect.Array && fields[0].Type.Elem() != nil {
		elem = fields[0].Type.Elem().Elem()
	}
	c.layPointer(p, elem)
}

// laySyncMap measures the two maps of Go 1.22 and 1.23 as one. A trie is
// measured at its root.
func (c *Catalog) laySyncMap(p place, t *gobin.Type) {
	c.layMembers(p, t)
	read, _ := t.Field("read")
	if dirty, ok := t.Field("dirty"); ok {
		c.inside(p, read.Offset).measure(Gauge{Kind: GaugeSyncMap, LengthOffset: dirty.Offset - read.Offset,
			Form: c.anyForm(snapshot.ShapeMap)})
	}
}

func (c *Catalog) layTrieBranch(p place, t *gobin.Type) {
	children, ok := t.Field("children")
	parent, hasParent := t.Field("parent")
	if !ok || !hasParent {
		c.layMembers(p, t)
		return
	}
	c.layType(c.inside(p, parent.Offset), parent.Type)
	c.layArray(c.inside(p, children.Offset), children.Type, c.layType)
	entry := c.sibling(t, "entry")
	key, _ := entry.Field("key")
	value, _ := entry.Field("value")
	overflow, _ := entry.Field("overflow")
	p.measure(Gauge{
		Kind: GaugeTrie, Form: c.Form(snapshot.ShapeMap, key.Type, value.Type),
		Trie: &TrieLayout{Parent: parent.Offset, Children: children.Offset, Fanout: children.Type.Size / mem.WordSize,
			Overflow: overflow.Offset},
	})
}

// sibling returns another generic type of t's package with the same arguments.
func (c *Catalog) sibling(t *gobin.Type, name string) *gobin.Type {
	_, arguments, _ := strings.Cut(t.Name, "[")
	return c.Binary.Lookup(t.Package, name+"["+arguments)
}

func (c *Catalog) layPool(p place, t *gobin.Type) {
	for _, f := range t.Fields() {
		if f.Type.Kind == reflect.UnsafePointer { // its length follows
			c.inside(p, f.Offset).put(Slot{Kind: SlotString, Target: c.PoolLocals})
		} else {
			c.layType(c.inside(p, f.Offset), f.Type)
		}
	}
	local, _ := t.Field("local")
	if victim, ok := t.Field("victim"); ok {
		c.inside(p, local.Offset).measure(Gauge{Kind: GaugePool, LengthOffset: victim.Offset - local.Offset,
			Form: c.anyForm(snapshot.ShapePool)})
	}
}

// layPoolCache lays out what a pool keeps for one core: a member, and rings of more.
func (c *Catalog) layPoolCache(p place, t *gobin.Type) {
	c.layMembers(p, t)
	if f, ok := t.Field("private"); ok {
		c.layPoolMember(c.inside(p, f.Offset), f.Type)
	}
}

// layPoolRing adds no gauge: the ring is measured with its pool.
func (c *Catalog) layPoolRing(p place, t *gobin.Type) {
	if f, ok := t.Field("vals"); ok {
		c.inside(p, f.Offset).put(Slot{Kind: SlotSlice, Target: c.ArrayOf(f.Type.Elem())})
	}
}

// layPoolMember leaves a member that is also in use to its user.
func (c *Catalog) layPoolMember(p place, _ *gobin.Type) {
	p.put(Slot{})
	member := c.inside(p, mem.WordSize, snapshot.Step{Kind: snapshot.StepElement})
	member.label |= TakenLast
	member.put(Slot{Kind: SlotAny})
}

// className hides the types that a sync.Map is made of.
func (c *Catalog) className(t *gobin.Type) string {
	if t.Package == "internal/sync" && strings.HasSuffix(t.Name, "[interface {},interface {}]") {
		return "sync.Map"
	}
	return c.mention(t)
}

// specialPointer handles the pointers whose target is larger than its declared
// type: a sync.Map's nodes, and timers. It also adds the gauge for a pointer to
// a ring.
func (c *Catalog) specialPointer(p place, elem *gobin.Type) (Slot, bool) {
	switch qualified(elem) {
	case "internal/sync.node", "internal/concurrent.node":
		return Slot{Kind: SlotTrie, Target: c.ViewOf(c.sibling(elem, "entry")), other: c.ViewOf(c.sibling(elem, "indirect"))}, true
	case "time.Timer", "time.Ticker":
		if t := c.Binary.Lookup("runtime", "timeTimer"); t != nil {
			return Slot{Kind: SlotPointer, Target: c.ViewOf(t), Extent: t.Size}, true
		}
	case "container/ring.Ring":
		if p.view.Type != elem {
			p.measure(Gauge{Kind: GaugeRing, Form: c.anyForm(snapshot.ShapeList)})
		}
	}
	return Slot{}, false
}

// ChannelOf returns the view of a runtime.hchan.
func (c *Catalog) ChannelOf(elem *gobin.Type) *View {
	if elem == nil || elem.IsShape() {
		return c.Untyped
	}
	return c.memo(viewKey{role: "channel", typ: elem}, func() View {
		l, name := &c.layout.Channel, "chan "+elem.Name
		c.roles[name] = snapshot.RoleChannel
		return View{Name: name, Collection: reflect.Chan, Size: l.Size, Trusted: true, HasPointers: true, Fill: func(v *View) {
			v.Slots = make([]*Slot, l.Size/mem.WordSize)
			p := place{view: v}
			buffer := c.newView(*c.ArrayOf(elem))
			buffer.Name, buffer.Trusted = name, true
			c.inside(p, l.Buffer.Offset).put(Slot{Kind: SlotPointer, Target: buffer})
			for _, queue := range []layout.Member{l.Senders, l.Receivers} {
				c.layPointer(c.inside(p, queue.Offset), c.Binary.Lookup("runtime", "sudog"))
			}
			p.measure(Gauge{Kind: GaugeChannel, Form: c.Form(snapshot.ShapeChannel, nil, elem)})
		}}
	})
}
