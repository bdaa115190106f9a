package analyze

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/totals"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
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
		p := Point{Time: s.Time, Skipped: !w.Mixed && !judged, RSSBytes: s.Memory.RSSBytes, Goroutines: snapshot.CountGoroutines(s.Goroutines)}
		for _, basis := range []Basis{BasisProfile, BasisHistogram, BasisGraph} {
			if bytes, ok := window.HeapBytes(s, basis); ok {
				p.HeapBytes, p.Basis = &bytes, basis
			}
		}
		if g := s.Graph; g != nil {
			p.Approximate, p.Coverage = new(g.Approximate), g.Coverage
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

// tabulate lists what changed most, and what is largest.
func (j *judgement) tabulate(t table) {
	t.agreeWith(j.ranked)
	rows := make([]Change, 0, len(t))
	for name, row := range t {
		rows = append(rows, Change{Name: name, BeforeBytes: row[0], AfterBytes: row[1]})
	}
	heaviest := func(most int, weight func(Change) int64) []Change {
		top := lists.Top(rows, most, func(a, b Change) int { return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a.Name, b.Name)) })
		return lists.Filter(top, func(c Change) bool { return weight(c) > 0 })
	}
	j.Changes = append(j.Changes, heaviest(mostChanges, func(c Change) int64 { return max(c.AfterBytes-c.BeforeBytes, c.BeforeBytes-c.AfterBytes) })...)
	for _, c := range heaviest(mostLargest, func(c Change) int64 { return c.AfterBytes }) {
		j.Largest = append(j.Largest, Usage{Name: c.Name, Bytes: c.AfterBytes})
	}
}
