// Package runs judges days of one quantity, one run of the process at a time. It first takes out
// what package trend knows nothing of: restarts, short cycles and the daily one.
package runs

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

// Times are in seconds.
const (
	hour = 3600
	day  = 24 * hour
)

// A Finding is what one run shows.
type Finding int

// The findings.
const (
	TooShort Finding = iota // nothing can be said
	Clear                   // no growth that matters, or it has stopped
	Level                   // it is level, but for part of a day, in which falling load could hide a leak
	Varies                  // it moves, in too short a run to allow for the time of day
	Falls                   // it fell as at a restart, and no metric shows restarts
	Rises                   // it ends higher, but a step, a warm-up or chance could do that
	Surges                  // it was level, and its last hours are far above all before
	Climbs                  // it grows all through a run that is too short to rule out a cycle
	Leaks                   // it grows beyond doubt, and goes on
)

// A Run is one quantity from a start of the process to its end.
type Run struct {
	Points  fleet.Curve
	Finding Finding
	// Estimate is of the present rate. It is zero if the run is too short.
	trend.Estimate
	// Since is when the growth began, as a Unix time.
	Since int64
	// Growth is how far the level rose, with the cycles taken out.
	Growth int64

	// baseline has the lowest value of each block.
	baseline fleet.Curve
	// least is the smallest growth that matters.
	least int64
	// before is the run that this one replaced, if known.
	before *Run
}

// Start is the Unix time of the first point.
func (r *Run) Start() int64 { return r.Points[0].Unix }

// End is the Unix time of the last point.
func (r *Run) End() int64 { return r.Points.Last().Unix }

// Of returns an instance's runs in order, each judged by itself. end is the end of
// the fleet's history.
func Of(in *fleet.Instance, q fleet.Quantity, end int64) (all []*Run) {
	for _, points := range split(in.Curves[q], in.Restarts) {
		r := &Run{Points: points, Since: points[0].Unix, baseline: baselineOf(points, end), least: leastOf(q, points)}
		switch {
		case points.Seconds() >= 2*day && len(r.baseline) >= 3*blocksInDay/2:
			r.judgeDays()
		case len(points) >= trend.ShapePoints:
			r.judgeHours()
		}
		if r.Finding == Clear && !in.RestartsKnown && r.fellAtOnce() {
			r.Finding = Falls
		}
		if len(all) > 0 {
			r.before = all[len(all)-1]
		}
		all = append(all, r)
	}
	return all
}

// split cuts a curve into runs at the restarts. It drops each point whose step has a restart, since
// that mixes two processes, and the very first, whose step may have a start.
func split(c, restarts fleet.Curve) (runs []fleet.Curve) {
	for len(c) > 1 {
		for len(restarts) > 0 && restarts[0].Unix <= c[0].Unix {
			restarts = restarts[1:]
		}
		n := 1
		for n < len(c) && (len(restarts) == 0 || c[n].Unix < restarts[0].Unix) {
			n++
		}
		if n > 1 {
			runs = append(runs, c[1:n])
		}
		c = c[n:]
	}
	return runs
}

// leastOf returns the smallest growth that matters. It is meant to lie above what healthy servers
// drift by in a week: a twentieth of their size, a few of the runtime's 4 MiB chunks, or a pool of
// connections.
func leastOf(q fleet.Quantity, points fleet.Curve) int64 {
	const leastBytes, leastGoroutines = 8 << 20, 30
	level := median(valuesOf(points))
	if q == fleet.Goroutines {
		return max(leastGoroutines, level/10)
	}
	return max(leastBytes, level/20)
}

func (r *Run) fellAtOnce() bool {
	for i := 1; i < len(r.baseline); i++ {
		if was := r.baseline[i-1].Value; was-r.baseline[i].Value > max(was/3, r.least) {
			return true
		}
	}
	return false
}

// rivals is the [trend.Curve.Rivals] for a leak: the number of curves that a fleet is assumed to
// have. It is fixed, so that an instance has the same verdict whatever else the selector matches.
const rivals = 200

func judge(c fleet.Curve, least int64, rivals int) trend.Trend {
	seconds := make([]float64, len(c))
	for i, p := range c {
		seconds[i] = float64(p.Unix - c[0].Unix)
	}
	return trend.Judge(trend.Curve{Seconds: seconds, Values: valuesOf(c), Least: least, Rivals: rivals})
}

// isSteady leaves out growth in steps, which here are changes of load or settings.
func isSteady(t trend.Trend) bool { return t.Course >= trend.Lately }

func valuesOf(c fleet.Curve) trend.Series {
	values := make(trend.Series, len(c))
	for i, p := range c {
		values[i] = p.Value
	}
	return values
}

func median(values []int64) int64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
