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

// Activity returns the CPU time that the process has used, or zero, and whether a signal or a debugger
// has stopped it.
func (p *Process) Activity() (cpu time.Duration, stopped bool) {
	stat, err := p.dir.Stat()
	if err != nil {
		return 0, false
	}
	// The process's own clock, as clock_getcpuclockid names it. /proc rounds to a hundredth of a second.
	const schedulerClock = 2
	var used unix.Timespec
	if cpu = time.Duration(stat.CPUTime() * float64(time.Second)); unix.ClockGettime(int32(^p.info.PID<<3|schedulerClock), &used) == nil {
		cpu = time.Duration(used.Nano())
	}
	return cpu, stat.State == "T" || stat.State == "t"
}
