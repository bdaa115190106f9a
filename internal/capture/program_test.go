package capture

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

func needGraphs(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("heap graphs need Linux on amd64")
	}
}

// script runs text in a shell, where $0 is the test binary.
func script(text string) *proc.Command {
	return &proc.Command{Args: []string{"sh", "-c", text, os.Args[0]}}
}

type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func TestAProgramBehindAScriptIsCapturedAndThenEnded(t *testing.T) {
	needGraphs(t)
	snapshots := mustRun(t, Options{Program: script(`"$0" role-server 127.0.0.1:0; true`), Count: 2, MaxPause: time.Minute}, 2)
	s := snapshots[1]
	if s.Target.Program != filepath.Base(os.Args[0]) || s.Graph == nil || s.Memory.RSSBytes == 0 || snapshots[len(snapshots)-1].CutShort || hasNote(s, "workers-unseen") {
		t.Errorf("target %+v, graph %v, notes %v", s.Target, s.Graph != nil, s.Notes)
	}
	if p, err := proc.Open(s.Target.PID); err == nil && p.Alive() {
		t.Error("the program is still running")
	}
}

func TestAProgramThatEndsBeforeAnySnapshotSaysHow(t *testing.T) {
	needGraphs(t)
	o := quickly(t, Options{Program: script("exit 7")})
	_, err := Run(t.Context(), o)
	if _, statErr := os.Stat(o.Dir); !errors.Is(err, ErrEndedEarly) || !strings.Contains(err.Error(), "(exit status 7); check its output") || statErr == nil {
		t.Errorf("error %v; folder: %v", err, statErr)
	}
}

func TestAProgramThatEndsInMidCaptureIsReportedOn(t *testing.T) {
	needGraphs(t)
	var output sharedText
	program := &proc.Command{Args: []string{os.Args[0], roleServer, "127.0.0.1:0"}, Stdout: &output}
	snapshots, err := Run(t.Context(), quickly(t, Options{Program: program, Count: 1000, MaxPause: time.Minute, Progress: afterSnapshot(1, func() {
		for !strings.HasSuffix(output.String(), "\n") {
			time.Sleep(10 * time.Millisecond)
		}
		if response, err := http.Get("http://" + strings.TrimSpace(output.String()) + "/exit"); err == nil {
			response.Body.Close()
		}
	})}))
	mustSucceed(t, err)
	if mustNote(t, snapshots, noteExited, fmt.Sprintf("after %d of 1000", len(snapshots))); !snapshots[len(snapshots)-1].CutShort {
		t.Error("the capture counts as whole")
	}
}

func TestAProgramsEndpointIsWaitedFor(t *testing.T) {
	needGraphs(t)
	earlier := startChild(t, roleServer, "127.0.0.1:0") // only to choose a port
	earlier.kill()
	s := mustRun(t, Options{URL: earlier.address, Program: script(`exec "$0" role-server ` + earlier.address), MaxPause: time.Minute}, 1)[0]
	// The endpoint's profile is told from the graph's own by having had no collection forced for it.
	if s.Graph == nil || s.Heap == nil || s.Heap.AfterGC {
		t.Errorf("graph %v, profile %v, notes %v", s.Graph != nil, s.Heap != nil, s.Notes)
	}
}

func TestTheURLGoesToTheProgramAfterAScriptsFirstStep(t *testing.T) {
	needGraphs(t)
	earlier := startChild(t, roleServer, "127.0.0.1:0") // only to choose a port
	earlier.kill()
	program := script(`timeout 1 "$0" role-server 127.0.0.1:0; exec "$0" role-server ` + earlier.address)
	if s := mustRun(t, Options{URL: earlier.address, Program: program, MaxPause: time.Minute}, 1)[0]; s.Heap == nil || s.Heap.AfterGC {
		t.Errorf("the profile is not the endpoint's; notes %v", s.Notes)
	}
}

func TestAPIDWhoseHeapCannotBeReadFailsWithTheReason(t *testing.T) {
	needGraphs(t)
	program, err := proc.Start(proc.Command{Args: []string{"sleep", "600"}})
	mustSucceed(t, err)
	defer program.Stop(0)
	mustFail(t, Options{PID: program.PID()}, "Go")
}

func TestAWatchOfAPIDFollowsItsRestartAndNoOtherProcess(t *testing.T) {
	needGraphs(t)
	// The folder's name keeps other runs of this test apart.
	args := []string{roleServer, "127.0.0.1:0", t.TempDir()}
	startChild(t, args...) // an older sibling
	time.Sleep(20 * time.Millisecond)
	server := startChild(t, args...)
	first := server.pid()
	snapshots := watchFor(t, WatchOptions{RestartWait: time.Minute, Options: Options{PID: first, MaxPause: time.Minute, Progress: afterSnapshot(1, func() {
		server.kill()
		startChild(t, append(args, "-other")...)
		server = startChild(t, args...)
	})}}, 2)
	if got, want := pidsOf(snapshots), []int{first, server.pid()}; !slices.Equal(got, want) || snapshots[1].Graph == nil {
		t.Errorf("pids %v, want %v, each with a graph", got, want)
	}
	mustNote(t, snapshots, noteExited, fmt.Sprint(first))
}

func TestAnEndpointThatFailsFromTheStartSuggestsThePIDAlone(t *testing.T) {
	server := startChild(t, roleServer, "127.0.0.1:0")
	mustFail(t, Options{URL: endpointtest.Serve(t, endpointtest.Status(403)), PID: server.pid()}, "403", "without the URL")
}

func TestTheProcessIsStillReadWhenItsEndpointFails(t *testing.T) {
	needGraphs(t)
	server := startChild(t, roleServer, "127.0.0.1:0")
	forward := startChild(t, roleForward, server.address)
	snapshots := mustRun(t, Options{URL: forward.address, PID: server.pid(), Count: 2, MaxPause: time.Minute, Progress: afterSnapshot(1, forward.kill)}, 2)
	if mustNote(t, snapshots, "endpoint-failed", forward.address); snapshots[1].Graph == nil || restart.Between(snapshots[0], snapshots[1]) {
		t.Errorf("the second snapshot has target %+v and notes %v", snapshots[1].Target, snapshots[1].Notes)
	}
}

func TestEveryProgramOfACommandIsReadAndSaved(t *testing.T) {
	needGraphs(t)
	// The capture lasts until the worker has been seen, however slowly that starts.
	var begun atomic.Int32
	o := quickly(t, Options{Program: script(`sleep 600 & exec "$0" role-parent 127.0.0.1:0`), Interval: 200 * time.Millisecond, Paced: true, MaxPause: time.Minute})
	o.ForProcess = func(int) (func(Progress) Plan, contents.Visitor) {
		begun.Add(1)
		return func(Progress) Plan { return Plan{GoOn: begun.Load() < 2} }, contents.Visitor{}
	}
	taken, err := Run(t.Context(), o)
	mustSucceed(t, err)
	saved, err := snapfile.Open(o.Dir, snapfile.Limits{})
	mustSucceed(t, err)
	for _, snapshots := range [][]*snapshot.Snapshot{taken, saved} {
		each := snapshot.EachProcess(snapshots)
		if len(each) != 2 || each[0][0].Graph == nil || each[1][0].Graph == nil || each[0][0].Target.PID == each[1][0].Target.PID {
			t.Fatalf("read %d processes; notes %v", len(each), snapshots[len(snapshots)-1].Notes)
		}
		if children := slices.Concat(each[0][0].Children, each[1][0].Children); len(children) == 0 || children[0].Program != "sleep" {
			t.Errorf("measured %+v", children)
		}
	}
}

func TestAScriptIsFollowedToItsNextProgramOnlyIfAsked(t *testing.T) {
	needGraphs(t)
	for awaits, want := range map[bool]int{false: 1, true: 2} {
		// The second program starts once the first has been read.
		fifo, asked := filepath.Join(t.TempDir(), "fifo"), 0
		mustSucceed(t, exec.Command("mkfifo", fifo).Run())
		pipe, err := os.OpenFile(fifo, os.O_RDWR, 0)
		mustSucceed(t, err)
		defer pipe.Close()
		program := script(`"$0" role-server 127.0.0.1:0 & read go <` + fifo + `; "$0" role-server 127.0.0.1:0; true`)
		snapshots := mustRun(t, Options{Program: program, MaxPause: time.Minute, AwaitsMore: func([]*snapshot.Snapshot) bool {
			if asked++; !awaits || asked > 1 {
				return false
			}
			_, err := pipe.WriteString("\n")
			return err == nil
		}}, 1)
		if mustNote(t, snapshots, "command-ended", "still running"); len(snapshot.EachProcess(snapshots)) != want {
			t.Errorf("read %d processes, want %d", len(snapshot.EachProcess(snapshots)), want)
		}
	}
}

func TestACommandThatStartsNoProgramEndsAndSaysSo(t *testing.T) {
	needGraphs(t)
	mustFail(t, Options{Program: script("sleep 600; true"), StartWait: 100 * time.Millisecond}, "sh started no Go or Java program in 100 ms")
	mustFail(t, Options{Program: script("exec sleep 600")}, "Go")
}

func TestTheChildrenOfAPIDAreMeasuredAndAStopIsSeen(t *testing.T) {
	needGraphs(t)
	parent := startChild(t, roleParent, "127.0.0.1:0")
	running := mustRun(t, Options{PID: parent.pid(), MaxPause: time.Minute}, 1)[0]
	if len(running.Children) != 1 || running.Others != nil || running.Stopped || running.CPUTime == 0 {
		t.Fatalf("children %v, stopped %v, CPU %v", running.Children, running.Stopped, running.CPUTime)
	}
	worker, err := os.FindProcess(running.Children[0].PID)
	mustSucceed(t, err)
	mustSucceed(t, worker.Kill())
	stop := fmt.Sprintf("kill -STOP %[1]d; until grep -q 'State:.T' /proc/%[1]d/status; do sleep 0.01; done", parent.pid())
	mustSucceed(t, exec.Command("sh", "-c", stop).Run())
	if !mustRun(t, Options{PID: parent.pid(), MaxPause: time.Minute}, 1)[0].Stopped {
		t.Error("the stop was not seen")
	}
}
