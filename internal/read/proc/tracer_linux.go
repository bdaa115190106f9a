package proc

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

const (
	// killGrace is how long after the deadline the kernel kills a helper that
	// still has not let go. A helper that runs a program would take the program
	// with it, and is given [patience].
	killGrace = 250 * time.Millisecond
	// parentPoll is how soon the helper sees that leakhunt has been stopped.
	parentPoll = 10 * time.Millisecond
	// stopPoll is a fraction of the 0.3 ms that threads take to stop.
	stopPoll = 50 * time.Microsecond
)

// pause holds a process until the next request, which it returns, or until the
// deadline, or until leakhunt stops or dies.
//
// The tracing thread never detaches: it exits. The kernel then releases every
// thread at once, those that never stopped included, hands back any signal that
// was on its way, and restores a job-control stop. It is the same path as when
// the helper is killed, so there is no state that only a healthy helper undoes.
func (s *server) pause(req *freezeRequest) (next request, ok bool) {
	s.lastPause = reply{}
	grace := killGrace
	if s.program != 0 {
		grace = patience
	}
	disarm, err := armTimers(req.Budget, grace)
	if err != nil {
		s.send(reply{Errno: errnoOf(err)})
		return request{}, false
	}
	defer disarm()

	var began time.Time
	var whole bool
	tracer := make(chan int)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread ends with the goroutine.
		defer func() { tracer <- unix.Gettid() }()
		began = time.Now()
		deadline := began.Add(req.Budget)
		threads, err := stopThreads(req, deadline)
		s.send(reply{Threads: threads, Errno: errnoOf(err)})
		if err == nil {
			next, ok = s.hold(deadline)
			whole = next.Resume
		}
	}()
	tid := <-tracer
	for unix.Tgkill(os.Getpid(), tid, 0) == nil {
		nap(stopPoll)
	}
	s.lastPause = reply{Stopped: time.Since(began), Whole: whole}
	return next, ok
}

func (s *server) hold(deadline time.Time) (next request, ok bool) {
	for left := time.Until(deadline); left > 0; left = time.Until(deadline) {
		select {
		case next, ok = <-s.requests:
			return next, ok
		case <-time.After(min(left, parentPoll)):
			if _, stat, err := statOf(s.parent); err != nil || stat.State == "T" {
				return request{}, false
			}
		}
	}
	return request{}, false
}

// stopThreads stops every thread. Only a running thread can start another, so
// it is done when a listing made with all known threads stopped has no new one.
func stopThreads(req *freezeRequest, deadline time.Time) ([]arch.Thread, error) {
	if _, stat, err := statOf(req.PID); err != nil || stat.Starttime != req.StartTicks {
		return nil, unix.ESRCH
	}
	var threads []arch.Thread
	seen := make(map[int]bool)
	for {
		known := len(seen)
		seized, err := seizeNew(req.PID, seen, deadline)
		if err != nil {
			return nil, err
		}
		if len(seen) == known {
			return threads, nil
		}
		for _, tid := range seized {
			thread, err := awaitStop(tid, deadline)
			if err == nil {
				threads = append(threads, thread)
			} else if !errors.Is(err, unix.ESRCH) {
				return nil, err
			}
		}
	}
}

// seizeNew asks the threads that are not in seen to stop, and adds them.
func seizeNew(pid int, seen map[int]bool, deadline time.Time) (seized []int, err error) {
	tids, err := threadIDs(pid)
	if err != nil {
		return nil, unix.ESRCH
	}
	for _, tid := range tids {
		if seen[tid] {
			continue
		}
		if time.Now().After(deadline) {
			return nil, unix.ETIMEDOUT
		}
		seen[tid] = true
		if err = unix.PtraceSeize(tid); err == nil {
			err = unix.PtraceInterrupt(tid)
		}
		if err == nil {
			seized = append(seized, tid)
		} else if !threadEnded(tid) {
			return nil, err
		}
	}
	return seized, nil
}

// awaitStop polls for the registers, which only a stopped thread gives. It does
// not wait(2): that takes over a pending signal, which would then be lost if the
// helper were killed.
func awaitStop(tid int, deadline time.Time) (arch.Thread, error) {
	for {
		var regs unix.PtraceRegs
		err := unix.PtraceGetRegs(tid, &regs)
		switch {
		case err == nil:
			return threadOf(tid, &regs), nil
		case !errors.Is(err, unix.ESRCH) || threadEnded(tid):
			return arch.Thread{}, err
		case time.Now().After(deadline):
			return arch.Thread{}, unix.ETIMEDOUT
		}
		nap(stopPoll)
	}
}

// threadOf reads the registers, which are laid out as in a core file. On a processor that leakhunt
// does not know, they stay zero.
func threadOf(tid int, regs *unix.PtraceRegs) (thread arch.Thread) {
	if processor, ok := arch.Named(runtime.GOARCH); ok {
		thread, _ = processor.Thread(unsafe.Slice((*byte)(unsafe.Pointer(regs)), unsafe.Sizeof(*regs)))
	}
	thread.ID = tid
	return thread
}

func threadEnded(tid int) bool {
	_, stat, err := statOf(tid)
	return err != nil || dead(stat.State)
}

// nap sleeps for less than the millisecond that time.Sleep rounds up to.
func nap(d time.Duration) {
	duration := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&duration, nil) // Waking early is harmless.
}

// armTimers has the kernel enforce the deadline, which it does even when both
// the helper and leakhunt are stopped: SIGCONT at the deadline, then SIGKILL.
func armTimers(budget, grace time.Duration) (disarm func(), err error) {
	wake, err := signalAfter(syscall.SIGCONT, budget)
	if err != nil {
		return nil, err
	}
	kill, err := signalAfter(syscall.SIGKILL, max(budget, budget+grace))
	if err != nil {
		wake()
		return nil, err
	}
	return func() { kill(); wake() }, nil
}

// signalAfter starts a POSIX timer, for which x/sys has no wrapper.
func signalAfter(signal syscall.Signal, delay time.Duration) (cancel func(), err error) {
	event := struct { // struct sigevent; a notify of zero is SIGEV_SIGNAL.
		_      uintptr
		signal int32
		_      [14]int32
	}{signal: int32(signal)}
	var id int32
	if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&id))); errno != 0 {
		return nil, errno
	}
	cancel = func() { _, _, _ = unix.Syscall(unix.SYS_TIMER_DELETE, uintptr(id), 0, 0) }
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(delay))}
	if _, _, errno := unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(id), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0); errno != 0 {
		cancel()
		return nil, errno
	}
	return cancel, nil
}
