package heapgraph

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// These keep a saved summary within a few megabytes.
const (
	maxHistogramRows = 2000
	maxTypePaths     = 3
	maxTypes         = 8000
)

// A nameID indexes typeNames.text.
type nameID uint32

const noName = ^nameID(0)

// typeNames merges the classes that share a name.
type typeNames struct {
	ofClass []nameID
	text    []string
}

func newTypeNames(classes []Class) *typeNames {
	names := &typeNames{ofClass: make([]nameID, len(classes))}
	ids := make(map[string]nameID, len(classes))
	for i, class := range classes {
		id, ok := ids[class.Name]
		if !ok {
			id = nameID(len(names.text))
			ids[class.Name], names.text = id, append(names.text, class.Name)
		}
		names.ofClass[i] = id
	}
	return names
}

// families returns, for each class, the first that differs from it only in size.
func families(classes []Class) []ClassID {
	family := make([]ClassID, len(classes))
	first := make(map[Class]ClassID, len(classes))
	for i, class := range classes {
		class.Bytes = 0
		if _, ok := first[class]; !ok {
			first[class] = ClassID(i)
		}
		family[i] = first[class]
	}
	return family
}

// addHistogram fills in the histogram and the totals. Without dominators, retained is nil.
func (c *census) addHistogram(out *snapshot.Graph, names *typeNames, retained []int64) {
	totals := make([]usage, len(names.text))
	var places pairTable[usage] // by name and node
	for i, key := range c.usage.keys {
		class, u := c.g.Classes[key.b], c.usage.values[i]
		if nodeID(key.a) == unreached || class.Space != SpaceHeap {
			continue
		}
		name := names.ofClass[key.b]
		totals[name].add(u)
		places.at(uint32(name), key.a).add(u)
		out.Objects += u.objects
		out.ReachableBytes += u.bytes
		if !class.Untyped {
			out.TypedBytes += u.bytes
		}
	}
	largest := make([][]int, len(totals)) // indexes into places, by name
	for i, key := range places.keys {
		best := largest[key.a]
		rank := len(best)
		for rank > 0 && places.values[best[rank-1]].bytes < places.values[i].bytes {
			rank--
		}
		if rank < maxTypePaths {
			largest[key.a] = slices.Insert(best[:min(len(best), maxTypePaths-1)], rank, i)
		}
	}
	for _, name := range largestTypes(totals, names) {
		total := totals[name]
		row := snapshot.TypeUsage{Type: names.text[name], Objects: total.objects, ShallowBytes: total.bytes}
		if retained != nil {
			row.RetainedBytes = max(retained[name], total.bytes)
		}
		for _, i := range largest[name] {
			u := places.values[i]
			row.Paths = append(row.Paths, snapshot.TypePath{Steps: c.path(nodeID(places.keys[i].b)), Objects: u.objects,
				ShallowBytes: u.bytes})
		}
		out.Histogram = append(out.Histogram, row)
	}
}

func (u *usage) add(more usage) {
	u.objects += more.objects
	u.bytes += more.bytes
}

func largestTypes(totals []usage, names *typeNames) []nameID {
	var order []nameID
	for name, total := range totals {
		if total.objects > 0 {
			order = append(order, nameID(name))
		}
	}
	slices.SortFunc(order, func(a, b nameID) int {
		return cmp.Or(cmp.Compare(totals[b].bytes, totals[a].bytes), cmp.Compare(names.text[a], names.text[b]))
	})
	return firstOf(order, maxHistogramRows)
}

// describeTypes looks up the types that holders mention and those of their
// fields, starting at the largest holders.
func describeTypes(roots []*snapshot.Holder, describe func(string) (snapshot.Type, bool)) map[string]snapshot.Type {
	holders := slices.Clone(roots)
	for i := 0; i < len(holders); i++ {
		holders = append(holders, holders[i].Children...)
	}
	slices.SortStableFunc(holders, func(a, b *snapshot.Holder) int {
		return cmp.Compare(b.Bytes+b.NativeBytes, a.Bytes+a.NativeBytes)
	})
	types := make(map[string]snapshot.Type)
	asked, expanded := map[string]bool{"": true}, map[string]bool{}
	add := func(name string) {
		if asked[name] || len(types) >= maxTypes {
			return
		}
		asked[name] = true
		if t, ok := describe(name); ok {
			types[name] = t
		}
	}
	for _, h := range holders {
		mentioned := []string{h.Type, h.Owner}
		if h.Shape != nil {
			mentioned = append(mentioned, h.Shape.Key, h.Shape.Element)
		}
		for _, name := range mentioned {
			if !expanded[name] {
				expanded[name] = true
				add(name)
				for _, field := range types[name].Fields {
					add(field.Type)
				}
			}
		}
	}
	return types
}
