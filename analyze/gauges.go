package analyze

import (
	"maps"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/profile"
)

// A gauge is an application metric that climbs, and whose name speaks of a kind.
type gauge struct {
	name   string
	kind   Kind
	values series
}

// Words of metrics that count or time events, and so climb in a healthy process.
var countingWords = wordSet("total sum second time timestamp id index offset sequence max limit capacity sent processed")

// A gauge that gains less has not shown a trend of its own.
const leastGaugeRise = 5

func climbingGauges(w *window) []gauge {
	var gauges []gauge
	for _, name := range slices.Sorted(maps.Keys(w.last().Gauges)) {
		kind := kindOfName(name)
		if kind == "" || says(name, countingWords) {
			continue
		}
		values, ok := w.measure(func(s *profile.Snapshot) (int64, bool) {
			v, ok := s.Gauges[name]
			return int64(v), ok
		})
		if ok && w.curve(values).judge(leastGaugeRise).grade >= brief {
			gauges = append(gauges, gauge{name, kind, values})
		}
	}
	return gauges
}

func (g gauge) inBytes() bool { return strings.Contains(g.name, "bytes") }

// fits reports whether the gauge can be measuring the finding. One in bytes
// must also agree in size, give or take the overhead of holding them.
func (g gauge) fits(f *finding) bool {
	if g.inBytes() {
		return g.values.inStep(f.bytes) && 2*g.values.rise() >= f.bytes.rise() && g.values.rise() <= 2*f.bytes.rise()
	}
	return g.values.inStep(f.bytes) && f.kind != NativeGrowth
}

// applyGauges adds each climbing gauge to the finding of its kind as evidence.
// Failing that it names the kind of a finding that has none, if just one fits.
func applyGauges(w *window, findings []*finding) {
	gauges := climbingGauges(w)
	for _, g := range gauges {
		var fitting []*finding
		for _, f := range findings {
			open := f.kind == HeapGrowth || g.kind == UncommittedBytes && (f.kind == NativeGrowth || f.kind == GrowingCollection && g.inBytes())
			if f.kind == g.kind && g.values.inStep(f.bytes) {
				fitting = []*finding{f}
				break
			}
			if open && f.trend.grade >= brief && g.fits(f) {
				fitting = append(fitting, f)
			}
		}
		// Bytes that wait for a commit are more often off the heap than on it.
		if i := slices.IndexFunc(fitting, func(f *finding) bool { return f.kind == NativeGrowth }); i >= 0 {
			fitting = fitting[i : i+1]
		}
		if len(fitting) != 1 {
			continue
		}
		if f := fitting[0]; f.kind == g.kind {
			f.note("the gauge %s climbs with it: %s", g.name, span(g.values))
		} else {
			f.kind, f.advice = g.kind, ""
			f.note("the kind is judged by the gauge %s, which climbs with it: %s", g.name, span(g.values))
		}
	}
}
