package analyze

import (
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func outOfMemory(s *snapshot.Snapshot, step int64) { s.OutOfMemory = step == 12 }

// graphsEndAfter leaves later snapshots only their RSS, which then rises by riseBytes in each.
func graphsEndAfter(last, riseBytes int64) change {
	return func(s *snapshot.Snapshot, step int64) {
		if s.Memory.RSSBytes = 100 * mib; step > last {
			s.Graph, s.GraphFailed = nil, true
			s.Memory.RSSBytes += riseBytes * (step - last)
		}
	}
}

// profilesRiseAfter gives every snapshot a profile, which starts to grow after the given one.
func profilesRiseAfter(last, riseBytes int64) change {
	return func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf(site("main.load main.main", 20*mib), site("main.add main.main", riseBytes*max(0, step-last)))
	}
}

// addRSS raises the RSS of the first snapshots.
func addRSS(last, bytes int64) change {
	return func(s *snapshot.Snapshot, step int64) {
		if step <= last {
			s.Memory.RSSBytes += bytes
		}
	}
}

func TestAnIgnoredHolderIsNotAccusedWhenGraphsStop(t *testing.T) {
	r := Analyze(runOf("main.shop.index", 100, graphsEndAfter(8, 0), profilesRiseAfter(0, 8*mib)), Options{Ignore: []string{"main.shop.index"}})
	if r.Verdict != Inconclusive || r.GrowthBytes != nil {
		t.Errorf("%s: %s; grew by %v", r.Verdict, r.Summary, r.GrowthBytes)
	}
}

func TestWhatFollowsTheLastGraphCounts(t *testing.T) {
	const index = "main.shop.index"
	filling := runOf(index, 100, graphsEndAfter(8, 0), profilesRiseAfter(0, 8*mib))
	for name, c := range map[string]struct {
		snapshots        []*snapshot.Snapshot
		verdict          Verdict
		summary, accused string
		leastGrowthBytes int64
	}{
		"RSS stays level":                {runOf(index, 0, graphsEndAfter(8, 0)), NoLeak, "in 7.0 s", "", 0},
		"RSS swings a little":            {runOf(index, 0, graphsEndAfter(8, mib)), NoLeak, "in 7.0 s", "", 0},
		"RSS climbs":                     {runOf(index, 0, graphsEndAfter(8, 20*mib)), Inconclusive, "100 MiB -> 180 MiB", "", 80 * mib},
		"a large process climbs":         {runOf(index, 0, graphsEndAfter(8, 15*mib), addRSS(12, 900*mib)), Inconclusive, "but then memory rose", "", 60 * mib},
		"a climb under a start-up peak":  {runOf(index, 0, graphsEndAfter(8, 20*mib), addRSS(2, 200*mib)), Inconclusive, "100 MiB -> 180 MiB", "", 80 * mib},
		"a climb within the usual swing": {runOf(index, 0, graphsEndAfter(8, 15*mib), addRSS(5, 40*mib)), NoLeak, "in 7.0 s", "", -40 * mib},
		"profiles stay level":            {runOf(index, 0, graphsEndAfter(7, 0), profilesRiseAfter(7, 0)), NoLeak, "in 6.0 s", "", 0},
		"profiles climb":                 {runOf(index, 0, graphsEndAfter(6, 0), profilesRiseAfter(6, 8*mib)), Leak, "likely", "heap-growth main.add", 48 * mib},
		"the graphs had found it":        {runOf(index, 100, graphsEndAfter(8, 20*mib), profilesRiseAfter(8, 8*mib)), Leak, "", "growing-collection " + index, 0},
		"a cache goes on filling":        {append(limited(filling[:8], 5000), filling[8:]...), Inconclusive, "but then memory rose", "", 0},
		"killed while level":             {runOf(index, 0, outOfMemory), Inconclusive, "ran out or nearly", "", 0},
		"killed while leaking":           {runOf(index, 100, outOfMemory), Leak, "", "growing-collection " + index, 0},
	} {
		r := Analyze(c.snapshots, Options{})
		if r.Verdict != c.verdict || !strings.Contains(r.Summary, c.summary) || accused(r) != c.accused || *r.GrowthBytes < c.leastGrowthBytes {
			t.Errorf("%s: %s: %s; accused %q; grew by %d", name, r.Verdict, r.Summary, accused(r), *r.GrowthBytes)
		}
	}
}

func TestGoroutinesThatLeakAfterTheLastGraphAreFound(t *testing.T) {
	pileUp := func(each int64) change {
		return func(s *snapshot.Snapshot, step int64) {
			s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("main.wait main.worker"), Count: 5 + each*max(0, step-6), State: snapshot.StateReceive}}
		}
	}
	expect(t, slowly(runOf(indexField, 0, graphsEndAfter(6, 0), profilesRiseAfter(6, 0), pileUp(0))), "")
	expect(t, slowly(runOf(indexField, 0, graphsEndAfter(6, 0), profilesRiseAfter(6, 0), pileUp(50))), "goroutine-leak main.worker")
}

func TestASuspectKeepsItsBoundWhenGraphsStop(t *testing.T) {
	profiled := func(s *snapshot.Snapshot, _ int64) {
		s.Heap = heapOf(site("main.add main.main", s.Graph.ReachableBytes))
	}
	for _, graphs := range []int{5, 8} {
		for most, holds := range map[int64]bool{50_000: true, 9000: false} {
			all := slowly(runOf(indexField, 1000, withSite, profiled, graphsEndAfter(int64(graphs), 10*mib)))
			limited(all[:graphs], most)
			r := Analyze(all, Options{})
			if top := r.Suspects[0]; top.Holder != indexField || holds && (top.Bound == nil || r.Verdict == Leak) || !holds && r.Verdict == NoLeak {
				t.Errorf("with %d graphs and room for %d: %s: %s; %s, bound %v", graphs, most, r.Verdict, r.Summary, top.Holder, top.Bound)
			}
		}
	}
}

func TestAVerdictOnAnEarlierRunSaysSo(t *testing.T) {
	r := Analyze(append(runOf(indexField, 100, asPID(1, 0)), runOf(indexField, 0, asPID(2, 20))[:2]...), Options{})
	if r.Target.PID != 1 || !strings.HasSuffix(r.Summary, "before the last restart") {
		t.Errorf("pid %d: %s", r.Target.PID, r.Summary)
	}
}
