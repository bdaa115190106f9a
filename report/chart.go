package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// suspectBand puts a suspect's series beside the snapshots that it belongs to.
func suspectBand(r *analyze.Result, s suspectView) *render.Series {
	band := &render.Series{Name: fmt.Sprintf("%d. %s", s.Rank, s.Title), Class: s.Class(), Band: true, Points: make([]*int64, len(r.Snapshots))}
	for i, snapshot := range judgedIndexes(r) {
		if i < len(s.SeriesBytes) {
			band.Points[snapshot] = &s.SeriesBytes[i]
		}
	}
	return band
}

// suspectsChart stacks the suspects under lines for the heap and the resident set.
func suspectsChart(title string, r *analyze.Result, suspects []suspectView) *render.Chart {
	all := lists.Map(suspects, func(s suspectView) *render.Series { return suspectBand(r, s) })
	heap := &render.Series{Name: "heap", Class: "heap", Band: len(suspects) == 0}
	rss := &render.Series{Name: "resident (RSS)", Class: "rss"}
	for _, p := range r.Snapshots {
		heap.Points = append(heap.Points, p.HeapBytes)
		if p.RSSBytes > 0 {
			rss.Points = append(rss.Points, &p.RSSBytes)
		} else {
			rss.Points = append(rss.Points, nil)
		}
	}
	return snapshotsChart(title, r, append(all, heap, rss))
}

// memoryCharts shows the suspects beside the totals. Suspects that are small beside those get a scale of
// their own, or they would be a flat line.
func memoryCharts(r *analyze.Result, suspects []suspectView) []*render.Chart {
	const smallParts = 5 // a fifth of the plot is still a curve that can be read
	var suspectBytes, peakBytes int64
	for _, s := range suspects {
		suspectBytes += slices.Max(append([]int64{0}, s.SeriesBytes...))
	}
	for _, p := range r.Snapshots {
		if peakBytes = max(peakBytes, p.RSSBytes); p.HeapBytes != nil {
			peakBytes = max(peakBytes, *p.HeapBytes)
		}
	}
	switch total := suspectsChart("In total", r, nil); {
	case suspectBytes == 0:
		return render.Draw(r.LimitBytes, total, rssChart(r))
	case smallParts*suspectBytes < peakBytes:
		bands := lists.Map(suspects, func(s suspectView) *render.Series { return suspectBand(r, s) })
		return append(render.Draw(0, snapshotsChart("By suspect", r, bands)), render.Draw(r.LimitBytes, cmp.Or(rssChart(r), total))...)
	}
	return render.Draw(r.LimitBytes, suspectsChart("By suspect", r, suspects), rssChart(r))
}

// rssChart stacks the parts of the resident set.
func rssChart(r *analyze.Result) *render.Chart {
	var parts []*render.Series
	for i, name := range rssPartNames {
		part := &render.Series{Name: name, Class: rssClass(i), Band: true, Points: make([]*int64, len(r.Snapshots))}
		for j, p := range r.Snapshots {
			if p.RSS != nil {
				part.Points[j] = new(rssPartBytes(p.RSS)[i])
			}
		}
		parts = append(parts, part)
	}
	return snapshotsChart("By kind of memory", r, parts)
}

// rssClass returns the style sheet's class for an index into rssPartNames.
func rssClass(part int) string { return fmt.Sprintf("part%d", part) }

// snapshotsChart marks where judging began.
func snapshotsChart(title string, r *analyze.Result, all []*render.Series) *render.Chart {
	c := render.NewChart(title, timesOf(r.Snapshots), all...)
	if indexes := judgedIndexes(r); c != nil && len(indexes) > 0 && indexes[0] > 0 {
		c.JudgedFrom = c.X[indexes[0]]
	}
	return c
}
