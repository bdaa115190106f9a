package capture

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// afterSnapshot calls do once, when the nth snapshot has been taken.
func afterSnapshot(n int, do func()) func(Progress) {
	return func(p Progress) {
		if p.Taken != "" && p.Done == n {
			do()
		}
	}
}

func mustOpen(t *testing.T, dir string, want int) []*snapshot.Snapshot {
	t.Helper()
	snapshots, err := snapfile.Open(dir, snapfile.Limits{})
	if err != nil || len(snapshots) != want {
		t.Fatalf("the folder gives %d snapshots and error %v, want %d", len(snapshots), err, want)
	}
	return snapshots
}

func TestAnInterruptKeepsWhatWasTaken(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := quickly(t, Options{URL: endpointtest.Serve(t, endpointtest.New()), Count: 10, Progress: afterSnapshot(3, cancel)})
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
	o := quickly(t, Options{URL: endpointtest.Serve(t, endpointtest.New())})
	_, err := Run(ctx, o)
	if _, statErr := os.Stat(o.Dir); !errors.Is(err, errInterrupted) || statErr == nil {
		t.Errorf("error %v; folder: %v", err, statErr)
	}
}

func TestAFolderThatTakesNoMoreCostsTheFilesButNotTheReport(t *testing.T) {
	o := quickly(t, Options{URL: endpointtest.Serve(t, endpointtest.New()), Count: 4})
	var free func()
	o.Progress = afterSnapshot(2, func() { free = fillDisk(t, o.Dir) })
	snapshots := mustRun(t, o, 4)
	if mustNote(t, snapshots, "not-saved", "lacks some snapshots"); AllSaved(snapshots) {
		t.Error("all count as saved")
	}
	free()
	mustOpen(t, o.Dir, 2)
}

func TestAnExistingCaptureIsRefusedBeforeTheTargetIsTouched(t *testing.T) {
	fake := endpointtest.New()
	o := quickly(t, Options{URL: endpointtest.Serve(t, fake)})
	mustRun(t, o, 1)
	if _, err := Run(t.Context(), o); err == nil || fake.Count(endpointtest.HeapRoute) != 1 {
		t.Errorf("error %v after %d heap profiles", err, fake.Count(endpointtest.HeapRoute))
	}
	mustOpen(t, o.Dir, 1)
}

func TestALocalServerIsMeasuredAndItsPIDSuggested(t *testing.T) {
	server := startChild(t, roleServer, "127.0.0.1:0", "-password="+endpointtest.Secret)
	o := quickly(t, Options{URL: server.address, Count: 2})
	snapshots := mustRun(t, o, 2)
	for _, s := range snapshots {
		if s.Target.PID != server.pid() || s.Target.StartTime.IsZero() || s.Target.Runtime != runtime.Version() || s.Memory.AnonRSSBytes == 0 || s.Graph != nil {
			t.Errorf("target %+v, figures %+v, graph %v", s.Target, s.Memory, s.Graph != nil)
		}
	}
	if runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" {
		mustNote(t, snapshots, "try-pid", fmt.Sprintf("--pid %d", server.pid()))
	}
	endpointtest.MustNotBeSaved(t, o.Dir, endpointtest.Secret, roleServer)
}

func TestAPortForwardIsNotTakenForTheServer(t *testing.T) {
	server := startChild(t, roleServer, "127.0.0.1:0")
	for name, behind := range map[string]string{"the same program": server.address, "another": endpointtest.Serve(t, endpointtest.New())[len("http://"):]} {
		snapshots := mustRun(t, Options{URL: startChild(t, roleForward, behind).address}, 1)
		if s := snapshots[0]; s.Target.PID != 0 || s.Memory.RSSBytes != 0 || noteWith(snapshots, "try-pid") != "" {
			t.Errorf("before %s: target %+v, figures %+v, notes %v", name, s.Target, s.Memory, s.Notes)
		}
	}
}

func TestAURLAndAPIDOfDifferentProcessesAreRefused(t *testing.T) {
	server, twin := startChild(t, roleServer, "127.0.0.1:0"), startChild(t, roleServer, "127.0.0.1:0")
	other, forward := startChild(t, roleServer, "127.0.0.1:0", endpointtest.Secret), startChild(t, roleForward, server.address)
	mustFail(t, Options{URL: server.address, PID: twin.pid()}, "different processes", fmt.Sprintf("served by pid %d", server.pid()))
	mustFail(t, Options{URL: forward.address, PID: other.pid()}, "different processes", "command lines")
	mustFail(t, Options{URL: endpointtest.Serve(t, endpointtest.New()), PID: server.pid()}, "different processes", `"fake"`)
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
	if runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" {
		mustNote(t, snapshots, "try-pid", fmt.Sprintf("--pid %d ", server.pid()))
	}
}

func pidsOf(snapshots []*snapshot.Snapshot) (pids []int) {
	for _, s := range snapshots {
		pids = append(pids, s.Target.PID)
	}
	return pids
}

func TestASlowReplyDelaysTheNextSnapshot(t *testing.T) {
	fake := endpointtest.New()
	var active atomic.Int32
	fake.Routes[endpointtest.HeapRoute] = func(w http.ResponseWriter, _ *http.Request) {
		if active.Add(1) > 1 {
			t.Error("two snapshots overlap")
		}
		body := endpointtest.Heap(1)
		_, _ = w.Write(body[:10])
		_ = http.NewResponseController(w).Flush()
		time.Sleep(30 * time.Millisecond)
		active.Add(-1)
		_, _ = w.Write(body[10:])
	}
	mustRun(t, Options{URL: endpointtest.Serve(t, fake), Count: 4}, 4)
}

func TestOneFailedSnapshotDoesNotEndTheRun(t *testing.T) {
	fake := endpointtest.New()
	fake.Break(endpointtest.HeapRoute, 2, 2, endpointtest.Reply(endpointtest.LoginPage))
	mustNote(t, mustRun(t, Options{URL: endpointtest.Serve(t, fake), Count: 5}, 4), "snapshot-failed", "HTML page")
}

func TestAnEndpointThatStaysBrokenEndsTheRunWithWhatWasTaken(t *testing.T) {
	fake := endpointtest.New()
	fake.Break(endpointtest.HeapRoute, 3, math.MaxInt, endpointtest.Status(401))
	mustNote(t, mustRun(t, Options{URL: endpointtest.Serve(t, fake), Count: 50}, 2), "target-lost", "401")
	if got := fake.Count(endpointtest.HeapRoute); got != 2+maxFailedInARow {
		t.Errorf("asked %d times", got)
	}
}

func TestReplicasThatTakeTurnsAreNeverMixedInOneSnapshot(t *testing.T) {
	for _, count := range []int{2, 3} {
		var replicas []*endpointtest.Server
		for i := range count {
			replicas = append(replicas, endpointtest.New())
			replicas[i].AllocatedBytes <<= i
		}
		var turn atomic.Int32
		snapshots := mustRun(t, Options{Count: 6, URL: endpointtest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			replicas[int(turn.Add(1))%count].ServeHTTP(w, r)
		}))}, 6)
		mustNote(t, snapshots, "load-balancer", "one replica")
		fell := false
		for i, s := range snapshots {
			if s.Memory.TotalAllocBytes != s.Heap.Sites[0].AllocatedBytes || s.Memory.SysBytes != 0 || s.Goroutines != nil {
				t.Errorf("snapshot %d has parts of another reply: %+v", i, s.Memory)
			}
			fell = fell || i > 0 && restart.Between(snapshots[i-1], s)
		}
		if !fell {
			t.Errorf("nothing tells %d replicas apart", count)
		}
	}
}

func TestArgumentsNameTheTargetWithoutItsSecrets(t *testing.T) {
	for want, o := range map[string]Options{
		"https://host/shop --pid 7": {URL: "https://me:s3cret@host/shop?key=s3cret", PID: 7},
		"unix:/run/app.sock":        {URL: "unix:/run/app.sock"},
		"https://host -H 'X-Key: VALUE' --token TOKEN --cacert ca.pem --insecure": {URL: "https://host", Access: endpoint.Access{
			Header: http.Header{"X-Key": {"s3cret"}}, Token: "s3cret", CAFile: "ca.pem", Insecure: true,
		}},
		"-- PROGRAM": {Program: &proc.Command{Args: []string{"soak", "s3cret"}}},
	} {
		if got := o.Target().Arguments; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheCallerDecidesWhetherToGoOn(t *testing.T) {
	for _, want := range []int{2, 5} {
		next := func(p Progress) Plan { return Plan{GoOn: len(p.Snapshots) < want} }
		if mustRun(t, Options{URL: endpointtest.Serve(t, endpointtest.New()), Count: 3, Next: next}, want)[want-1].CutShort {
			t.Errorf("a capture of %d counts as cut short", want)
		}
	}
}

func TestTheKernelsNameForAProcessContradictsNoExecutable(t *testing.T) {
	s := &snapshot.Snapshot{Target: snapshot.Target{Program: "payment-reconciler"}}
	if isOtherProgram(proc.Info{Program: "payment-reconci", ProgramIsGuess: true}, s) || !isOtherProgram(proc.Info{Program: "payment"}, s) {
		t.Error("only a name that was read from the executable's path may differ")
	}
}
