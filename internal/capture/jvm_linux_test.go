package capture

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/read/input"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const jvmPrograms = "../../testdata/jvm/"

// compileJava returns a class path with the test programs.
func compileJava(t *testing.T) string {
	t.Helper()
	for _, tool := range []string{"javac", "java"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip("needs a JDK")
		}
	}
	classes := t.TempDir()
	sources, _ := filepath.Glob(jvmPrograms + "*.java")
	if out, err := exec.Command("javac", append([]string{"-d", classes}, sources...)...).CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, out)
	}
	return classes
}

// startJava starts a test program and has it take its first step.
func startJava(t *testing.T, classPath string, args ...string) (pid int, step func()) {
	t.Helper()
	cmd := exec.Command("java", append([]string{"-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", classPath}, args...)...)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	lines := bufio.NewScanner(stdout)
	step = func() {
		fmt.Fprintln(stdin)
		for !lines.Scan() || !strings.HasPrefix(lines.Text(), "OK") {
			if lines.Text() == "" {
				t.Fatal("the program ended")
			}
		}
	}
	step()
	return cmd.Process.Pid, step
}

func captureJava(t *testing.T, o Options, classPath string, args ...string) []*snapshot.Snapshot {
	t.Helper()
	pid, step := startJava(t, classPath, args...)
	warned := false
	o.PID, o.Interval, o.MaxPause = pid, time.Millisecond, DefaultMaxPause
	o.Progress = func(p Progress) {
		warned = warned || p.Note != nil && p.Note.Code == "jvm-pause" && p.Done == 0
		if p.Taken != "" {
			step()
		}
	}
	snapshots, err := Run(t.Context(), o)
	if err != nil || !warned || len(snapshots) != o.Count {
		t.Fatalf("%d snapshots, warned first: %v, error: %v", len(snapshots), warned, err)
	}
	return snapshots
}

func TestAJVM(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	classes := compileJava(t)
	for program, want := range map[string]string{
		"Orchard": "retained-listener Orchard$Tree.pickers",
		"Canal":   "unbounded-channel Canal.lower",
		"Streams": "uncommitted-bytes Streams$StateStore.batch",
	} {
		t.Run("shows the leak of "+program+" and none in its twin", func(t *testing.T) {
			t.Parallel()
			r := analyze.Analyze(captureJava(t, Options{Count: 2}, classes, program), analyze.Options{})
			if len(r.Suspects) != 1 || fmt.Sprint(r.Suspects[0].Kind, " ", r.Suspects[0].Holder) != want {
				t.Errorf("got %+v, want %s", r.Suspects, want)
			}
			if r := analyze.Analyze(captureJava(t, Options{Count: 2}, classes, program, "-fixed"), analyze.Options{}); len(r.Suspects) > 0 {
				t.Errorf("the twin has the suspects %+v", r.Suspects)
			}
		})
	}
	t.Run("is not dumped where that may not be written", func(t *testing.T) {
		pid, _ := startJava(t, classes, "Quarry")
		refuse := func(folder string, _ int64) error { return fmt.Errorf("%s is over its quota", folder) }
		mustFail(t, Options{PID: pid, Count: 1, MaxPause: DefaultMaxPause, MayWrite: refuse}, "no heap dump was taken", "over its quota")
	})
	for keep, want := range map[bool]int{false: 0, true: 1} {
		t.Run(fmt.Sprintf("leaves %d dumps behind", want), func(t *testing.T) {
			dir, temp := filepath.Join(t.TempDir(), "capture"), t.TempDir()
			t.Setenv("TMPDIR", temp)
			s := captureJava(t, Options{Count: 1, Dir: dir, KeepDumps: keep}, classes, "Quarry")[0]
			if s.Memory.RSSBytes == 0 || s.Memory.RuntimeLimitBytes != 256<<20 || s.Target.Program != "Quarry" {
				t.Errorf("%+v, %+v", s.Target, s.Memory)
			}
			kept, _ := filepath.Glob(filepath.Join(dir, "*", "*.hprof"))
			if left, _ := os.ReadDir(temp); len(left) > 0 || len(kept) != want {
				t.Fatalf("left %v, kept %v", left, kept)
			}
			loaded, err := input.Load(t.Context(), append(kept, dir), input.Options{})
			if err != nil || len(loaded) != want+1 || loaded[0].Graph.ReachableBytes != s.Graph.ReachableBytes {
				t.Errorf("%d snapshots were read back: %v", len(loaded), err)
			}
		})
	}
	t.Run("is watched across a restart", func(t *testing.T) {
		first, _ := startJava(t, classes, "Orchard")
		second := 0
		snapshots := watchFor(t, WatchOptions{RestartWait: time.Minute, Options: Options{PID: first, MaxPause: time.Minute, Progress: afterSnapshot(1, func() {
			mustSucceed(t, syscall.Kill(first, syscall.SIGKILL))
			second, _ = startJava(t, classes, "Orchard")
		})}}, 2)
		if got := pidsOf(snapshots); !slices.Equal(got, []int{first, second}) {
			t.Errorf("pids %v, want %d and %d", got, first, second)
		}
	})
	t.Run("is not stopped under a pause of zero, nor waited for when it is stopped", func(t *testing.T) {
		pid, _ := startJava(t, classes, "Quarry")
		if _, err := Run(t.Context(), Options{PID: pid, Count: 1}); err == nil || !strings.Contains(err.Error(), "--max-pause 0") {
			t.Errorf("got %v", err)
		}
		mustSucceed(t, syscall.Kill(pid, syscall.SIGSTOP))
		defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
		_, err := syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
		mustSucceed(t, err)
		mustFail(t, Options{PID: pid, MaxPause: time.Minute}, "it is stopped")
	})
}

func TestOneDumpShowsAnUnlimitedKotlinFlow(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	home := os.Getenv("KOTLIN_HOME")
	if home == "" {
		t.Skip("needs KOTLIN_HOME")
	}
	classes := compileJava(t)
	classPath := classes + ":" + home + "/lib/kotlinx-coroutines-core-jvm.jar:" + home + "/lib/kotlin-stdlib.jar"
	if out, err := exec.Command(home+"/bin/kotlinc", "-cp", classPath, "-d", classes, jvmPrograms+"Upload.kt").CombinedOutput(); err != nil {
		t.Fatalf("kotlinc: %v\n%s", err, out)
	}
	r := analyze.Analyze(captureJava(t, Options{Count: 1}, classPath, "UploadKt"), analyze.Options{})
	names := func(line string) bool { return strings.Contains(line, "4,499") && strings.Contains(line, "2147483647") }
	if len(r.Suspects) != 1 || r.Suspects[0].Kind != analyze.UnboundedChannel || !slices.ContainsFunc(r.Suspects[0].Evidence, names) {
		t.Errorf("got %+v", r.Suspects)
	}
}
