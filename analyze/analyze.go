package analyze

import (
	"slices"
	"sync"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/cause"
	"github.com/leakhunt/leakhunt/analyze/internal/classes"
	"github.com/leakhunt/leakhunt/analyze/internal/group"
	"github.com/leakhunt/leakhunt/analyze/internal/holders"
	"github.com/leakhunt/leakhunt/analyze/internal/sites"
	"github.com/leakhunt/leakhunt/analyze/internal/spikes"
	"github.com/leakhunt/leakhunt/analyze/internal/totals"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// Analyze judges the snapshots. It orders them by time if all have one, and
// does not change them. The capture of a command gets one result for all its processes.
func Analyze(snapshots []*snapshot.Snapshot, options Options) *Result {
	return examineEach(snapshots, options).result()
}

// examine runs the stages in order, and returns the result with the evidence behind it, which
// Compare needs. Where nothing could be judged, only the result is set.
func examine(snapshots []*snapshot.Snapshot, options Options) judgement {
	all := underLimit(window.InOrder(snapshots), plumbing.Of(&options).LimitBytes)
	if len(all) == 0 {
		r := newResult()
		r.Summary = "no snapshot was taken"
		r.note("few-snapshots", "There is nothing to judge. Capture again while the process runs.")
		return judgement{Result: r}
	}
	found, calm := spikes.Find(all)
	j := examineGrowth(calm, options)
	j.addSpikes(found, all)
	return j
}

func examineGrowth(all []*snapshot.Snapshot, options Options) judgement {
	w, usable, notes := window.Choose(all)
	j := examineWindow(all, w, usable, notes, options)
	if longer := w.OnProfiles(); longer != nil && usable && j.Verdict != Leak && (roseLater(w) || goroutinesRoseLater(w, longer)) {
		j = j.orProfiles(examineWindow(all, longer, usable, notes, options))
	}
	if run := w.Run(); usable && run[len(run)-1] != all[len(all)-1] {
		j.Summary += "; that was before the last restart"
	}
	return j
}

func newResult() *Result {
	return &Result{
		Schema: Schema, Verdict: Inconclusive,
		Snapshots: []Point{}, Suspects: []Suspect{}, Spikes: []Spike{}, Changes: []Change{}, Largest: []Usage{}, Notes: []Note{},
	}
}

func examineWindow(all []*snapshot.Snapshot, w *window.Window, usable bool, notes []Note, options Options) judgement {
	r := newResult()
	for _, s := range all {
		r.addNotes(s.Notes)
	}
	r.addNotes(notes)
	plumbing.Of(r).OutOfMemory = w.RanOutOfMemory()
	r.Snapshots = pointsOf(all, w, usable)
	r.Target = targetOf(w)
	r.LimitBytes = memlimit.Nearest(w.Last().Memory, w.Heap.Last()).Bytes
	if !usable {
		r.Summary = "the snapshots come from different processes"
		if ends := window.Of([]*snapshot.Snapshot{all[0], all[len(all)-1]}); ends.Size() == 2 {
			sizes := table(find(ends).Sizes)
			r.Changes, r.Largest = sizes.changes(), sizes.largest()
		}
		return judgement{Result: r}
	}

	held := find(w)
	options.markIgnored(w, held.Candidates)
	found, sizes := held.Found, table(held.Sizes)
	if w.Basis == window.Graphs {
		found.Candidates = group.Join(w, held.Candidates, held.Piles)
	}
	balance := totals.Check(w, found, held.ExemptBytes)
	if balance.HeapFloor > 0 {
		found.Floor = min(found.Floor, balance.HeapFloor)
	}
	found.Include(balance.Found)
	found = withoutNegligible(w, found)
	found.Candidates = totals.TieToHandles(found.Candidates, found.Handles)
	slices.SortFunc(found.Candidates, candidate.ByGrowth)
	options.markIgnored(w, found.Candidates)
	for _, c := range found.Candidates {
		c.Facts.Mechanism = cause.Of(w, c).Facts()
	}
	gauges := totals.Attach(totals.ClimbingGauges(w), found.Candidates)
	unabridged, wasteful := withPast(w, suspectsOf(w, found.Candidates, options), options)
	suspects := unabridged[:min(len(unabridged), mostSuspects)]
	next := plumbing.Of(r)
	for _, s := range suspects {
		r.Suspects = append(r.Suspects, s.Suspect)
		// Reading code is dear, and a server has many small gains that come to nothing.
		if isAside := isYetToLast(w, s.of) && isMinor(s.of, suspects[0].of); !s.Ignored && !isAside {
			next.Focus, next.FocusNative = append(next.Focus, s.of.Focus...), next.FocusNative || s.of.Facts.Native
		}
	}
	sizes.agreeWith(suspects)
	r.Changes, r.Largest = sizes.changes(), sizes.largest()
	j := judgement{r, w, held, suspects, unabridged, balance, commands{w, plumbing.Of(&options).Target}}
	j.conclude(j.floorOf(found.Floor, plumbing.Of(&options).DetectBytesPerSecond), gauges, plumbing.Of(&options).MayMixRuns)
	r.Suspects = append(r.Suspects, wasteful[:min(len(wasteful), mostSuspects-len(suspects))]...)
	return j
}

// find returns what grows on the heap and among goroutines, with the sizes to tabulate. The rest of
// the result is known only from graphs.
func find(w *window.Window) (found holders.Result) {
	switch w.Basis {
	case window.Graphs:
		return holders.Find(w)
	case window.Histograms:
		found.Found, found.Sizes = classes.Find(w)
		return found
	}
	var tabulating sync.WaitGroup
	if w.Basis == window.Profiles {
		tabulating.Go(func() { found.Sizes = functionTable(w) })
	}
	bySite := sites.Find(w)
	borrowHolders(w, bySite.Candidates)
	tabulating.Wait()
	found.Found = bySite
	return found
}
