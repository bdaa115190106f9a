package proc

import (
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// OwnCPUTime returns how much CPU time leakhunt has used.
func OwnCPUTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// CPUQuotaCores returns the tightest CPU limit above the process, or zero if there is none.
func (p *Process) CPUQuotaCores() float64 { return quotaCores(cgroupsOf("/proc", p.Info().PID, "cpu")) }

func quotaCores(groups []cgroup) (cores float64) {
	for _, c := range groups {
		text := readText(c.file("cpu.cfs_quota_us", "cpu.max"))
		if c.v1 {
			text += " " + readText(filepath.Join(c.dir, "cpu.cfs_period_us"))
		}
		// No limit is written as "max" or -1.
		var quota, period float64
		if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 && period > 0 && (cores == 0 || quota/period < cores) {
			cores = quota / period
		}
	}
	return cores
}
