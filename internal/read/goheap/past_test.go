//go:build linux && (amd64 || arm64)

package goheap_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// pastOf returns what the members of a field of main.app, or the goroutines of a function, showed.
func pastOf(t *testing.T, s *snapshot.Snapshot, name string) snapshot.Past {
	t.Helper()
	for _, row := range s.Graph.Fields {
		if row.Depth == 0 && (row.Owner == "main.app" && row.Name == name || row.Kind == snapshot.StepGoroutine && row.Name == "main."+name) {
			return *cmp.Or(row.Past, &snapshot.Past{})
		}
	}
	t.Errorf("%s has no row", name)
	return snapshot.Past{}
}

func TestOneGraphShowsThePast(t *testing.T) {
	for _, b := range builds() {
		b.program = "aged"
		t.Run(b.String(), func(t *testing.T) {
			image := b.start(t).image
			s := snapshotOf(t, image, exact)
			wantStuck(t, s)
			wantFinished(t, s)
			wantDates(t, s)
			wantWaste(t, s)
			for field, want := range map[string]bool{"table": true, "paced": false, "served": false} {
				if got := pastOf(t, s, field).Loaded; got != want {
					t.Errorf("%s was loaded at the start: %t, want %t", field, got, want)
				}
			}
			if stuck := pastOf(t, snapshotOf(t, image, goheap.Options{}), "sendAlone").Stuck; stuck != 0 {
				t.Errorf("without a pause, %d goroutines were proved never to wake", stuck)
			}
		})
	}
}

func wantStuck(t *testing.T, s *snapshot.Snapshot) {
	for function, want := range map[string]int64{
		"sendAlone": 20, "selectAlone": 20, "receiveNil": 20, "lockAlone": 20, "groupAlone": 20, "condAlone": 20, "waitForEachOther": 40,
		"receiveShared": 0, "lockShared": 0, "lockGlobal": 0, "condShared": 0, "selectWithTimer": 0, "relay": 0,
	} {
		if got := pastOf(t, s, function).Stuck; got != want {
			t.Errorf("%d goroutines of %s can never wake, want %d", got, function, want)
		}
	}
	if dates := pastOf(t, s, "receiveShared").Dates; len(dates) != 1 || s.Time.Sub(dates[0].From).Abs() > time.Hour {
		t.Errorf("the goroutines began to wait at %+v, want just now", dates)
	}
}

func wantFinished(t *testing.T, s *snapshot.Snapshot) {
	for field, want := range map[string]snapshot.Finished{
		"hungUp": {Members: 150, Stream: snapshot.StreamSocket}, "piped": {Members: 200, Stream: snapshot.StreamOther}, "reading": {}, "sharing": {},
	} {
		got := cmp.Or(pastOf(t, s, field).Finished, &snapshot.Finished{})
		if got.Members != want.Members || got.Stream != want.Stream || len(got.Marks) != min(int(want.Members), 128) {
			t.Errorf("%s: %d members have a closed %q, with %d marks; want %+v", field, got.Members, got.Stream, len(got.Marks), want)
		}
	}
}

func wantDates(t *testing.T, s *snapshot.Snapshot) {
	for field, want := range map[string]snapshot.Dates{
		"inline": {Field: "created", OwnClock: true}, "linked": {Field: "millis"}, "synced": {Field: "created", OwnClock: true},
	} {
		dates := pastOf(t, s, field).Dates
		if len(dates) != 1 || !strings.HasSuffix(dates[0].Field, want.Field) || dates[0].OwnClock != want.OwnClock {
			t.Errorf("%s has the dates %+v, want %+v", field, dates, want)
			continue
		}
		var all, older int64
		for i, count := range dates[0].Members {
			if all += count; 2*i < len(dates[0].Members) {
				older += count
			}
		}
		wantNear(t, field+"'s dated members", all, 200, 0)
		wantNear(t, field+"'s older half", older, 100, 0.2)
		wantNear(t, field+"'s minutes", int64(s.Time.Sub(dates[0].From).Minutes()), 200, 0.1)
	}
}

func wantWaste(t *testing.T, s *snapshot.Snapshot) {
	for field, want := range map[string]snapshot.Waste{
		"cut": {By: snapshot.WastePinned, Bytes: 200 * 8192}, "sliced": {By: snapshot.WastePinned, Bytes: 200 * 8192},
		"popped": {By: snapshot.WasteStale, Bytes: 150 * 4096}, "emptied": {By: snapshot.WasteSparse, Bytes: 600_000},
		"repeated": {By: snapshot.WasteDuplicate, Bytes: 2000 * 256},
		"whole":    {}, "roomy": {}, "viewed": {}, "occupied": {},
	} {
		got := slices.Concat(pastOf(t, s, field).Waste, []snapshot.Waste{{}})
		if len(got) > 2 || got[0].By != want.By {
			t.Errorf("%s wastes %+v, want %+v", field, got, want)
		}
		wantNear(t, field+"'s waste", got[0].Bytes, want.Bytes, 0.2)
	}
}
