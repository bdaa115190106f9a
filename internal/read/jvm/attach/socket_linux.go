package attach

import (
	"errors"
	"fmt"
	"io/fs"
	"net"

	"golang.org/x/sys/unix"
)

var errNotListening = errors.New("it does not listen for commands")

// dial connects to the JVM's socket, and to no other process's.
func (vm *jvm) dial() (net.Conn, error) {
	name := fmt.Sprintf(".java_pid%d", vm.InnerPID)
	// The socket is reached by a descriptor, since the JVM's user may not be able to follow our path to it.
	file, err := vm.tmp.OpenFile(name, unix.O_PATH, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNotListening
	} else if err != nil {
		return nil, fmt.Errorf("its attach socket cannot be reached (%w); remove its /tmp/%s", err, name)
	}
	defer file.Close()
	var conn *net.UnixConn
	// A JVM serves only its own user and, from JDK 10, the root of its own user namespace.
	vm.process.AsItsUser(func() {
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d", file.Fd())})
	})
	if errors.Is(err, unix.ECONNREFUSED) { // an earlier process with this pid left it
		return nil, errNotListening
	} else if err != nil {
		return nil, fmt.Errorf("its attach socket /tmp/%s cannot be used (%w); run leakhunt as its user", name, errors.Unwrap(err))
	}
	if listenerOf(conn) != vm.PID {
		_ = conn.Close()
		return nil, fmt.Errorf("another process listens on its attach socket /tmp/%s; give each container a /tmp of its own", name)
	}
	return conn, nil
}

// listenerOf returns the pid at the other end, or zero if it is unknown or outside our pid namespace.
func listenerOf(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
}
