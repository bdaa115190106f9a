package main

import (
	"os"
	"runtime/debug"
	"syscall"
)

// resetPeakRSS shrinks this process and clears its high-water mark, which a
// child would inherit as its own.
func resetPeakRSS() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

func peakRSSBytes(state *os.ProcessState) int64 {
	return state.SysUsage().(*syscall.Rusage).Maxrss << 10
}
