package proc

import (
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"golang.org/x/sys/unix"
)

func threadOf(tid int, r *unix.PtraceRegs) arch.Thread {
	t := arch.Thread{ID: tid, PC: r.Pc, SP: r.Sp}
	copy(t.Registers[:], r.Regs[:])
	t.Registers[len(r.Regs)] = r.Sp
	return t
}
