package main

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

const savedCapture = "../../testdata/capture-format-1"

func TestMain(m *testing.M) {
	proc.Main()
	testscript.Main(m, map[string]func(){"leakhunt": main})
}

func TestScripts(t *testing.T) {
	capture, err := filepath.Abs(savedCapture)
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("CAPTURE", capture)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus},
	})
}

// wantStatus is the script command "status N PROGRAM ARGS...".
func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	if got := exitStatus(ts.Exec(args[1], args[2:]...)); strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}

func TestAClosedStdoutChangesNeitherTheStatusNorTheReportFile(t *testing.T) {
	for size, want := range map[string]int{"1GiB": statusDone, "1MiB": statusGateMet} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		r.Close()
		file := filepath.Join(t.TempDir(), "report.json")
		cmd := exec.Command("leakhunt", "analyze", savedCapture, "--fail-on-growth", size, "--report", file)
		cmd.Stdout = w
		got := exitStatus(cmd.Run())
		w.Close()
		if _, err := os.Stat(file); got != want || err != nil {
			t.Errorf("with %s: status %d, want %d; report file: %v", size, got, want, err)
		}
	}
}

func TestASignalThatArrivesTwiceStillGivesTheReport(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	cmd := exec.Command("leakhunt", "watch", "--interval", "1ms", "--format", "json", "-o", t.TempDir())
	third := make(chan struct{})
	cmd.Args = append(cmd.Args, servePprof(t, func(_ *http.Request, n int32) bool {
		if n == 3 {
			close(third)
		}
		return true
	}))
	var stdout strings.Builder
	cmd.Stdout = &stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	<-third
	start := time.Now()
	for cmd.Process.Signal(os.Interrupt) == nil && time.Since(start) < echoTime/20 {
		time.Sleep(200 * time.Microsecond)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	resultOf(t, stdout.String())
}

func TestAFullDiskUnderStdoutIsAFailure(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	for _, args := range [][]string{{"analyze", savedCapture}, {"inspect", savedCapture}, {"completion", "bash"}} {
		cmd := exec.Command("leakhunt", args...)
		cmd.Stdout = full
		if got := exitStatus(cmd.Run()); got != statusFailed {
			t.Errorf("%s: status %d, want %d", args[0], got, statusFailed)
		}
	}
}

func TestAnErrorIsOneLineWithoutControlCharacters(t *testing.T) {
	root := newRootCommand()
	var stderr strings.Builder
	root.SetErr(&stderr)
	root.SetArgs([]string{"analyze", "a\x1b[2J\u202eb\r\n\x9bc"})
	execute(t.Context(), root)
	if got := stderr.String(); !strings.HasPrefix(got, "leakhunt: a[2Jb \ufffdc: ") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q", got)
	}
}

func TestEveryCommandsHelpHasExamples(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		if !cmd.Hidden && !strings.Contains(cmd.Example, "leakhunt "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
}
