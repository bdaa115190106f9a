// Package totals checks the candidates against the totals: the heap, goroutines, stacks,
// resident memory and descriptors. Growth that no candidate explains becomes a candidate
// itself, so that it can never pass as no leak.
package totals

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// The least growth of each total that counts. Being watched costs a healthy process some 100
	// KiB of heap in its first half minute: connections, encoders and the profiler's tables.
	leastHeapBytes = 192 << 10
	// Thread stacks and C arenas move RSS by some 100 KiB at a time, and so do goroutine stacks.
	leastNativeBytes, leastStackBytes = 1 << 20, 1 << 20
	// Where native memory is only inferred from RSS, it swings as the heap returns pages to the
	// system.
	leastInferredBytes = 4 << 20
	// malloc gives each new thread an arena, which keeps the most that the thread has used. Three such
	// lumps came to 1.7 MiB in a healthy program's first seconds.
	leastLumpyBytes = 4 << 20
	// The race detector fills its history of accesses by some 10 MiB a minute.
	leastRaceBytes = 32 << 20
	// A JVM's compilers and collector allocate as C code does, and keep some 10 MiB of it as they warm up.
	leastManagedBytes = 16 << 20
)

// A Balance is what the totals add to the candidates.
type Balance struct {
	candidate.Found
	// NativeSeen is set if memory outside the heap could be judged.
	NativeSeen bool
	// GrowthBytes is how much the heap, stacks and native memory grew.
	GrowthBytes int64
	// HeapFloor is set if the runtime's exact count of the heap was level. No site grew faster,
	// however few its samples.
	HeapFloor float64
}

type auditor struct {
	w     *window.Window
	known []*candidate.Candidate
	Balance
}

// Check compares the totals with what the candidates explain. exemptBytes is heap that cannot be a
// leak, or nil.
func Check(w *window.Window, found candidate.Found, exemptBytes trend.Series) Balance {
	a := &auditor{w: w, known: found.Candidates}
	if w.Size() < 2 {
		return a.Balance
	}
	a.GrowthBytes = w.Heap.Rise()
	a.checkHeap(exemptBytes, found.GainBytes)
	a.checkGoroutines()
	a.checkNative()
	a.checkDescriptors()
	return a.Balance
}

// unexplained returns the curve of a total less the candidates' parts of it. Those parts are
// estimates, so what is left counts only if it rises by half as much as they do, or an eighth in graphs,
// where they miss only what their members share with others.
func (a *auditor) unexplained(total trend.Series, least int64, part func(*candidate.Candidate) trend.Series) trend.Curve {
	curve := a.w.Curve(total, least)
	for _, c := range a.known {
		if part(c) != nil {
			curve.Values, curve.RiseVariance = curve.Values.Minus(part(c)), curve.RiseVariance+c.RiseVariance
		}
	}
	parts := int64(2)
	if a.w.Basis == window.Graphs {
		parts = 8
	}
	curve.Least = max(least, (total.Rise()-curve.Values.Rise())/parts)
	return curve
}

// report adds a candidate for a total that grows. Without a holder or a site to
// examine, that makes a verdict only in a long window.
func (a *auditor) report(bytes trend.Series, t trend.Trend, format string, args ...any) *candidate.Candidate {
	c := &candidate.Candidate{Bytes: bytes, Course: t.Course, Unexplained: true, Indirect: true, Doubted: a.w.Duration() < window.Long}
	c.Facts.Language = a.w.Language
	c.Note(format, args...)
	a.Candidates = append(a.Candidates, c)
	return c
}

func (a *auditor) checkHeap(exemptBytes trend.Series, gainBytes map[string]int64) {
	total, source := a.w.Heap, "the heap graph's total"
	if a.w.Basis != window.Graphs {
		if total, source = a.w.ExactHeap(), "the runtime's exact count of the heap"; total == nil {
			return
		}
		a.GrowthBytes = total.Rise()
	}
	heapOf := func(c *candidate.Candidate) trend.Series { return c.HeapBytes }
	curve := a.unexplained(total.Minus(exemptBytes), leastHeapBytes, heapOf)
	t := trend.Judge(curve)
	// The runtime's count also has whatever was allocated between the collection and the reading.
	// Those spikes can hide a rising baseline, so judge it again without them. A long series
	// averages them out, and removing them takes quadratic time.
	const mostSpiky = 100
	if a.w.Basis != window.Graphs && !t.Grows() && len(total) <= mostSpiky {
		baseline := a.unexplained(a.w.Curve(total, leastHeapBytes).WithoutSpikes(), leastHeapBytes, heapOf)
		if ofBaseline := trend.Judge(baseline); ofBaseline.Grows() {
			curve, t = baseline, ofBaseline
		}
	}
	if t.Rises() {
		c := a.report(curve.Values, t, "%s grew by %s that no single holder or site explains", source, units.Bytes(curve.Values.Rise()))
		c.HeapBytes, c.Facts.Scattered = c.Bytes, a.w.Basis == window.Graphs
		noteGainers(c, gainBytes)
		return
	}
	if a.Clear(t); a.w.Basis == window.Profiles {
		a.HeapFloor = max(t.High, t.High-t.Rate) // what falls may hide as much that rises
	}
}

// noteGainers names the holders that gained too little to be judged alone, and yet are the best
// lead that there is.
func noteGainers(c *candidate.Candidate, gainBytes map[string]int64) {
	// Three names fit in two lines of a report, and a tenth leaves out what every server shifts.
	const mostNamed, leastShare = 3, 0.1
	holders := lists.Top(slices.Collect(maps.Keys(gainBytes)), mostNamed, func(a, b string) int {
		return cmp.Or(cmp.Compare(gainBytes[b], gainBytes[a]), cmp.Compare(a, b))
	})
	var named []string
	for _, holder := range holders {
		if gain := gainBytes[holder]; gain > 0 && float64(gain) >= leastShare*float64(c.Bytes.Rise()) {
			named = append(named, holder+" "+units.Change(gain))
		}
	}
	if named != nil {
		c.Note("the holders that gained most: %s", strings.Join(named, ", "))
	}
}

func (a *auditor) checkGoroutines() {
	explained := slices.ContainsFunc(a.known, func(c *candidate.Candidate) bool { return c.Goroutines != nil })
	if total := goroutines.Total(a.w); total != nil {
		curve := a.unexplained(total, goroutines.Least, func(c *candidate.Candidate) trend.Series { return c.Goroutines })
		if t := goroutines.Judge(a.w, curve.Values); t.Rises() && curve.Values.Rise() >= curve.Least {
			c := a.report(goroutines.Stacks(a.w, curve.Values), t, "%s %s, started with many different functions", kinds.Span(curve.Values), a.w.Language.Threads)
			c.Members, c.Facts.Goroutines, explained = curve.Values, &kinds.Goroutines{}, true
		} else {
			a.Floor = max(a.Floor, t.High*float64(goroutines.StackBytes(a.w)))
		}
	}
	stacks := a.w.Memory(func(m snapshot.Memory) int64 { return m.StackBytes })
	if stacks == nil {
		return
	}
	a.GrowthBytes += stacks.Rise()
	// Growing stacks are already accounted for if a candidate has the goroutines, or if there are
	// graphs, which count each stack under its goroutine.
	if explained || a.w.Basis == window.Graphs {
		return
	}
	if t := a.w.Judge(stacks, leastStackBytes); t.Rises() {
		c := a.report(stacks, t, "goroutine stacks grew by %s, though their number did not", units.Bytes(stacks.Rise()))
		c.Qualifier = "of stacks" // the heap's total has the same kind, and no name either
	} else {
		a.Clear(t)
	}
}

func (a *auditor) checkNative() {
	native, measured := nativeSeries(a.w)
	if a.NativeSeen = native != nil; !a.NativeSeen {
		return
	}
	least := int64(leastNativeBytes)
	if a.w.Language.Managed {
		least = leastManagedBytes
	} else if !measured {
		least = leastInferredBytes
	}
	if a.w.Target.Race {
		least = leastRaceBytes
	}
	// The runtime keeps records off the heap for each leaked goroutine, timer or finalizer, so
	// allow it a quarter of what the other candidates gain.
	for _, c := range a.known {
		if c.NativeBytes == nil || c.NativeBytes.Rise() == 0 {
			least += max(0, c.Bytes.Rise()) / 4
		}
	}
	curve := a.unexplained(native, least, func(c *candidate.Candidate) trend.Series { return c.NativeBytes })
	t := trend.Judge(curve)
	resident := a.w.Memory(func(m snapshot.Memory) int64 { return cmp.Or(m.AnonRSSBytes, m.RSSBytes, m.AnonOutsideHeapBytes) })
	rssRises := 2*resident.Rise() >= curve.Values.Rise()
	if !measured && (!rssRises || slices.Min(native) == 0) {
		// The inference fails where the heap has pages that were never touched, or that
		// were returned and are still resident. Then only RSS itself sets a bound.
		if bound := a.w.Judge(resident, least); !rssRises || !t.Rises() {
			a.Clear(bound)
			return
		}
	}
	a.GrowthBytes += native.Rise()
	if !t.Rises() || !t.Grows() && curve.Values.Rise() < leastInferredBytes {
		a.Clear(t)
		return
	}
	c := a.report(curve.Values, t, "resident memory outside the heap grew by %s, which no heap profile shows", units.Bytes(curve.Values.Rise()))
	c.NativeBytes, c.Facts.Native, c.Unexplained, c.Doubted, c.Indirect = c.Bytes, true, false, false, !measured
	switch {
	case !rssRises:
		c.Doubt("but RSS as a whole did not grow")
	case a.w.Language.Managed:
		a.allowForCompilers(c)
	case curve.Values.Rise() < leastLumpyBytes && curve.Values.IsLumpy():
		c.Doubt("it came in a few steps, as when new threads first use C's allocator")
	case a.w.Last().Memory.AnonRSSBytes == 0:
		c.Note("this RSS comes from metrics and includes mapped files; --pid tells them apart")
	}
}
