package analyze

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/profile"
)

// Analyze judges the snapshots, which may come in any order. It does not
// change them.
func Analyze(snapshots []*profile.Snapshot, _ Options) *Result {
	ordered := slices.Clone(snapshots)
	slices.SortStableFunc(ordered, func(a, b *profile.Snapshot) int { return cmp.Compare(a.Time.Unix(), b.Time.Unix()) })
	r := &Result{Schema: Schema, Verdict: Inconclusive, Suspects: []Suspect{}, Changes: []Change{}, Largest: []Usage{}, Notes: []Note{}}
	for _, s := range ordered {
		p := Point{Time: s.Time, RSSBytes: s.Memory.RSSBytes}
		if s.Heap != nil {
			p.HeapBytes, p.Basis = new(s.Heap.InUseBytes()), BasisProfile
		}
		r.Snapshots = append(r.Snapshots, p)
		r.Notes = append(r.Notes, s.Notes...)
	}
	return r
}
