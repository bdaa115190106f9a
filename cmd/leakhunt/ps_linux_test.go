package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/cli/ps"
	"github.com/leakhunt/leakhunt/internal/demo/repro"
)

// startNamed runs the reference pipeline through a link, whose name the kernel gives it.
func startNamed(t *testing.T, name string) (pid int, address string) {
	t.Helper()
	program, err := exec.LookPath("leakhunt")
	link := filepath.Join(t.TempDir(), name)
	if err != nil || os.Symlink(program, link) != nil {
		t.Fatal("no link to the program: ", err)
	}
	cmd := exec.CommandContext(t.Context(), link, repro.ChildCommand, "--serve", "--fixed")
	cmd.Args[0] = "leakhunt"
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	if _, err := fmt.Fscan(stdout, &address); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid, strings.TrimPrefix(address, "http://")
}

func TestAProcessIsFoundByItsNameUnlessThatIsAmbiguous(t *testing.T) {
	name := "lh" + rand.Text()[:12]
	run := func(want int, args ...string) string {
		t.Helper()
		cmd := exec.Command("leakhunt", args...)
		var stderr strings.Builder
		cmd.Dir, cmd.Stderr = t.TempDir(), &stderr
		stdout, err := cmd.Output()
		if exitStatus(err) != want {
			t.Fatalf("%s: %v, want status %d\n%s", args, err, want, &stderr)
		}
		if want != statusDone {
			return stderr.String()
		}
		return string(stdout)
	}
	if said := run(statusUsage, "capture", "--pid", name); !strings.Contains(said, "leakhunt ps") {
		t.Errorf("for no process: %s", said)
	}

	first, address := startNamed(t, name)
	var list ps.List
	if err := json.Unmarshal([]byte(run(statusDone, "ps", name, "--format", "json")), &list); err != nil || len(list.Processes) != 1 {
		t.Fatalf("%v: %+v", err, list)
	}
	if p := list.Processes[0]; p.PID != first || p.Runtime != runtime.Version() || p.RSSBytes == 0 || !slices.Equal(p.Endpoints, []string{address}) {
		t.Errorf("got %+v, want pid %d on %s", p, first, address)
	}
	if text := run(statusDone, "ps", name); !strings.Contains(text, fmt.Sprintf("\n%d ", first)) {
		t.Errorf("no line starts with the pid:\n%s", text)
	}
	if r := resultOf(t, run(statusDone, "capture", address, "--pid", name, "-n", "1", "--format", "json")); r.Target.PID != first {
		t.Errorf("captured pid %d, want %d", r.Target.PID, first)
	}
	run(statusUsage, "capture", "--pid", name[:len(name)-1])

	second, _ := startNamed(t, name)
	for _, command := range []string{"capture", "watch"} {
		said := run(statusUsage, command, "--pid", name)
		if !strings.Contains(said, fmt.Sprint(first, " (")) || !strings.Contains(said, fmt.Sprint(second, " (")) {
			t.Errorf("%s does not list %d and %d: %s", command, first, second, said)
		}
	}
}
