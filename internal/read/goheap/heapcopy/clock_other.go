//go:build !linux

package heapcopy

// RuntimeClock has no answer here, where no live process is read.
func (*Copy) RuntimeClock() (nanos int64, ok bool) { return 0, false }
