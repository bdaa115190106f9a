//go:build linux && !amd64 && !arm64

package proc

import (
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"golang.org/x/sys/unix"
)

func threadOf(tid int, _ *unix.PtraceRegs) arch.Thread { return arch.Thread{ID: tid} }
