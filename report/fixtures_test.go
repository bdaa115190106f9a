package report

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const mib = 1 << 20

var start = time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)

func checkGolden(t *testing.T, name, got string) {
	t.Helper()
	file := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if got != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("%s differs; check this output, then run with -update:\n%s", file, got)
	}
}

func rendered(t *testing.T, r *analyze.Result, o Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, r, o); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func compared(before, after *analyze.Result) *analyze.Comparison {
	gone := analyze.Match{
		Outcome: analyze.OutcomeGone, Kind: analyze.RetainedListener, Name: "events.Bus.handlers",
		Before: &analyze.SuspectRef{GrowthBytesPerSecond: mib}, FloorBytesPerSecond: 1 << 10,
	}
	return &analyze.Comparison{Schema: analyze.Schema, Summary: "1 gone", Matches: []analyze.Match{gone}, Before: before, After: after}
}

func renderComparison(t *testing.T, before, after *analyze.Result, o Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := WriteMatches(&out, compared(before, after), o); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func renderInspection(t *testing.T, in *analyze.Inspection, o Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := WriteInspection(&out, in, o); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// ramp is a series of five sizes in MiB.
func ramp(first, step int64) (series []int64) {
	for i := range int64(5) {
		series = append(series, (first+i*step)*mib)
	}
	return series
}

func points(heap, native []int64) (all []analyze.Point) {
	for i := range heap {
		parts := analyze.RSSParts{LiveHeapBytes: heap[i], IdleHeapBytes: 6 * mib, StackBytes: mib, RuntimeBytes: 3 * mib, NativeBytes: native[i], FileBytes: 9 * mib}
		all = append(all, analyze.Point{
			Time: start.Add(time.Duration(i) * 3 * time.Second), HeapBytes: &heap[i], Basis: analyze.BasisGraph,
			PauseMillis: 12.5, RSSBytes: heap[i] + native[i] + 19*mib, Goroutines: 41, RSS: &parts,
		})
	}
	return all
}

func leakResult() *analyze.Result {
	return &analyze.Result{
		Schema: analyze.Schema, Verdict: analyze.Leak,
		Summary:     "2 suspects grew 10 MiB -> 58 MiB in 12 s (4.0 MiB/s); the 128 MiB limit is about 10 s away",
		Target:      analyze.Target{Program: "shop", Runtime: "go1.26.8", PID: 4242},
		GrowthBytes: new(int64(48 * mib)), LimitBytes: 128 * mib, SecondsToLimit: 10,
		Snapshots: points(ramp(20, 8), ramp(2, 4)),
		Suspects: []analyze.Suspect{{
			ID: "9f2c41d7", Kind: analyze.RetainedListener, Confidence: analyze.High, Holder: "events.Bus.handlers",
			Path:  []string{"main.app", "server.Server.bus", "events.Bus.handlers"},
			Holds: []string{"cart.(*Session).onPrice-fm", "cart.Session.history"}, SharedWith: []string{"cart.(*Session).poll"},
			Bytes: 40 * mib, RetainedBytes: new(int64(31 * mib)), Share: 0.56,
			SeriesBytes: ramp(8, 8), GrowthBytes: 32 * mib, GrowthBytesPerSecond: 32 * mib / 12,
			Sites: []analyze.Site{{Bytes: 39 * mib, Stack: []analyze.Frame{
				{Function: "bytes.Clone", File: "/usr/local/go/src/bytes/bytes.go", Line: 1368},
				{Function: "example.com/shop/cart.(*Session).remember", File: "/src/shop/cart/session.go", Line: 71, Own: true, Source: "s.history = append(s.history, bytes.Clone(page))"},
				{Function: "example.com/shop/server.(*Server).handle", File: "/src/shop/server/server.go", Line: 140},
				{Function: "net/http.HandlerFunc.ServeHTTP", File: "/usr/local/go/src/net/http/server.go", Line: 2322},
			}}},
			Evidence: []string{"12 -> 214 callbacks, and none was removed.", "Each keeps a cart.Session of about 190 KiB alive."},
			Advice:   "Remove the callback from events.Bus.handlers when its task ends.",
		}, {
			ID: "03b7aa10", Kind: analyze.UncommittedBytes, Confidence: analyze.Medium, Holder: "store.Batch.data",
			Path: []string{"main.app", "store.DB.pending", "store.Batch.data"}, Bytes: 18 * mib, Share: 0.25,
			SeriesBytes: ramp(2, 4), GrowthBytes: 16 * mib, GrowthBytesPerSecond: 16 * mib / 12,
			Evidence: []string{"It is only appended to, and store.Batch has a Commit method."},
			Advice:   "Commit when the batch passes a size, not only on a timer.",
		}, {
			ID: "5d10e6c2", Kind: analyze.GrowingCollection, Confidence: analyze.Low, Holder: "geo.Cache.entries",
			Bytes: 2 * mib, Share: 0.03, SeriesBytes: ramp(2, 0), Advice: "Evict old entries.",
		}},
		Changes: []analyze.Change{
			{Name: "events.Bus.handlers", BeforeBytes: 8 * mib, AfterBytes: 40 * mib},
			{Name: "example.com/shop/index/v2.(*Tree[example.com/shop/catalogue.ProductIdentifier,example.com/shop/catalogue.Listing]).insert", BeforeBytes: 3 * mib, AfterBytes: mib},
		},
		Largest: []analyze.Usage{{Name: "events.Bus.handlers", Bytes: 40 * mib}},
		Notes:   []analyze.Note{{Code: "no-metrics", Message: "No metrics were found, so gauges were not judged. Give their address with --metrics."}},
	}
}

func healthyResult() *analyze.Result {
	return &analyze.Result{
		Schema: analyze.Schema, Verdict: analyze.NoLeak,
		Summary:                      "no lasting growth in 12 s; a leak under 69 MiB an hour would not show",
		Target:                       analyze.Target{Program: "shop", Runtime: "go1.26.8", PID: 4243},
		DetectionFloorBytesPerSecond: 20_000,
		Snapshots:                    points(ramp(20, 0), ramp(2, 0)),
		Largest:                      []analyze.Usage{{Name: "catalogue.Index.products", Bytes: 14 * mib}, {Name: "geo.Cache.entries", Bytes: 2 * mib}},
		Notes: []analyze.Note{{Code: "detection-floor", Message: "Most leaks are slow. To see a slower one, run: leakhunt capture --pid 4243 -n 20 --interval 1m",
			Command: "leakhunt capture --pid 4243 -n 20 --interval 1m"}},
	}
}

// weakResult is what two profiles without times give.
func weakResult() *analyze.Result {
	r := leakResult()
	s := r.Suspects[0]
	s.Kind, s.Confidence, s.SeriesBytes = analyze.HeapGrowth, analyze.Low, []int64{8 * mib, 40 * mib}
	s.Holder, s.Path, s.Holds, s.SharedWith, s.RetainedBytes, s.GrowthBytesPerSecond = "", nil, nil, nil, nil, 0
	s.Evidence, s.Advice = []string{"It grew by far more than sampling error."}, "Find what keeps these objects."
	return &analyze.Result{
		Schema: analyze.Schema, Verdict: analyze.Inconclusive, Summary: "the top suspect grew 8.0 MiB -> 40 MiB, but a warm-up would look the same",
		Snapshots: []analyze.Point{{HeapBytes: new(int64(20 * mib)), Basis: analyze.BasisProfile}, {HeapBytes: new(int64(52 * mib)), Basis: analyze.BasisProfile}},
		Suspects:  []analyze.Suspect{s}, Changes: r.Changes,
	}
}

func inspection() *analyze.Inspection {
	grew := new(int64(32 * mib))
	return &analyze.Inspection{
		Schema: analyze.Schema, Target: analyze.Target{Program: "shop", PID: 4242}, Time: start.Add(12 * time.Second), Since: start, Snapshots: 5,
		HeapBytes: 52 * mib, Basis: analyze.BasisGraph, Objects: 120_400, Coverage: 1, TypedShare: 0.99,
		Histogram: []analyze.HistogramRow{
			{Type: "[]uint8", Objects: 9_000, ShallowBytes: 39 * mib, RetainedBytes: 39 * mib, ChangeBytes: grew},
			{Type: "catalogue.Product", Objects: 111_186, ShallowBytes: 12 * mib, RetainedBytes: 12 * mib, ChangeBytes: new(int64(0))},
			{Type: "cart.Session", Objects: 214, ShallowBytes: mib, RetainedBytes: 40 * mib},
		},
		Dominators: &analyze.Tree{Bytes: 52 * mib, OmittedChildren: 30, OmittedBytes: 12 * mib, Children: []*analyze.Tree{
			{Name: "cart.Session", Bytes: 40 * mib, Objects: 214, Children: []*analyze.Tree{{Name: "[]uint8", Bytes: 39 * mib, Objects: 9_000}}},
		}},
		Holders: &analyze.Tree{Bytes: 70 * mib, Children: []*analyze.Tree{
			{Name: "main.app", Type: "server.Server", Bytes: 58 * mib, Children: []*analyze.Tree{
				{Name: "events.Bus.handlers", Type: "[]func(events.Event)", Bytes: 40 * mib, ChangeBytes: grew, Length: new(int64(214)), Children: []*analyze.Tree{
					{Name: "[]", Type: "cart.Session", Bytes: 40 * mib, Objects: 214, SharedWith: []string{"cart.(*Session).poll"}},
				}},
				{Name: "store.Batch.data", Bytes: 18 * mib, NativeBytes: 18 * mib},
			}},
			{Name: "main.products", Bytes: 12 * mib},
		}},
		Paths:      []analyze.RootPath{{Type: "cart.Session", Steps: []string{"main.app", "events.Bus.handlers", "[]"}, Objects: 214, ShallowBytes: mib}},
		Goroutines: []analyze.GoroutineUsage{{Function: "cart.(*Session).poll", Count: 214, StackBytes: mib, HeapBytes: 4096, ChangeCount: new(int64(202))}},
		Notes:      []analyze.Note{},
	}
}
