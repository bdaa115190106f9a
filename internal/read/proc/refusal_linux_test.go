package proc

import (
	"fmt"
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
	probe := func(target *actor, want Reason) {
		t.Helper()
		got := play(t, ordinary(command("prober", strconv.Itoa(target.pid)))).answer()
		if got != fmt.Sprint(want, want, true) {
			t.Errorf("pause, read and RSS gave %q, want reason %d", got, want)
		}
		target.ask("ping")
	}
	own, _ := openTarget(t, ordinary(command("target")))
	probe(own, 0)
	own.ask("hide")
	probe(own, NoCapability)
	if os.Getuid() == 0 {
		other, _ := startTarget(t)
		probe(other, OtherUser)
	}
}

func TestEachRefusalSaysWhatToDo(t *testing.T) {
	for _, c := range []struct {
		access access
		reason Reason
		advice string
	}{
		{access{ownUID: 1000, uid: 33, yamaScope: 1}, OtherUser, "(uid 33); run leakhunt with sudo"},
		{access{ownUID: 0, uid: 33}, NoCapability, "--cap-add SYS_PTRACE"},
		{access{ownUID: 1000, sameUser: true, shielded: true}, NoCapability, "sudo"},
		{access{ownUID: 1000, sameUser: true, yamaScope: 1}, Yama, "leakhunt capture -- PROGRAM"},
		{access{ownUID: 0, sameUser: true, yamaScope: 1}, Yama, "--cap-add SYS_PTRACE"},
		{access{ownUID: 1000, sameUser: true, yamaScope: 2}, Yama, "sudo"},
		{access{capable: true, yamaScope: 3}, Yama, "pprof URL"},
		{access{capable: true, tracerPID: 77, yamaScope: 1}, AlreadyTraced, "process 77"},
		{access{capable: true, yamaScope: 1}, Policy, "seccomp"},
	} {
		if got := c.access.refusal(); got.Reason != c.reason || !strings.Contains(got.Error(), c.advice) {
			t.Errorf("%+v gave %d, %q", c.access, got.Reason, got)
		}
	}
}
