package report

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

func TestEveryFormatDrawsThePast(t *testing.T) {
	s := analyze.Suspect{Kind: analyze.GrowingCollection, Confidence: analyze.High, Holder: "main.Hub.sessions", FinishedMembers: 900}
	plumbing.Of(&s).Stands = true
	// Half came at once, and the rest after three quarters of the time.
	s.Gathered = &analyze.Gathered{From: "members"}
	start := time.Date(2026, 1, 6, 3, 10, 0, 0, time.UTC)
	for _, point := range [][2]int64{{0, 0}, {1, 500}, {74, 500}, {75, 1000}, {100, 1000}} {
		s.Gathered.Series = append(s.Gathered.Series, analyze.Arrivals{Time: start.Add(time.Duration(point[0]) * time.Hour), Members: point[1]})
	}
	curve := "▁" + strings.Repeat("▅", 17) + strings.Repeat("█", 6)
	for format, wanted := range map[Format][]string{
		Text:     {"Finished members", curve + "  since Tue 6 Jan 03:10 UTC"},
		Markdown: {"Finished members", curve + ", since Tue 6 Jan 03:10 UTC"},
		HTML:     {"Finished members", "Gathered since Tue 6 Jan 03:10 UTC", `data-x="[0,1,74,75,100]"`},
		JSON:     {`"finished_members": 900`, `"from": "members"`, `"time": "2026-01-06T04:10:00Z"`},
	} {
		var out bytes.Buffer
		if err := Write(&out, &analyze.Result{Verdict: analyze.Leak, Suspects: []analyze.Suspect{s}}, Options{Format: format}); err != nil {
			t.Fatal(err)
		}
		for _, want := range wanted {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%s lacks %s", format, want)
			}
		}
	}
}

func TestTheGatheredChartCountsMembers(t *testing.T) {
	v := &gatheredView{times: []time.Time{time.Unix(0, 0), time.Unix(60, 0)}, members: []int64{0, 1428}}
	if values := v.Chart().Series[0].Values; values[1] != "1,428" {
		t.Errorf("its values are %q", values)
	}
}
