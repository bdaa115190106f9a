package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
	"github.com/leakhunt/leakhunt/internal/history/runs"
)

const secondsInDay = 24 * 3600

// instanceEvidence is an instance with its judged runs.
type instanceEvidence struct {
	*fleet.Instance
	runs [fleet.Quantities][]*runs.Run
	// end is the history's, as a Unix time, and step is in seconds.
	end, step int64
}

// A quantityVerdict is what all the runs of one quantity come to.
type quantityVerdict struct {
	fleet.Quantity
	// verdict is empty for a quantity that was not measured.
	verdict analyze.Verdict
	// run is the one that decides. It is nil if all are too short.
	run   *runs.Run
	since int64
	// leakRate is that of the latest run that leaked, or zero. A young run may not show it yet.
	leakRate float64
	// leakedBefore is set when a run leaked, and the latest does not show it.
	leakedBefore bool
	// current is set when the run lasts to the instance's end. Otherwise a restart may
	// have brought a new release, or the metric was dropped.
	current bool
}

func (s quantityVerdict) grows() bool {
	return s.run != nil && s.run.Finding >= runs.Rises && s.run.Rate > 0
}

// verdictOn judges by the latest run. A leak in the run before still counts until the latest has
// lasted long enough to show otherwise.
func (e instanceEvidence) verdictOn(q fleet.Quantity) quantityVerdict {
	s := quantityVerdict{Quantity: q}
	if len(e.Curves[q]) == 0 {
		return s
	}
	s.verdict = analyze.Inconclusive
	judged := slices.DeleteFunc(slices.Clone(e.runs[q]), func(r *runs.Run) bool { return r.Finding == runs.TooShort })
	if len(judged) == 0 {
		return s
	}
	for _, r := range judged {
		if r.Finding == runs.Leaks {
			s.leakRate = r.Rate
		}
	}
	i := len(judged) - 1
	s.run = judged[i]
	young := s.run.Points.Seconds() < secondsInDay
	if i > 0 && young && s.grows() && judged[i-1].Finding == runs.Leaks && s.run.Finding != runs.Leaks {
		i--
		s.run = judged[i]
	}
	s.leakedBefore = slices.ContainsFunc(judged[:i], func(r *runs.Run) bool { return r.Finding == runs.Leaks })
	s.current = s.run.End() >= e.lastSeen()-e.step
	switch {
	case s.run.Finding == runs.Leaks:
		s.verdict, s.since = analyze.Leak, s.run.Since
		for ; i > 0 && judged[i].Since == judged[i].Start() && judged[i-1].Finding >= runs.Climbs; i-- {
			s.since = judged[i-1].Since
		}
	case s.run.Finding == runs.Clear && s.current && (!s.leakedBefore || !young):
		s.verdict = analyze.NoLeak
	}
	return s
}

func (e instanceEvidence) lastSeen() (unix int64) {
	for _, c := range e.Curves {
		if len(c) > 0 {
			unix = max(unix, c.Last().Unix)
		}
	}
	return unix
}

func (e instanceEvidence) judge() Instance {
	in := Instance{
		Name: e.Name, Labels: e.Labels, Metrics: e.Instance, Running: e.lastSeen() >= e.end,
		LimitBytes: cmp.Or(e.LimitBytes, e.RuntimeLimitBytes),
	}
	if e.RestartsKnown {
		in.Restarts = new(int64)
		for _, p := range e.Restarts {
			*in.Restarts += p.Value
		}
	}
	var all quantityVerdicts
	for q := range fleet.Quantities {
		all[q] = e.verdictOn(q)
	}
	in.GrowthBytes = e.growthBytes(all.resident().Quantity)
	decisive, kind, verdict := all.decide(e.Java)
	in.Verdict, in.Kind, in.Shown, in.Summary = verdict, kind, decisive.Quantity, all.explain(decisive, verdict)
	if verdict == analyze.NoLeak {
		in.DetectionFloorBytesPerSecond = all.floor()
	}
	if verdict == analyze.NoLeak || !decisive.grows() {
		return in
	}
	bytesPerSecond := decisive.run.Rate
	if decisive.Quantity == fleet.Goroutines {
		in.GoroutinesPerHour = math.Round(decisive.run.Rate*3600*100) / 100
		bytesPerSecond = cmp.Or(all.resident().leakRate, all[fleet.Heap].leakRate)
	}
	in.GrowthBytesPerSecond = int64(math.Ceil(bytesPerSecond))
	if verdict == analyze.Leak {
		in.Since = time.Unix(decisive.since, 0).UTC()
		e.forecast(&in, all)
	}
	return in
}

func (e instanceEvidence) growthBytes(resident fleet.Quantity) (most *int64) {
	for _, r := range slices.Concat(e.runs[fleet.Heap], e.runs[resident]) {
		if r.Finding != runs.TooShort && (most == nil || r.Growth > *most) {
			most = &r.Growth
		}
	}
	return most
}

// forecast finds the limit that is met first. The container's counts what is
// resident, which grows faster than the heap does; GOMEMLIMIT and -Xmx count the heap.
func (e instanceEvidence) forecast(in *Instance, all quantityVerdicts) {
	if !in.Running {
		return
	}
	reach := func(limitBytes int64, q fleet.Quantity, rate float64) {
		if limitBytes == 0 || rate <= 0 || len(e.Curves[q]) == 0 {
			return
		}
		const century = 100 * 365 * secondsInDay // a Duration overflows at 292 years
		seconds := int64(min(max((float64(limitBytes)-e.peak(q, rate))/rate, 1), century))
		if in.SecondsToLimit == 0 || seconds < in.SecondsToLimit {
			in.LimitBytes, in.SecondsToLimit = limitBytes, seconds
		}
	}
	// A JVM's heap may fill within pages that are resident already.
	if resident := all.resident(); !e.Java || resident.verdict != analyze.NoLeak {
		reach(e.LimitBytes, resident.Quantity, cmp.Or(resident.leakRate, float64(in.GrowthBytesPerSecond)))
	}
	if heap := all[fleet.Heap]; heap.verdict == analyze.Leak {
		reach(e.LimitBytes, fleet.Heap, heap.run.Rate)
		reach(e.RuntimeLimitBytes, fleet.Heap, heap.run.Rate)
	}
}

// peak returns the last day's highest value, with each raised by the growth since it was measured.
// A process meets its limit at a peak, and not at its mean.
func (e instanceEvidence) peak(q fleet.Quantity, rate float64) (bytes float64) {
	from := e.end - secondsInDay
	if len(e.Restarts) > 0 {
		from = max(from, e.Restarts.Last().Unix)
	}
	for _, p := range e.Curves[q] {
		if p.Unix > from {
			bytes = max(bytes, float64(p.Value)+rate*float64(e.end-p.Unix))
		}
	}
	return bytes
}

type quantityVerdicts [fleet.Quantities]quantityVerdict

// resident returns the verdict on resident memory or, if that was not measured, on the working set.
func (all *quantityVerdicts) resident() quantityVerdict {
	if all[fleet.Resident].verdict == "" {
		return all[fleet.WorkingSet]
	}
	return all[fleet.Resident]
}

// decide returns the quantity that the instance's verdict rests on.
func (all *quantityVerdicts) decide(java bool) (quantityVerdict, analyze.Kind, analyze.Verdict) {
	heap, goroutines, native, resident := all[fleet.Heap], all[fleet.Goroutines], all[fleet.Native], all.resident()
	// If the heap gains more than this for each new goroutine, the goroutines are unlikely to be
	// what holds it.
	const mostBytesInGoroutine = 4 << 20
	switch {
	case goroutines.verdict == analyze.Leak && (heap.verdict != analyze.Leak || heap.run.Rate < mostBytesInGoroutine*goroutines.run.Rate):
		return goroutines, analyze.GoroutineLeak, analyze.Leak
	case resident.verdict == analyze.Leak && native.verdict == analyze.Leak && (heap.verdict != analyze.Leak || native.run.Rate > 2*heap.run.Rate):
		return native, analyze.NativeGrowth, analyze.Leak
	case heap.verdict == analyze.Leak:
		return heap, analyze.HeapGrowth, analyze.Leak
	case resident.verdict != analyze.Leak:
	case heap.verdict != analyze.NoLeak, java: // a JVM's RSS also grows as it touches its heap
		return resident, "", analyze.Leak
	case native.verdict == "" && resident.Quantity == fleet.Resident, native.grows():
		return resident, analyze.NativeGrowth, analyze.Leak
	}
	// Native memory is left out here. It is worked out as a difference of other metrics, and means
	// something only if resident memory rises.
	open := slices.DeleteFunc([]quantityVerdict{heap, goroutines, resident, all[fleet.WorkingSet], all[fleet.UsedHeap]}, func(s quantityVerdict) bool {
		return s.verdict == "" || s.verdict == analyze.NoLeak
	})
	switch {
	case len(open) > 0:
		return open[max(slices.IndexFunc(open, quantityVerdict.grows), 0)], "", analyze.Inconclusive
	case heap.verdict != "":
		return heap, "", analyze.NoLeak
	case all[fleet.UsedHeap].verdict != "":
		return all[fleet.UsedHeap], "", analyze.NoLeak
	case resident.verdict != "":
		return resident, "", analyze.NoLeak
	}
	return goroutines, "", analyze.Inconclusive
}

func (all *quantityVerdicts) floor() (bytesPerSecond int64) {
	for _, s := range []quantityVerdict{all[fleet.Heap], all[fleet.Resident], all[fleet.WorkingSet], all[fleet.UsedHeap]} {
		if s.run != nil {
			bytesPerSecond = max(bytesPerSecond, int64(math.Ceil(s.run.High)))
		}
	}
	return bytesPerSecond
}

var quantityNames = [fleet.Quantities]string{"the heap", "the goroutine count", "resident memory", "native memory", "the working set", "the used heap"}

func (all *quantityVerdicts) explain(s quantityVerdict, verdict analyze.Verdict) string {
	name := quantityNames[s.Quantity]
	if s.verdict == "" || s.verdict == analyze.NoLeak && verdict != analyze.NoLeak {
		return "no metric of its memory was found"
	}
	if s.run == nil {
		return "no run is long enough to judge"
	}
	length := units.Duration(time.Duration(s.run.Points.Seconds()) * time.Second)
	switch finding := s.run.Finding; {
	case verdict == analyze.Leak && !s.current:
		return name + " kept growing until its last restart or gap, and too little has been seen since"
	case verdict == analyze.Leak:
		return name + " keeps growing"
	case s.leakedBefore && finding == runs.Clear:
		return fmt.Sprintf("%s grew until a restart, and has not in the %s since", name, length)
	case verdict == analyze.NoLeak:
		return "no lasting growth in " + length
	case finding == runs.Leaks && s.Quantity == fleet.WorkingSet:
		return "the working set grows, but not the process's own memory: file cache, or files in memory"
	case finding == runs.Leaks && s.Quantity == fleet.UsedHeap:
		return "the used heap grows, and no collection has shown whether that is garbage"
	case finding == runs.Leaks:
		return "resident memory grows, but not the live heap: the Go runtime holds it, as stacks or free pages"
	case finding == runs.Climbs:
		return fmt.Sprintf("%s climbs, but %s cannot tell that from a daily cycle or a warm-up", name, length)
	case finding == runs.Surges:
		return name + " shot up in the last hours, too lately to tell a leak from a burst"
	case finding == runs.Rises:
		return name + " ends higher, but a step, a warm-up or more load could do that"
	case finding == runs.Falls:
		return name + " fell as it would at a restart"
	case finding == runs.Level:
		return fmt.Sprintf("%s is level, but in %s falling load could hide a leak", name, length)
	case finding == runs.Varies:
		return fmt.Sprintf("%s varies too much to clear in %s", name, length)
	}
	return "too little of " + name + " was seen since its last restart or gap"
}
