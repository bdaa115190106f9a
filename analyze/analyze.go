package analyze

import (
	"slices"
	"sync"

	"github.com/leakhunt/leakhunt/profile"
)

// Analyze judges the snapshots. It orders them by time if all have one, and
// does not change them.
func Analyze(snapshots []*profile.Snapshot, options Options) *Result {
	r := &Result{
		Schema: Schema, Verdict: Inconclusive,
		Snapshots: []Point{}, Suspects: []Suspect{}, Changes: []Change{}, Largest: []Usage{}, Notes: []Note{},
	}
	all := inOrder(snapshots)
	if len(all) == 0 {
		r.Summary = "no snapshot was taken"
		r.note("few-snapshots", "There is nothing to judge. Capture again while the process runs.")
		return r
	}
	for _, s := range all {
		r.Snapshots = append(r.Snapshots, pointOf(s))
		r.addNotes(s.Notes)
	}

	keys := newStackKeys()
	run, usable, notes := chooseRun(all, keys)
	r.addNotes(notes)
	w := newWindow(all, run)
	w.arguments = options.TargetArguments
	r.Target = Target{Program: w.target.Program, Runtime: w.target.Runtime, PID: w.target.PID}
	r.LimitBytes, _ = limitOf(w)
	if !usable {
		r.Summary = "the snapshots come from different processes"
		r.compareEnds(all)
		return r
	}
	for i := range r.Snapshots {
		_, judged := slices.BinarySearch(w.indexes, i)
		r.Snapshots[i].Skipped = !judged
	}

	findings, sizes, floorBytes := examine(w, keys)
	for _, f := range findings {
		if f.kind != GoroutineLeak && f.nativeBytes == 0 && !f.filling && w.offsets(w.heap, f.bytes) {
			f.doubt()
		}
		if w.size() > 1 && isTruncated(w.snapshots[0]) {
			f.atMost = Low
			f.note("the first snapshot is cut short, so this may have been there already")
		}
	}
	if native := findNative(w, findings); native != nil {
		findings = append(findings, native)
	}
	slices.SortFunc(findings, byGrowth)
	applyGauges(w, findings)
	r.Suspects, r.Changes, r.Largest = suspects(w, findings, options), sizes.changes(), sizes.largest()
	r.conclude(w, floorBytes)
	return r
}

// examine returns what grows on the heap and among goroutines, the sizes to
// tabulate, and the smallest growth that would have shown.
func examine(w *window, keys *stackKeys) (findings []*finding, sizes table, floorBytes int64) {
	if w.basis == BasisGraph {
		tree := newHolderTree(w)
		return findHolders(tree), holderTable(tree), leastGraphBytes(w)
	}
	crowds := findCrowds(w)
	for _, c := range crowds {
		c.nameProfileKind()
	}
	var groups []*siteGroup
	if w.basis == BasisProfile {
		before := w.snapshots[0].Heap
		if w.delta() {
			before = &profile.Heap{}
		}
		var tabulating sync.WaitGroup
		tabulating.Go(func() { sizes = functionTable(before, w.last().Heap) })
		groups, floorBytes = findSites(w, keys), newSampler(w).floorBytes()
		tabulating.Wait()
	}
	findings = joinCrowds(mergeCrowds(crowds), groups)
	borrowHolders(w, findings)
	return findings, sizes, floorBytes
}

// compareEnds tabulates the first and last snapshot without judging them.
func (r *Result) compareEnds(all []*profile.Snapshot) {
	ends := []*profile.Snapshot{all[0], all[len(all)-1]}
	var sizes table
	switch w := newWindow(ends, run{0, 2}); {
	case w.size() < 2:
	case w.basis == BasisGraph:
		sizes = holderTable(newHolderTree(w))
	case w.basis == BasisProfile:
		sizes = functionTable(ends[0].Heap, ends[1].Heap)
	}
	r.Changes, r.Largest = sizes.changes(), sizes.largest()
}

// A note that recurs with changing figures is shown this many times at most.
const mostNotesOfACode = 2

// addNotes keeps the latest notes of each code.
func (r *Result) addNotes(notes []Note) {
	for _, n := range notes {
		if slices.Contains(r.Notes, n) {
			continue
		}
		var same []int
		for i, old := range r.Notes {
			if old.Code == n.Code {
				same = append(same, i)
			}
		}
		if len(same) == mostNotesOfACode {
			r.Notes = slices.Delete(r.Notes, same[0], same[0]+1)
		}
		r.Notes = append(r.Notes, n)
	}
}
