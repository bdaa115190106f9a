// Package candidate holds what the analyser's stages hand on: something that
// grows, with the facts about it.
package candidate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// A Candidate is one possible leak.
type Candidate struct {
	// Holder is empty when only allocation stacks or totals are known.
	Holder                  string
	Path, Holds, SharedWith []string
	RetainedBytes           *int64
	// Steps lead from a root to the holder, in a graph.
	Steps []snapshot.Step
	// Focus has its growing collections, the main one first.
	Focus []snapshot.Focus
	// Ties say what else may be a part of the same leak.
	Ties Ties
	// Qualifier goes into its ID, to tell it from other candidates with the same holder.
	Qualifier string

	// Bytes is all its memory. The heap's totals see only HeapBytes of it, and
	// RSS outside the heap only NativeBytes; either is nil for none.
	Bytes, HeapBytes, NativeBytes trend.Series
	// Members counts its entries as a user would, and Goroutines those that go with it.
	Members, Goroutines trend.Series
	// RiseVariance is the error of Bytes.Rise that sampling causes.
	RiseVariance float64
	Course       trend.Course
	Sites        []Site
	// Parts has the bytes of each holder that is counted in it, in a graph.
	Parts []Part

	// Facts decide its kind, and with Signs its outlook.
	Facts    kinds.Facts
	Signs    outlook.Signs
	Evidence []string
	// Doubted keeps it from making the verdict a leak, and Indirect from reaching high confidence.
	// Proved is set where structure shows the fault even without growth.
	Doubted, Indirect, Proved bool
	// Borrowed, if set, is the outlook that earlier heap graphs gave it.
	Borrowed *outlook.Answer
	// Ignored is set if the user accepts its growth.
	Ignored bool
	// Unnamed is set if Holder only stands in for a name that the executable lacks.
	Unnamed bool
	// Unexplained is set for the growth of a total that nothing else accounts for.
	Unexplained bool
}

// A Site is an allocation stack, with how much it gained in the window.
type Site struct {
	snapshot.Site
	GainBytes float64
}

// Found is the result of a stage that looks for growth.
type Found struct {
	Candidates []*Candidate
	// Floor is the fastest growth, in bytes a second, that could hide in the rest.
	Floor float64
	// GainBytes has what each holder gained that is no candidate, in a graph.
	GainBytes map[string]int64
	// Handles may explain native memory that no candidate does.
	Handles []Handle
}

// A Handle is the objects of one holder that own native memory.
type Handle struct {
	Holder, Type string
	Path         []string
	Count        trend.Series
	// Batch is set if they are named as something to commit, and Measured if their size is known.
	Batch, Measured bool
}

// Clear records a curve that is no candidate, by raising the floor to the fastest that it could be
// growing.
func (f *Found) Clear(t trend.Trend) { f.Floor = max(f.Floor, t.High) }

// Worth reports whether a curve should become a candidate. One whose growth is in doubt must also
// be large, since any real server has dozens of small ones that swing.
func Worth(t trend.Trend, bytes trend.Series, heapBytes int64) bool {
	const doubtfulBytes, heapParts = 256 << 10, 100
	return t.Course >= trend.Brief || t.Rises() && bytes.Last()-slices.Min(bytes) >= max(doubtfulBytes, heapBytes/heapParts)
}

// Rate estimates the bytes that it gains each second. It is zero without times.
func (c *Candidate) Rate(w *window.Window) trend.Estimate {
	if !w.Timed || w.Size() < 2 {
		return trend.Estimate{}
	}
	curve := w.Curve(c.Bytes, 1)
	curve.RiseVariance = c.RiseVariance
	return trend.Measure(curve)
}

// Prospects returns the facts from which its outlook is judged.
func (c *Candidate) Prospects(w *window.Window) outlook.Facts {
	return outlook.Facts{Structure: c.Facts, Signs: c.Signs, Growth: outlook.Growth{
		Bytes: c.Bytes, BytesPerSecond: max(c.Rate(w).Rate, 0), Window: w.Duration(), Age: w.Age(),
		Sampled: w.Basis != window.Graphs && !c.Facts.Held, Sure: c.Course >= trend.InSteps, Proved: c.Proved,
	}}
}

// Outlook says whether it will stop.
func (c *Candidate) Outlook(w *window.Window) outlook.Answer {
	if c.Borrowed != nil {
		return *c.Borrowed
	}
	return outlook.Judge(c.Prospects(w))
}

// Note adds a sentence of evidence.
func (c *Candidate) Note(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(c.Evidence, line) {
		c.Evidence = append(c.Evidence, line)
	}
}

// Doubt says why the candidate must not make a verdict.
func (c *Candidate) Doubt(format string, args ...any) {
	c.Doubted = true
	c.Note(format, args...)
}

// KeepsPace reports whether two candidates gain members one for one.
func (c *Candidate) KeepsPace(other *Candidate) bool {
	return c.Members != nil && other.Members != nil && c.Members.SameGain(other.Members)
}

// Step returns the holder's own step, in a graph.
func (c *Candidate) Step() snapshot.Step { return c.Steps[len(c.Steps)-1] }

// Clone returns a copy that can absorb others.
func (c *Candidate) Clone() *Candidate {
	clone := *c
	clone.Sites, clone.Focus = slices.Clip(c.Sites), slices.Clip(c.Focus)
	clone.Parts, clone.Evidence = slices.Clip(c.Parts), slices.Clip(c.Evidence)
	return &clone
}

// Absorb makes another candidate's memory a part of this one.
func (c *Candidate) Absorb(other *Candidate) {
	c.Bytes, c.HeapBytes = sum(c.Bytes, other.Bytes), sum(c.HeapBytes, other.HeapBytes)
	c.NativeBytes, c.Goroutines = sum(c.NativeBytes, other.NativeBytes), sum(c.Goroutines, other.Goroutines)
	c.Sites, c.RiseVariance = append(c.Sites, other.Sites...), c.RiseVariance+other.RiseVariance
	c.Focus, c.Parts = append(c.Focus, other.Focus...), append(c.Parts, other.Parts...)
	c.Ties = c.Ties.with(other.Ties)
	// The steady curve of a small part must not make a large, doubtful one look certain.
	if 4*other.Bytes.Rise() >= c.Bytes.Rise() {
		c.Course = max(c.Course, other.Course)
	}
}

// A Part is what one holder adds to a candidate.
type Part struct {
	Holder string
	Bytes  trend.Series
	// Rows are those of the last graph that have its name.
	Rows []*snapshot.FieldUsage
}

func sum(a, b trend.Series) trend.Series {
	if a == nil {
		return b
	}
	return a.Plus(b)
}

// ByGrowth returns an order for one sort of candidates, largest growth first.
func ByGrowth() func(a, b *Candidate) int {
	known := map[*Candidate]string{} // Sampled sizes are often equal, and a name takes long to find.
	return func(a, b *Candidate) int {
		if order := cmp.Or(cmp.Compare(b.Bytes.Rise(), a.Bytes.Rise()), cmp.Compare(b.Bytes.Last(), a.Bytes.Last())); order != 0 {
			return order
		}
		return cmp.Compare(memo.Get(known, a, a.Name), memo.Get(known, b, b.Name))
	}
}

// Name is the holder or, without one, the allocating function. It may be empty.
func (c *Candidate) Name() string {
	if c.Facts.Descriptors != nil {
		return "open descriptors"
	}
	if c.Holder != "" || len(c.Sites) == 0 {
		return c.Holder
	}
	return names.Leaf(c.TopSites()[0].Stack).Function
}

// MostSites is how many allocation stacks a report lists.
const MostSites = 5

// TopSites sums equal stacks, and returns those that gained most. The largest need
// not be the leak's: a busy holder also keeps much that comes and goes.
func (c *Candidate) TopSites() []Site {
	var merged []Site
	for _, same := range lists.GroupBy(c.Sites, func(s Site) stackkey.Key { return stackkey.Of(s.Stack) }) {
		sum := same[0]
		for _, site := range same[1:] {
			sum.Bytes, sum.Samples, sum.GainBytes = sum.Bytes+site.Bytes, sum.Samples+site.Samples, sum.GainBytes+site.GainBytes
		}
		merged = append(merged, sum)
	}
	return lists.Top(merged, MostSites, func(a, b Site) int {
		return cmp.Or(cmp.Compare(b.GainBytes, a.GainBytes), cmp.Compare(b.Bytes, a.Bytes))
	})
}
