package steer

import (
	"cmp"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// DefaultMaxTime is meant to be as long as someone on call will wait for a better answer. It covers a
// clean-up timer that fires each minute, and the snapshots that show what it left.
const DefaultMaxTime = 3 * time.Minute

// afterwards is the time to allow after an awaited event, for the snapshots that show its effect.
const afterwards = 10 * time.Second

// awaited says what a capture that has taken its count should wait for, or "" if it should end.
func (g *Guide) awaited(p capture.Progress) string {
	if len(p.Snapshots) == 0 {
		return ""
	}
	first, last := p.Snapshots[0], p.Snapshots[len(p.Snapshots)-1]
	elapsed := last.Time.Sub(first.Time)
	left := g.MaxTime - elapsed - max(p.GraphIn, elapsed/time.Duration(len(p.Snapshots))) // less the wait for the next one
	switch {
	case last.Light && (g.MaxTime == 0 || left > 0): // a capture ends with a graph
		return cmp.Or(p.Awaiting, "its last heap graph, which the budget puts off by "+units.Duration(p.GraphIn))
	case last.Light, g.MaxTime == 0:
		return ""
	}
	next := plumbing.Of(g.Judge(p.Snapshots))
	if g.Extends && next.FloorTakes > g.MaxTime {
		left, g.MaxTime = left+next.FloorTakes-g.MaxTime, next.FloorTakes
	}
	for _, a := range next.Awaits {
		if left > 0 && a.In <= max(left-afterwards, 0) {
			return a.What
		}
	}
	return ""
}

// suspectSoFar describes the top suspect of the latest verdict, if it has one that grows.
func (g *Guide) suspectSoFar() string {
	if g.result == nil || len(g.result.Suspects) == 0 || g.result.Suspects[0].Ignored || g.result.Suspects[0].GrowthBytes <= 0 {
		return ""
	}
	s := g.result.Suspects[0]
	return cmp.Or(s.Holder, string(s.Kind)) + " " + units.Change(s.GrowthBytes) + " to " + units.Bytes(s.Bytes)
}
