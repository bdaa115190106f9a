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
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// Analyze judges the snapshots. It orders them by time if all have one, and
// does not change them. The capture of a command gets one result for all its processes.
func Analyze(snapshots []*snapshot.Snapshot, options Options) *Result {
	return examineEach(snapshots, options).result()
}

// A judgement is the result on one process, with the evidence behind it, which Compare needs.
type judgement struct {
	*Result
	ignore    []string
	told      plumbing.Options
	snapshots []*snapshot.Snapshot
	// w is nil if nothing could be judged.
	w       *window.Window
	held    holders.Result
	balance totals.Balance
	// ranked are the report's suspects, and unabridged all of them.
	ranked, unabridged []*ranked
}

func newJudgement(options Options) *judgement {
	return &judgement{ignore: options.Ignore, told: *plumbing.Of(&options), Result: &Result{
		Schema: Schema, Verdict: Inconclusive,
		Snapshots: []Point{}, Suspects: []Suspect{}, Spikes: []Spike{}, Changes: []Change{}, Largest: []Usage{}, Notes: []Note{},
	}}
}

// examine judges the snapshots of one process, or of its successive runs.
func examine(snapshots []*snapshot.Snapshot, options Options) *judgement {
	all := underLimit(window.InOrder(snapshots), plumbing.Of(&options).LimitBytes)
	if len(all) == 0 {
		j := newJudgement(options)
		j.Summary = "no snapshot was taken"
		j.note("few-snapshots", "There is nothing to judge. Capture again while the process runs.")
		return j
	}
	found, calm := spikes.Find(all)
	w := window.Choose(calm)
	j := examineWindow(w, options)
	if longer := w.OnProfiles(); longer != nil && !w.Mixed && j.Verdict != Leak && (roseLater(w) || goroutinesRoseLater(w, longer)) {
		j = j.orProfiles(examineWindow(longer, options))
	}
	if run := w.Run(); !w.Mixed && run[len(run)-1] != calm[len(calm)-1] {
		j.Summary += "; that was before the last restart"
	}
	j.snapshots = lists.Filter(snapshots, func(s *snapshot.Snapshot) bool { return s != nil })
	j.addSpikes(found, all)
	return j
}

// underLimit returns the snapshots with a limit that the user gave, unless that is zero.
func underLimit(snapshots []*snapshot.Snapshot, limitBytes int64) []*snapshot.Snapshot {
	if limitBytes == 0 {
		return snapshots
	}
	return lists.Map(snapshots, func(s *snapshot.Snapshot) *snapshot.Snapshot {
		limited := *s
		limited.Memory.LimitBytes, limited.Memory.ChargedBytes = limitBytes, 0 // what a cgroup is charged may be others' too
		return &limited
	})
}

// examineWindow runs the stages that follow the choice of a window.
func examineWindow(w *window.Window, options Options) *judgement {
	j := newJudgement(options)
	for _, s := range w.All {
		j.addNotes(s.Notes)
	}
	j.addNotes(w.Notes)
	plumbing.Of(j.Result).OutOfMemory = w.RanOutOfMemory()
	j.Snapshots, j.Target = pointsOf(w), targetOf(w)
	j.LimitBytes = memlimit.Nearest(w.Last().Memory, w.Heap.Last()).Bytes
	if w.Mixed {
		j.Summary = "the snapshots come from different processes"
		if ends := window.Of(w.All[0], w.All[len(w.All)-1]); ends.Size() == 2 {
			j.tabulate(find(ends).Sizes)
		}
		return j
	}

	j.w, j.held = w, find(w)
	j.markIgnored(j.held.Candidates...)
	found := j.group()
	for _, c := range found.Candidates {
		c.Facts.Mechanism = cause.Of(w, c).Facts()
	}
	gauges := totals.Attach(totals.ClimbingGauges(w), found.Candidates)
	wasteful := j.rank(j.suspectsOf(found.Candidates))
	j.Suspects = lists.Map(j.ranked, func(s *ranked) Suspect { return s.Suspect })
	j.tabulate(j.held.Sizes)
	j.conclude(j.floorOf(found.Floor))
	j.listGauges(gauges)
	j.steer()
	j.Suspects = append(j.Suspects, wasteful[:min(len(wasteful), mostSuspects-len(j.ranked))]...)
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
	found.Found = sites.Find(w)
	borrowHolders(w, found.Candidates)
	tabulating.Wait()
	return found
}

// group returns one candidate for each leak, and for what they leave unexplained of the totals,
// largest growth first.
func (j *judgement) group() candidate.Found {
	w, found := j.w, j.held.Found
	if w.Basis == window.Graphs {
		found.Candidates = group.Join(w, found.Candidates, j.held.Piles)
	}
	if j.balance = totals.Check(w, found, j.held.ExemptBytes); j.balance.HeapFloor > 0 {
		found.Floor = min(found.Floor, j.balance.HeapFloor)
	}
	found.Floor = max(found.Floor, j.balance.Floor)
	found.Candidates = slices.DeleteFunc(slices.Concat(found.Candidates, j.balance.Candidates), func(c *candidate.Candidate) bool {
		if !isNegligible(w, c) {
			return false
		}
		found.Floor = max(found.Floor, negligibleBytesPerSecond, c.Rate(w).High)
		return true
	})
	found.Candidates = totals.TieToHandles(found.Candidates, found.Handles)
	slices.SortFunc(found.Candidates, candidate.ByGrowth())
	j.markIgnored(found.Candidates...)
	return found
}
