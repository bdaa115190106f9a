//go:build unix

package proc

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

// helperVariable marks a run of this executable as a helper.
const helperVariable = "LEAKHUNT_HELPER"

// A request goes from leakhunt to its helper. One field is set.
type request struct {
	Greet     bool
	Start     *startRequest
	Terminate bool
	Freeze    *freezeRequest
	Resume    bool
}

type startRequest struct {
	Path, Dir string
	Args, Env []string
}

type freezeRequest struct {
	PID        int
	StartTicks uint64
	Budget     time.Duration
}

// A reply answers a request, unless Exit is set: that comes unasked.
type reply struct {
	Errno   syscall.Errno
	PID     int
	Threads []arch.Thread
	Stopped time.Duration
	Whole   bool

	Exit *Exit
	// Last says that the program left no process behind.
	Last bool
}

// A helper is a second run of this executable, in a session of its own, where
// the terminal's signals do not reach. It does what must be undone even when
// leakhunt is killed or stopped: pausing a process, and running a program.
type helper struct {
	cmd      *exec.Cmd
	requests *os.File
	replies  chan reply
	exit     chan reply
	// gone is closed when the helper has ended and its output is copied.
	gone chan struct{}

	mu      sync.Mutex // One call at a time.
	encoder *gob.Encoder
}

var errHelperGone = errors.New("leakhunt's helper process was killed or does not answer")

func startHelper(stdout, stderr io.Writer) (*helper, error) {
	if !mainCalled {
		// The child would run all of main, or every test, again.
		return nil, errors.New("proc.Main was not called at the start of main or TestMain")
	}
	path, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	h := &helper{
		requests: requests, encoder: gob.NewEncoder(requests),
		replies: make(chan reply, 1), exit: make(chan reply, 1), gone: make(chan struct{}),
		cmd: &exec.Cmd{
			Path: path, Args: []string{"leakhunt-helper"}, Env: []string{helperVariable + "=1"},
			Stdout: stdout, Stderr: stderr, ExtraFiles: []*os.File{theirRequests, theirReplies},
			SysProcAttr: &syscall.SysProcAttr{Setsid: true}, WaitDelay: outputDelay,
		},
	}
	err = h.cmd.Start()
	theirReplies.Close()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start leakhunt's helper process: %w", err), requests.Close(), replies.Close())
	}
	go h.listen(replies)
	// A first call now keeps the helper's start-up, and the codecs' first use, out of any pause.
	if _, err := h.call(request{Greet: true}, 0); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func ownExecutable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // It still works after an upgrade.
	}
	return os.Executable()
}

func (h *helper) listen(replies *os.File) {
	defer close(h.gone)
	defer replies.Close()
	for decoder := gob.NewDecoder(replies); ; {
		var r reply
		if decoder.Decode(&r) != nil {
			break
		}
		if r.Exit != nil {
			h.exit <- r
		} else {
			h.replies <- r
		}
	}
	close(h.replies)
	close(h.exit)
	_ = h.cmd.Wait() // The replies have said all there is to say.
}

const (
	// nudgeInterval is how often a helper that has not answered is sent SIGCONT, in case it was stopped.
	nudgeInterval = 20 * time.Millisecond
	// patience is far more than a helper needs, even on an overloaded machine.
	patience = 10 * time.Second
)

// call sends a request whose work may take the given time.
func (h *helper) call(req request, work time.Duration) (reply, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.encoder.Encode(req) != nil {
		return reply{}, errHelperGone
	}
	r, ok := await(h, h.replies, work)
	if !ok {
		h.requests.Close() // A late reply must not answer the next request.
		return reply{}, errHelperGone
	}
	return r, nil
}

// await is the watchdog: while it waits it wakes a helper that was stopped, and
// it kills one that stays silent. It counts ticks, not the clock, so that time
// in which leakhunt itself was stopped is not held against the helper.
func await[T any](h *helper, answer <-chan T, work time.Duration) (value T, ok bool) {
	ticker := time.NewTicker(nudgeInterval)
	defer ticker.Stop()
	for range work/nudgeInterval + patience/nudgeInterval {
		select {
		case value, ok = <-answer:
			return value, ok
		case <-ticker.C:
			_ = h.cmd.Process.Signal(syscall.SIGCONT) // It may have just ended.
		}
	}
	_ = h.cmd.Process.Kill()
	return value, false
}

// close has the helper end its pause, its program and itself.
func (h *helper) close() {
	h.requests.Close()
	await(h, h.gone, outputDelay)
}
