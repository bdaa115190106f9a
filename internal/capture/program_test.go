package capture

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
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
	if s.Target.Program != filepath.Base(os.Args[0]) || s.Graph == nil || s.Memory.RSSBytes == 0 || CutShort(snapshots) || hasNote(s, "workers-unseen") {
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
	if mustNote(t, snapshots, noteExited, fmt.Sprintf("after %d of 1000", len(snapshots))); !CutShort(snapshots) {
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

func TestAWorkerThatWasNotReadIsNamed(t *testing.T) {
	needGraphs(t)
	snapshots := mustRun(t, Options{Program: script(`exec "$0" role-parent 127.0.0.1:0`), Count: 2, MaxPause: time.Minute}, 2)
	mustNote(t, snapshots, "workers-unseen", "it has 1, and the largest is pid")
	if !snapshots[len(snapshots)-1].WorkersUnseen {
		t.Error("only a note says that a worker was not read")
	}
}
