package janitors

import (
	"time"

	"golang.org/x/sys/unix"
)

// runtimeClock returns what the runtime's clock showed at a moment of this process's
// life. Go's timers go by the kernel's monotonic clock, which all processes in one
// time namespace share.
func runtimeClock(at time.Time) (nanos int64, ok bool) {
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return now.Nano() - int64(time.Since(at)), err == nil
}
