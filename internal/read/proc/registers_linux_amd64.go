package proc

import (
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"golang.org/x/sys/unix"
)

func threadOf(tid int, r *unix.PtraceRegs) arch.Thread {
	return arch.Thread{ID: tid, PC: r.Rip, SP: r.Rsp, Registers: [32]uint64{
		r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp,
		r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15,
	}}
}
