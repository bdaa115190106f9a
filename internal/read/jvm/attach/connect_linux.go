package attach

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
)

const (
	pollInterval = 20 * time.Millisecond
	// A JVM answers a signal only after the collection that is under way.
	answerWait = 30 * time.Second
)

var errUnanswered = errors.New("it did not open its attach socket when asked to; " +
	"check that it can write to its /tmp, or start it with -XX:+StartAttachListener")

// connect wakes the JVM's listener first, if that is needed and safe.
func (c *Client) connect(ctx context.Context) (net.Conn, error) {
	vm, err := open(c.process)
	if err != nil {
		return nil, err
	}
	defer vm.close()
	for deadline := time.Now().Add(c.startWait); ; {
		if err := vm.checkRunning(); err != nil {
			return nil, err
		}
		conn, err := vm.dial()
		if !errors.Is(err, errNotListening) {
			if c.unanswered {
				_ = vm.tmp.Remove(vm.triggerName())
				c.unanswered = false
			}
			return conn, err
		}
		// After a signal, the trigger stays until the JVM answers: if it saw the
		// signal late and found none, it would dump its threads.
		obstacle := errUnanswered
		if !c.unanswered {
			obstacle = vm.obstacleToSignal()
		}
		_, mayPass := errors.AsType[notYet](obstacle)
		switch {
		case obstacle == nil:
			if err := vm.wake(); err != nil {
				return nil, err
			}
			c.unanswered, deadline = true, time.Now().Add(answerWait)
		case !mayPass && !c.unanswered, time.Now().After(deadline):
			return nil, obstacle
		}
		if err := await.Time(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

func (vm *jvm) triggerName() string { return fmt.Sprintf(".attach_pid%d", vm.InnerPID) }

// wake leaves the trigger, and signals the JVM to look for it.
func (vm *jvm) wake() error {
	err := vm.leaveTrigger()
	if err != nil {
		err = fmt.Errorf("the file that asks it to listen cannot be made in its /tmp (%w); "+
			"give it a writable /tmp, and run leakhunt as its user", err)
	} else if err = vm.signal(); err != nil {
		err = fmt.Errorf("it cannot be signalled to listen (%w); run leakhunt as its user", err)
	}
	if err != nil {
		_ = vm.tmp.Remove(vm.triggerName())
	}
	return err
}

// leaveTrigger gives the file to the JVM's user. Before JDK 10, or in a user namespace, root's does not count.
func (vm *jvm) leaveTrigger() (err error) {
	_ = vm.tmp.Remove(vm.triggerName()) // if an old one stays, the next line fails
	var file *os.File
	vm.process.AsItsUser(func() { file, err = vm.tmp.OpenFile(vm.triggerName(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) })
	if err != nil {
		return err
	}
	defer file.Close()
	if vm.UID == os.Geteuid() {
		return nil
	}
	return file.Chown(vm.UID, vm.GID) // in case leakhunt could not act as that user
}

func (vm *jvm) signal() error {
	// The handle is taken before the check, so it cannot be that of a process that reuses the pid.
	handle, err := os.FindProcess(vm.PID)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	if err := vm.process.Err(); err != nil {
		return err
	}
	return handle.Signal(syscall.SIGQUIT)
}
