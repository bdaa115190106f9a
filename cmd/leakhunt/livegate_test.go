package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	pprof "github.com/google/pprof/profile"
)

// serveRuns plays a remote server whose heap grows by growthBytes a snapshot
// until it restarts after the nth, and is flat from then on. It calls stop
// instead of serving more than total.
func serveRuns(t *testing.T, growthBytes, restartAfter, total int64, stop func()) string {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if startsSnapshot(r) && served.Add(1) > total {
			stop()
			return
		}
		n := served.Load()
		inUse, allocated := 8<<20+n*growthBytes, 1<<40+n<<30
		if n > restartAfter {
			inUse, allocated = 8<<20, n<<30
		}
		switch r.URL.Path {
		case "/debug/vars":
			fmt.Fprintf(w, `{"memstats": {"HeapAlloc": %d, "Sys": %d, "TotalAlloc": %d}}`, inUse, 2*inUse, allocated)
		case "/debug/pprof/heap":
			function := &pprof.Function{ID: 1, Name: "main.fill"}
			at := []*pprof.Location{{ID: 1, Line: []pprof.Line{{Function: function}}}}
			_ = (&pprof.Profile{
				SampleType: []*pprof.ValueType{{Type: "alloc_space", Unit: "bytes"}, {Type: "inuse_space", Unit: "bytes"}},
				Function:   []*pprof.Function{function}, Location: at,
				Sample: []*pprof.Sample{{Location: at, Value: []int64{allocated, inUse}}},
			}).Write(w)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAGateIsNotPassedByARestartOrAShortWatch(t *testing.T) {
	for name, c := range map[string]struct {
		command                          string
		growthBytes, restartAfter, total int64
		status                           int
		words                            string
	}{
		"a capture with a restart":       {"capture", 0, 6, 12, statusNoVerdict, "restarted"},
		"a capture that grew before one": {"capture", 50 << 20, 6, 12, statusGateMet, "before a restart"},
		"a short but whole capture":      {"capture -n 6", 0, 6, 6, statusDone, ""},
		"a long capture with a restart":  {"capture -n 18", 0, 6, 18, statusDone, ""},
		"an interrupted capture":         {"capture", 0, 99, 6, statusNoVerdict, "ended too soon"},
		"a short watch":                  {"watch", 0, 99, 6, statusNoVerdict, "watch for longer"},
		"a watch with a restart":         {"watch", 0, 6, 18, statusDone, ""},
		"growth before a restart":        {"watch", 50 << 20, 12, 24, statusGateMet, "before a restart"},
		"growth before a late restart":   {"watch", 50 << 20, 12, 20, statusGateMet, "before a restart"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			url := serveRuns(t, c.growthBytes, c.restartAfter, c.total, cancel)
			dir := filepath.Join(t.TempDir(), "run")
			status, _, stderr := runLive(ctx, t, append(strings.Fields(c.command), url, "-o", dir, "--interval", "1ms", "--fail-on-growth", "20MiB")...)
			if again := analyzeStatus(t, dir); again != c.status {
				t.Errorf("analyze gives status %d, want %d", again, c.status)
			}
			if _, last, _ := strings.Cut(stderr, "leakhunt: "); status != c.status || !strings.Contains(last, c.words) {
				t.Errorf("status %d, want %d and %q in:\n%s", status, c.status, c.words, stderr)
			}
		})
	}
}

func analyzeStatus(t *testing.T, dir string) int {
	status, _, _ := runLive(t.Context(), t, "analyze", dir, "--fail-on-growth", "20MiB")
	return status
}

func TestACaptureThatHasLostSnapshotsPassesNoGate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	runLive(t.Context(), t, "capture", serveRuns(t, 0, 99, 99, nil), "-o", dir, "-n", "6", "--interval", "1ms")
	whole := analyzeStatus(t, dir)
	if err := os.RemoveAll(filepath.Join(dir, "0006")); err != nil {
		t.Fatal(err)
	}
	if cut := analyzeStatus(t, dir); whole != statusDone || cut != statusNoVerdict {
		t.Errorf("status %d when whole, and %d when cut", whole, cut)
	}
}

func TestAReportThatNamesAFolderIsFoundBeforeTheCapture(t *testing.T) {
	url := servePprof(t, func(*http.Request, int32) bool { t.Error("the server was asked"); return false })
	folder := filepath.Join(t.TempDir(), "leak.html")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if status, _, stderr := runLive(t.Context(), t, "capture", url, "--report", folder); status != statusFailed || !strings.Contains(stderr, "is a folder") {
		t.Errorf("status %d, %q", status, stderr)
	}
}
