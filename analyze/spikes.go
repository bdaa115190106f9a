package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/spikes"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// A Spike is a fast rise of RSS that went away again, or in which the process ended. It is no leak.
type Spike struct {
	Time time.Time `json:"time"`
	// Seconds is how long it lasted at most, and RiseSeconds how long it took to reach its top.
	Seconds     float64 `json:"seconds"`
	RiseSeconds float64 `json:"rise_seconds"`
	FromBytes   int64   `json:"from_bytes"`
	PeakBytes   int64   `json:"peak_bytes"`
	// Fatal is set if the process ended in it, and OutOfMemory if an OOM kill was counted then.
	Fatal       bool `json:"fatal"`
	OutOfMemory bool `json:"out_of_memory,omitempty"`
	// Sites are the stacks that allocated it, without the usual load, largest first.
	Sites []Site `json:"sites"`
	// Goroutines were in the first site's code, or its memory was their stacks, and Holder held the memory,
	// at a snapshot inside it.
	Goroutines int64  `json:"goroutines,omitempty"`
	Holder     string `json:"holder,omitempty"`
	// Memory is "live", "garbage" or "outside-heap", where that is known.
	Memory   string   `json:"memory,omitempty"`
	PID      int      `json:"pid,omitempty"`
	Evidence []string `json:"evidence"`
	Advice   string   `json:"advice"`
}

// addSpikes lists the spikes of a result that was judged without them, and names them in its headline.
func (r *Result) addSpikes(found []spikes.Spike, all []*snapshot.Snapshot) {
	for i, s := range all { // one inside a spike has these too
		r.Snapshots[i].RSSBytes = s.Memory.RSSBytes
		if s.Graph != nil {
			r.Snapshots[i].PauseMillis = float64(s.Graph.Pause.Microseconds()) / 1000
		}
	}
	r.Spikes = lists.Map(found, func(s spikes.Spike) Spike { return spikeOf(s, all[len(all)-1]) })
	r.leadWithEnd(found)
	survived := lists.Filter(found, func(s spikes.Spike) bool { return !s.Fatal })
	if len(survived) > 0 { // which explains why a graph found much garbage
		r.Notes = slices.DeleteFunc(r.Notes, func(n Note) bool { return n.Code == "unreached" })
	}
	if len(survived) == 1 {
		r.Summary += "; RSS spiked " + survived[0].Headline()
	} else if len(survived) > 1 {
		r.Summary += fmt.Sprintf("; RSS spiked %d times, at worst %s", len(survived), survived[0].Headline())
	}
}

// leadWithEnd puts first why a process ended, if memory had a part in that. Such a process is not cleared.
func (r *Result) leadWithEnd(found []spikes.Spike) {
	var last *spikes.Spike
	for i, s := range found {
		if s.Fatal && (last == nil || s.OutOfMemory && !last.OutOfMemory || s.OutOfMemory == last.OutOfMemory && s.Time.After(last.Time)) {
			last = &found[i]
		}
	}
	rest := "; before that, " + r.Summary
	switch judged := slices.IndexFunc(r.Snapshots, func(s Point) bool { return !s.Skipped }); {
	case last == nil:
	case r.GrowthBytes == nil && r.Verdict != Leak: // there were too few snapshots to say anything
		rest = ""
	case judged >= 0 && r.Snapshots[judged].Time.After(last.EndTime):
		rest = "; since then, " + r.Summary
	}
	if last != nil && last.PID == r.Target.PID && !last.Target.StartTime.IsZero() {
		r.Target.AgeSeconds = max(r.Target.AgeSeconds, int64(last.EndTime.Sub(last.Target.StartTime).Seconds()))
	}
	switch ranOut := plumbing.Of(r).OutOfMemory; {
	case last != nil && last.OutOfMemory:
		r.Summary = "killed for lack of memory as RSS spiked " + last.Headline() + rest
	case last != nil:
		r.Summary = "the process ended as RSS spiked " + last.Headline() + rest
	case ranOut && r.Verdict == Leak:
		r.Summary = "memory ran out or nearly did; " + r.Summary
	case ranOut:
		r.Summary = "memory ran out or nearly did, and no spike was recorded then; " + r.Summary
	default:
		return
	}
	if r.Verdict == NoLeak {
		r.Verdict = Inconclusive
	}
}

func spikeOf(s spikes.Spike, last *snapshot.Snapshot) Spike {
	seconds := func(d time.Duration) float64 { return math.Round(1000*d.Seconds()) / 1000 }
	w := window.Of(last)
	w.Target = s.Target
	return Spike{
		Time: s.Time, Seconds: seconds(s.Duration()), RiseSeconds: seconds(s.Climb()),
		FromBytes: s.FromBytes, PeakBytes: s.PeakBytes, Fatal: s.Fatal, OutOfMemory: s.OutOfMemory,
		Sites:      lists.Map(s.Sites, func(site snapshot.Site) Site { return Site{Bytes: site.Bytes, Stack: framesOf(w, site.Stack)} }),
		Goroutines: s.Goroutines, Holder: s.Holder, Memory: string(s.Memory), PID: cmp.Or(s.PID, s.Target.PID),
		Evidence: append([]string{}, s.Evidence...), Advice: s.Advice,
	}
}
