package pod

import (
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

func needGraphs(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("needs heap graphs")
	}
}

func TestLeakhuntIsSentInAndItsSnapshotsComeBack(t *testing.T) {
	needGraphs(t)
	c := newCluster(t)
	c.must(os.Remove(c.path("image/leakhunt")))
	c.limitStorage("200Mi", 0)
	c.options.URL = ":" + c.port
	c.target.Context = "--prod; touch x"
	snapshots, err := c.capture()
	c.must(err)
	c.wantSaved(snapshots, "")
	if last := snapshots[len(snapshots)-1]; len(snapshots) != 2 || last.Graph == nil || last.Target.PID != c.app.Process.Pid || last.Memory.SysBytes == 0 {
		t.Errorf("got %d snapshots, the last %+v", len(snapshots), last)
	}
	wantText(t, c.saidBeforeAdding, c.read("debugger"), "shop/ingest", DefaultImage, "root with SYS_PTRACE", "8.0 GiB", "until the pod is deleted")
	wantText(t, c.read("custom"), `"runAsUser": 0`)
	for line := range strings.Lines(c.read("calls")) {
		var args []string
		c.must(json.Unmarshal([]byte(line), &args))
		if !slices.Equal(args[:2], []string{"--context=--prod; touch x", "--namespace=shop"}) || strings.Contains(line, token) {
			t.Errorf("kubectl was run with %q", args)
		}
	}
}

func TestTheAgentGoesOnForTheRateThatMustBeDetected(t *testing.T) {
	needGraphs(t)
	c := newCluster(t)
	c.useImagesLeakhunt()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	const count = 6
	c.afterSnapshots(count+2, interrupt)
	c.options.Count = count
	c.target.Steering = Steering{MaxTime: time.Nanosecond, Extends: true, DetectBytesPerSecond: 1}
	snapshots, err := c.target.Capture(ctx, c.options)
	c.must(err)
	if len(snapshots) <= count {
		t.Errorf("it stopped after %d snapshots", len(snapshots))
	}
}

func TestSnapshotsOutliveAPodThatIsKilled(t *testing.T) {
	needGraphs(t)
	c := newCluster(t)
	c.useImagesLeakhunt()
	c.afterSnapshots(2, func() {
		c.setPod("8Gi", `"state": {"waiting": {}}, "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}`, running)
		c.must(syscall.Kill(c.agentPID(), syscall.SIGKILL))
	})
	snapshots, err := c.capture()
	c.must(err)
	wantText(t, c.wantSaved(snapshots, "target-exited"), "container app has exited (OOMKilled, exit status 137)")
	if len(snapshots) < 2 || !snapshots[len(snapshots)-1].CutShort {
		t.Errorf("got %d snapshots, not marked as cut short", len(snapshots))
	}
	c.wantOutOfMemory(snapshots)
}

func TestAKillIsReportedThroughAPortForwardToo(t *testing.T) {
	c := newCluster(t)
	c.write("refuse-auth", "\n")
	c.afterSnapshots(2, func() {
		c.setPod("8Gi", `"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}`, running)
		c.must(c.app.Process.Kill())
	})
	snapshots, err := c.capture()
	c.must(err)
	wantText(t, c.wantSaved(snapshots, "target-exited"), "OOMKilled")
	c.wantOutOfMemory(snapshots)
}

func TestAnInterruptKeepsTheSnapshotsAndEndsTheAgent(t *testing.T) {
	needGraphs(t)
	c := newCluster(t)
	c.useImagesLeakhunt()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	c.afterSnapshots(1, interrupt)
	snapshots, err := c.target.Capture(ctx, c.options)
	c.must(err)
	wantText(t, c.wantSaved(snapshots, capture.NoteInterrupted), "interrupted after")
	if snapshots[len(snapshots)-1].OutOfMemory {
		t.Error("an interrupt counts as running out of memory")
	}
	for { // An agent that stays hangs the test.
		agent, err := proc.Open(c.agentPID())
		if err != nil {
			break
		}
		agent.Close()
		time.Sleep(10 * time.Millisecond)
	}
}

func TestAPortForwardIsUsedWithTheReason(t *testing.T) {
	for reason, test := range map[string]struct {
		arrange    func(c *cluster)
		changesPod bool
	}{
		`violates PodSecurity "baseline:latest"`: {arrange: func(c *cluster) {
			c.write("refuse-debug", `Error from server (Forbidden): pods "ingest" is forbidden: violates PodSecurity "baseline:latest"`)
		}},
		"pods/exec":           {arrange: func(c *cluster) { c.write("refuse-auth", "\n") }},
		"too little to share": {arrange: func(c *cluster) { c.setPod("32Mi", `"state": `+running, running) }},
		"get the pod evicted": {arrange: func(c *cluster) { c.limitStorage("10Gi", 10<<30-agentScratchBytes) }},
		"denied the request":  {func(c *cluster) { c.write("refuse-exec", `admission webhook "exec" denied the request`) }, true},
		"give an --image": {func(c *cluster) {
			c.setPod("8Gi", `"state": `+running, `{"waiting": {"reason": "ErrImagePull"}}`)
		}, true},
		"must have sh": {func(c *cluster) {
			c.setPod("8Gi", `"state": `+running, `{"terminated": {"reason": "StartError"}}`)
		}, true},
		"of the pod's memory limit is left": {func(c *cluster) {
			c.useImagesLeakhunt()
			c.setPod(fmt.Sprint(minRoomBytes+companionBytes+1), `"state": `+running, running)
		}, true},
	} {
		t.Run(reason, func(t *testing.T) {
			c := newCluster(t)
			test.arrange(c)
			snapshots, err := c.capture()
			c.must(err)
			wantText(t, c.wantSaved(snapshots, noteForwarded), reason, "port "+c.port)
			if s := snapshots[0]; s.Heap == nil || s.Graph != nil || s.Target.PID != 0 || c.wasChanged() != test.changesPod {
				t.Errorf("the pod was changed: %v; the snapshot is %+v", c.wasChanged(), s)
			}
		})
	}
}

func TestWhatCanBeKnownBeforehandLeavesThePodAlone(t *testing.T) {
	for want, arrange := range map[string]func(c *cluster){
		"install it":           func(c *cluster) { c.must(os.Remove(c.path("bin/kubectl"))) },
		"there is no such pod": func(c *cluster) { c.write("pod", "") },
		"did not print a pod":  func(c *cluster) { c.write("pod", "<html>") },
		"must be logged in":    func(c *cluster) { c.write("refuse-get", "E1225 noise\nerror: You must be logged in to the server") },
		"CrashLoopBackOff":     func(c *cluster) { c.setPod("1Gi", `"state": {"waiting": {"reason": "CrashLoopBackOff"}}`, running) },
		"holds other files":    func(c *cluster) { c.options.Dir = c.dir },
		"GOARCH=s390x":         func(c *cluster) { c.write("node", "s390x") },
		"not an executable":    func(c *cluster) { c.target.Binary = c.path("pod") },
		"the node is linux/s390x": func(c *cluster) {
			c.write("node", "s390x")
			c.target.Binary = c.path("bin/app")
		},
		"may not run commands in the pod (create pods/exec); and a port-forward failed too: cannot create": func(c *cluster) {
			c.write("refuse-auth", "\n")
			c.write("refuse-port-forward", "error: cannot create resource")
		},
	} {
		t.Run(want[:10], func(t *testing.T) {
			c := newCluster(t)
			arrange(c)
			_, err := c.capture()
			wantText(t, fmt.Sprint(err), want)
			if _, err := os.Stat(c.path("capture")); c.wasChanged() || !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the pod was changed: %v; the folder: %v", c.wasChanged(), err)
			}
		})
	}
}

func TestAFailureInThePodIsExplainedAndEndsTheContainer(t *testing.T) {
	agent := func(script string) func(*cluster) {
		return func(c *cluster) { c.write("image/leakhunt", "#!/bin/sh\nread request\n"+script) }
	}
	for want, arrange := range map[string]func(c *cluster){
		`is called "no such program"`:                    func(c *cluster) { c.target.Process = "no such program" },
		"--pod-binary FILE":                              func(c *cluster) { c.must(os.Remove(c.path("image/leakhunt"))) },
		"did not start in the pod: GLIBC_2.38 not found": agent("echo GLIBC_2.38 not found >&2; exit 1"),
		"not from leakhunt":                              agent("echo Welcome; echo to the pod"),
		"snapshot from the pod":                          agent(`echo '{"Snapshot": "AAAA"}'`),
		"no snapshot was taken":                          agent(`echo '{"End": {}}'`),
	} {
		t.Run(want[:10], func(t *testing.T) {
			c := newCluster(t)
			c.useImagesLeakhunt()
			arrange(c)
			_, err := c.capture()
			wantText(t, fmt.Sprint(err), want)
			c.agentPID() // Something signed in, so the container does not wait on.
		})
	}
}

func TestTheDebugContainerLastsAsLongAsItsAgent(t *testing.T) {
	if testing.Short() {
		t.Skip("the script sleeps")
	}
	t.Setenv("TMPDIR", t.TempDir())
	keeper, agent := exec.CommandContext(t.Context(), "sh", "-c", keeperScript), exec.Command("sh", "-c", signInScript+"; sleep 4; touch ended")
	if err := errors.Join(keeper.Start(), agent.Start()); err != nil {
		t.Fatal(err)
	}
	go func() { _ = agent.Wait() }()
	err := keeper.Wait()
	if _, missing := os.Stat(os.TempDir() + "/ended"); err != nil || missing != nil {
		t.Errorf("the container ended with %v; its agent: %v", err, missing)
	}
}

func TestAGraphThatThePodHasNoRoomForIsSkipped(t *testing.T) {
	needGraphs(t)
	c := newCluster(t)
	c.options.PID, c.options.PodRoomBytes = c.app.Process.Pid, func() int64 { return 0 }
	_, err := capture.Run(t.Context(), c.options)
	wantText(t, fmt.Sprint(err), "heap graph was skipped", "left for the pod")
}

func TestTheAgentLeavesAPodThatFillsUpButNotForOneThatEnded(t *testing.T) {
	c := newCluster(t)
	app, err := proc.Open(c.app.Process.Pid)
	c.must(err)
	defer app.Close()
	self, err := proc.Open(os.Getpid())
	c.must(err)
	defer self.Close()
	own, err := self.OpenRSS()
	c.must(err)
	defer own.Close()
	full := gauge{1 << 40, 0.1, app, own}
	full.shareBytes -= full.roomBytes() - unseenBytes/4 // level, with a little room on the gauge

	ctx, stop := context.WithCancelCause(t.Context())
	full.watch(ctx, stop)
	wantText(t, context.Cause(ctx).Error(), "about to reach its memory limit")
	if !errors.Is(context.Cause(ctx), capture.ErrOutOfMemory) {
		t.Error("leaving does not count as running out of memory")
	}

	c.must(c.app.Process.Kill())
	_, err = c.app.Process.Wait()
	c.must(err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*watchEvery)
	defer cancel()
	full.watch(ctx, func(why error) { t.Error(why) })
}

func TestTheRoomThatIsKeptIsWhatTheProcessTookLately(t *testing.T) {
	const readings = int64(leaveTime / watchEvery)
	var recent recentUse
	for i := range 3 * readings {
		if rise := recent.add(1000 + i); rise != min(i, readings) {
			t.Fatalf("a rise of %d at reading %d of a ramp", rise, i)
		}
	}
	if rise := recent.add(1000); rise != 0 {
		t.Errorf("a rise of %d after a fall", rise)
	}
}

func TestAnAgentOfAnotherVersionTakesNothing(t *testing.T) {
	_, err := new(agent).capture(t.Context(), request{Protocol: protocol + 1})
	wantText(t, fmt.Sprint(err), "another version")
}

func TestABinaryIsKnownByItsHeader(t *testing.T) {
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	const machineOffset = 18
	self[machineOffset] = byte(elf.EM_AARCH64)
	target := Target{Binary: t.TempDir() + "/leakhunt"}
	if err := os.WriteFile(target.Binary, self, 0o600); err != nil {
		t.Fatal(err)
	}
	if path, err := target.findBinary("arm64"); path != target.Binary {
		t.Errorf("got %q, %v", path, err)
	}
	_, err = target.findBinary("amd64")
	wantText(t, fmt.Sprint(err), "it is for linux/arm64")
}

func TestADearReadingOfMemoryIsPutOffOnlyWhileThereIsRoom(t *testing.T) {
	for _, test := range []struct {
		roomBytes int64
		reading   time.Duration
		want      int
	}{
		{8 << 30, 300 * time.Microsecond, 1}, {8 << 30, 4200 * time.Microsecond, 9}, {8 << 30, time.Second, maxTicks},
		{100 << 20, time.Second, 8}, {19 << 20, time.Second, 1}, {0, time.Second, 1},
	} {
		if got := (gauge{budgetCores: 0.05}).ticksFor(test.roomBytes, test.reading); got != test.want {
			t.Errorf("%+v: got %d ticks", test, got)
		}
	}
}
