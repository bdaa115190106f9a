//go:build unix

package proc

import (
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

var mainCalled bool

func init() {
	// The helper's main goroutine keeps the first thread, the only one that can
	// never exit: a pause ends by its thread's exit.
	if os.Getenv(helperVariable) != "" {
		runtime.LockOSThread()
	}
}

// Main must be the first call in main, and in the TestMain of a package that
// starts or pauses processes. In a helper process it does not return.
func Main() {
	mainCalled = true
	if os.Getenv(helperVariable) == "" {
		return
	}
	const requestsFD, repliesFD = 3, 4
	syscall.CloseOnExec(requestsFD)
	syscall.CloseOnExec(repliesFD)
	s := &server{
		parent:   os.Getppid(),
		requests: receive(os.NewFile(requestsFD, "requests")),
		replies:  gob.NewEncoder(os.NewFile(repliesFD, "replies")),
	}
	s.serve()
	s.killProgram()
	syscall.Exit(0) // os.Exit would run the race detector's and coverage's hooks.
}

// A server runs in the helper process, and answers leakhunt's requests. All of it runs in one
// goroutine, so children are never reaped during a pause: waiting would swallow the signals that a
// traced child has yet to receive.
type server struct {
	parent   int
	requests <-chan request
	replies  *gob.Encoder
	// program is the pid and the process group of the program, if there is one.
	program int
	reaped  bool
	// lastPause is the answer to Resume.
	lastPause reply
}

// receive's channel is closed when leakhunt closes the pipe, or dies.
func receive(pipe *os.File) <-chan request {
	requests := make(chan request)
	go func() {
		defer close(requests)
		for decoder := gob.NewDecoder(pipe); ; {
			var req request
			if decoder.Decode(&req) != nil {
				return
			}
			requests <- req
		}
	}()
	return requests
}

func (s *server) serve() {
	children, quit := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGTERM)
	for {
		select {
		case req, ok := <-s.requests:
			if !ok {
				return
			}
			if req.Start != nil {
				signal.Notify(children, syscall.SIGCHLD)
			}
			s.handle(req)
		case <-children:
			if !s.reap() {
				return
			}
		case <-quit:
			return
		}
	}
}

func (s *server) handle(req request) {
	switch {
	case req.Start != nil:
		s.send(s.start(req.Start))
	case req.Terminate:
		s.signalProgram(syscall.SIGTERM)
		s.signalProgram(syscall.SIGCONT)
		s.send(reply{})
	case req.Freeze != nil:
		if next, ok := s.pause(req.Freeze); ok {
			s.handle(next)
		}
	case req.Resume:
		s.send(s.lastPause)
	default:
		s.send(reply{})
	}
}

func (s *server) send(r reply) {
	_ = s.replies.Encode(r) // If leakhunt is gone, the requests end too.
}

func (s *server) start(req *startRequest) reply {
	pid, err := syscall.ForkExec(req.Path, req.Args, &syscall.ProcAttr{
		Dir: req.Dir, Env: req.Env, Files: []uintptr{0, 1, 2}, Sys: adoptProgram(),
	})
	s.program = pid
	return reply{PID: pid, Errno: errnoOf(err)}
}

// reap collects the children that have ended, and reports whether any is left.
func (s *server) reap() (left bool) {
	var exit *Exit
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid == s.program {
			s.reaped, exit = true, &Exit{Code: status.ExitStatus()}
			if status.Signaled() {
				exit.Signal = status.Signal()
			}
		}
		if pid > 0 || errors.Is(err, syscall.EINTR) {
			continue
		}
		if exit != nil {
			s.send(reply{Exit: exit, Last: err != nil})
		}
		return err == nil
	}
}

func (s *server) killProgram() {
	// Going round again catches children that were forked meanwhile.
	for left := s.program != 0; left; left = s.reap() {
		s.signalProgram(syscall.SIGKILL)
		time.Sleep(time.Millisecond)
	}
}

func errnoOf(err error) syscall.Errno {
	var errno syscall.Errno
	if err != nil && !errors.As(err, &errno) {
		return syscall.EIO
	}
	return errno
}
