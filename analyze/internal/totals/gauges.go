package totals

import (
	"fmt"
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Gauge is one of the application's metrics that climbs.
type Gauge struct {
	Name   string
	Values trend.Series
}

// A gauge must gain this much, in its own unit, to count as climbing.
const leastGaugeRise = 5

// ClimbingGauges returns the application's gauges that rise in the window, in order of name.
func ClimbingGauges(w *window.Window) []Gauge {
	var climbing []Gauge
	for _, name := range slices.Sorted(maps.Keys(w.Last().Gauges)) {
		values := w.Measure(func(s *snapshot.Snapshot) (int64, bool) {
			v, ok := s.Gauges[name]
			return int64(v), ok
		})
		if values != nil && !names.CountingWords.In(name) && w.Judge(values, leastGaugeRise).Course >= trend.Brief {
			climbing = append(climbing, Gauge{name, values})
		}
	}
	return climbing
}

func (g Gauge) inBytes() bool { return names.CountsBytes(g.Name) }

func (g Gauge) String() string {
	if g.inBytes() {
		return fmt.Sprintf("%s (%s)", g.Name, kinds.SpanBytes(g.Values))
	}
	return fmt.Sprintf("%s (%s)", g.Name, kinds.Span(g.Values))
}

// Attach matches gauges to the candidates that grow in step with them. A gauge whose name suggests
// a kind becomes evidence for a candidate of that kind. Failing that, it becomes the hint of a
// candidate with no specific kind, if only one fits. It returns the gauges that are left.
func Attach(gauges []Gauge, candidates []*candidate.Candidate) []Gauge {
	gauges = slices.Clone(gauges)
	// Repeat until none attaches: each match gives a candidate its kind, which can leave another
	// gauge with only one that fits.
	for before := -1; len(gauges) != before; {
		before = len(gauges)
		gauges = slices.DeleteFunc(gauges, func(g Gauge) bool { return g.attach(candidates) })
	}
	return gauges
}

func (g Gauge) attach(candidates []*candidate.Candidate) bool {
	kind := kinds.OfName(g.Name)
	var fitting, likely []*candidate.Candidate
	for _, c := range candidates {
		if kind == "" || !g.Values.InStep(c.Bytes) {
			continue
		}
		known := kinds.Classify(c.Facts).Kind
		if known == kind {
			c.Note("the gauge %s climbs with it", g)
			return true
		}
		// One in bytes must also agree in size, give or take the overhead of holding them.
		sameSize := g.inBytes() && 2*g.Values.Rise() >= c.Bytes.Rise() && g.Values.Rise() <= 2*c.Bytes.Rise()
		open := known == kinds.HeapGrowth && (sameSize || !g.inBytes()) || !kinds.Specific(known) && sameSize
		if !open || c.Doubted || c.Course < trend.Brief {
			continue
		}
		fitting = append(fitting, c)
		// Of several that fit, prefer native memory, where uncommitted bytes more often lie, or for
		// listeners, memory that was allocated in a callback.
		if c.Facts.Native || kind == kinds.RetainedListener && len(c.Sites) > 0 && names.InCallback(c.TopSites()[0].Stack) {
			likely = append(likely, c)
		}
	}
	if len(likely) > 0 {
		fitting = likely
	}
	if len(fitting) == 1 {
		fitting[0].Facts.Hint = kinds.Hint{Kind: kind, Source: "the gauge " + g.String() + " that climbs with it"}
	}
	return len(fitting) == 1
}
