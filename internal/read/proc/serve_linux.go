package proc

import (
	"os"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// adoptProgram makes the helper the parent of the program's orphans too, so
// that it stays an ancestor of all of them: Yama lets it trace them, and none
// can slip away by leaving the process group.
func adoptProgram() *syscall.SysProcAttr {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // Failing that, the group still works.
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// signalProgram sends one signal to each of the program's processes. Any of
// them may have just ended, so errors mean nothing.
func (s *server) signalProgram(signal syscall.Signal) {
	groupLives := !s.reaped // An empty group's id may be another's by now.
	for _, stat := range descendants(os.Getpid()) {
		if stat.PGRP == s.program {
			groupLives = true
		} else {
			_ = syscall.Kill(stat.PID, signal)
		}
	}
	if groupLives {
		_ = syscall.Kill(-s.program, signal)
	}
}

// descendants lists the processes below pid, nearest first.
func descendants(pid int) []procfs.ProcStat {
	all, _ := procfs.AllProcs()
	children := make(map[int][]procfs.ProcStat)
	for _, dir := range all {
		if stat, err := dir.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	found := children[pid]
	delete(children, pid)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
		delete(children, found[i].PID)
	}
	return found
}
