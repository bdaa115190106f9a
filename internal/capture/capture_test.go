package capture

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/profile"
)

// afterSnapshot calls do once, when the nth snapshot has been taken.
func afterSnapshot(n int, do func()) func(Progress) {
	return func(p Progress) {
		if p.Taken != "" && p.Done == n {
			do()
		}
	}
}

func mustOpen(t *testing.T, dir string, want int) []*profile.Snapshot {
	t.Helper()
	snapshots, err := profile.Open(dir, profile.Limits{})
	if err != nil || len(snapshots) != want {
		t.Fatalf("the folder gives %d snapshots and error %v, want %d", len(snapshots), err, want)
	}
	return snapshots
}

func TestAnInterruptKeepsWhatWasTaken(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := quickly(t, Options{URL: serveOnLoopback(t, newFakeServer()), Count: 10, Progress: afterSnapshot(3, cancel)})
	snapshots, err := Run(ctx, o)
	if err != nil || len(snapshots) != 3 {
		t.Fatalf("got %d snapshots, %v", len(snapshots), err)
	}
	mustNote(t, snapshots, "interrupted", "3 of 10")
	mustNote(t, mustOpen(t, o.Dir, 3), "interrupted", "3 of 10")
}

func TestAnInterruptBeforeTheFirstSnapshotLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	o := quickly(t, Options{URL: serveOnLoopback(t, newFakeServer())})
	_, err := Run(ctx, o)
	if _, statErr := os.Stat(o.Dir); !errors.Is(err, errInterrupted) || statErr == nil {
		t.Errorf("error %v; folder: %v", err, statErr)
	}
}

func TestAFolderThatTakesNoMoreCostsTheFilesButNotTheReport(t *testing.T) {
	o := quickly(t, Options{URL: serveOnLoopback(t, newFakeServer()), Count: 4})
	// Root can write anywhere, so the third snapshot's name is taken instead.
	o.Progress = afterSnapshot(2, func() { mustSucceed(t, os.MkdirAll(filepath.Join(o.Dir, "0003", "in-the-way"), 0o700)) })
	mustNote(t, mustRun(t, o, 4), "not-saved", "0003")
	mustOpen(t, o.Dir, 3)
}

func TestAnExistingCaptureIsRefusedBeforeTheTargetIsTouched(t *testing.T) {
	fake := newFakeServer()
	o := quickly(t, Options{URL: serveOnLoopback(t, fake)})
	mustRun(t, o, 1)
	if _, err := Run(t.Context(), o); err == nil || fake.count(heapRoute) != 1 {
		t.Errorf("error %v after %d heap profiles", err, fake.count(heapRoute))
	}
	mustOpen(t, o.Dir, 1)
}

func TestALocalServerIsMeasuredAndItsPIDSuggested(t *testing.T) {
	server := startChild(t, roleServer, "127.0.0.1:0", "-password="+secret)
	o := quickly(t, Options{URL: server.address, Count: 2})
	snapshots := mustRun(t, o, 2)
	for _, s := range snapshots {
		if s.Target.PID != server.pid() || s.Target.StartTime.IsZero() || s.Target.Runtime != runtime.Version() || s.Memory.AnonRSSBytes == 0 || s.Graph != nil {
			t.Errorf("target %+v, figures %+v, graph %v", s.Target, s.Memory, s.Graph != nil)
		}
	}
	if runtime.GOARCH == "amd64" {
		mustNote(t, snapshots, "try-pid", fmt.Sprintf("--pid %d", server.pid()))
	}
	mustNotBeSaved(t, o.Dir, secret, roleServer)
}

func TestAPortForwardIsNotTakenForTheServer(t *testing.T) {
	server := startChild(t, roleServer, "127.0.0.1:0")
	for name, behind := range map[string]string{"the same program": server.address, "another": serveOnLoopback(t, newFakeServer())[len("http://"):]} {
		snapshots := mustRun(t, Options{URL: startChild(t, roleForward, behind).address}, 1)
		if s := snapshots[0]; s.Target.PID != 0 || s.Memory.RSSBytes != 0 || noteWith(snapshots, "try-pid") != "" {
			t.Errorf("before %s: target %+v, figures %+v, notes %v", name, s.Target, s.Memory, s.Notes)
		}
	}
}

func TestAURLAndAPIDOfDifferentProcessesAreRefused(t *testing.T) {
	server, twin := startChild(t, roleServer, "127.0.0.1:0"), startChild(t, roleServer, "127.0.0.1:0")
	other, forward := startChild(t, roleServer, "127.0.0.1:0", secret), startChild(t, roleForward, server.address)
	mustFail(t, Options{URL: server.address, PID: twin.pid()}, "different processes", fmt.Sprintf("served by pid %d", server.pid()))
	mustFail(t, Options{URL: forward.address, PID: other.pid()}, "different processes", "command lines")
	mustFail(t, Options{URL: serveOnLoopback(t, newFakeServer()), PID: server.pid()}, "different processes", `"fake"`)
	for _, url := range []string{server.address, forward.address} {
		if s := mustRun(t, Options{URL: url, PID: server.pid()}, 1)[0]; s.Target.PID != server.pid() {
			t.Errorf("%s gives target %+v", url, s.Target)
		}
	}
}

func TestATargetThatDiesGivesAReportOnWhatWasTaken(t *testing.T) {
	for _, named := range []bool{false, true} {
		server := startChild(t, roleServer, "127.0.0.1:0")
		o := quickly(t, Options{URL: server.address, Count: 10, Progress: afterSnapshot(2, server.kill)})
		if named {
			o.PID = server.pid()
		}
		mustNote(t, mustRun(t, o, 2), "target-exited", fmt.Sprint(server.pid()))
		mustNote(t, mustOpen(t, o.Dir, 2), "target-exited", "exited")
	}
}

func TestARestartBehindAURLIsFollowed(t *testing.T) {
	server := startChild(t, roleServer, "127.0.0.1:0")
	first := server.pid()
	snapshots := mustRun(t, Options{URL: server.address, Count: 4, Progress: afterSnapshot(2, func() {
		server.kill()
		server = startChild(t, roleServer, server.address)
	})}, 4)
	if got, want := pidsOf(snapshots), []int{first, first, server.pid(), server.pid()}; !slices.Equal(got, want) {
		t.Errorf("pids %v, want %v", got, want)
	}
	mustNote(t, snapshots, "target-restarted", fmt.Sprint(first))
	if runtime.GOARCH == "amd64" {
		mustNote(t, snapshots, "try-pid", fmt.Sprintf("--pid %d ", server.pid()))
	}
}

func pidsOf(snapshots []*profile.Snapshot) (pids []int) {
	for _, s := range snapshots {
		pids = append(pids, s.Target.PID)
	}
	return pids
}
