package analyze

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

func pipes(n int64) snapshot.Descriptors {
	return snapshot.Descriptors{Open: 10 + n, Limit: 4096, Pipes: n, Sockets: 7, Files: 3}
}

func TestDescriptorsThatPileUpAreALeakOfTheirOwn(t *testing.T) {
	r := expect(t, steadyHeap(func(s *snapshot.Snapshot, step int64) { s.Memory.Descriptors = pipes(100 * step) }), "native-growth")
	want := "likely: open descriptors rose in 11 s: 110 -> 1,210, and the new ones are pipes; the limit of 4,096 is about 29 s away"
	if r.Summary != want {
		t.Errorf("the headline is %q, want %q", r.Summary, want)
	}
	s := r.Suspects[0]
	if !strings.HasSuffix(s.Evidence[0], "are pipes; the limit of 4,096 is about 29 s away") || s.Bytes != 0 || plumbing.Of(r).FocusNative {
		t.Errorf("%+v", s)
	}
	if text := fmt.Sprint(s.Evidence, s.Advice); strings.Contains(text, "0 B") || strings.Contains(text, "cgo") {
		t.Errorf("it is described as bytes: %s", text)
	}
}

func TestDescriptorsGoWithTheHolderThatGainsAsManyMembers(t *testing.T) {
	for perStep, want := range map[int64]string{
		50:   "growing-collection main.T.open",
		1000: "growing-collection main.T.open; native-growth",
	} {
		r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(container("main.T.open", snapshot.ShapeMap, "main.member", 50*step))
			s.Memory.Descriptors = pipes(perStep * step)
		}), want)
		isAboutThem := func(line string) bool { return strings.Contains(line, "descriptors") }
		if slices.ContainsFunc(r.Suspects[0].Evidence, isAboutThem) != (perStep == 50) || strings.Contains(r.Summary, "2 suspects") {
			t.Errorf("%d a step: %s; evidence %q", perStep, r.Summary, r.Suspects[0].Evidence)
		}
	}
}

func TestConnectionsThatComeAndGoAreNoLeak(t *testing.T) {
	random := rand.New(rand.NewPCG(21, 5))
	const runs = 300
	verdicts := map[Verdict]int{}
	for range runs {
		// About half of the connections are replaced between snapshots.
		swing := 100 * random.NormFloat64()
		verdicts[Analyze(slowly(steadyHeap(func(s *snapshot.Snapshot, _ int64) {
			swing = swing/2 + 87*random.NormFloat64()
			open := 600 + int64(swing)
			s.Memory.Descriptors = snapshot.Descriptors{Open: open, Sockets: open}
		})), Options{}).Verdict]++
	}
	if verdicts[Leak] > 0 || verdicts[NoLeak] < runs*97/100 {
		t.Errorf("verdicts: %v", verdicts)
	}
	for name, c := range map[string]struct {
		open func(step int64) int64
		want Verdict
	}{
		"a pool that has filled": {func(step int64) int64 { return min(100*step, 400) }, NoLeak},
		"a pool that is filling": {func(step int64) int64 { return 6 * step }, Inconclusive},
	} {
		r := Analyze(slowly(steadyHeap(func(s *snapshot.Snapshot, step int64) { s.Memory.Descriptors = pipes(c.open(step)) })), Options{})
		if r.Verdict != c.want || strings.Contains(r.Summary, "0 B ->") {
			t.Errorf("%s: %s, %s", name, r.Verdict, r.Summary)
		}
	}
}

func TestCompareGoesByTheCountOfDescriptors(t *testing.T) {
	run := func(perStep int64) []*snapshot.Snapshot {
		return steadyHeap(func(s *snapshot.Snapshot, step int64) { s.Memory.Descriptors = pipes(perStep * step) })
	}
	for rates, want := range map[[2]int64]Outcome{
		{100, 0}: OutcomeGone, {100, 30}: OutcomeSlower, {100, 100}: OutcomeSame, {30, 100}: OutcomeFaster, {0, 100}: OutcomeNew,
	} {
		if m := Compare(run(rates[0]), run(rates[1]), Options{}).Matches; len(m) != 1 || m[0].Outcome != want {
			t.Errorf("%v a second: %+v, want %s", rates, m, want)
		}
	}
}

func TestDescriptorsThatPileUpWithTheLoadAreNoSlowerUnderLessOfIt(t *testing.T) {
	run := func(load int64) []*snapshot.Snapshot {
		return steadyHeap(func(s *snapshot.Snapshot, step int64) {
			s.Memory.Descriptors, s.Memory.TotalAllocBytes = pipes(load*step), load*step*mib
		})
	}
	if m := Compare(run(100), run(30), Options{}).Matches; len(m) != 1 || m[0].Outcome != OutcomeSame {
		t.Errorf("%+v", m)
	}
}
