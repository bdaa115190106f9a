package steer

import (
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// DefaultMaxTime is meant to be as long as someone on call will wait for a better answer. It covers a
// clean-up timer that fires each minute, and the snapshots that show what it left.
const DefaultMaxTime = 3 * time.Minute

// afterwards is the time to allow after an awaited event, for the snapshots that show its effect.
const afterwards = 10 * time.Second

// awaited says what a capture that has taken its count should wait for, or "" if it should end.
func (g *Guide) awaited(p capture.Progress) string {
	if g.MaxTime == 0 || len(p.Snapshots) == 0 {
		return ""
	}
	first, last := p.Snapshots[0], p.Snapshots[len(p.Snapshots)-1]
	if strings.HasPrefix(last.Target.Runtime, snapshot.RuntimeJVM) {
		return "" // each further snapshot is a whole dump, with a long pause
	}
	elapsed := last.Time.Sub(first.Time)
	left := g.MaxTime - elapsed - elapsed/time.Duration(len(p.Snapshots)) // less the next one's interval
	a := plumbing.Of(g.Judge(p.Snapshots)).Awaits
	if a == nil || left <= 0 || a.In > max(left-afterwards, 0) {
		return ""
	}
	return a.What
}
