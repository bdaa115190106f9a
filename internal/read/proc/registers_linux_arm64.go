package proc

import "golang.org/x/sys/unix"

func threadOf(tid int, r *unix.PtraceRegs) Thread {
	t := Thread{ID: tid, PC: r.Pc, SP: r.Sp}
	copy(t.Registers[:], r.Regs[:])
	t.Registers[len(r.Regs)] = r.Sp
	return t
}
