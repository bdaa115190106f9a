package capture

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const growingMap = `package main

import "time"

var entries = map[int]*int{}

func main() {
	for i := 0; ; i++ {
		entries[i] = new(int)
		time.Sleep(5 * time.Millisecond)
	}
}
`

func TestAFocusIsTracedAndSavedUnlessTracingIsOff(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	dir := t.TempDir()
	mustSucceed(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(growingMap), 0o600))
	build := exec.Command("go", "build", "-o", "growing", "main.go")
	build.Dir = dir
	mustSucceed(t, build.Run())
	detail := Detail{Focus: []snapshot.Focus{{Path: []snapshot.Step{{Kind: snapshot.StepGlobal, Name: "main.entries"}}}}}
	sawAdder := func(s *snapshot.Snapshot) bool {
		return len(s.Traces) > 0 && len(s.Traces[0].Added) > 0 && s.Traces[0].Added[0].Stack[0].Line == 9
	}
	// run takes snapshots until one has the adder, or there are count.
	run := func(o Options) []*snapshot.Snapshot {
		o.Program, o.Interval = &proc.Command{Args: []string{filepath.Join(dir, "growing")}}, 100*time.Millisecond
		o.Dir = filepath.Join(t.TempDir(), "capture")
		o.Next = func(p Progress) Plan {
			return Plan{GoOn: p.Done < p.Total && !slices.ContainsFunc(p.Snapshots, sawAdder), Detail: detail}
		}
		_, err := Run(t.Context(), o)
		mustSucceed(t, err)
		saved, err := snapfile.Open(o.Dir, snapfile.Limits{})
		mustSucceed(t, err)
		return saved
	}
	for _, off := range []Options{{NoTrace: true, MaxPause: time.Minute, Count: 5}, {MaxPause: 0, Count: 5}} {
		if slices.ContainsFunc(run(off), func(s *snapshot.Snapshot) bool { return len(s.Traces) > 0 || hasNote(s, noteNoTrace) }) {
			t.Errorf("there was tracing with NoTrace %v and MaxPause %v", off.NoTrace, off.MaxPause)
		}
	}
	saved := run(Options{MaxPause: time.Minute, Count: 40})
	if last := saved[len(saved)-1]; hasNote(last, noteNoTrace) {
		t.Skip(last.Notes)
	} else if !sawAdder(last) {
		t.Errorf("the last of %d snapshots has the traces %+v", len(saved), last.Traces)
	}
}
