// Package steer tells a capture or a watch what to do next, by the verdict so far.
package steer

import (
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

const (
	// No focus is chosen before firstFocus snapshots: with fewer, growth cannot be told from one jump.
	firstFocus = 4
	// A suspect stays in focus for lingering snapshots after it was last seen: it may
	// have dropped out because it shrank, and then who removes is most worth knowing.
	lingering = 4
	// While nothing is in focus, the analysis is run again only when the series is longer by one part in
	// quietParts. All those runs together then cost a few times the last.
	quietParts = 3
)

// A Guide steers one capture or watch. It is not safe for concurrent use.
type Guide struct {
	// MaxTime, if set, lets a capture go on past its count while more time could settle
	// the verdict, until it has lasted that long.
	MaxTime time.Duration
	// Extends lets MaxTime rise to what the floor needs.
	Extends bool

	options analyze.Options
	// result is the verdict on judged.
	judged []*snapshot.Snapshot
	result *analyze.Result

	detail capture.Detail
	// renewedAt is the snapshot after which detail was last renewed.
	renewedAt int
	// judgedAt is the snapshot after which a focus was last looked for.
	judgedAt int
}

// New returns a guide that analyses with the given options.
func New(options analyze.Options) *Guide { return &Guide{options: options} }

// Judge returns the verdict on snapshots. It remembers the last one, so that a live
// view and the steering share one analysis.
func (g *Guide) Judge(snapshots []*snapshot.Snapshot) *analyze.Result {
	if g.result == nil || !slices.Equal(snapshots, g.judged) {
		g.judged, g.result = slices.Clone(snapshots), analyze.Analyze(snapshots, g.options)
	}
	return g.result
}

// Next is for [capture.Options.Next].
func (g *Guide) Next(p capture.Progress) capture.Plan {
	plan := capture.Plan{GoOn: p.Total == 0 || p.Done < p.Total}
	if !plan.GoOn {
		plan.Awaiting = g.awaited(p)
		plan.GoOn, plan.SoFar = plan.Awaiting != "", g.suspectSoFar()
	}
	if plan.GoOn {
		plan.Detail = g.nextDetail(p)
	}
	return plan
}

func (g *Guide) nextDetail(p capture.Progress) capture.Detail {
	graphs := 0
	for _, s := range p.Snapshots {
		if s.Graph != nil {
			graphs++
		}
	}
	switch {
	case len(p.Snapshots) < firstFocus || graphs < 2:
		return capture.Detail{} // only a process that gives graphs can be looked at closely
	case p.Snapshots[len(p.Snapshots)-1].Graph == nil:
		return g.detail // only a graph changes what is worth that
	case len(g.detail.Focus) == 0 && !g.detail.Native && p.Done < g.judgedAt+g.judgedAt/quietParts && !slices.Equal(p.Snapshots, g.judged):
		return g.detail
	}
	r := plumbing.Of(g.Judge(p.Snapshots))
	g.judgedAt = p.Done
	if len(r.Focus) > 0 || r.FocusNative || p.Done-g.renewedAt > lingering {
		g.detail, g.renewedAt = capture.Detail{Focus: r.Focus, Native: r.FocusNative}, p.Done
	}
	return g.detail
}
