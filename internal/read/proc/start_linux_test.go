package proc

import (
	"bytes"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func start(t *testing.T, command Command) *Program {
	t.Helper()
	program := must(Start(command))
	t.Cleanup(func() { program.Stop(0) })
	return program
}

func shell(script string) []string { return []string{"sh", "-c", script} }

func TestAProgramsOutputAndExitAreReported(t *testing.T) {
	var stdout, stderr bytes.Buffer
	dir := t.TempDir()
	// ls counts the descriptors that it inherits. The shell's own include, for a moment, the pipe of $().
	program := start(t, Command{
		Args: append(shell(`echo "$0 $WORD$LEAKHUNT_HELPER" $(ls /proc/self/fd | grep -c '^[4-9]'); pwd >&2; exit 3`), "\xff"),
		Env:  append(os.Environ(), "WORD=word"), Dir: dir, Stdout: &stdout, Stderr: &stderr,
	})
	if exit := program.Wait(); exit.String() != "exit status 3" || stdout.String() != "\xff word 0\n" || stderr.String() != dir+"\n" {
		t.Errorf("%v, with %q and %q", exit, &stdout, &stderr)
	}
}

func TestAProgramThatCannotStartIsNamedWithoutItsArguments(t *testing.T) {
	for _, name := range []string{"no-such-program", "./no-such-program", t.TempDir()} {
		_, err := Start(Command{Args: []string{name, "hunter2"}})
		if err == nil || !strings.HasPrefix(err.Error(), "cannot start "+name+": ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Start(%q) = %v", name, err)
		}
	}
}

func TestStopAsksFirstAndThenKills(t *testing.T) {
	ready := func(trap string) *Program {
		r, w, _ := os.Pipe()
		defer r.Close()
		defer w.Close()
		program := start(t, Command{Args: shell("trap '" + trap + "' TERM; echo; while :; do sleep 0.05; done"), Stdout: w})
		must(r.Read(make([]byte, 1)))
		return program
	}
	if exit := ready("exit 7").Stop(forever); exit.Code != 7 {
		t.Errorf("a program that handles SIGTERM ended with %v", exit)
	}
	if exit := ready("").Stop(nudgeInterval); exit.Signal != syscall.SIGKILL {
		t.Errorf("a program that ignores SIGTERM ended with %v", exit)
	}
}

func TestNothingThatAProgramStartedOutlivesLeakhunt(t *testing.T) {
	tool := play(t, command("starter", `trap '' TERM HUP; sleep 600 & echo $!; (setsid sleep 600 & echo $!); echo $PPID; echo $$; wait`))
	var pids []int
	for range 4 {
		pids = append(pids, must(strconv.Atoi(tool.answer())))
	}
	tool.signal(syscall.SIGKILL)
	for _, pid := range pids {
		eventually(t, "the child, the daemon, the helper and the shell end", func() bool { return threadStates(pid) == "" })
	}
}

func TestAProgramEndsWhenItsHelperIsKilled(t *testing.T) {
	program := start(t, Command{Args: shell("sleep 600 & wait")})
	eventually(t, "the child starts", func() bool { return len(descendants(program.PID())) == 1 })
	child := descendants(program.PID())[0].PID
	must(0, program.helper.cmd.Process.Kill())
	if exit := program.Wait(); exit.Signal != syscall.SIGKILL {
		t.Errorf("Wait() = %v", exit)
	}
	eventually(t, "the child ends", func() bool { return threadStates(child) == "" })
}

func TestTheRealProgramIsFollowedAndPausedByAnAncestor(t *testing.T) {
	dir := t.TempDir()
	writeFiles(dir, map[string]string{
		"go.mod":         "module cmd/server\n\ngo 1.22\n",
		"main.go":        "package main\n\nimport \"time\"\n\nfunc main() { time.Sleep(time.Hour) }\n",
		"server_test.go": "package main\n\nimport \"testing\"\n\nfunc TestRun(*testing.T) { main() }\n",
		"Server.java":    "class Server { public static void main(String[] a) throws Exception { Thread.sleep(3600000); } }",
	})
	for _, c := range []struct{ needs, script, want string }{
		{"go", "exec go run .", "server"},
		{"go", "go test .; true", "server.test"},
		{"go", "go build -o built . && (./built &)", "built"},
		{"javac", "javac Server.java && java Server; true", "java"},
	} {
		t.Run(c.script, func(t *testing.T) {
			if _, err := exec.LookPath(c.needs); err != nil {
				t.Skip(err)
			}
			t.Parallel()
			program := start(t, Command{Args: shell(c.script), Dir: dir, Env: append(os.Environ(), "GOTMPDIR="+t.TempDir())})
			var found int
			for found == 0 { // a build can take any time
				for _, m := range must(program.Members()) {
					if time.Sleep(20 * time.Millisecond); m.Role == RoleProgram {
						found = m.PID
					}
				}
			}
			followed := must(Open(found))
			defer followed.Close()
			info := followed.Info()
			if info.Program != c.want || info.JVM != (c.want == "java") {
				t.Errorf("followed %+v", info)
			}
			// That the tracer is an ancestor is all that Yama's scope 1 asks.
			p := must(Open(info.PID))
			defer p.Close()
			pause := must(p.Freeze(forever))
			if tracer := readField(procPath(tracerOf(info.PID), "status"), "Tgid:"); int(tracer) != program.helper.cmd.Process.Pid {
				t.Errorf("traced by %d", tracer)
			}
			if _, whole := pause.Resume(); !whole {
				t.Error("the pause is not whole")
			}
			if program.Stop(eventuallyLimit); p.Alive() {
				t.Error("it outlived Stop")
			}
		})
	}
}
