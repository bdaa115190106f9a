package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// access holds what the kernel weighs before one process may trace another.
type access struct {
	pid, tracerPID int
	uid, ownUID    int
	sameUser       bool
	capable        bool // We have CAP_SYS_PTRACE.
	// shielded is set when even the checks that Yama leaves alone fail: the
	// target has more capabilities, changed its user, or is not dumpable.
	shielded  bool
	yamaScope int64
}

func accessTo(p *Process) access {
	a := access{pid: p.info.PID, uid: p.info.UID, ownUID: os.Getuid()}
	a.sameUser = a.uid == a.ownUID
	a.tracerPID = int(readField(procPath(a.pid, "status"), "TracerPid:"))
	a.yamaScope = readNumber("/proc/sys/kernel/yama/ptrace_scope")
	_, err := os.Readlink(procPath(a.pid, "exe"))
	a.shielded = errors.Is(err, fs.ErrPermission)
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil {
		a.capable = sets[0].Effective&(1<<unix.CAP_SYS_PTRACE) != 0
	}
	return a
}

func (a access) refusal() *Refusal {
	const inContainer = "add SYS_PTRACE to leakhunt's container (docker run --cap-add SYS_PTRACE, kubectl debug --profile=general)"
	gain := "run leakhunt with sudo"
	if a.ownUID == 0 {
		gain = inContainer
	}
	refuse := func(format string, args ...any) *Refusal {
		return &Refusal{fmt.Sprintf("cannot trace process %d: ", a.pid) + fmt.Sprintf(format, args...)}
	}
	switch {
	case a.yamaScope == 3:
		return refuse("kernel.yama.ptrace_scope is 3, which forbids all tracing until a reboot; use a pprof URL")
	case !a.capable && !a.sameUser && a.ownUID != 0:
		return refuse("it belongs to another user (uid %d); run leakhunt with sudo or as that user", a.uid)
	case !a.capable && (a.shielded || !a.sameUser):
		return refuse("that takes the SYS_PTRACE capability, which leakhunt lacks; %s", gain)
	case a.tracerPID > 0:
		return refuse("process %d is already tracing it; detach that debugger, strace or other leakhunt first", a.tracerPID)
	case !a.capable && a.yamaScope == 1:
		return refuse("kernel.yama.ptrace_scope is 1, so only its ancestors may; %s, or start it with `leakhunt capture -- PROGRAM`", gain)
	case !a.capable && a.yamaScope == 2:
		return refuse("kernel.yama.ptrace_scope is 2, which takes the SYS_PTRACE capability; %s", gain)
	}
	return refuse("a security policy (seccomp, AppArmor, SELinux) forbids it, or a tracer outside this container holds it; %s, or run leakhunt on the host", inContainer)
}

// PermitTracing lets any process of the same user trace this one, which Yama
// would otherwise leave to its ancestors.
func PermitTracing() error {
	err := unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0)
	if err != nil && !errors.Is(err, unix.EINVAL) { // EINVAL: there is no Yama.
		return fmt.Errorf("permit tracing: %w", err)
	}
	return nil
}
