package input

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// hoarder keeps 4 MiB more for each line that it is sent.
const hoarder = `package main

import ("bufio"; "os"; "runtime"; "syscall")

var hoard [][]byte

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0) // PR_SET_PTRACER_ANY
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); os.Stdout.WriteString("\n") {
		hoard = append(hoard, make([]byte, 4<<20))
		runtime.GC()
	}
}
`

func checkCore(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func buildHoarder(t *testing.T, dir, name string, flags ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("starts another program")
	}
	checkCore(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(hoarder), 0o600))
	build := exec.Command("go", slices.Concat([]string{"build", "-o", name}, flags, []string{"main.go"})...)
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(dir, name)
}

// startHoarder runs the program so that it may dump core in its own folder.
func startHoarder(t *testing.T, exe string) (cmd *exec.Cmd, grow func()) {
	t.Helper()
	cmd = exec.Command("sh", "-c", `ulimit -c unlimited; exec "$0"`, exe)
	cmd.Dir, cmd.Env = filepath.Dir(exe), []string{"GOTRACEBACK=crash"}
	input, err := cmd.StdinPipe()
	checkCore(t, err)
	output, err := cmd.StdoutPipe()
	checkCore(t, err)
	checkCore(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd, func() {
		fmt.Fprintln(input)
		_, err := bufio.NewReader(output).ReadString('\n')
		checkCore(t, err)
	}
}

func wantHoard(t *testing.T, s *snapshot.Snapshot, pid int, mebibytes int64) {
	t.Helper()
	if got := s.Graph.ReachableBytes >> 20; got != mebibytes || s.Graph.Approximate || s.Target.PID != pid || s.Target.Program != "hoarder" {
		t.Errorf("%d MiB, want %d, from %+v with notes %v", got, mebibytes, s.Target, s.Notes)
	}
}

func TestACoreFromGcoreIsDatedAndReadOnlyWithItsOwnExecutable(t *testing.T) {
	if _, err := exec.LookPath("gcore"); err != nil {
		t.Skip(err)
	}
	dir, cores := t.TempDir(), t.TempDir()
	exe := buildHoarder(t, dir, "hoarder", "-buildmode=pie", "-ldflags=-s -w")
	cmd, grow := startHoarder(t, exe)
	pid := cmd.Process.Pid
	grow()
	grow()
	// One core only: gcore writes out a gigabyte of reserved address space.
	if output, err := exec.Command("gcore", "-o", filepath.Join(cores, "core"), strconv.Itoa(pid)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	core := filepath.Join(cores, "core."+strconv.Itoa(pid))
	load := func(exe string) *snapshot.Snapshot {
		t.Helper()
		got, err := Load(t.Context(), []string{core}, Options{Executable: exe})
		checkCore(t, err)
		wantHoard(t, got[0], pid, 8)
		return got[0]
	}
	written := load("")
	checkCore(t, os.Chtimes(core, time.Time{}, time.Now().Add(time.Hour))) // A careless copy.
	copied := load("")
	if !copied.Time.Before(written.Time) || written.Time.Sub(copied.Time) > maxGCAge || len(copied.Notes) != len(written.Notes)+1 {
		t.Errorf("written at %v; the copy says %v, with notes %v", written.Time, copied.Time, copied.Notes)
	}

	refused := func(exe, want string) {
		t.Helper()
		if _, err := Load(t.Context(), []string{core}, Options{Executable: exe}); err == nil || !strings.HasPrefix(err.Error(), core) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(buildHoarder(t, dir, "other", "-buildmode=pie", "-ldflags=-s -w -X main.x=y"), "another build")
	refused(dir, "is not a file")
	moved := filepath.Join(dir, "moved")
	checkCore(t, os.Rename(exe, moved))
	refused("", "is not on this machine; give the binary that ran with --exe")
	load(moved)
	checkCore(t, os.Rename(moved, filepath.Join(cores, "hoarder")))
	load("")
	checkCore(t, os.Truncate(core, 1<<20))
	refused("", "cut short")
}

func TestTheKernelsCoreOfACrashIsRead(t *testing.T) {
	if pattern, _ := os.ReadFile("/proc/sys/kernel/core_pattern"); !strings.HasPrefix(string(pattern), "core") {
		t.Skip("this machine keeps its cores elsewhere")
	}
	dir := t.TempDir()
	cmd, grow := startHoarder(t, buildHoarder(t, dir, "hoarder"))
	grow()
	checkCore(t, cmd.Process.Signal(syscall.SIGABRT))
	_ = cmd.Wait()
	names, _ := filepath.Glob(filepath.Join(dir, "core*"))
	if len(names) == 0 {
		t.Skip("cores are not allowed here")
	}
	got, err := Load(t.Context(), names, Options{})
	checkCore(t, err)
	wantHoard(t, got[0], cmd.Process.Pid, 4)
	if age := time.Since(got[0].Time); age.Abs() > time.Hour {
		t.Errorf("it is said to be %v old", age)
	}

	core, err := os.ReadFile(names[0])
	checkCore(t, err)
	got, err = Load(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(zstdOf(string(core)))})
	checkCore(t, err)
	wantHoard(t, got[0], cmd.Process.Pid, 4)
	if age := time.Since(got[0].Time); age.Abs() > time.Hour {
		t.Errorf("compressed and piped, it is said to be %v old", age)
	}
}

func TestACompressedCoreThatIsCutEndlessOrHasNoRoomSaysSo(t *testing.T) {
	const head = "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x04\x00\x3e\x00"
	temp := t.TempDir()
	for _, c := range []struct{ content, temp, want string }{
		{head, temp, "cut short"},
		{head + strings.Repeat("\x00", 3<<20), temp, "over the limit of 2.0 MiB"},
		{head, filepath.Join(temp, "missing"), "set TMPDIR"},
	} {
		t.Setenv("TMPDIR", c.temp)
		_, err := Load(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(zstdOf(c.content)), Limits: snapfile.Limits{Bytes: 1 << 10}})
		if left, _ := os.ReadDir(temp); err == nil || !strings.Contains(err.Error(), c.want) || len(left) > 0 {
			t.Errorf("got %v, want %q; left %v", err, c.want, left)
		}
	}
}
