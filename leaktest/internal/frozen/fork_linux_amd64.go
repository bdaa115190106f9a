package frozen

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A forker makes copies on a thread of its own. The kernel kills a copy when that
// thread ends, so none outlives this process, however it dies.
type forker struct {
	asked  chan struct{}
	forked chan outcome
}

type outcome struct {
	pid   uintptr
	errno syscall.Errno
}

func startForker() *forker {
	f := &forker{make(chan struct{}), make(chan outcome)}
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for range f.asked {
			// Let the caller go to sleep: only then does its stack say what is live on it.
			time.Sleep(time.Millisecond)
			pid, errno := forkWithSignalsBlocked(uintptr(os.Getpid()))
			f.forked <- outcome{pid, errno}
		}
	}()
	return f
}

func (f *forker) stop() { close(f.asked) }

func (f *forker) fork() (pid int, err error) {
	f.asked <- struct{}{}
	result := <-f.forked
	if result.errno != 0 {
		return 0, os.NewSyscallError("fork", result.errno)
	}
	return int(result.pid), nil
}

// end ends a copy. Until it is waited for, its pid can be no other process's.
func end(pid int) {
	_ = unix.Kill(pid, unix.SIGKILL)
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(pid, nil, unix.WALL, nil)
	}
}

// forkWithSignalsBlocked returns only in the parent. The child has one thread of a
// runtime that needs them all, so it may run no signal handler, grow no stack and
// call nothing but the kernel.
//
// It shares the table of open files, so that it keeps no socket or lock that the
// test closes. It sends no SIGCHLD, which also hides it from the test's own waits.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkWithSignalsBlocked(parent uintptr) (pid uintptr, errno syscall.Errno) {
	const setBytes = 8
	all, before := ^uint64(0), uint64(0)
	_, _, errno = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK,
		uintptr(unsafe.Pointer(&all)), uintptr(unsafe.Pointer(&before)), setBytes, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES, 0, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&before)), 0, setBytes, 0, 0)
		return pid, errno
	}
	_, _, errno = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
	// The parent may have died before that took effect.
	if ppid, _, _ := syscall.RawSyscall6(unix.SYS_GETPPID, 0, 0, 0, 0, 0, 0); errno == 0 && ppid == parent {
		for errno = unix.EINTR; errno == unix.EINTR; {
			_, _, errno = syscall.RawSyscall6(unix.SYS_PAUSE, 0, 0, 0, 0, 0, 0)
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
