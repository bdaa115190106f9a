//go:build amd64 || arm64

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/dev/subject"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

func TestPromtoolAcceptsTheAlertsAndTheyFire(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not on PATH")
	}
	for _, args := range [][]string{{"check", "rules", "../../deploy/alerts.yaml"}, {"test", "rules", "testdata/alerts_test.yaml"}} {
		if err := subject.Run(t.Context(), "promtool", args...); err != nil {
			t.Error(err)
		}
	}
}

// unitArguments returns what the shipped systemd unit runs.
func unitArguments(t *testing.T, program, stateDir string) []string {
	t.Helper()
	unit, err := os.ReadFile("../../deploy/leakhunt@.service")
	line := regexp.MustCompile(`(?m)^ExecStart=\S+ (.*)$`).FindStringSubmatch(strings.ReplaceAll(string(unit), "\\\n", ""))
	if line == nil {
		t.Fatalf("the unit has no command: %v", err)
	}
	return strings.Fields(strings.NewReplacer("%i", program, "%S", stateDir, "${LISTEN}", "0").Replace(line[1]))
}

func pageAt(url string) string {
	reply, err := http.Get(url)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body) // a page that is cut short lacks what is looked for
	return string(body)
}

func TestTheUnitsWatchHasTheKillOnRecordWhenItIsKilledToo(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute) // only turns a hang into a failure
	defer cancel()
	dir, name := t.TempDir(), fmt.Sprint("climber", os.Getpid())
	if err := subject.Build(ctx, "../../testdata/climber", filepath.Join(dir, name), "-ldflags=-s -w", "."); err != nil {
		t.Fatal(err)
	}
	climber, err := subject.Start(ctx, filepath.Join(dir, name), "-dies-at", "300")
	if err != nil {
		t.Fatal(err)
	}
	defer climber.Stop()
	reportFile := filepath.Join(dir, "report.json")
	watch := exec.CommandContext(ctx, "leakhunt", append(unitArguments(t, name, dir), "--report", reportFile)...)
	stderr, _ := watch.StderrPipe() // fails only if it is set or started already
	if err := watch.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { cancel(); _ = watch.Wait() }()
	var url string
	if _, err := fmt.Fscanf(bufio.NewReader(stderr), "Serving the report at %s", &url); err != nil || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("it serves at %q: %v", url, err)
	}
	await := func(read func() string, want string) {
		t.Helper()
		for ; !strings.Contains(read(), want); time.Sleep(50 * time.Millisecond) {
			if ctx.Err() != nil {
				t.Fatalf("no %q in:\n%s", want, read())
			}
		}
	}
	metrics := func() string { return pageAt(url + "metrics") }
	written := func() string { text, _ := os.ReadFile(reportFile); return string(text) }

	await(metrics, `leakhunt_holder_members{holder="main.ledger.entries"}`)
	pageAt(climber.URL + "/export")
	await(written, "has exited")
	await(metrics, "leakhunt_spikes_total 1\n")
	if page := pageAt(url); !strings.Contains(page, "main.export") || strings.Contains(page, `class="source"`) {
		t.Error("the page lacks the stack, or has source code")
	}
	cancel()

	var live analyze.Result
	if err := json.Unmarshal([]byte(written()), &live); err != nil {
		t.Fatal(err)
	}
	saved, err := snapfile.Open(filepath.Join(dir, "leakhunt", name, "capture"), snapfile.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []*analyze.Result{&live, analyze.Analyze(saved, analyze.Options{})} {
		if len(r.Spikes) != 1 || !r.Spikes[0].Fatal || !regexp.MustCompile(`^the process ended as RSS spiked .* main.readRow <- main.export\b`).MatchString(r.Summary) {
			t.Errorf("%s; the spikes are %+v", r.Summary, r.Spikes)
		}
	}
}

func TestAWatchsInterimReportSuggestsNoProcessThatHasEnded(t *testing.T) {
	ended := exec.Command("true")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	snapshots, err := snapfile.Open(savedCapture, snapfile.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	snapshots[0].Target.PID = ended.Process.Pid
	out := output{files: []string{filepath.Join(t.TempDir(), "report.json")}}
	out.publisher(capture.Options{PID: ended.Process.Pid}, nil, nil)(snapshots[:1])
	if text, _ := os.ReadFile(out.files[0]); !strings.Contains(string(text), "--pid PID") {
		t.Errorf("no command for a process yet to be named in:\n%s", text)
	}
}
