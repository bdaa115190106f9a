package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
)

// serveTwelve plays a program that is gone after twelve heap profiles.
func serveTwelve(t *testing.T, heapBytes func(n int64) int64) string {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/debug/pprof/heap" || r.URL.Query().Has("debug") {
			http.NotFound(w, r)
			return
		}
		if r.URL.Query().Has("gc") && served.Add(1) > capture.DefaultCount {
			panic(http.ErrAbortHandler)
		}
		function := &pprof.Function{ID: 1, Name: "main.fill"}
		at := []*pprof.Location{{ID: 1, Line: []pprof.Line{{Function: function}}}}
		size := heapBytes(served.Load())
		_ = (&pprof.Profile{
			SampleType: []*pprof.ValueType{{Type: "alloc_space", Unit: "bytes"}, {Type: "inuse_space", Unit: "bytes"}},
			Function:   []*pprof.Function{function}, Location: at,
			Sample: []*pprof.Sample{{Location: at, Value: []int64{size, size}}},
		}).Write(w)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAProgramThatEndsAfterTwelveSnapshotsIsJudgedOnThose(t *testing.T) {
	level := func(int64) int64 { return 8 << 20 }
	// A late burst leaves the verdict open, however unevenly the snapshots are spaced.
	burst := func(n int64) int64 { return 8<<20 + n/capture.DefaultCount*64<<20 }
	for _, test := range []struct {
		flags     string
		heapBytes func(int64) int64
		status    int
		waits     bool
	}{
		{"--fail-on-leak", level, statusNoVerdict, true}, // in milliseconds, the floor clears nothing
		{"--fail-on-leak --max-time 0", level, statusNoVerdict, false},
		{"--fail-on-leak", burst, statusNoVerdict, true},
		{"--fail-on-growth 1GiB", burst, statusDone, false},
		{"--fail-on-growth 1GiB --max-time 1h", burst, statusDone, true},
		{"--fail-on-growth 1MiB --max-time 1h", burst, statusGateMet, true},
	} {
		line := "capture --interval 1ms --format json " + test.flags + " " + serveTwelve(t, test.heapBytes)
		status, stdout, stderr := runLive(t.Context(), t, strings.Fields(line)...)
		r := resultOf(t, stdout)
		waited := slices.ContainsFunc(r.Notes, func(n analyze.Note) bool { return n.Code == "wait-ended" })
		if status != test.status || len(r.Snapshots) != capture.DefaultCount || waited != test.waits {
			t.Errorf("%s: status %d, %d snapshots, notes %v\n%s", test.flags, status, len(r.Snapshots), r.Notes, stderr)
		}
	}
}

func TestMaxTimeIsNotNegativeAndGoesWithNoCount(t *testing.T) {
	for _, flags := range []string{"--max-time -1s", "--max-time 1m -n 5"} {
		status, _, stderr := runLive(t.Context(), t, strings.Fields("capture "+serveTwelve(t, nil)+" "+flags)...)
		if status != statusUsage || !strings.Contains(stderr, "--max-time") {
			t.Errorf("%s: status %d, %q", flags, status, stderr)
		}
	}
}
