package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/sites"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// conclude sets the verdict from the suspects, and says what would see more.
func (j *judgement) conclude(floor floor) {
	w := j.w
	j.sumGrowth()
	if w.Timed && w.Size() > 1 && w.Basis != window.NoHeap {
		j.DetectionFloorBytesPerSecond = int64(floor.all) + 1
	}
	if w.Basis == window.Histograms {
		j.suggest("histogram", "A class histogram names no holder, and jmap -histo counts garbage unless it is given :live. "+
			"To see who holds the objects, run:", j.capture())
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
	case isOpen && j.ranked[0].stands:
		j.concludeOnPile(j.ranked[0])
	case isOpen && j.ranked[0].maySwing:
		j.doubtSwing(j.ranked[0])
	case isOpen && j.ranked[0].accused():
		j.accuse()
	case w.Delta():
		j.Summary = fmt.Sprintf("the heap changed by %s%s, which a warm-up could explain", units.Bytes(w.Heap.Last()), j.during())
		j.suggest("few-snapshots", "One difference cannot tell a leak from warm-up. To decide, run:", j.capture())
	case w.Basis == window.NoHeap:
		j.Summary = "no heap profile was given, so only goroutines were judged"
		j.countGoroutines()
		j.suggest("no-heap-profile", "Goroutine profiles do not show the heap. To see it, run:", j.capture())
	case w.Size() == 1:
		j.Summary = fmt.Sprintf("one snapshot shows what is large in a heap of %s, not what grows", units.Bytes(w.Heap.Last()))
		j.suggest("few-snapshots", "Growth needs a series. To decide, run:", j.capture())
	case isOpen && j.ranked[0].Bound != nil && j.ranked[0].Bound.Seconds > 0:
		j.postpone(j.ranked[0])
	case isOpen:
		j.doubt(j.ranked[0])
	case roseLater:
		j.Summary = fmt.Sprintf("no lasting growth%s, but then memory rose %s with no heap graph to say where",
			j.during(), units.Span(later.FromBytes, later.ToBytes))
	case j.isStale():
		j.Summary = "the heap profiles are all alike, because no garbage collection ran" + j.lagCure()
		j.note("stale-profile", "A heap profile is as old as the last collection.")
	case j.told.MayMixRuns:
		j.Summary = "the snapshots may be of several processes, so growth may not show"
	case w.Last().Incomplete:
		j.Summary = "the last snapshot is cut short, so growth may not show"
	case j.isPartlyRead():
		j.Summary = fmt.Sprintf("only %.0f%% of the heap could be read, so growth may not show", 100*w.Last().Graph.Coverage)
	case wasStopped(w):
		j.Summary = "the process was stopped, so a leak could not show"
		j.suggest("stopped", "A signal or a debugger had stopped it. Once it runs again, run:", j.capture())
	case growingChild != nil:
		j.blameChild(growingChild)
	case w.Timed && floor.all > j.neededFloor():
		j.withhold(floor)
	default:
		j.clear(floor)
	}
	hasHolder := len(j.Suspects) > 0 && j.Suspects[0].Holder != ""
	if w.Basis == window.Profiles && slices.ContainsFunc(w.Snapshots, func(s *snapshot.Snapshot) bool { return s.GraphFailed }) && !hasHolder {
		given := "no heap graph"
		if slices.ContainsFunc(w.Snapshots, hasGraph) {
			given = "too few heap graphs"
		}
		j.Summary += "; --pid gave " + given + ", so only profiles were judged"
	}
}

func hasGraph(s *snapshot.Snapshot) bool { return s.Graph != nil }

// isPartlyRead reports whether over a tenth of the heap is missing from the graph, which is taken
// as enough to hide a leak.
func (j *judgement) isPartlyRead() bool {
	return j.w.Basis == window.Graphs && j.w.Last().Graph.Coverage > 0 && j.w.Last().Graph.Coverage < 0.9
}

// isStale reports whether no collection ran between the profiles, so that they all describe the
// same moment, while enough could have been allocated since to hide a leak.
func (j *judgement) isStale() bool {
	if !j.mayLag() || j.w.Heap.Range() > 0 || j.w.Duration() > oldestProfile {
		return false
	}
	allocated := func(h *snapshot.Heap) int64 {
		return lists.Sum(h.Sites, func(site snapshot.Site) int64 { return site.AllocatedBytes })
	}
	first, last := j.w.Snapshots[0], j.w.Last()
	unseenBytes := max(j.w.Heap.Last(), last.Memory.HeapAllocBytes-first.Memory.HeapAllocBytes)
	return allocated(first.Heap) == allocated(last.Heap) && unseenBytes > leastHeapGoalBytes
}

func (j *judgement) clear(floor floor) {
	w := j.w
	j.Verdict, j.Summary = NoLeak, "no lasting growth"+j.during()
	if len(j.ranked) > 0 && j.ranked[0].isSettled() {
		j.Summary = j.ranked[0].filling() + ", and should stop there; no other lasting growth" + j.during()
		j.awaitTest(j.ranked[0]) // its evictions may not work
	}
	if j.ignoresAny() {
		j.Summary += " but what is ignored"
	}
	j.Summary += "; " + j.describeFloor(floor)
	j.suggestLowerFloor()
	j.Summary += activityCaveats(w)
	if !j.balance.NativeSeen {
		j.Summary += "; memory outside the heap was not measured"
		if !w.Language.Managed {
			j.note("native-unseen", "Memory outside the Go heap needs RSS and the runtime's figures, from --pid or --metrics.")
		}
	}
}

// label names a suspect in a sentence.
func (s *Suspect) label() string { return cmp.Or(s.Holder, "the top suspect") }

// filling writes a phrase such as "lru.Cache.ll fills to about 140 MiB in 8 min".
func (s *Suspect) filling() string {
	if s.Bound.Bytes == 0 {
		return s.label() + " fills the room that it has"
	}
	return s.label() + " fills to about " + units.Bytes(s.Bound.Bytes) + within(time.Duration(s.Bound.Seconds)*time.Second)
}

// mayStop is filling for a stop that is only expected.
func (s *Suspect) mayStop() string {
	return s.label() + " may stop growing" + within(time.Duration(s.Bound.Seconds)*time.Second)
}

// postpone says when the top suspect may stop, and how to see whether it does.
func (j *judgement) postpone(top *ranked) {
	in := top.outlook.Stop.In
	j.Summary = top.mayStop() + "; it " + j.grew(top.Suspect)
	j.await(top.label()+" to stop growing", in)
	j.suggest("look-again", fmt.Sprintf("It may stop growing in %s. To see whether it does, capture again after that, or run:", units.Duration(in)),
		j.observeFor(max(2*in, time.Minute)))
}

// doubt explains why the top suspect makes no verdict, and which capture would.
func (j *judgement) doubt(top *ranked) {
	w := j.w
	// A warm-up shows as such in a window several times as long.
	needed := max(4*w.Duration(), time.Minute)
	j.Summary = top.label() + " " + j.grew(top.Suspect) + ", but a warm-up or a burst would look the same"
	if isYoung(w) {
		j.Summary += "; the process is only " + units.Duration(w.Age()) + " old"
	}
	if isYetToLast(w, top.of) {
		needed = max(needed, window.WarmUp)
	}
	j.await(cmp.Or(top.of.Name(), "the growth")+" to level off, or to go on beyond doubt", 0)
	if top.of.Facts.Descriptors != nil {
		j.Summary = j.descriptorsRose(top) + "; but a warm-up or a rise in load would look the same"
	}
	if top.of.Unexplained {
		j.Summary = "memory " + j.grew(top.Suspect) + ", but the window is too short to say where"
	}
	if w.Basis == window.Profiles && top.GrowthBytesPerSecond > 0 && !top.of.Facts.Native {
		// The time to gather enough samples, with a margin since the rate is itself an estimate.
		placed := window.DurationOf(margin * float64(sites.PlacingSamples*sites.PeriodBytes(w)) / float64(top.GrowthBytesPerSecond)).Truncate(time.Second)
		if needed = max(needed, placed); placed > w.Duration() {
			plumbing.Of(j.Result).Awaits = nil // nothing else can settle it
			j.await("enough samples to place the growth", placed*2/3-w.Duration())
		}
	}
	code, lead := "short-window", "A look of "+units.Duration(needed)+" will show whether it levels off:"
	switch {
	case w.Size() < trend.ShapePoints && w.Paced:
		code, lead = "few-snapshots", fmt.Sprintf("%d heap graphs cannot tell a leak from warm-up. To decide, run:", w.Size())
	case w.Size() < trend.ShapePoints:
		code, lead = "few-snapshots", fmt.Sprintf("%d snapshots cannot tell a leak from warm-up. To decide, run:", w.Size())
	case top.of.Unexplained:
		lead = "At this rate it takes about " + units.Duration(needed) + " to place the growth:"
	}
	j.suggest(code, lead, j.observeFor(needed))
}

// doubtSwing is for a top suspect that is larger at a later look.
func (j *judgement) doubtSwing(top *ranked) {
	j.Summary = top.label() + " " + j.grew(top.Suspect) + ", but a swing of the load between the looks would do the same"
	j.suggest("second-look", "One more look will show whether it goes on. After as long again, at the same time of day as the first, run:", j.lookAgain())
}

// concludeOnPile gives the verdict where the top suspect was there before the first snapshot.
func (j *judgement) concludeOnPile(top *ranked) {
	if j.Summary = top.past.Headline; !top.accused() {
		j.Summary += ", and nothing that was seen explains it"
	}
	if top.past.BytesPerSecond > 0 {
		j.Summary += "; it gained " + units.Rate(top.past.BytesPerSecond) + " on average"
	} else if j.w.Size() > 1 && top.of.Bytes.Rise() <= 0 {
		j.Summary += "; that did not grow" + j.during()
	}
	if others := len(lists.Filter(j.ranked[1:], (*ranked).accused)); others > 0 {
		j.Summary += fmt.Sprintf("; and %d more", others)
	}
	if !top.accused() {
		j.suggestSecondLook()
		return
	}
	if j.Verdict = Leak; top.Confidence != High {
		j.Summary = "likely: " + j.Summary
	}
	j.forecast(top.past.BytesPerSecond, false)
}

// accuse gives the verdict where the top suspect's growth is a leak.
func (j *judgement) accuse() {
	var total Suspect
	var descriptors string
	count, piles, native, isSure := 0, 0, true, false
	for _, s := range lists.Filter(j.ranked, (*ranked).accused) {
		if s.stands { // its growth was not judged, and it may lie inside another suspect
			piles, isSure = piles+1, isSure || s.Confidence == High
			continue
		}
		if s.of.Facts.Descriptors != nil {
			descriptors = j.descriptorsRose(s)
			continue
		}
		count, native, isSure = count+1, native && s.of.Facts.Native, isSure || s.Confidence == High
		total.Bytes += s.Bytes
		total.GrowthBytes += s.GrowthBytes
		total.GrowthBytesPerSecond += s.GrowthBytesPerSecond
	}
	switch j.Verdict = Leak; {
	case count == 0:
		j.Summary = descriptors
	case total.GrowthBytes <= 0:
		j.Summary = fmt.Sprintf("%s with %s; structure alone shows the fault", countSuspects(count), units.Bytes(total.Bytes))
	default:
		j.Summary = countSuspects(count) + " " + j.grew(total)
		j.forecast(total.GrowthBytesPerSecond, native)
	}
	if count > 0 && descriptors != "" {
		j.Summary += "; also, " + descriptors
	}
	if piles > 0 {
		j.Summary += fmt.Sprintf("; and %d more", piles)
	}
	if j.awaitTest(j.ranked[0]); isSure {
		return
	}
	if j.Summary = "likely: " + j.Summary; isYoung(j.w) && j.w.Size() > 1 {
		j.Summary += fmt.Sprintf("; at %s old, the process may be warming up", units.Duration(j.w.Age()))
		j.await(fmt.Sprintf("the process to be %s old, to see whether %s goes on growing", units.Duration(window.WarmUp), cmp.Or(j.ranked[0].of.Name(), "it")), 0)
	}
}

func isYoung(w *window.Window) bool { return w.Age() > 0 && w.Age() < window.WarmUp }

func countSuspects(n int) string {
	if n == 1 {
		return "1 suspect"
	}
	return fmt.Sprintf("%d suspects", n)
}

func (j *judgement) descriptorsRose(s *ranked) string {
	return "open descriptors rose" + j.during() + ": " + s.of.Facts.Descriptors.Describe()
}

// forecast adds the time to the limit to the headline.
func (j *judgement) forecast(bytesPerSecond int64, native bool) {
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

func (j *judgement) ignoresAny() bool {
	return slices.ContainsFunc(j.unabridged, func(s *ranked) bool { return s.Ignored })
}

func (j *judgement) sumGrowth() {
	var suspected int64
	for _, s := range j.unabridged {
		if s.Ignored {
			plumbing.Of(j.Result).IgnoredGrowthBytes += max(s.GrowthBytes, 0)
		}
		if s.Confidence != Low {
			suspected += s.GrowthBytes
		}
	}
	// The suspects can have grown more than the totals show, as when a buffer fills capacity
	// that it already had, or a native handle reports its own size.
	bytes := j.balance.GrowthBytes
	if suspected > 0 {
		bytes = max(bytes, suspected)
	}
	switch later, rose := j.w.LaterRise(); {
	case j.w.Delta():
		j.GrowthBytes = new(j.w.Heap.Last())
	case j.w.Size() == 1, j.w.Basis == window.NoHeap:
	case rose && j.ignoresAny(): // How much of that rise is to be ignored is not known.
	default:
		j.GrowthBytes = new(bytes + later.ToBytes - later.FromBytes)
	}
}

func (j *judgement) grew(s Suspect) string {
	text := "grew " + units.Span(s.Bytes-s.GrowthBytes, s.Bytes) + j.during()
	if s.GrowthBytesPerSecond > 0 {
		text += " (" + units.Rate(s.GrowthBytesPerSecond) + ")"
	}
	return text
}

func (j *judgement) during() string { return within(j.w.Duration()) }

// within is empty for a time that is not known.
func within(d time.Duration) string {
	if d <= 0 {
		return ""
	}
	return " in " + units.Duration(d)
}

// countGoroutines says what a goroutine dump holds.
func (j *judgement) countGoroutines() {
	const mostListed = 5
	groups := goroutines.Census(j.w.Last())
	if len(groups) == 0 {
		return
	}
	j.Summary = fmt.Sprintf("goroutines: %s, groups: %s; %s",
		units.Count(snapshot.CountGoroutines(j.w.Last().Goroutines)), units.Count(int64(len(groups))), j.Summary)
	for _, g := range groups[:min(len(groups), mostListed)] {
		j.note("goroutine-group", "%s in %s%s.", units.Count(g.Count), symbol.Short(g.Function), g.Where)
	}
}
