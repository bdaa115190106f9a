package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"regexp"

	"golang.org/x/sys/unix"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

const (
	roleVariable = "PROC_TEST_ROLE"
	// forever is a budget that no test lives to see spent.
	forever = time.Hour
	// eventuallyLimit only turns a hang into a failure.
	eventuallyLimit = 30 * time.Second
)

// TestMain lets the test binary play the other processes.
func TestMain(m *testing.M) {
	Main()
	switch os.Getenv(roleVariable) {
	case "target":
		playTarget()
	case "pauser":
		playPauser()
	case "starter":
		playStarter()
	case "prober":
		playProber()
	default:
		os.Exit(m.Run())
	}
	syscall.Exit(0)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// playTarget answers each line of its input, and each SIGUSR1, with a line.
func playTarget() {
	must(0, PermitTracing())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		for range signals {
			fmt.Println("signal")
		}
	}()
	var kept []net.Listener
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		answer := "ok"
		switch lines.Text() {
		case "threads":
			go churnThreads()
		case "exec":
			fmt.Println(answer)
			panic(syscall.Exec("/proc/self/exe", os.Args, os.Environ()))
		case "map":
			answer = strconv.FormatUint(mapPattern(), 10)
		case "hide":
			must(0, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
		case "listen":
			kept = append(kept, must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("unix", os.Args[1])))
			answer = kept[0].Addr().String()
		}
		fmt.Println(answer)
	}
	runtime.KeepAlive(kept)
}

func churnThreads() {
	for {
		done := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			close(done)
		}()
		<-done
	}
}

// The target's pattern is patternBytes long, with one page unmapped at holeOffset.
const patternBytes, holeOffset = 8 << 20, 5 << 20

func patternAt(offset int) byte { return byte(offset%251 + 1) }

func mapPattern() uint64 {
	data := must(unix.Mmap(-1, 0, patternBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE))
	for i := range data {
		data[i] = patternAt(i)
	}
	must(0, unix.Mprotect(data[holeOffset:][:pageBytes], unix.PROT_NONE))
	return uint64(uintptr(unsafe.Pointer(&data[0])))
}

// playPauser is a leakhunt that pauses its target without end. SIGUSR2 makes it panic.
func playPauser() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR2)
	go func() { panic(<-signals) }()
	p := must(Open(must(strconv.Atoi(os.Args[1]))))
	budget := must(time.ParseDuration(os.Args[2]))
	must(p.Freeze(budget)).Resume()
	fmt.Println(p.tracer.cmd.Process.Pid)
	for {
		if pause, err := p.Freeze(budget); err == nil {
			time.Sleep(2 * time.Millisecond)
			pause.Resume()
		}
	}
}

// playStarter is a leakhunt that runs a script, which prints pids.
func playStarter() {
	must(Start(Command{Args: []string{"sh", "-c", os.Args[1]}, Stdout: os.Stdout})).Wait()
}

// playProber prints the causes for which a pause and a read are refused, or "allowed".
func playProber() {
	p := must(Open(must(strconv.Atoi(os.Args[1]))))
	defer p.Close()
	cause := regexp.MustCompile(`another user|takes the SYS_PTRACE capability`)
	reason := func(err error) string {
		var refusal *Refusal
		if errors.As(err, &refusal) {
			return cause.FindString(refusal.Error())
		}
		return must("allowed", err)
	}
	_, freezeErr := p.Freeze(forever)
	_, readErr := p.Read([]addrspace.Chunk{{Addr: pageBytes, Data: make([]byte, 1)}})
	fmt.Println(reason(freezeErr), reason(readErr), must(p.Memory()).RSSBytes > 0)
}

// An actor is the test binary in a role.
type actor struct {
	t     *testing.T
	cmd   *exec.Cmd
	pid   int
	input io.Writer
	lines chan string
}

func command(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func play(t *testing.T, cmd *exec.Cmd) *actor {
	t.Helper()
	a := &actor{t: t, cmd: cmd, input: must(cmd.StdinPipe()), lines: make(chan string, 16)}
	output := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	a.pid = cmd.Process.Pid
	t.Cleanup(a.kill)
	go func() {
		defer close(a.lines)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			a.lines <- lines.Text()
		}
	}()
	return a
}

// startTarget starts and opens a target.
func startTarget(t *testing.T, args ...string) (*actor, *Process) {
	t.Helper()
	return openTarget(t, command("target", args...))
}

func openTarget(t *testing.T, cmd *exec.Cmd) (*actor, *Process) {
	t.Helper()
	a := play(t, cmd)
	a.ask("ping")
	p := must(Open(a.pid))
	t.Cleanup(func() { p.Close() })
	return a, p
}

func (a *actor) kill() {
	_ = a.cmd.Process.Kill()
	_ = a.cmd.Wait()
}

func (a *actor) signal(signal syscall.Signal) { must(0, a.cmd.Process.Signal(signal)) }

func (a *actor) ask(line string) string {
	a.t.Helper()
	must(fmt.Fprintln(a.input, line))
	return a.answer()
}

func (a *actor) answer() string {
	a.t.Helper()
	select {
	case line, ok := <-a.lines:
		if !ok {
			a.t.Fatalf("process %d has ended", a.pid)
		}
		return line
	case <-time.After(eventuallyLimit):
		a.t.Fatalf("process %d does not answer; its threads are in states %q", a.pid, threadStates(a.pid))
		return ""
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > eventuallyLimit {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// threadStates has one letter for each live thread: t is held by a tracer, T by a signal.
func threadStates(pid int) (states string) {
	entries, _ := os.ReadDir(procPath(pid, "task"))
	for _, entry := range entries {
		if _, stat, err := statOf(must(strconv.Atoi(entry.Name()))); err == nil && !dead(stat.State) {
			states += stat.State
		}
	}
	return states
}

func tracerOf(pid int) int { return int(readField(procPath(pid, "status"), "TracerPid:")) }
