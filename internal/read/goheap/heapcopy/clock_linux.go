package heapcopy

import (
	"time"

	"golang.org/x/sys/unix"
)

// RuntimeClock returns what a live process's clock showed at the copy. Go's runtime goes by the
// kernel's monotonic clock, which all processes in one time namespace share.
func (c *Copy) RuntimeClock() (nanos int64, ok bool) {
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return now.Nano() - int64(time.Since(c.Time)), err == nil && !c.options.Frozen
}
