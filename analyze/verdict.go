package analyze

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

func (r *Result) note(code, format string, args ...any) {
	r.Notes = append(r.Notes, Note{Code: code, Message: fmt.Sprintf(format, args...)})
}

// conclude sets the verdict from the suspects, and says what would see more.
// floorBytes is the smallest growth that would have shown.
func (r *Result) conclude(w *window, floorBytes int64) {
	r.measureGrowth(w)
	if d := w.duration(); d > 0 && w.basis != "" {
		r.DetectionFloorBytesPerSecond = max(1, int64(float64(floorBytes)/d.Seconds()))
	}
	if w.delta() {
		r.note("delta", "This is a delta profile: its sizes are changes, not levels, and can be negative.")
	}
	r.Verdict = Inconclusive
	switch {
	case slices.ContainsFunc(r.Suspects, func(s Suspect) bool { return s.accused() }):
		r.Verdict, r.Summary = Leak, r.leakSummary(w)
	case w.delta():
		r.Summary = fmt.Sprintf("the heap changed by %s%s, which a warm-up could explain", units.Bytes(w.heap.last()), during(w))
		r.note("few-snapshots", "One difference cannot tell a leak from warm-up. To decide, run: %s", captureCommand(w))
	case w.basis == "":
		r.Summary = "no heap profile was given, so only goroutines were judged"
		r.note("no-heap-profile", "Goroutine profiles do not show the heap. To see it, run: %s", captureCommand(w))
	case w.size() == 1:
		r.Summary = fmt.Sprintf("one snapshot shows what is large in a heap of %s, not what grows", units.Bytes(w.heap.last()))
		r.note("few-snapshots", "Growth needs a series. To decide, run: %s", captureCommand(w))
	case slices.ContainsFunc(r.Suspects, func(s Suspect) bool { return !s.Ignored }):
		r.Summary = growthSummary(w, r.Suspects[0]) + ", but a warm-up or a burst would look the same"
		if w.size() < shapePoints {
			r.note("few-snapshots", "%d snapshots cannot tell a leak from warm-up. To decide, run: %s", w.size(), captureCommand(w))
		} else {
			r.note("short-window", "A longer look will show whether it levels off: %s", longerCommand(w))
		}
	case staleProfiles(w):
		r.Summary = "the heap profile did not change, because no garbage collection ran"
		r.note("stale-profile", "A heap profile is as old as the last collection. Take it with ?gc=1, or capture without --no-gc.")
	case isTruncated(w.last()):
		r.Summary = "the last snapshot is cut short, so growth may not show"
	default:
		r.clear(w, floorBytes)
	}
}

func (r *Result) clear(w *window, floorBytes int64) {
	r.Verdict, r.Summary = NoLeak, "no lasting growth"+during(w)
	if len(r.Suspects) > 0 {
		r.Summary += " but what is ignored"
	}
	if rate := r.DetectionFloorBytesPerSecond; rate > 0 {
		r.Summary += fmt.Sprintf("; a leak under %s an hour would not show", units.Bytes(rate*3600))
	} else {
		r.Summary += fmt.Sprintf("; a leak under %s would not show", units.Bytes(floorBytes))
	}
	r.note("detection-floor", "Most leaks are slow. To see a slower one, run: %s", longerCommand(w))
	if _, _, ok := nativeSeries(w); !ok && !isJVM(w.target) {
		r.note("native-unseen", "Memory outside the Go heap was not judged: that needs RSS and the runtime's figures, from --pid or --metrics.")
	}
}

func isTruncated(s *profile.Snapshot) bool {
	return slices.ContainsFunc(s.Notes, func(n profile.Note) bool { return n.Code == "truncated" })
}

// staleProfiles reports whether the heap grew behind a profile that stood still.
func staleProfiles(w *window) bool {
	first, last := w.snapshots[0], w.last()
	return w.basis == BasisProfile && !last.Heap.AfterGC && slices.Min(w.heap) == slices.Max(w.heap) &&
		first.Memory.HeapAllocBytes > 0 && last.Memory.HeapAllocBytes-first.Memory.HeapAllocBytes >= sureBytes
}

func (r *Result) measureGrowth(w *window) {
	switch {
	case w.delta():
		r.GrowthBytes = new(w.heap.last())
	case w.size() > 1 && w.basis != "":
		growth := w.heap.rise()
		if stacks, ok := w.measure(func(s *profile.Snapshot) (int64, bool) { return s.Memory.StackBytes, s.Memory.StackBytes > 0 }); ok {
			growth += stacks.rise()
		}
		if native, _, ok := nativeSeries(w); ok {
			growth += native.rise()
		}
		// Suspects can see more: a buffer that fills, a native handle's own count.
		var suspected int64
		for _, s := range r.Suspects {
			if s.Confidence != Low {
				suspected += s.GrowthBytes
			}
		}
		if suspected > 0 {
			growth = max(growth, suspected)
		}
		r.GrowthBytes = &growth
	}
}

func (r *Result) leakSummary(w *window) string {
	var total Suspect
	count := 0
	for _, s := range r.Suspects {
		if s.accused() {
			count++
			total.Bytes += s.Bytes
			total.GrowthBytes += s.GrowthBytes
			total.GrowthBytesPerSecond += s.GrowthBytesPerSecond
		}
	}
	subject := "1 suspect"
	if count > 1 {
		subject = fmt.Sprintf("%d suspects", count)
	}
	if total.GrowthBytes <= 0 {
		return fmt.Sprintf("%s with %s; structure alone shows the fault", subject, units.Bytes(total.Bytes))
	}
	summary := subject + " " + grew(w, total)
	if left, ok := r.timeLeft(w, total.GrowthBytesPerSecond); ok && left == 0 {
		summary += fmt.Sprintf("; the %s limit is reached", units.Bytes(r.LimitBytes))
	} else if ok {
		summary += fmt.Sprintf("; the %s limit is about %s away", units.Bytes(r.LimitBytes), units.Duration(left))
	}
	return summary
}

func growthSummary(w *window, s Suspect) string { return "the top suspect " + grew(w, s) }

func grew(w *window, s Suspect) string {
	text := fmt.Sprintf("grew %s -> %s%s", units.Bytes(s.Bytes-s.GrowthBytes), units.Bytes(s.Bytes), during(w))
	if s.GrowthBytesPerSecond > 0 {
		text += " (" + units.Rate(s.GrowthBytesPerSecond) + ")"
	}
	return text
}

func during(w *window) string {
	if d := w.duration(); d > 0 {
		return " in " + units.Duration(d)
	}
	return ""
}

// limitOf returns the limit that the process will meet first, and how much of
// it is used. The runtime's own limit counts only what cannot be collected.
func limitOf(w *window) (limitBytes, usedBytes int64) {
	m := w.last().Memory
	live := w.heap.last() + m.StackBytes
	limitBytes, usedBytes = m.LimitBytes, max(m.AnonRSSBytes, live)
	if m.AnonRSSBytes == 0 {
		usedBytes = max(m.RSSBytes, live)
	}
	if m.RuntimeLimitBytes > 0 && (limitBytes == 0 || m.RuntimeLimitBytes-live < limitBytes-usedBytes) {
		return m.RuntimeLimitBytes, live
	}
	return limitBytes, usedBytes
}

func (r *Result) timeLeft(w *window, bytesPerSecond int64) (time.Duration, bool) {
	limitBytes, usedBytes := limitOf(w)
	if limitBytes == 0 || bytesPerSecond <= 0 {
		return 0, false
	}
	const longest = 10 * 365 * 24 * 3600 // far inside a Duration
	r.SecondsToLimit = min(max(0, limitBytes-usedBytes)/bytesPerSecond, longest)
	return time.Duration(r.SecondsToLimit) * time.Second, true
}

func captureCommand(w *window) string { return "leakhunt capture " + targetArguments(w) }

// longerCommand looks at least twenty times as long.
func longerCommand(w *window) string {
	// A watch cannot start a program.
	if w.duration() > time.Minute && !strings.Contains(w.arguments, "-- ") {
		return "leakhunt watch " + targetArguments(w)
	}
	return fmt.Sprintf("leakhunt capture -n 20 --interval %dm %s", max(1, int(math.Ceil(w.duration().Minutes()))), targetArguments(w))
}

func targetArguments(w *window) string {
	switch {
	case w.arguments != "":
		return w.arguments
	case w.basis == BasisGraph && w.target.PID != 0 && w.last().Memory.RSSBytes > 0: // a live process, not a core
		return fmt.Sprintf("--pid %d", w.target.PID)
	case w.basis == BasisGraph:
		return "--pid PID"
	}
	return "URL"
}
