package endpoint

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
)

func TestASmallHeapIsCountedUntilTwoCountsAgree(t *testing.T) {
	for _, test := range []struct {
		name      string
		roughKiB  int64
		countsKiB []int64
		wantKiB   []int64
	}{
		{"a level heap needs one count after the first snapshot", 4000, []int64{700, 710, 720, 705}, []int64{700, 720, 705}},
		{"garbage is not taken for growth", 4000, []int64{700, 700, 2100, 800, 3300, 810}, []int64{700, 800}},
		{"counts that never agree give the lowest of five", 4000, []int64{2100, 1700, 3300, 2600, 1900}, []int64{1700}},
		{"a large heap is not collected again", 40000, nil, []int64{40000}},
	} {
		t.Run(test.name, func(t *testing.T) {
			server := endpointtest.New()
			server.Routes[endpointtest.ExpvarRoute] = endpointtest.Reply(fmt.Sprintf(`{"memstats": {"HeapAlloc": %d, "Sys": 1}}`, test.roughKiB<<10))
			server.Routes[endpointtest.HeapTextRoute] = func(w http.ResponseWriter, _ *http.Request) {
				if n := server.Count(endpointtest.HeapTextRoute); n <= len(test.countsKiB) {
					fmt.Fprintf(w, "heap profile: 0: 0 [0: 0] @ heap/1048576\n\n# runtime.MemStats\n# Sys = 1\n# HeapAlloc = %d\n# NextGC = 1\n", test.countsKiB[n-1]<<10)
				}
			}
			var gotKiB []int64
			for _, s := range mustTake(t, Options{URL: endpointtest.Serve(t, server), CountHeap: true}, len(test.wantKiB)) {
				gotKiB = append(gotKiB, s.Memory.HeapAllocBytes>>10)
			}
			if asked := server.Count(endpointtest.HeapTextRoute); !slices.Equal(gotKiB, test.wantKiB) || asked != len(test.countsKiB) {
				t.Errorf("got %v KiB from %d counts, want %v from %d", gotKiB, asked, test.wantKiB, len(test.countsKiB))
			}
		})
	}
}
