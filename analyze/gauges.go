package analyze

import (
	"maps"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/units"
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

func (g gauge) String() string {
	if g.inBytes() {
		return units.Bytes(g.values.first()) + " -> " + units.Bytes(g.values.last())
	}
	return span(g.values)
}

// applyGauges adds each climbing gauge to the finding of its kind as evidence.
// Failing that it names the kind of a finding that has none, if just one fits.
func applyGauges(w *window, findings []*finding) {
	// Each gauge that finds its owner leaves the others one choice fewer.
	for gauges, before := climbingGauges(w), -1; len(gauges) != before; {
		before = len(gauges)
		gauges = slices.DeleteFunc(gauges, func(g gauge) bool {
			f := g.owner(findings)
			switch {
			case f == nil:
				return false
			case f.kind == g.kind:
				f.note("the gauge %s climbs with it: %s", g.name, g)
			default:
				f.kind, f.advice = g.kind, ""
				f.note("the kind is judged by the gauge %s, which climbs with it: %s", g.name, g)
			}
			return true
		})
	}
}

// owner returns the one finding that the gauge measures, or nil.
func (g gauge) owner(findings []*finding) *finding {
	var fitting, likely []*finding
	for _, f := range findings {
		if f.kind == g.kind && g.values.inStep(f.bytes) {
			return f
		}
		open := f.kind == HeapGrowth || g.kind == UncommittedBytes && (f.kind == NativeGrowth || f.kind == GrowingCollection && g.inBytes())
		if !open || f.trend.grade < brief || f.atMost == Low || !g.fits(f) {
			continue
		}
		fitting = append(fitting, f)
		// Bytes that wait for a commit are more often off the heap than on it.
		if f.kind == NativeGrowth || g.kind == RetainedListener && len(f.sites) > 0 && inCallback(f.sites[0].Stack) {
			likely = append(likely, f)
		}
	}
	if len(likely) > 0 {
		fitting = likely
	}
	if len(fitting) != 1 {
		return nil
	}
	return fitting[0]
}

// inCallback reports whether the memory was allocated while an event was being
// delivered. That alone names no kind: a healthy listener may fill a cache.
func inCallback(stack profile.Stack) bool {
	return slices.ContainsFunc(stack[:min(len(stack), nearCalls+1)], func(f *profile.Frame) bool {
		return !isStandard(packageOf(f.Function)) && startsWith(methodName(f.Function), deliveryVerbs)
	})
}
