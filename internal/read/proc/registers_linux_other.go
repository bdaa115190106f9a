//go:build linux && !amd64 && !arm64

package proc

import "golang.org/x/sys/unix"

func threadOf(tid int, _ *unix.PtraceRegs) Thread { return Thread{ID: tid} }
