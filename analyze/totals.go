package analyze

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/lists"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/totals"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// The tables fit on one screen.
const (
	mostChanges = 20
	mostLargest = 5
)

func targetOf(w *window.Window) Target {
	t := w.Target
	return Target{Program: t.Program, Version: t.Version, Runtime: t.Runtime, PID: t.PID, AgeSeconds: int64(w.Age().Seconds())}
}

// pointsOf returns each snapshot's totals.
func pointsOf(w *window.Window) []Point {
	var points []Point
	var splitter totals.Splitter
	for i, s := range w.All {
		_, judged := slices.BinarySearch(w.Indexes, i)
		p := Point{Time: s.Time, Skipped: !w.Mixed && !judged, RSSBytes: s.Memory.RSSBytes, Goroutines: window.Goroutines(s)}
		for _, basis := range []Basis{BasisProfile, BasisHistogram, BasisGraph} {
			if bytes, ok := window.HeapBytes(s, basis); ok {
				p.HeapBytes, p.Basis = &bytes, basis
			}
		}
		if g := s.Graph; g != nil {
			p.Approximate, p.Coverage = new(g.Approximate), g.Coverage
			p.PauseMillis = float64(g.Pause.Microseconds()) / 1000
			p.TypedShare = float64(g.TypedBytes) / float64(max(g.ReachableBytes, 1))
		}
		splitting := &splitter
		if !judged {
			splitting = &totals.Splitter{} // it may be of another run
		}
		if parts, ok := splitting.Split(s); ok && p.HeapBytes != nil && p.RSSBytes > 0 {
			p.RSS = new(RSSParts(parts))
		}
		points = append(points, p)
	}
	return points
}

// A table has the first and last size of each name.
type table map[string][2]int64

// functionTable compares the first and last profile by allocating function.
func functionTable(w *window.Window) table {
	t := table{}
	for end, s := range []*snapshot.Snapshot{w.Snapshots[0], w.Last()} {
		for i := range s.Heap.Sites {
			// A delta profile starts from nothing.
			if site := &s.Heap.Sites[i]; site.Bytes != 0 && (end == 1 || !w.Delta()) {
				function := names.Leaf(site.Stack).Function
				row := t[function]
				row[end] += site.Bytes
				t[function] = row
			}
		}
	}
	return t
}

// agreeWith gives each suspect's holder the suspect's own size, so that a report has one
// size for it. The holders that are counted in a suspect give up those bytes.
func (t table) agreeWith(suspects []*ranked) {
	add := func(name string, first, last int64) { t[name] = [2]int64{t[name][0] + first, t[name][1] + last} }
	suspects = lists.Filter(suspects, func(s *ranked) bool { return len(s.of.Parts) > 0 })
	for _, s := range suspects {
		for _, part := range s.of.Parts {
			add(part.Holder, -part.Bytes.First(), -part.Bytes.Last())
		}
	}
	for _, s := range suspects {
		// The same field of other objects, where it does not grow.
		add(s.Holder+" (elsewhere)", t[s.Holder][0], t[s.Holder][1])
		delete(t, s.Holder)
	}
	for _, s := range suspects {
		add(s.Holder, s.of.Bytes.First(), s.of.Bytes.Last())
	}
}

// top returns the names with the largest non-zero weight.
func (t table) top(most int, weight func(row [2]int64) int64) []string {
	var names []string
	heavier := func(a, b string) int { return cmp.Or(cmp.Compare(weight(t[b]), weight(t[a])), cmp.Compare(a, b)) }
	least := int64(1)
	for name, row := range t {
		if weight(row) < least {
			continue
		}
		at, _ := slices.BinarySearchFunc(names, name, heavier)
		if names = slices.Insert(names, at, name); len(names) > most {
			names = names[:most]
			least = weight(t[names[most-1]])
		}
	}
	return names
}

// tabulate lists what changed most, and what is largest.
func (j *judgement) tabulate(t table) {
	t.agreeWith(j.ranked)
	for _, name := range t.top(mostChanges, func(row [2]int64) int64 { return max(row[1]-row[0], row[0]-row[1]) }) {
		j.Changes = append(j.Changes, Change{Name: name, BeforeBytes: t[name][0], AfterBytes: t[name][1]})
	}
	for _, name := range t.top(mostLargest, func(row [2]int64) int64 { return row[1] }) {
		j.Largest = append(j.Largest, Usage{Name: name, Bytes: t[name][1]})
	}
}
