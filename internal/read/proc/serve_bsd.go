//go:build unix && !linux

package proc

import "syscall"

func adoptProgram() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func (s *server) signalProgram(signal syscall.Signal) {
	_ = syscall.Kill(-s.program, signal) // The group may be empty.
}

func (s *server) pause(*freezeRequest) (next request, ok bool) {
	s.send(reply{Errno: syscall.ENOSYS})
	return request{}, false
}
