package proc

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// HasOurIDs reports whether the process has leakhunt's effective user and group.
func (i Info) HasOurIDs() bool { return i.UID == os.Geteuid() && i.GID == os.Getegid() }

// AsItsUser runs f with the process's effective user and group, on one thread alone.
// If leakhunt may not take them, f runs with its own.
func (p *Process) AsItsUser(f func()) {
	if p.info.HasOurIDs() {
		f()
		return
	}
	// The functions of package syscall would change every thread.
	setEffective := func(call uintptr, id int) {
		const unchanged = ^uintptr(0)
		_, _, _ = unix.RawSyscall(call, unchanged, uintptr(id), unchanged)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer setEffective(unix.SYS_SETRESGID, os.Getegid())
	defer setEffective(unix.SYS_SETRESUID, os.Geteuid())
	setEffective(unix.SYS_SETRESGID, p.info.GID)
	setEffective(unix.SYS_SETRESUID, p.info.UID)
	f()
}
