// Package past finds the leak that has already happened, from what one graph shows of a field's
// members: that they are finished or can never wake, when they gathered, and what they waste.
package past

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/holders"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Finding is what a holder's members show.
type Finding struct {
	Weight Weight
	// Rule names the rule that gave the Weight.
	Rule string
	// Headline says what is wrong with the holder, for a Weight of Unexplained or more.
	Headline string
	Evidence []string
	// Advice is empty where that for the holder's kind is as good.
	Advice string

	FinishedMembers int64
	Gathered        *Gathered
	// Waste is the largest, or has no bytes.
	Waste snapshot.Waste
	// Lasted is how long its members are known to have been gathering, or to have stayed.
	Lasted time.Duration
	// BytesPerSecond is its rate since the first of them came, if they have kept coming for [window.Lasting] or more.
	BytesPerSecond int64
	// Arriving is how long its members have come at an even pace, up to now, or zero.
	Arriving time.Duration
	// LikeCache says why a holder that is seen only once may just be a full cache. It may be empty.
	LikeCache string

	onlyGathers bool
}

// A Weight is what a finding means for the verdict.
type Weight int

// The weights.
const (
	Nothing     Weight = iota
	Listed             // it is worth a fix, and changes no verdict
	Unexplained        // it is not cleared
	Likely
	Proved
)

// A Pile is a holder that is worth a report whether it grows or not.
type Pile struct {
	*candidate.Candidate
	Finding
}

// Piles returns those of the last graph, largest first.
func Piles(w *window.Window) []Pile {
	if w.Basis != window.Graphs {
		return nil
	}
	// Describing a field takes long. A row's bytes are at least its holder's, so those judge it first.
	rows := lists.Filter(w.Last().Graph.Fields, func(row *snapshot.FieldUsage) bool {
		isWorthALook := row.Past != nil || isLarge(w, row.Bytes, row.Members()) && isCollection(row)
		return isWorthALook && row.Root() == snapshot.RootNone && judge(factsOf(w, row, row.Bytes, nil)).Weight > Nothing
	})
	if len(rows) == 0 {
		return nil
	}
	var piles []Pile
	for i, c := range holders.Describe(w, rows) {
		f := factsOf(w, rows[i], c.Bytes.Last(), c)
		if found := judge(f); found.Weight > Nothing {
			c.Signs = f.Signs // its own are of the last graph alone
			piles = append(piles, Pile{c, found})
		}
	}
	slices.SortStableFunc(piles, func(a, b Pile) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(b.Bytes.Last(), a.Bytes.Last()))
	})
	// A map and the list of its order are one holder.
	return lists.Map(lists.GroupBy(piles, func(p Pile) string { return p.Holder }), func(same []Pile) Pile { return same[0] })
}

// Of returns what the members of a candidate that grows show.
func Of(w *window.Window, c *candidate.Candidate) Finding {
	var largest *snapshot.FieldUsage
	for _, part := range c.Parts {
		for _, row := range part.Rows {
			if (row.Past != nil || row.Shape != nil) && (largest == nil || saysMore(row, largest)) {
				largest = row
			}
		}
	}
	if largest == nil {
		return Finding{}
	}
	f := factsOf(w, largest, c.Bytes.Last(), c)
	found := judge(f)
	switch {
	case w.Size() > 1, found.Weight > Listed:
	case f.isLimited():
		found.LikeCache = "the code compares its size with a limit"
	case c.Facts.Collection != nil && c.Facts.Collection.Indexed:
		found.LikeCache = "it is a list with a map of the same length beside it, as a cache's order of use is"
	}
	if c.Facts.Room != nil { // its kind says as much
		found.Evidence, found.Advice = nil, ""
	}
	return found
}

func saysMore(a, b *snapshot.FieldUsage) bool {
	if (a.Past == nil) != (b.Past == nil) {
		return a.Past != nil
	}
	return a.Bytes > b.Bytes
}

// isCollection reports whether a row is a few long collections, and not a short one in each of many objects.
func isCollection(row *snapshot.FieldUsage) bool {
	s := row.Shape
	if s == nil || s.Kind == snapshot.ShapeBytes || s.Kind == snapshot.ShapeHandle || s.Kind == snapshot.ShapePool {
		return false
	}
	const mostShards = 1024
	return 2*s.LongestLength() >= s.Length || s.Count <= min(s.Length/max(s.Count, 1), mostShards)
}
