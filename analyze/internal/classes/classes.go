// Package classes finds what grows in a series of class histograms. They count
// every object, but do not say who holds it, nor whether it is still alive.
package classes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

const (
	// A JVM's own tables and compiled code's bookkeeping move by less than this.
	leastBytes = 256 << 10
	// A class that gains under a hundredth of what the heap gains is not what fills it.
	leastParts = 100
	mostNamed  = 5
)

type class struct {
	name           string
	objects, bytes trend.Series
}

// Find returns at most one candidate: without paths, it cannot tell two leaks apart, nor a leaked
// object from its strings and arrays. It also returns each class's first and last size.
func Find(w *window.Window) (found candidate.Found, sizes map[string][2]int64) {
	all, sizes := follow(w), map[string][2]int64{}
	for _, c := range all {
		sizes[c.name] = [2]int64{c.bytes.First(), c.bytes.Last()}
	}
	if w.Size() < 2 {
		return found, sizes
	}
	total := w.Judge(w.Heap, leastBytes)
	if !total.Rises() {
		found.Clear(total)
		return found, sizes
	}
	c := &candidate.Candidate{Bytes: w.Heap, HeapBytes: w.Heap, Course: total.Course, Indirect: true}
	c.Facts.Language = w.Language
	growing := slices.DeleteFunc(all, func(k *class) bool { return leastParts*k.bytes.Rise() < max(w.Heap.Rise(), 1) })
	// The program's own class says more than the arrays and strings that it holds.
	own := lists.Filter(growing, func(k *class) bool { return !names.IsJDKClass(k.name) })
	growing = slices.Concat(own, lists.Filter(growing, func(k *class) bool { return names.IsJDKClass(k.name) }))
	for _, k := range growing[:min(len(growing), mostNamed)] {
		c.Note("%s: %s instances, %s", k.name, kinds.Span(k.objects), units.Change(k.bytes.Rise()))
	}
	if len(growing) > 0 {
		c.Qualifier, c.Holds, c.Members = growing[0].name, []string{growing[0].name}, growing[0].objects
	}
	// A histogram with a pid is from jcmd, which collects garbage first. One without may be from
	// jmap, whose output does not show whether it did.
	if w.Target.PID == 0 && own == nil {
		c.Doubt("only the JDK's own classes grow, as they do with garbage, which jmap -histo counts without :live")
	}
	found.Candidates = []*candidate.Candidate{c}
	return found, sizes
}

// follow returns every class's curves, largest growth first.
func follow(w *window.Window) []*class {
	byName := map[string]*class{}
	for i, s := range w.Snapshots {
		for _, row := range s.Classes {
			k := memo.Get(byName, row.Type, func() *class { return &class{row.Type, w.Zeros(), w.Zeros()} })
			k.objects[i] += row.Objects
			k.bytes[i] += row.ShallowBytes
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *class) int {
		return cmp.Or(cmp.Compare(b.bytes.Rise(), a.bytes.Rise()), cmp.Compare(a.name, b.name))
	})
}
