package analyze

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

type change func(s *snapshot.Snapshot, step int64)

// runOf is twelve graphs in which a map gains members of 10 KiB at a rate, with some changes.
func runOf(field string, perSecond int64, changes ...change) []*snapshot.Snapshot {
	return snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Target.Module, s.Graph = "example.com/shop", app(container(field, snapshot.ShapeMap, "main.member", 10+perSecond*step))
		for _, c := range changes {
			c(s, step)
		}
	})
}

func allocating(perSecond int64) change {
	return func(s *snapshot.Snapshot, step int64) { s.Memory.TotalAllocBytes = step * perSecond }
}

func busy(cores float64) change {
	return func(s *snapshot.Snapshot, step int64) {
		s.CPUTime = time.Duration(float64(step) * cores * float64(time.Second))
	}
}

func built(pkg, executable string) change {
	return func(s *snapshot.Snapshot, _ int64) { s.Target.Package, s.Target.Program = pkg, executable }
}

func profilesOnly(s *snapshot.Snapshot, _ int64) {
	s.Heap, s.Graph = heapOf(site("main.add main.main", s.Graph.ReachableBytes)), nil
}

func withSite(s *snapshot.Snapshot, _ int64) {
	h := s.Graph.Holders[0].Children[0]
	h.Sites = []snapshot.Site{site("main.add main.main", h.Bytes)}
}

func blocked(perSecond int64) change {
	return func(s *snapshot.Snapshot, step int64) {
		s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("main.wait main.worker"), Count: 1 + perSecond*step, State: snapshot.StateReceive}}
	}
}

// senders piles up goroutines that send on one channel. swing more of them come and go.
func senders(perSecond, swing int64) change {
	return func(s *snapshot.Snapshot, step int64) {
		count := 1 + perSecond*step + swing*(step%2)
		queue := holder("main.shop.queue", 1, 96)
		queue.Shape = &snapshot.Shape{Kind: snapshot.ShapeChannel, Count: 1, Waiters: []snapshot.Waiters{{Function: "main.carry", Sending: true, Count: count}}}
		s.Graph = graphOf(holder("g:main.app", 1, 64, queue), holder("go:main.carry", count, count<<13))
		s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("main.carry"), Count: count, State: snapshot.StateSend}}
	}
}

func native(perSecond int64) change {
	return func(s *snapshot.Snapshot, step int64) {
		bytes := 20*mib + perSecond*step
		s.Memory.RSSBytes, s.Memory.AnonRSSBytes, s.Memory.AnonOutsideHeapBytes = bytes+mib, bytes+mib, bytes
	}
}

// limited gives a run's one collection a limit, at which its code evicts.
func limited(all []*snapshot.Snapshot, most int64) []*snapshot.Snapshot {
	focus := plumbing.Of(Analyze(all, Options{})).Focus[0]
	for _, s := range all[len(all)-4:] {
		s.Graph.Mechanisms = []snapshot.Mechanism{{Focus: focus, Removers: []snapshot.Stack{stack("main.evict")}, Limits: []snapshot.Limit{{
			Size:   snapshot.Quantity{Kind: snapshot.QuantityLength, Value: s.Graph.Holders[0].Children[0].Shape.Length},
			Max:    snapshot.Quantity{Kind: snapshot.QuantityField, Name: "main.shop.most", Value: most},
			Effect: snapshot.LimitEvicts, Stack: stack("main.add"),
		}}}}
	}
	return all
}

func TestCompareSaysWhatBecameOfEachSuspect(t *testing.T) {
	const index, other = "main.shop.index", "main.shop.other"
	leak, slow := runOf(index, 100), runOf(index, 3)
	inSteps := snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Time = epoch.Add(time.Duration(step) * time.Minute)
		s.Graph = app(container(index, snapshot.ShapeMap, "main.member", 10_000*((step+1)/2)))
	})
	swinging := func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(s.Graph.Holders[0].Children[0], holder("main.shop.buffers", 1, 4*mib*(1+step%2)))
	}
	twin := func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(s.Graph.Holders[0].Children[0], container(other, snapshot.ShapeMap, "main.member", 10+900*step))
	}
	unread := func(s *snapshot.Snapshot, _ int64) { s.Graph.Coverage = 0.5 }
	stranger := func(s *snapshot.Snapshot, _ int64) { s.Target.Module = "example.com/another" }
	for name, c := range map[string]struct {
		before, after []*snapshot.Snapshot
		want, reason  string
	}{
		"fixed":                           {leak, runOf(index, 0), "gone " + index, ""},
		"fixed, and the field removed":    {leak, runOf(other, 0), "gone " + index, ""},
		"fixed, beside a noisy holder":    {slow, runOf(index, 0, swinging), "gone " + index, ""},
		"fixed, as profiles can show":     {runOf(index, 1000), runOf(index, 0, profilesOnly), "gone " + index, ""},
		"fixed, under the same load":      {runOf(index, 100, allocating(100*mib)), runOf(index, 0, allocating(90*mib)), "gone " + index, ""},
		"goroutines fixed":                {runOf(index, 0, profilesOnly, blocked(50)), runOf(index, 0, profilesOnly, blocked(0)), "gone main.worker", ""},
		"native growth fixed":             {runOf(index, 0, native(4*mib)), runOf(index, 0, native(0)), "gone ", ""},
		"given a bound":                   {leak, limited(runOf(index, 100), 5000), "gone " + index, "fills to about"},
		"given a bound beyond any memory": {leak, limited(runOf(index, 100), 1e9), "same " + index, ""},
		"bounded twice":                   {limited(runOf(index, 100), 5000), limited(runOf(index, 100), 5000), "", ""},
		"bounded, and then full":          {limited(runOf(index, 100), 5000), runOf(index, 0), "", ""},
		"its bound taken away":            {limited(runOf(index, 100), 5000), leak, "new " + index, "had a bound"},
		"two that profiles show as one":   {runOf(index, 1000, withSite, twin), runOf(index, 2000, profilesOnly), "faster " + index + ", unknown " + other, "another name"},
		"slower":                          {leak, runOf(index, 20), "slower " + index, ""},
		"the same":                        {leak, runOf(index, 90), "same " + index, ""},
		"faster":                          {leak, runOf(index, 300), "faster " + index, ""},
		"the same, in profiles":           {runOf(index, 1000, withSite), runOf(index, 1000, profilesOnly), "same " + index, ""},
		"new":                             {runOf(index, 0), leak, "new " + index, ""},
		"new, or only seen better":        {runOf(index, 0, profilesOnly), slow, "new " + index, "may have been there"},
		"healthy twice":                   {runOf(index, 0), runOf(index, 0), "", ""},
		"renamed":                         {leak, runOf(other, 100), "unknown " + index + ", new " + other, "another name"},
		"too slow for profiles":           {slow, runOf(index, 3, profilesOnly), "unknown " + index, "leakhunt capture -n 20"},
		"too few snapshots":               {leak, runOf(index, 0)[:2], "unknown " + index, "fewer than 4"},
		"no snapshots":                    {leak, nil, "unknown " + index, "fewer than 4"},
		"between two steps":               {inSteps, runOf(index, 0), "unknown " + index, "steps up to 2.0 min apart"},
		"killed for lack of memory":       {leak, runOf(index, 0, outOfMemory), "unknown " + index, "ran short of memory"},
		"outgrew its graphs":              {leak, runOf(index, 0, graphsEndAfter(8, 20*mib)), "unknown " + index, "still rose"},
		"blocked senders fixed":           {runOf(index, 0, senders(100, 0)), runOf(index, 0, senders(0, 0)), "gone main.shop.queue", ""},
		"blocked senders, lost in noise":  {runOf(index, 0, senders(100, 0)), runOf(index, 0, senders(100, 5000)), "unknown main.shop.queue", "too coarse"},
		"half unread":                     {leak, runOf(index, 0, unread), "unknown " + index, "a part of the heap"},
		"another program":                 {leak, runOf(index, 0, stranger), "unknown " + index, "different programs"},
		"another of the module":           {runOf(index, 100, built("a", "app")), runOf(index, 0, built("b", "app")), "unknown " + index, "different programs"},
		"another that leaks less":         {runOf(index, 100, built("a", "a")), runOf(index, 20, built("b", "b")), "unknown " + index + ", new " + index, "different programs"},
		"another, by its name alone":      {runOf(index, 100, built("", "a")), runOf(other, 0, built("", "b")), "unknown " + index, "different programs"},
		"fixed, and renamed":              {runOf(index, 100, built("a", "old")), runOf(other, 0, built("a", "new")), "gone " + index, ""},
		"a worker fixed": {commandOf(runOf(index, 0, built("a", "a")), runOf(index, 100, built("b", "b"))),
			commandOf(runOf(index, 0, built("a", "a")), runOf(index, 0, built("b", "b"))), "gone " + index, ""},
		"a sixth of the load":            {runOf(index, 120, busy(0.6)), runOf(index, 20, busy(0.1)), "same " + index, "about 17% of the first's work"},
		"six times the load":             {runOf(index, 20, busy(0.1)), runOf(index, 120, busy(0.6)), "same " + index, "6 times"},
		"slower than its load":           {runOf(index, 600, busy(0.6)), runOf(index, 20, busy(0.1)), "slower " + index, ""},
		"fixed, at a sixth of the load":  {runOf(index, 100, busy(0.6)), runOf(index, 0, busy(0.1)), "gone " + index, ""},
		"too slow to see at that load":   {runOf(index, 2, busy(0.6)), runOf(index, 0, busy(0.1)), "unknown " + index, "same load"},
		"a thirtieth of the load":        {runOf(index, 100, busy(0.6)), runOf(index, 0, busy(0.02)), "unknown " + index, "same load"},
		"no load":                        {runOf(index, 100, allocating(100*mib)), runOf(index, 0, allocating(mib)), "unknown " + index, "same load"},
		"goroutines were not profiled":   {runOf(index, 0, profilesOnly, blocked(50)), runOf(index, 0, profilesOnly), "unknown main.worker", "no goroutine"},
		"native memory was not measured": {runOf(index, 0, native(4*mib)), runOf(index, 0), "unknown ", "outside the heap"},
	} {
		var got, reasons []string
		for _, m := range Compare(c.before, c.after, Options{}).Matches {
			got, reasons = append(got, fmt.Sprint(m.Outcome, " ", m.Name)), append(reasons, m.Reason)
			if m.Outcome == OutcomeGone && m.After == nil && (m.FloorBytesPerSecond <= 0 || 2*m.FloorBytesPerSecond > m.Before.GrowthBytesPerSecond) {
				t.Errorf("%s: gone with a floor of %d, from a rate of %d", name, m.FloorBytesPerSecond, m.Before.GrowthBytesPerSecond)
			}
		}
		if strings.Join(got, ", ") != c.want || !strings.Contains(strings.Join(reasons, " "), c.reason) {
			t.Errorf("%s: got %q because %q, want %q because %q", name, got, reasons, c.want, c.reason)
		}
	}
}

func TestCompareNeverCallsALeakGoneThatGoesOn(t *testing.T) {
	for _, rate := range []int64{1, 3, 10, 100, 1000} {
		before := runOf("main.shop.index", rate)
		for n := range len(before) + 1 {
			for _, after := range [][]*snapshot.Snapshot{before[:n], runOf("main.shop.index", rate, profilesOnly)[:n]} {
				for _, m := range Compare(before, after, Options{}).Matches {
					if m.Outcome == OutcomeGone {
						t.Errorf("%d members a second, in %d snapshots: %+v", rate, n, m)
					}
				}
			}
		}
	}
}

func TestCompareLeavesOutWhatIsIgnored(t *testing.T) {
	leak := slowly(runOf("main.shop.index", 100))
	if c := Compare(leak, leak, Options{Ignore: []string{"*.index"}}); len(c.Matches) != 0 || c.After.Verdict != NoLeak {
		t.Errorf("got %+v", c.Matches)
	}
}

func TestAStoppedProcessConfirmsNoFix(t *testing.T) {
	for isStopped, want := range map[bool]Outcome{false: OutcomeGone, true: OutcomeUnknown} {
		after := play(func(s *scene) { s.resize(100); s.Stopped = isStopped })
		if m := Compare(play(func(*scene) {}), after, Options{}).Matches; len(m) != 1 || m[0].Outcome != want {
			t.Errorf("%+v, want %s", m, want)
		}
	}
}
