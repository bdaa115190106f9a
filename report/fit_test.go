package report

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
)

func TestTheFirstSuspectFitsAScreenAndKeepsItsFix(t *testing.T) {
	long := strings.Repeat("word ", 20)
	for sentences, leftOut := range map[int]bool{2: false, 12: true} {
		r := &analyze.Result{Verdict: analyze.Leak, Summary: long, Suspects: []analyze.Suspect{{
			Kind: analyze.GrowingCollection, Confidence: analyze.High, Holder: "main.a.x", Path: []string{"main.root", "main.a.x"},
			Advice: "Do this.", Evidence: slices.Repeat([]string{long}, sentences),
		}}}
		got := rendered(t, r, Options{Format: Text})
		if strings.Count(got, "\n") > screenLines || !strings.Contains(got, "Do this.") {
			t.Errorf("with %d sentences:\n%s", sentences, got)
		}
		if strings.Contains(got, "main.root") == leftOut || strings.Contains(got, "10 more with") != leftOut {
			t.Errorf("with %d sentences, want something left out: %v\n%s", sentences, leftOut, got)
		}
	}
}

func TestASmallSuspectGetsItsOwnScaleAndTimeIsOnTheClock(t *testing.T) {
	start := time.Date(2026, 1, 2, 15, 4, 0, 0, time.UTC)
	r := &analyze.Result{Snapshots: []analyze.Point{{Time: start, RSSBytes: 500 * mib}, {Time: start.Add(time.Minute), RSSBytes: 500 * mib}}}
	for bytes, top := range map[int64]string{2 * mib: "2 MiB", 300 * mib: "500 MiB"} {
		chart := memoryCharts(r, []suspectView{{Rank: 1, SeriesBytes: []int64{0, bytes}}})[0]
		if got := chart.YTicks[len(chart.YTicks)-1].Label; got != top || chart.XTicks[1].Label != "15:04:30" {
			t.Errorf("a suspect of %d bytes is drawn up to %s, with the times %v", bytes, got, chart.XTicks)
		}
	}
}

func TestOnlyTheUsersOwnCallerStaysWhenCallersDoNotFit(t *testing.T) {
	long := strings.Repeat("word ", 50)
	stack := []analyze.Frame{{Function: "lib.add", Key: true}, {Function: "lib.Between"}, {Function: "main.own", Own: true}}
	r := &analyze.Result{Verdict: analyze.Leak, Summary: long, Suspects: []analyze.Suspect{{
		Holder: "lib.a.x", AddedBy: []analyze.Activity{{Stack: stack}}, Advice: long, Evidence: []string{long, long, long},
	}}}
	got := rendered(t, r, Options{})
	if strings.Count(got, "\n") > screenLines || strings.Contains(got, "Between") || !strings.Contains(got, "<- main.own") {
		t.Error(got)
	}
}
