package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/pflag"

	"github.com/leakhunt/leakhunt/analyze"
)

// runLive runs a command line in a folder of its own.
func runLive(ctx context.Context, t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Chdir(t.TempDir())
	var out, errOut strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(args)
	return execute(ctx, root), out.String(), errOut.String()
}

// startsSnapshot tells the request for a heap profile from that for the heap's exact size.
func startsSnapshot(r *http.Request) bool {
	return r.URL.Query().Has("gc") && !r.URL.Query().Has("debug")
}

// servePprof serves this process's profiles, if before allows the nth heap profile.
func servePprof(t *testing.T, before func(r *http.Request, n int32) bool) string {
	var heaps atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasPrefix(r.URL.Path, "/debug/pprof/"):
			http.NotFound(w, r)
		case startsSnapshot(r) && !before(r, heaps.Add(1)):
			w.WriteHeader(http.StatusUnauthorized)
		default:
			pprof.Index(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// serveUntilInterrupted returns a context that ends once that many heap profiles
// have been served, and the server's URL.
func serveUntilInterrupted(t *testing.T, heaps int32) (context.Context, string) {
	ctx, interrupt := context.WithCancel(t.Context())
	t.Cleanup(interrupt)
	return ctx, servePprof(t, func(_ *http.Request, n int32) bool {
		if n > heaps {
			interrupt()
		}
		return true
	})
}

func resultOf(t *testing.T, stdout string) (r analyze.Result) {
	t.Helper()
	if err := json.Unmarshal([]byte(stdout), &r); err != nil {
		t.Fatalf("%v in %q", err, stdout)
	}
	return r
}

func TestCaptureReportsOnStdoutAndLogsAFewPlainLines(t *testing.T) {
	url := servePprof(t, func(r *http.Request, _ int32) bool { return r.Header.Get("X-Key") == "a: b" })
	status, stdout, stderr := runLive(t.Context(), t, "capture", url, "-H", "x-key: a: b", "--interval", "1ms", "--max-time", "0", "--format", "json")
	if r := resultOf(t, stdout); status != statusDone || len(r.Snapshots) != 12 {
		t.Errorf("status %d with %d snapshots", status, len(r.Snapshots))
	}
	entries, _ := os.ReadDir(".")
	lines := strings.Count(stderr, "\n") - strings.Count(stderr, " s)\n") // on a busy machine, a step that drags on gets a line
	if len(entries) != 1 || !strings.HasSuffix(stderr, "saved in "+entries[0].Name()+"\n") || lines != 6 || strings.ContainsAny(stderr, "\r\x1b") {
		t.Errorf("folders %v and log %q", entries, stderr)
	}
}

func TestWrongLiveFlagsAreUsageErrorsThatQuoteNoSecret(t *testing.T) {
	url := servePprof(t, func(*http.Request, int32) bool { t.Error("the server was asked"); return false })
	for _, line := range []string{
		"capture", "watch", "capture 4242", "capture URL hunter2", "capture http://me:hunter2/x@app", "capture URL -n 0", "capture URL --interval 0",
		"capture URL --pid 0", "capture URL --max-memory 1MiB", "watch URL --max-memory 0",
		"capture URL --max-pause -1s", "capture URL --warmup -1s", "capture URL -H hunter2", "capture URL --key k.pem",
		"capture URL --user me:hunter2 --token hunter2", "capture URL --metrics ftp://me:hunter2@app", "capture URL --format xml", "capture --",
		"watch URL --keep 3", "capture URL --limit 0", "watch URL --restart-wait -1s", "watch URL -- sleep 1",
	} {
		status, stdout, stderr := runLive(t.Context(), t, strings.Fields(strings.ReplaceAll(line, "URL", url))...)
		if entries, _ := os.ReadDir("."); status != statusUsage || stdout != "" || len(entries) > 0 || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: status %d, %d files, %q", line, status, len(entries), stderr)
		}
	}
}

func TestAReportThatCannotBeWrittenIsFoundBeforeTheCapture(t *testing.T) {
	url := servePprof(t, func(*http.Request, int32) bool { t.Error("the server was asked"); return false })
	for _, command := range []string{"capture", "watch"} {
		status, _, stderr := runLive(t.Context(), t, command, url, "--report", "new/fine.md", "--report", filepath.Join(os.Args[0], "under-a-file.html"))
		if entries, _ := os.ReadDir("."); status != statusFailed || len(entries) > 0 || !strings.Contains(stderr, "under-a-file.html") {
			t.Errorf("%s: status %d, %d files, %q", command, status, len(entries), stderr)
		}
	}
}

func TestARefusalIsStatusOneEvenUnderAGate(t *testing.T) {
	url := servePprof(t, func(*http.Request, int32) bool { return false })
	for _, command := range []string{"capture", "watch", "analyze"} {
		status, stdout, stderr := runLive(t.Context(), t, command, url, "--fail-on-leak")
		if entries, _ := os.ReadDir("."); status != statusFailed || stdout != "" || len(entries) > 0 || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, "401") {
			t.Errorf("%s: status %d, %d files, %q", command, status, len(entries), stderr)
		}
	}
}

func TestAGateDoesNotPassACaptureThatEndedTooSoon(t *testing.T) {
	for served, want := range map[int32]int{6: statusNoVerdict, 12: statusDone} {
		url := servePprof(t, func(_ *http.Request, n int32) bool { return n <= served })
		if status, _, stderr := runLive(t.Context(), t, "capture", url, "-n", "99", "--interval", "1ms", "--fail-on-growth", "1GiB"); status != want {
			t.Errorf("after %d snapshots: status %d, want %d: %s", served, status, want, stderr)
		}
	}
}

func TestAProgramThatEndsAtOnceGivesNoVerdictAndKeepsItsOutputOutOfTheReport(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("following a program needs Linux")
	}
	for gate, want := range map[string]int{"--fail-on-leak": statusNoVerdict, "--no-gc": statusFailed} {
		status, stdout, stderr := runLive(t.Context(), t, "capture", gate, "--", "sh", "-c", "printf hello; exit 5")
		if status != want || stdout != "" || !strings.HasPrefix(stderr, "hello\nleakhunt: ") || !strings.Contains(stderr, "exit status 5") {
			t.Errorf("%s: status %d, stdout %q, stderr %q", gate, status, stdout, stderr)
		}
	}
}

func TestAnInterruptedWatchReportsAndLogsALineForEachSnapshot(t *testing.T) {
	ctx, url := serveUntilInterrupted(t, 5)
	status, stdout, stderr := runLive(ctx, t, "watch", url, "--interval", "1ms", "--format", "json")
	lines := regexp.MustCompile(`[ :] heap \d`).FindAllString(stderr, -1) // the line of one that a jump brought on says so first
	if r := resultOf(t, stdout); status != statusDone || len(r.Snapshots) != 5 || len(lines) != 5 {
		t.Errorf("status %d, %d snapshots, log %q", status, len(r.Snapshots), stderr)
	}
}

func TestAWatchSuggestsCommandsForItsOwnTarget(t *testing.T) {
	ctx, url := serveUntilInterrupted(t, 1)
	_, stdout, _ := runLive(ctx, t, "watch", url, "--interval", "1ms", "--format", "json")
	if want := "leakhunt capture " + url; !strings.Contains(stdout, want) {
		t.Errorf("no note suggests %q: %+v", want, resultOf(t, stdout).Notes)
	}
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newRootCommand().Commands() {
		if cmd.Name() == "repro-pipeline" || cmd.Name() == "pod-agent" { // leakhunt runs them; people do not
			continue
		}
		if !strings.Contains(string(manual), "leakhunt "+cmd.Name()) {
			t.Errorf("docs/commands.md lacks %s", cmd.Name())
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(string(manual), "--"+flag.Name) {
				t.Errorf("docs/commands.md lacks %s --%s", cmd.Name(), flag.Name)
			}
		})
	}
}
