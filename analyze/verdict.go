package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/holders"
	"github.com/leakhunt/leakhunt/analyze/internal/sites"
	"github.com/leakhunt/leakhunt/analyze/internal/totals"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// A judgement gives a result its verdict.
type judgement struct {
	*Result
	w    *window.Window
	held holders.Result
	// ranked are the report's suspects, and unabridged all of them.
	ranked, unabridged []ranked
	balance            totals.Balance
	commands           commands
}

// conclude sets the verdict from the suspects, and says what would see more.
func (j judgement) conclude(floor floor, gauges []totals.Gauge, mayMixRuns bool) {
	w := j.w
	j.measureGrowth()
	if w.Timed && w.Size() > 1 && w.Basis != window.NoHeap {
		j.DetectionFloorBytesPerSecond = int64(floor.all) + 1
	}
	if w.Basis == window.Histograms {
		j.suggest("histogram", "A class histogram names no holder, and jmap -histo counts garbage unless it is given :live. "+
			"To see who holds the objects, run:",
			j.commands.capture())
	}
	if w.Delta() {
		j.note("delta", "This is a delta profile: its sizes are changes, not levels, and can be negative.")
	}
	later, roseLater := w.LaterRise()
	growingChild := fastestChild(w)
	if growingChild != nil && j.GrowthBytes != nil {
		*j.GrowthBytes += growingChild.bytes.Rise()
	}
	switch isOpen := len(j.ranked) > 0 && !j.ranked[0].Ignored && !j.ranked[0].isSettled(); {
	case isOpen && j.ranked[0].pile != nil:
		j.concludeOnPile(j.ranked[0])
	case isOpen && j.ranked[0].maySwing:
		j.doubtSwing(j.ranked[0])
	case slices.ContainsFunc(j.Suspects, func(s Suspect) bool { return s.accused() }):
		j.accuse()
		if test := j.ranked[0].outlook.Test; test != nil {
			j.await(test.What, test.In)
		}
		j.allowForWarmUp()
	case w.Delta():
		j.Summary = fmt.Sprintf("the heap changed by %s%s, which a warm-up could explain", units.Bytes(w.Heap.Last()), j.during())
		j.suggest("few-snapshots", "One difference cannot tell a leak from warm-up. To decide, run:",
			j.commands.capture())
	case w.Basis == window.NoHeap:
		j.Summary = "no heap profile was given, so only goroutines were judged"
		j.countGoroutines()
		j.suggest("no-heap-profile", "Goroutine profiles do not show the heap. To see it, run:",
			j.commands.capture())
	case w.Size() == 1:
		j.Summary = fmt.Sprintf("one snapshot shows what is large in a heap of %s, not what grows", units.Bytes(w.Heap.Last()))
		j.suggest("few-snapshots", "Growth needs a series. To decide, run:",
			j.commands.capture())
	case isOpen && j.ranked[0].Bound != nil && j.ranked[0].Bound.Seconds > 0:
		j.postpone(j.ranked[0])
	case isOpen:
		j.doubt(j.ranked[0])
	case roseLater:
		j.Summary = fmt.Sprintf("no lasting growth%s, but then memory rose %s -> %s with no heap graph to say where",
			j.during(), units.Bytes(later.FromBytes), units.Bytes(later.ToBytes))
	case j.isStale():
		j.Summary = "the heap profiles are all alike, because no garbage collection ran" + j.lagCure()
		j.note("stale-profile", "A heap profile is as old as the last collection.")
	case mayMixRuns:
		j.Summary = "the snapshots may be of several processes, so growth may not show"
	case w.Last().Incomplete:
		j.Summary = "the last snapshot is cut short, so growth may not show"
	case j.isPartlyRead():
		j.Summary = fmt.Sprintf("only %.0f%% of the heap could be read, so growth may not show", 100*w.Last().Graph.Coverage)
	case wasStopped(w):
		j.Summary = "the process was stopped, so a leak could not show"
		j.suggest("stopped", "A signal or a debugger had stopped it. Once it runs again, run:", j.commands.capture())
	case growingChild != nil:
		j.blameChild(growingChild)
	case w.Timed && floor.all > floor.needed(w):
		j.withhold(floor)
	default:
		j.clear(floor)
	}
	if w.Basis == window.Profiles && slices.ContainsFunc(w.Snapshots, func(s *snapshot.Snapshot) bool { return s.GraphFailed }) && j.noHolder() {
		given := "no heap graph"
		if slices.ContainsFunc(w.Snapshots, func(s *snapshot.Snapshot) bool { return s.Graph != nil }) {
			given = "too few heap graphs"
		}
		j.Summary += "; --pid gave " + given + ", so only profiles were judged"
	}
	j.listGauges(gauges)
	if j.isNearLimit() {
		plumbing.Of(j.Result).Awaits = nil
	}
	j.awaitGraphs()
}

// One graph reads a collection's code, and the next has its trace.
const graphsToReadAndTrace = 2

// awaitGraphs asks for more graphs if there have been too few to show the course of what cannot be
// polled, or to read the top suspect's code and then trace it.
func (j judgement) awaitGraphs() {
	hasSuspect := len(j.ranked) > 0 && !j.ranked[0].Ignored
	if j.w.Paced && j.w.Size() < window.EnoughSnapshots && (hasSuspect || j.held.Creeps) {
		j.await("more heap graphs of what gained", 0)
	}
	if !hasSuspect || !j.ranked[0].accused() || !j.w.Language.HasCode || j.w.Basis != window.Graphs {
		return
	}
	if top := j.ranked[0].of; top.Facts.Collection != nil && top.Signs.GraphsInFocus < graphsToReadAndTrace {
		j.await("the code that changes "+top.Holder+" to be read", 0)
	}
}

func (j judgement) noHolder() bool { return len(j.Suspects) == 0 || j.Suspects[0].Holder == "" }

// isPartlyRead reports whether over a tenth of the heap is missing from the graph, which is taken
// as enough to hide a leak.
func (j judgement) isPartlyRead() bool {
	return j.w.Basis == window.Graphs && j.w.Last().Graph.Coverage > 0 && j.w.Last().Graph.Coverage < 0.9
}

// isStale reports whether no collection ran between the profiles, so that they all describe the
// same moment, while enough could have been allocated since to hide a leak.
func (j judgement) isStale() bool {
	if !j.mayLag() || j.w.Heap.Range() > 0 || j.w.Duration() > oldestProfile {
		return false
	}
	allocated := func(h *snapshot.Heap) (bytes int64) {
		for i := range h.Sites {
			bytes += h.Sites[i].AllocatedBytes
		}
		return bytes
	}
	first, last := j.w.Snapshots[0], j.w.Last()
	unseenBytes := max(j.w.Heap.Last(), last.Memory.HeapAllocBytes-first.Memory.HeapAllocBytes)
	return allocated(first.Heap) == allocated(last.Heap) && unseenBytes > leastHeapGoalBytes
}

func (j judgement) clear(floor floor) {
	w := j.w
	j.Verdict, j.Summary = NoLeak, "no lasting growth"+j.during()
	if len(j.ranked) > 0 && j.ranked[0].isSettled() {
		j.Summary = filling(j.ranked[0].Suspect) + ", and should stop there; no other lasting growth" + j.during()
		if test := j.ranked[0].outlook.Test; test != nil { // its evictions may not work
			j.await(test.What, test.In)
		}
	}
	if j.ignoresAny() {
		j.Summary += " but what is ignored"
	}
	j.Summary += "; " + floor.describe(w)
	j.suggestLowerFloor()
	j.Summary += activityCaveats(w)
	if !j.balance.NativeSeen {
		j.Summary += "; memory outside the heap was not measured"
		if !w.Language.Managed {
			j.note("native-unseen", "Memory outside the Go heap needs RSS and the runtime's figures, from --pid or --metrics.")
		}
	}
}

// filling writes a phrase such as "lru.Cache.ll fills to about 140 MiB in 8 min".
func filling(s Suspect) string {
	text := cmp.Or(s.Holder, "the top suspect") + " fills"
	if s.Bound.Bytes == 0 {
		return text + " the room that it has"
	}
	if text += " to about " + units.Bytes(s.Bound.Bytes); s.Bound.Seconds > 0 {
		text += " in " + units.Duration(time.Duration(s.Bound.Seconds)*time.Second)
	}
	return text
}

// mayStop is filling for a stop that is only expected.
func mayStop(s Suspect) string {
	text := cmp.Or(s.Holder, "the top suspect") + " may stop growing"
	if s.Bound.Seconds > 0 {
		text += " in " + units.Duration(time.Duration(s.Bound.Seconds)*time.Second)
	}
	return text
}

// postpone says when the top suspect may stop, and how to see whether it does.
func (j judgement) postpone(top ranked) {
	in := top.outlook.Stop.In
	j.Summary = mayStop(top.Suspect) + "; it " + j.grew(top.Suspect)
	j.await(cmp.Or(top.Holder, "the top suspect")+" to stop growing", in)
	j.suggest("look-again", fmt.Sprintf("It may stop growing in %s. To see whether it does, capture again after that, or run:", units.Duration(in)),
		j.commands.observeFor(max(2*in, time.Minute)))
}

// doubt explains why the top suspect makes no verdict, and which capture would.
func (j judgement) doubt(top ranked) {
	w := j.w
	// A warm-up shows as such in a window several times as long.
	needed := max(4*w.Duration(), time.Minute)
	j.Summary = cmp.Or(top.Holder, "the top suspect") + " " + j.grew(top.Suspect) + ", but a warm-up or a burst would look the same"
	if isYoung(w) {
		j.Summary += "; the process is only " + units.Duration(w.Age()) + " old"
	}
	if isYetToLast(w, top.of) {
		needed = max(needed, window.WarmUp)
	}
	j.await(cmp.Or(top.of.Name(), "the growth")+" to level off, or to go on beyond doubt", 0)
	if top.of.Descriptors != nil {
		j.Summary = j.descriptorsRose(top) + "; but a warm-up or a rise in load would look the same"
	}
	if top.of.Unexplained {
		j.Summary = "memory " + j.grew(top.Suspect) + ", but the window is too short to say where"
	}
	if w.Basis == window.Profiles && top.GrowthBytesPerSecond > 0 && !top.of.Facts.Native {
		// The time to gather enough samples, times 1.5 since the rate is itself an estimate. The
		// cap keeps the Duration from overflowing.
		seconds := 1.5 * float64(sites.PlacingSamples*sites.PeriodBytes(w)) / float64(top.GrowthBytesPerSecond)
		placed := time.Duration(min(seconds, 1e9)) * time.Second
		if needed = max(needed, placed); placed > w.Duration() {
			plumbing.Of(j.Result).Awaits = nil // nothing else can settle it
			j.await("enough samples to place the growth", placed*2/3-w.Duration())
		}
	}
	switch {
	case w.Size() < trend.ShapePoints:
		judged := "snapshots"
		if w.Paced {
			judged = "heap graphs"
		}
		j.suggest("few-snapshots", fmt.Sprintf("%d %s cannot tell a leak from warm-up. To decide, run:", w.Size(), judged),
			j.commands.observeFor(needed))
	case top.of.Unexplained:
		j.suggest("short-window", fmt.Sprintf("At this rate it takes about %s to place the growth:", units.Duration(needed)),
			j.commands.observeFor(needed))
	default:
		j.suggest("short-window", fmt.Sprintf("A look of %s will show whether it levels off:", units.Duration(needed)),
			j.commands.observeFor(needed))
	}
}

func (j judgement) accuse() {
	var total Suspect
	count, native := 0, true
	var descriptors string
	for _, s := range j.ranked {
		if s.accused() && s.of.Descriptors != nil {
			descriptors = j.descriptorsRose(s)
		} else if s.accused() {
			count, native = count+1, native && s.of.Facts.Native
			total.Bytes += s.Bytes
			total.GrowthBytes += s.GrowthBytes
			total.GrowthBytesPerSecond += s.GrowthBytesPerSecond
		}
	}
	j.Verdict = Leak
	if count == 0 {
		j.Summary = "likely: " + descriptors
		return
	}
	if j.summarize(count, total, native); descriptors != "" {
		j.Summary += "; also, " + descriptors
	}
}

// summarize writes the headline for the suspects that hold memory, with the time to the limit.
func (j judgement) summarize(count int, total Suspect, native bool) {
	j.Summary = "1 suspect"
	if count > 1 {
		j.Summary = fmt.Sprintf("%d suspects", count)
	}
	if !slices.ContainsFunc(j.Suspects, func(s Suspect) bool { return s.accused() && s.Confidence == High }) {
		j.Summary = "likely: " + j.Summary
	}
	if total.GrowthBytes <= 0 {
		j.Summary += fmt.Sprintf(" with %s; structure alone shows the fault", units.Bytes(total.Bytes))
		return
	}
	j.Summary += " " + j.grew(total)
	j.forecast(total.GrowthBytesPerSecond, native)
}

// forecast adds the time to the limit to the headline.
func (j judgement) forecast(bytesPerSecond int64, native bool) {
	nearest := memlimit.Nearest(j.w.Last().Memory, j.w.Heap.Last())
	if native { // the runtime's own limit does not bound it
		nearest = memlimit.OfProcess(j.w.Last().Memory)
	}
	if j.LimitBytes = nearest.Bytes; nearest.Bytes == 0 || bytesPerSecond <= 0 {
		return
	}
	const longestSeconds = 10 * 365 * 24 * 3600 // so that a Duration cannot overflow
	j.SecondsToLimit = min(max(0, nearest.Bytes-nearest.UsedBytes)/bytesPerSecond, longestSeconds)
	if j.SecondsToLimit == 0 {
		j.Summary += fmt.Sprintf("; the %s limit is reached", units.Bytes(nearest.Bytes))
	} else {
		j.Summary += fmt.Sprintf("; the %s limit is about %s away", units.Bytes(nearest.Bytes), units.Duration(time.Duration(j.SecondsToLimit)*time.Second))
	}
}

func (j judgement) ignoresAny() bool {
	return slices.ContainsFunc(j.unabridged, func(s ranked) bool { return s.Ignored })
}

func (j judgement) measureGrowth() {
	for _, s := range j.unabridged {
		if s.Ignored {
			plumbing.Of(j.Result).IgnoredGrowthBytes += max(s.GrowthBytes, 0)
		}
	}
	switch {
	case j.w.Delta():
		j.GrowthBytes = new(j.w.Heap.Last())
	case j.w.Size() > 1 && j.w.Basis != window.NoHeap:
		// The suspects can have grown more than the totals show, as when a buffer fills capacity
		// that it already had, or a native handle reports its own size.
		var suspected int64
		for _, s := range j.unabridged {
			if s.Confidence != Low {
				suspected += s.GrowthBytes
			}
		}
		if j.GrowthBytes = new(j.balance.GrowthBytes); suspected > 0 {
			j.GrowthBytes = new(max(j.balance.GrowthBytes, suspected))
		}
		switch later, rose := j.w.LaterRise(); {
		case rose && j.ignoresAny():
			j.GrowthBytes = nil // How much of that rise is to be ignored is not known.
		case rose:
			*j.GrowthBytes += later.ToBytes - later.FromBytes
		}
	}
}

func (j judgement) listGauges(gauges []totals.Gauge) {
	const mostListed = 5
	var listed []string
	for _, g := range gauges[:min(len(gauges), mostListed)] {
		listed = append(listed, g.String())
	}
	if more := len(gauges) - len(listed); more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more", more))
	}
	if len(listed) > 0 {
		j.note("gauges-climb", "These gauges climb: %s.", strings.Join(listed, ", "))
	}
}

func (j judgement) grew(s Suspect) string {
	text := fmt.Sprintf("grew %s -> %s%s", units.Bytes(s.Bytes-s.GrowthBytes), units.Bytes(s.Bytes), j.during())
	if s.GrowthBytesPerSecond > 0 {
		text += " (" + units.Rate(s.GrowthBytesPerSecond) + ")"
	}
	return text
}

func (j judgement) during() string {
	if d := j.w.Duration(); d > 0 {
		return " in " + units.Duration(d)
	}
	return ""
}

// await says what a longer capture would see, and how much longer that takes at least.
func (j judgement) await(what string, in time.Duration) {
	next := plumbing.Of(j.Result)
	next.Awaits = append(next.Awaits, plumbing.Awaited{What: what, In: in})
}
