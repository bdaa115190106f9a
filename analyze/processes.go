package analyze

// This file makes one result of the processes of a command.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

const (
	// A step of a script is over before a default capture has the snapshots for a trend.
	longestStep = 10 * time.Second
	// A report has a note on at most this many other processes.
	mostProcessNotes = 8
)

// A family is all the processes that were read.
type family struct {
	// judged come most important first. steps ended too soon to matter.
	judged, steps []*judgement
	// hasUnread is set if a Go or Java program of the command was not read.
	hasUnread bool
}

func examineEach(snapshots []*snapshot.Snapshot, options Options) family {
	all := lists.Map(snapshot.EachProcess(snapshots), func(own []*snapshot.Snapshot) *judgement { return examine(own, options) })
	f := family{hasUnread: slices.ContainsFunc(all[0].snapshots, func(s *snapshot.Snapshot) bool { return s.WorkersUnseen })}
	for _, p := range all {
		if len(all) > 1 && p.isStepOf(all) {
			f.steps = append(f.steps, p)
		} else {
			f.judged = append(f.judged, p)
		}
	}
	if len(f.judged) == 0 {
		f.judged, f.steps = f.steps, nil
	}
	slices.SortStableFunc(f.judged, func(a, b *judgement) int { return slices.Compare(b.importance(), a.importance()) })
	return f
}

// isStepOf reports whether the process ended within seconds, and was either seen only once, or gained
// nothing and was over before another began.
func (j *judgement) isStepOf(all []*judgement) bool {
	last := j.snapshots[len(j.snapshots)-1]
	if !last.CutShort || last.OutOfMemory || len(j.snapshots) >= trend.ShapePoints || last.Time.Sub(last.Target.StartTime) > longestStep {
		return false
	}
	follows := func(other *judgement) bool { return other.snapshots[0].Time.After(last.Time) }
	return len(j.snapshots) == 1 || len(j.Suspects) == 0 && slices.ContainsFunc(all, follows)
}

// importance orders processes. Of those without a suspect, one that spiked leads, and an idle one does not.
func (j *judgement) importance() []int64 {
	verdict := int64(slices.Index([]Verdict{NoLeak, Inconclusive, Leak}, j.Verdict))
	switch {
	case j.Verdict != NoLeak && len(j.Suspects) > 0:
		return []int64{verdict, 2, j.Suspects[0].GrowthBytesPerSecond}
	case j.w == nil || isIdle(j.w):
		return []int64{verdict, 0}
	}
	return []int64{verdict, 1, int64(len(j.Spikes)), j.DetectionFloorBytesPerSecond}
}

func (j *judgement) name() string { return fmt.Sprintf("pid %d (%s)", j.Target.PID, j.Target.Program) }

// result is that of the most important process, with the suspects and the verdicts of the others.
func (f family) result() *Result {
	r := new(*f.judged[0].Result)
	for _, p := range f.judged {
		if len(p.snapshots) > 0 {
			plumbing.Of(r).Processes = append(plumbing.Of(r).Processes, p.snapshots)
		}
	}
	if len(f.judged)+len(f.steps) > 1 {
		f.joinSuspects(r)
		f.addUp(r)
		f.describe(r)
	}
	if f.hasUnread {
		if r.GrowthBytes = nil; r.Verdict == NoLeak {
			r.Verdict, r.Summary = Inconclusive, "a Go or Java program that was started could not be read; in the rest, "+r.Summary
		}
	}
	return r
}

func (f family) joinSuspects(r *Result) {
	var accused, others []Suspect
	for _, p := range f.judged {
		for _, s := range p.Suspects {
			if s.PID = p.Target.PID; s.accused() {
				accused = append(accused, s)
			} else {
				others = append(others, s)
			}
		}
	}
	all := append(append([]Suspect{}, accused...), others...)
	r.Suspects = all[:min(len(all), mostSuspects)]
}

func (f family) addUp(r *Result) {
	sum := plumbing.Of(r)
	for _, p := range f.judged[1:] {
		own := plumbing.Of(p.Result)
		r.Spikes = append(slices.Clip(r.Spikes), p.Spikes...)
		sum.OutOfMemory = sum.OutOfMemory || own.OutOfMemory
		sum.IgnoredGrowthBytes += own.IgnoredGrowthBytes
		r.DetectionFloorBytesPerSecond = max(r.DetectionFloorBytesPerSecond, p.DetectionFloorBytesPerSecond)
		if r.GrowthBytes == nil || p.GrowthBytes == nil {
			r.GrowthBytes = nil
		} else {
			r.GrowthBytes = new(max(*r.GrowthBytes, 0) + max(*p.GrowthBytes, 0)) // One's fall excuses no other's rise.
		}
	}
	slices.SortStableFunc(r.Spikes, func(a, b Spike) int { return cmp.Compare(b.PeakBytes, a.PeakBytes) })
}

func (f family) describe(r *Result) {
	alike := len(lists.Filter(f.judged, func(p *judgement) bool { return p.Verdict == r.Verdict }))
	switch lead := f.judged[0].name(); {
	case len(f.judged) == 1:
	case r.Verdict == NoLeak:
		r.Summary = fmt.Sprintf("in %d processes; %s: %s", alike, lead, r.Summary)
	default:
		r.Summary = fmt.Sprintf("in %d of %d processes; %s: %s", alike, len(f.judged), lead, r.Summary)
	}
	var notes []Note
	for _, p := range f.judged[1:] {
		verdict := cmp.Or(map[Verdict]string{NoLeak: "no leak"}[p.Verdict], string(p.Verdict))
		notes = append(notes, Note{Code: "process", Message: fmt.Sprintf("Also read, %s: %s; %s.", p.name(), verdict, p.Summary)})
	}
	for _, p := range f.steps {
		notes = append(notes, Note{Code: "process", Message: fmt.Sprintf("Not judged, %s: it ended within seconds.", p.name())})
	}
	if more := len(notes) - mostProcessNotes; more > 0 {
		notes = append(notes[:mostProcessNotes], Note{Code: "process", Message: fmt.Sprintf("And %d more processes.", more)})
	}
	r.Notes = append(notes, r.Notes...)
}
