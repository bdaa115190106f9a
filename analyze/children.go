package analyze

// This file judges the processes that were not read, by their RSS.

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// leastChildBytes is the step in which allocators commonly take memory from the system.
const leastChildBytes = 1 << 20

// A child is the RSS of one process or, with a zero PID, of all together.
type child struct {
	snapshot.Child
	seconds []float64
	bytes   trend.Series
}

func childrenOf(w *window.Window) map[int]*child {
	children, run := map[int]*child{}, w.Run()
	for _, s := range run {
		total := snapshot.Child{AnonRSSBytes: lists.Sum(s.Children, func(c snapshot.Child) int64 { return c.AnonRSSBytes })}
		for _, seen := range append(slices.Clip(s.Children), total) {
			if seen.AnonRSSBytes <= 0 {
				continue
			}
			c, seconds := memo.Get(children, seen.PID, func() *child { return &child{} }), s.Time.Sub(run[0].Time).Seconds()
			if len(c.seconds) == 0 || seconds > c.seconds[len(c.seconds)-1] {
				c.Child, c.seconds, c.bytes = seen, append(c.seconds, seconds), append(c.bytes, seen.AnonRSSBytes)
			}
		}
	}
	return children
}

// fastestChild returns the child that gained most, of those whose growth cannot be ruled out, or nil.
func fastestChild(w *window.Window) (fastest *child) {
	children := childrenOf(w)
	// The total comes last. It is named only where no one process grows, as when ever more are started.
	for _, pid := range slices.Backward(slices.Sorted(maps.Keys(children))) {
		c := children[pid]
		if len(c.bytes) < trend.ShapePoints || fastest != nil && (pid == 0 || c.bytes.Rise() <= fastest.bytes.Rise()) {
			continue
		}
		judged := trend.Judge(trend.Curve{Seconds: c.seconds, Values: c.bytes, Least: leastChildBytes, Rivals: len(children) - 1})
		if judged.Grows() || judged.Rises() && pid != 0 {
			fastest = c
		}
	}
	return fastest
}

// blameChild names a child that grows. RSS alone cannot tell a leak from garbage or a cache.
func (j *judgement) blameChild(c *child) {
	name := "the processes that were not read"
	if c.PID != 0 {
		name = fmt.Sprintf("pid %d (%s)", c.PID, c.Program)
	}
	during := window.DurationOf(c.seconds[len(c.seconds)-1] - c.seconds[0])
	j.Summary = fmt.Sprintf("the RSS of %s grew %s in %s; the process that was read has no lasting growth",
		name, units.Span(c.bytes.First(), c.bytes.Last()), units.Duration(during))
	j.await("the RSS of "+name+" to level off", 0)
	if c.PID != 0 && !j.told.Target.CaptureOnly {
		j.suggest("child-grows", "RSS alone cannot tell a leak from a warm-up. If that is a Go or Java program, run:",
			fmt.Sprintf("leakhunt capture --pid %d", c.PID))
	} else {
		j.suggest("child-grows", "RSS alone cannot tell a leak from a warm-up. To see whether it levels off, run:",
			j.observeFor(max(4*during, time.Minute)))
	}
}
