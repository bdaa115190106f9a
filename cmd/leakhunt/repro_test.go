package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// A reproRun is leakhunt in a process of its own, which ends with the test.
type reproRun struct {
	*exec.Cmd
	stdout, stderr *bufio.Reader
}

func startRepro(t *testing.T, args ...string) *reproRun {
	t.Helper()
	if testing.Short() {
		t.Skip("starts another program")
	}
	// The limit only turns a hang into a failure.
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	cmd := exec.CommandContext(ctx, "leakhunt", append([]string{"repro"}, args...)...)
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(outErr, errErr, cmd.Start()); err != nil {
		cancel()
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	return &reproRun{cmd, bufio.NewReader(stdout), bufio.NewReader(stderr)}
}

// awaitLine reads standard error up to a line that has the text.
func (r *reproRun) awaitLine(t *testing.T, text string) {
	t.Helper()
	for seen := ""; !strings.Contains(seen, text); {
		line, err := r.stderr.ReadString('\n')
		if seen += line; err != nil {
			t.Fatalf("no %q before %v in:\n%s", text, err, seen)
		}
	}
}

func (r *reproRun) address(t *testing.T) (url string, pid int) {
	t.Helper()
	if _, err := fmt.Fscanf(r.stdout, "url %s\npid %d\n", &url, &pid); err != nil {
		t.Fatal(err)
	}
	return url, pid
}

// interrupt sends Ctrl-C, and returns the rest of the output.
func (r *reproRun) interrupt(t *testing.T) []byte {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send an interrupt to one process")
	}
	signalErr := r.Process.Signal(os.Interrupt)
	output, readErr := io.ReadAll(r.stdout)
	if err := errors.Join(signalErr, readErr, r.Wait()); err != nil {
		t.Fatal(err)
	}
	return output
}

// idleConnection returns a connection that the pipeline has answered on, and
// that stays open for as long as the pipeline lives.
func idleConnection(t *testing.T, url string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("/metrics: %s, %v", response.Status, err)
	}
	return conn
}

func TestThePipelineDiesWhenReproIsKilled(t *testing.T) {
	run := startRepro(t, "--serve", "--fixed")
	url, _ := run.address(t)
	conn := idleConnection(t, url)
	if err := errors.Join(run.Process.Kill(), conn.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the pipeline outlived leakhunt")
	}
}

func TestServeSuggestsCommandsAndEndsCleanlyOnCtrlC(t *testing.T) {
	run := startRepro(t, "--serve", "channel")
	url, pid := run.address(t)
	run.awaitLine(t, "leakhunt capture "+url)
	run.awaitLine(t, "cap of 512 MiB")
	run.interrupt(t)
	if child, err := os.FindProcess(pid); err == nil && child.Signal(syscall.Signal(0)) == nil {
		t.Errorf("process %d is still there", pid)
	}
}

func TestServeFailsWhenThePipelineDies(t *testing.T) {
	run := startRepro(t, "--serve", "--fixed")
	_, pid := run.address(t)
	child, err := os.FindProcess(pid)
	if err != nil {
		t.Fatal(err)
	}
	if err := child.Kill(); err != nil {
		t.Fatal(err)
	}
	run.awaitLine(t, "leakhunt: the pipeline ended early")
	if status := exitStatus(run.Wait()); status != statusFailed {
		t.Errorf("status %d, want %d", status, statusFailed)
	}
}

func TestProfilesOnlySavesProfilesAndGaugesButNoGraph(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	run := startRepro(t, "uncommitted", "--profiles-only", "--format", "json", "-o", dir)
	run.awaitLine(t, "snapshot 1/12")
	var result analyze.Result
	if err := json.Unmarshal(run.interrupt(t), &result); err != nil {
		t.Fatal(err)
	}
	snapshots, err := snapfile.Open(dir, snapfile.Limits{})
	if err != nil || len(snapshots) != len(result.Snapshots) {
		t.Fatalf("saved %d of %d snapshots: %v", len(snapshots), len(result.Snapshots), err)
	}
	first := snapshots[0]
	if _, gauged := first.Gauges["pipeline_store_uncommitted_bytes"]; first.Heap == nil || first.Graph != nil || !gauged {
		t.Errorf("heap: %t, graph: %t, gauges: %v", first.Heap != nil, first.Graph != nil, first.Gauges)
	}
}

func TestCompareWatchesTheFaultAndItsFixInTwoProcesses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "comparison.json")
	output, err := exec.Command("leakhunt", "repro", "listeners", "--compare", "--profiles-only", "-o", dir, "--report", file).Output()
	if err != nil || !strings.Contains(strings.ToLower(string(output)), "after the fix") || !strings.HasPrefix(string(output), "COMPARED") {
		t.Fatalf("%v:\n%s", err, output)
	}
	var saved struct{ Before, After analyze.Result }
	text, err := os.ReadFile(file)
	if err := errors.Join(err, json.Unmarshal(text, &saved)); err != nil || len(saved.Before.Snapshots) == 0 || len(saved.After.Snapshots) == 0 {
		t.Fatalf("%v:\n%s", err, text)
	}
	listeners := func(side string) float64 {
		snapshots, err := snapfile.Open(filepath.Join(dir, side), snapfile.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		return snapshots[len(snapshots)-1].Gauges["pipeline_client_listeners"]
	}
	if before, after := listeners("before"), listeners("after"); before < 100 || after > 1 {
		t.Errorf("%g listeners before the fix and %g after it", before, after)
	}
}
