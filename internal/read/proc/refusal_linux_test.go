package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const nobody = 65534

// copyOfTestBinary is in a folder that every user may enter.
func copyOfTestBinary(t *testing.T, name string) string {
	dir := must(os.MkdirTemp("", "proc-test"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(0, os.Chmod(dir, 0o755))
	path := filepath.Join(dir, name)
	must(0, exec.Command("install", "-m", "755", must(os.Executable()), path).Run())
	return path
}

func TestAnOrdinaryUserReadsItsOwnProcessesAndIsRefusedOthers(t *testing.T) {
	path := copyOfTestBinary(t, "actor")
	ordinary := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Path, cmd.Dir = path, "/"
		if os.Getuid() == 0 {
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		}
		return cmd
	}
	probe := func(target *actor, want string) {
		t.Helper()
		got := play(t, ordinary(command("prober", strconv.Itoa(target.pid)))).answer()
		if got != want+" "+want+" true" {
			t.Errorf("pause, read and RSS gave %q, want %q", got, want)
		}
		target.ask("ping")
	}
	own, _ := openTarget(t, ordinary(command("target")))
	probe(own, "allowed")
	own.ask("hide")
	probe(own, "takes the SYS_PTRACE capability")
	if os.Getuid() == 0 {
		other, _ := startTarget(t)
		probe(other, "another user")
	}
}

func TestEachRefusalSaysWhatToDo(t *testing.T) {
	for _, c := range []struct {
		access access
		cause  string
		advice string
	}{
		{access{ownUID: 1000, uid: 33, yamaScope: 1}, "another user", "(uid 33); run leakhunt with sudo"},
		{access{ownUID: 0, uid: 33}, "takes the SYS_PTRACE capability, which leakhunt lacks", "--cap-add SYS_PTRACE"},
		{access{ownUID: 1000, sameUser: true, shielded: true}, "takes the SYS_PTRACE capability, which leakhunt lacks", "sudo"},
		{access{ownUID: 1000, sameUser: true, yamaScope: 1}, "ptrace_scope is 1", "leakhunt capture -- PROGRAM"},
		{access{ownUID: 0, sameUser: true, yamaScope: 1}, "ptrace_scope is 1", "--cap-add SYS_PTRACE"},
		{access{ownUID: 1000, sameUser: true, yamaScope: 2}, "ptrace_scope is 2", "sudo"},
		{access{capable: true, yamaScope: 3}, "ptrace_scope is 3", "pprof URL"},
		{access{capable: true, tracerPID: 77, yamaScope: 1}, "already tracing", "process 77"},
		{access{capable: true, yamaScope: 1}, "security policy", "seccomp"},
	} {
		if got := c.access.refusal(); !strings.Contains(got.Error(), c.cause) || !strings.Contains(got.Error(), c.advice) {
			t.Errorf("%+v gave %q", c.access, got)
		}
	}
}
