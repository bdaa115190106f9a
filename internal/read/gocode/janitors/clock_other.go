//go:build !linux

package janitors

import "time"

// runtimeClock has no answer here, where no live process is read.
func runtimeClock(time.Time) (nanos int64, ok bool) { return 0, false }
