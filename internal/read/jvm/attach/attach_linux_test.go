package attach_test

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/jvm/attach"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, name string, args ...string) {
	t.Helper()
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// A jdk has the program testdata/Echo.java, in a folder that every user can read.
type jdk struct{ bin, folder string }

// forEachJDK uses the one on PATH, and the one in JDK25_HOME.
func forEachJDK(t *testing.T, test func(*testing.T, jdk)) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	for name, javac := range map[string]string{"default": "javac", "25": cmp.Or(os.Getenv("JDK25_HOME"), "unset") + "/bin/javac"} {
		t.Run(name, func(t *testing.T) {
			javac, err := exec.LookPath(javac)
			if err != nil {
				t.Skip("needs a JDK")
			}
			javac, err = filepath.EvalSymlinks(javac)
			must(t, err)
			j := jdk{bin: filepath.Dir(javac), folder: t.TempDir()}
			must(t, cmp.Or(os.Chmod(j.folder, 0o755), os.Chmod(filepath.Dir(j.folder), 0o755)))
			run(t, javac, "-J-XX:TieredStopAtLevel=1", "-d", j.folder, "testdata/Echo.java")
			test(t, j)
		})
	}
}

func (j jdk) command(options ...string) *exec.Cmd {
	cmd := exec.Command(j.bin+"/java", slices.Concat([]string{"-Xmx32m", "-Xint", "-cp", j.folder}, options, []string{"Echo"})...)
	cmd.Dir = j.folder
	return cmd
}

// A target copies its input to its output, which is also where a thread dump would go.
type target struct {
	*attach.Client
	process *proc.Process
	in      io.Writer
	out     *bufio.Reader
}

// launch does not wait for the program to be ready.
func launch(t *testing.T, cmd *exec.Cmd) *target {
	t.Helper()
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	must(t, cmp.Or(inErr, outErr, cmd.Start()))
	t.Cleanup(func() {
		_ = in.Close()
		rest, _ := io.ReadAll(out)
		if err := cmd.Wait(); err != nil || len(rest) > 0 {
			t.Errorf("the target ended with %v, after writing %q", err, rest)
		}
	})
	return &target{in: in, out: bufio.NewReader(out)}
}

func (v *target) open(t *testing.T, pid int) *target {
	t.Helper()
	var err error
	v.process, err = proc.Open(pid)
	must(t, err)
	t.Cleanup(func() { _ = v.process.Close() })
	v.Client = attach.New(v.process)
	return v
}

func start(t *testing.T, cmd *exec.Cmd) *target {
	t.Helper()
	v := launch(t, cmd)
	v.wantUndisturbed(t)
	return v.open(t, cmd.Process.Pid)
}

func (v *target) wantUndisturbed(t *testing.T) {
	t.Helper()
	fmt.Fprintln(v.in, "echo")
	if line, err := v.out.ReadString('\n'); line != "echo\n" {
		t.Fatalf("the target wrote %q, %v", line, err)
	}
}

func (v *target) inTmp(prefix string) string {
	info := v.process.Info()
	return fmt.Sprintf("/proc/%d/root/tmp/%s%d", info.PID, prefix, info.InnerPID)
}

func (v *target) wantAnswer(t *testing.T) {
	t.Helper()
	if reply, err := v.Run(t.Context(), "VM.version\nVM.flags"); !strings.Contains(reply, "JDK ") || !strings.Contains(reply, "MaxHeapSize=33554432") {
		t.Errorf("got %q, %v", reply, err)
	}
	v.wantNoTrace(t)
}

func (v *target) wantRefusal(t *testing.T, cause string) {
	t.Helper()
	if _, err := v.Impatient().Run(t.Context(), "VM.version"); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
	v.wantNoTrace(t)
}

func (v *target) wantNoTrace(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(v.inTmp(".attach_pid")); err == nil {
		t.Error("the trigger was left behind")
	}
	v.wantUndisturbed(t)
}

const noCounters, disabled = "-XX:-UsePerfData", "-XX:+DisableAttachMechanism"

func TestAJVMAnswersAndItsLogStaysEmpty(t *testing.T) {
	forEachJDK(t, func(t *testing.T, j jdk) {
		for _, options := range [][]string{nil, {"-Xrs"}, {noCounters}, {noCounters, disabled, "-XX:-DisableAttachMechanism"}} {
			t.Run(fmt.Sprint("with ", options), func(t *testing.T) { start(t, j.command(options...)).wantAnswer(t) })
		}
		t.Run("once it has started", func(t *testing.T) {
			pauseFile := filepath.Join(t.TempDir(), "paused")
			cmd := j.command("-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup", "-XX:PauseAtStartupFile="+pauseFile)
			v := launch(t, cmd)
			for _, err := os.Stat(pauseFile); err != nil; _, err = os.Stat(pauseFile) {
				time.Sleep(10 * time.Millisecond)
			}
			if _, err := v.open(t, cmd.Process.Pid).Impatient().Run(t.Context(), "VM.version"); !strings.Contains(fmt.Sprint(err), "not ready") {
				t.Errorf("before it has started: %v", err)
			}
			must(t, os.Remove(pauseFile))
			v.wantAnswer(t)
		})
		t.Run("after its socket was deleted", func(t *testing.T) {
			v := start(t, j.command())
			v.wantAnswer(t)
			must(t, os.Remove(v.inTmp(".java_pid")))
			v.wantAnswer(t)
		})
		t.Run("that a command is unknown", func(t *testing.T) {
			_, err := start(t, j.command()).Run(t.Context(), "VM.nothing")
			if said, _ := errors.AsType[attach.CommandError](err); !strings.Contains(string(said), "Unknown diagnostic command") {
				t.Errorf("got %v", err)
			}
		})
		t.Run("from an image of java.base alone", func(t *testing.T) {
			if _, err := os.Stat(j.bin + "/../jmods"); err != nil {
				t.Skip("needs the JDK's jmods")
			}
			image := filepath.Join(t.TempDir(), "jre")
			run(t, j.bin+"/jlink", "-J-XX:TieredStopAtLevel=1", "--add-modules", "java.base", "--output", image)
			t.Setenv("PATH", "")
			start(t, jdk{bin: image + "/bin", folder: j.folder}.command()).wantAnswer(t)
		})
	})
}

func TestAJVMThatASignalWouldHarmGetsNone(t *testing.T) {
	forEachJDK(t, func(t *testing.T, j jdk) {
		must(t, os.WriteFile(j.folder+"/flags", []byte("+DisableAttachMechanism\n"), 0o644))
		must(t, os.WriteFile(j.folder+"/arguments", []byte("-XX:Flags="+j.folder+"/flags\n"), 0o644))
		for _, options := range [][]string{{disabled}, {disabled, "-Xrs"}, {disabled, noCounters}, {"@arguments"}, {"@arguments", noCounters}} {
			t.Run(fmt.Sprint("with ", options), func(t *testing.T) { start(t, j.command(options...)).wantRefusal(t, disabled) })
		}
		t.Run("with the option in its environment", func(t *testing.T) {
			cmd := j.command(noCounters)
			cmd.Env = append(os.Environ(), "JAVA_TOOL_OPTIONS="+disabled)
			start(t, cmd).wantRefusal(t, disabled)
		})
		t.Run("with options that are gone", func(t *testing.T) {
			v := start(t, j.command("@arguments", noCounters))
			must(t, os.Remove(j.folder+"/arguments"))
			v.wantRefusal(t, "options in arguments cannot be read")
		})
		for option, cause := range map[string]string{"-Xrs": "-Xrs", noCounters: "was deleted"} {
			t.Run("with "+option+" and a deleted socket", func(t *testing.T) {
				v := start(t, j.command(option))
				v.wantAnswer(t)
				must(t, os.Remove(v.inTmp(".java_pid")))
				v.wantRefusal(t, cause)
			})
		}
		t.Run("whose socket is another process's", func(t *testing.T) {
			v := start(t, j.command())
			other, err := net.Listen("unix", v.inTmp(".java_pid"))
			must(t, err)
			defer other.Close()
			v.wantRefusal(t, "another process listens")
		})
	})
}

func TestAProgramThatIsNoJVMGetsNoSignal(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	start(t, exec.Command("cat")).wantRefusal(t, "has not loaded a JVM")
}

func TestRootReachesAJVMOfAnotherUserOrInAContainer(t *testing.T) {
	if os.Geteuid() != 0 || exec.Command("unshare", "--user", "--pid", "--mount", "--fork", "true").Run() != nil {
		t.Skip("needs root, and namespaces")
	}
	const nobody = 65534
	forEachJDK(t, func(t *testing.T, j jdk) {
		probe := j.command("-version")
		probe.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if err := probe.Run(); err != nil {
			t.Skipf("another user cannot run this JDK: %v", err)
		}
		t.Run("another user", func(t *testing.T) {
			cmd := j.command(noCounters)
			cmd.SysProcAttr = probe.SysProcAttr
			start(t, cmd).wantAnswer(t)
			if os.Geteuid() != 0 {
				t.Error("the JVM's user id was kept")
			}
		})
		// In the container the JVM is pid 1, its root is our nobody, and our root is no one.
		inContainer := func(mountOptions string) *exec.Cmd {
			script := "mount -t tmpfs -o " + mountOptions + ` tmpfs /tmp && mount -t proc proc /proc && exec "$@"`
			cmd := exec.Command("sh", "-c", script, "sh", j.bin+"/java", "-Xmx32m", "-Xint", "-cp", "/proc/self/cwd", "Echo")
			ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: nobody, Size: 1}}
			cmd.Dir, cmd.SysProcAttr = j.folder, &syscall.SysProcAttr{
				Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
				UidMappings: ids, GidMappings: ids, Credential: &syscall.Credential{NoSetGroups: true},
			}
			return cmd
		}
		t.Run("a container", func(t *testing.T) { start(t, inContainer("rw")).wantAnswer(t) })
		t.Run("a container with a read-only tmp", func(t *testing.T) { start(t, inContainer("ro")).wantRefusal(t, "writable /tmp") })
	})
}
