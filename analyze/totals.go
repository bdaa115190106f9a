package analyze

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/profile"
)

// The tables fit on one screen.
const (
	mostChanges = 20
	mostLargest = 5
)

func pointOf(s *profile.Snapshot) Point {
	p := Point{Time: s.Time, RSSBytes: s.Memory.RSSBytes, Goroutines: countGoroutines(s)}
	for _, basis := range []Basis{BasisProfile, BasisGraph} {
		if bytes, ok := heapBytes(s, basis); ok {
			p.HeapBytes, p.Basis = &bytes, basis
		}
	}
	if g := s.Graph; g != nil {
		p.Approximate, p.Coverage = new(g.Approximate), g.Coverage
		p.PauseMillis = float64(g.Pause.Microseconds()) / 1000
		p.TypedShare = float64(g.TypedBytes) / float64(max(g.ReachableBytes, 1))
	}
	if p.HeapBytes != nil {
		p.RSS = splitRSS(s.Memory, *p.HeapBytes)
	}
	return p
}

// splitRSS deals the resident set out to its uses. The runtime counts what it
// has mapped, touched or not, so each use gets at most what is left.
func splitRSS(m profile.Memory, liveBytes int64) *RSSParts {
	if m.RSSBytes == 0 || m.SysBytes == 0 && m.AnonOutsideHeapBytes == 0 {
		return nil
	}
	parts, left := &RSSParts{}, m.RSSBytes
	take := func(part *int64, bytes int64) {
		*part = max(0, min(bytes, left))
		left -= *part
	}
	if m.AnonRSSBytes > 0 {
		take(&parts.FileBytes, m.RSSBytes-m.AnonRSSBytes)
	}
	heapBytes, runtimeBytes := m.HeapSysBytes-m.HeapReleasedBytes, m.SysBytes-m.HeapSysBytes-m.StackBytes
	if m.AnonOutsideHeapBytes > 0 {
		heapBytes = left - m.AnonOutsideHeapBytes - m.StackBytes
	}
	if m.SysBytes == 0 {
		runtimeBytes = 0
	}
	take(&parts.LiveHeapBytes, min(liveBytes, heapBytes))
	take(&parts.StackBytes, m.StackBytes)
	take(&parts.IdleHeapBytes, heapBytes-parts.LiveHeapBytes)
	take(&parts.RuntimeBytes, runtimeBytes)
	parts.NativeBytes = left
	return parts
}

// A table has the first and last size of each name.
type table map[string][2]int64

// functionTable compares two profiles by allocating function.
func functionTable(before, after *profile.Heap) table {
	t := table{}
	for end, h := range []*profile.Heap{before, after} {
		for i := range h.Sites {
			if site := &h.Sites[i]; site.Bytes != 0 {
				t.add(leafFunction(site.Stack), end, site.Bytes)
			}
		}
	}
	return t
}

func holderTable(tree *holderTree) table {
	t := table{}
	for _, c := range tree.cells() {
		c.at = tree.aboveContainers(c.at)
		bytes := c.size
		t.add(c.at.String(), 0, bytes.first())
		t.add(c.at.String(), 1, bytes.last())
	}
	return t
}

func (t table) add(name string, end int, bytes int64) {
	row := t[name]
	row[end] += bytes
	t[name] = row
}

// top returns the names with the largest non-zero weight.
func (t table) top(most int, weight func(row [2]int64) int64) []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(t)), func(name string) bool { return weight(t[name]) <= 0 })
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(weight(t[b]), weight(t[a])), cmp.Compare(a, b)) })
	return names[:min(len(names), most)]
}

func (t table) changes() []Change {
	out := []Change{}
	for _, name := range t.top(mostChanges, func(row [2]int64) int64 { return max(row[1]-row[0], row[0]-row[1]) }) {
		out = append(out, Change{Name: name, BeforeBytes: t[name][0], AfterBytes: t[name][1]})
	}
	return out
}

func (t table) largest() []Usage {
	out := []Usage{}
	for _, name := range t.top(mostLargest, func(row [2]int64) int64 { return row[1] }) {
		out = append(out, Usage{Name: name, Bytes: t[name][1]})
	}
	return out
}
