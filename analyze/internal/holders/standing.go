package holders

import (
	"cmp"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Describe returns a candidate for each of some rows of the last graph, whether it grows or not. Its
// facts are those of that one graph.
func Describe(w *window.Window, rows []*snapshot.FieldUsage) []*candidate.Candidate {
	t := newTable(window.Of(w.Last()))
	for _, row := range rows {
		f := t.byKey[row.FieldKey]
		f.gains, f.multiplies = true, false
	}
	t.regions()
	var described []*candidate.Candidate
	for _, row := range rows {
		r := t.byKey[row.FieldKey].region
		g := t.judge(r, r.bytes(), 0)
		c := t.describe(g)
		if w.Size() > 1 {
			c.Evidence = nil // it says that there is one snapshot
		}
		if r.IsGoroutines() {
			t.pileOf(r, c)
		} else {
			t.gatherFacts(g, c)
		}
		spread(c, History(w, row))
		described = append(described, c)
	}
	return described
}

// History returns a row of the last graph as each snapshot has it. It is empty where one lacks it.
func History(w *window.Window, row *snapshot.FieldUsage) []*snapshot.FieldUsage {
	return lists.Map(w.Snapshots, func(s *snapshot.Snapshot) *snapshot.FieldUsage {
		same, _ := lists.First(s.Graph.Fields, func(other *snapshot.FieldUsage) bool { return other.FieldKey == row.FieldKey })
		return cmp.Or(same, absent)
	})
}

// spread gives a candidate of the last snapshot the course that its row took.
func spread(c *candidate.Candidate, history []*snapshot.FieldUsage) {
	last := history[len(history)-1]
	over := func(only trend.Series, figure func(*snapshot.FieldUsage) int64) trend.Series {
		if only == nil {
			return nil
		}
		return lists.Map(history, func(row *snapshot.FieldUsage) int64 {
			return int64(float64(only.Last()) * (float64(max(figure(row), 1)) / float64(max(figure(last), 1))))
		})
	}
	bytes, members := func(row *snapshot.FieldUsage) int64 { return row.Bytes }, (*snapshot.FieldUsage).Members
	c.Bytes, c.HeapBytes, c.NativeBytes = over(c.Bytes, bytes), over(c.HeapBytes, bytes), over(c.NativeBytes, bytes)
	c.Members, c.Goroutines, c.Parts[0].Bytes = over(c.Members, members), over(c.Goroutines, members), c.Bytes
}
