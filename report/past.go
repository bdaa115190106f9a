package report

import (
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/cli/render"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// A gatheredView is a suspect's past, from its first member to now.
type gatheredView struct {
	Sparkline, Since string
	times            []time.Time
	members          []int64
}

// newGatheredView returns nil if there is no curve.
func newGatheredView(g *analyze.Gathered) *gatheredView {
	if g == nil || len(g.Series) < 2 {
		return nil
	}
	v := &gatheredView{Since: "since " + g.Series[0].Time.UTC().Format("Mon 2 Jan 15:04 UTC")}
	for _, point := range g.Series {
		v.times, v.members = append(v.times, point.Time), append(v.members, point.Members)
	}
	// The points are not evenly spaced, and the cells are.
	const cells = 2 * sparklineCells
	even, at := make([]int64, cells), 0
	for i := range even {
		moment := v.times[0].Add(render.Span(v.times) / (cells - 1) * time.Duration(i))
		for at+1 < len(v.times) && (!v.times[at+1].After(moment) || i == cells-1) {
			at++
		}
		even[i] = v.members[at]
	}
	v.Sparkline = render.Sparkline(even, cells)
	return v
}

// Chart may be nil.
func (v *gatheredView) Chart() *render.Chart {
	band := &render.Series{Name: "members", Class: "heap", Band: true}
	for i := range v.members {
		band.Points = append(band.Points, &v.members[i])
	}
	return render.CountChart("Gathered "+v.Since, v.times, band)
}

// standingTitle names a collection that does not grow by what is wrong with it. It is empty for other suspects.
func standingTitle(s analyze.Suspect) string {
	switch {
	case !plumbing.Of(&s).Stands || s.Kind != analyze.GrowingCollection && (s.Waste == nil || s.Waste.By != snapshot.WasteSparse):
		return ""
	case s.FinishedMembers > 0:
		return "Finished members"
	case s.Waste != nil && (2*s.Waste.Bytes >= s.Bytes || s.Gathered == nil && s.Share < 0.5):
		return "Wasted memory"
	}
	return "Large collection"
}
