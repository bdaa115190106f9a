package analyze_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func callsOf(functions string) (stack snapshot.Stack) {
	for f := range strings.FieldsSeq(functions) {
		stack = append(stack, &snapshot.Frame{Function: f})
	}
	return stack
}

func analyzeEight(at func(i int64) *snapshot.Snapshot) *analyze.Result {
	var snapshots []*snapshot.Snapshot
	for i := range int64(8) {
		snapshots = append(snapshots, at(i))
	}
	return analyze.Analyze(snapshots, analyze.Options{})
}

func analyzeGrowthAt(functions string) *analyze.Result {
	return analyzeEight(func(i int64) *snapshot.Snapshot {
		site := snapshot.Site{Stack: callsOf(functions), Bytes: (i + 1) * 4 << 20}
		return &snapshot.Snapshot{Time: time.Unix(1e9+10*i, 0), Heap: &snapshot.Heap{AfterGC: true, Sites: []snapshot.Site{site}}}
	})
}

func TestTheProfilersOwnBuffersAreNoSuspect(t *testing.T) {
	for stack, want := range map[string]analyze.Verdict{
		"runtime/pprof.StartCPUProfile main.serve":               analyze.NoLeak,
		"compress/flate.NewWriter net/http/pprof.Index main.mux": analyze.NoLeak,
		"main.remember runtime/pprof.Do main.serve":              analyze.Leak,
	} {
		if r := analyzeGrowthAt(stack); r.Verdict != want {
			t.Errorf("%s: %s: %s", stack, r.Verdict, r.Summary)
		}
	}
}

func TestGrowthAtMalgIsGoroutines(t *testing.T) {
	r := analyzeGrowthAt("runtime.mallocgc runtime.newobject runtime.malg runtime.newproc1 runtime.systemstack")
	if len(r.Suspects) != 1 || r.Suspects[0].Kind != "goroutine-leak" {
		t.Errorf("got %+v", r.Suspects)
	}
}

func TestAGoroutineDumpAloneGivesItsCountAndGroups(t *testing.T) {
	dump := []*snapshot.Snapshot{{Goroutines: []snapshot.GoroutineGroup{
		{Stack: callsOf("main.main"), Count: 1}, {Stack: callsOf("main.push main.work"), Count: 40, State: snapshot.StateSend},
	}}}
	r := analyze.Analyze(dump, analyze.Options{})
	if !strings.Contains(r.Summary, "41") || !strings.HasPrefix(r.Notes[0].Message, "40 in main.work; most are blocked") {
		t.Errorf("got %q and %+v", r.Summary, r.Notes)
	}
	in, err := analyze.Inspect(dump, analyze.InspectOptions{})
	if err != nil || in.GoroutineCount != 41 || in.Goroutines[0] != (analyze.GoroutineUsage{Function: "main.work", Count: 40}) {
		t.Errorf("got %+v, %v", in, err)
	}
}

func TestClassHistogramsNameWhatGrows(t *testing.T) {
	for name, c := range map[string]struct {
		class string
		step  int64
		want  analyze.Verdict
	}{
		"own class":      {"com.shop.Cart", 1 << 20, analyze.Leak},
		"flat":           {"com.shop.Cart", 0, analyze.NoLeak},
		"may be garbage": {"java.lang.String", 1 << 20, analyze.Inconclusive},
	} {
		r := analyzeEight(func(i int64) *snapshot.Snapshot {
			return &snapshot.Snapshot{Target: snapshot.Target{Runtime: snapshot.RuntimeJVM}, Classes: []snapshot.TypeUsage{
				{Type: "byte[]", ShallowBytes: 9<<20 + 4*i*c.step}, {Type: c.class, Objects: i * c.step / 32, ShallowBytes: i * c.step},
			}}
		})
		if r.Verdict != c.want || c.want == analyze.Leak && (r.Suspects[0].Holds[0] != c.class || r.Suspects[0].Confidence != analyze.Medium) {
			t.Errorf("%s: %s, %+v", name, r.Verdict, r.Suspects)
		}
	}
}
