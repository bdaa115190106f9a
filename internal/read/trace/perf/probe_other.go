//go:build !(linux && amd64)

package perf

import "errors"

// A Probe cannot be opened on this platform.
type Probe struct{}

// Now returns zero.
func Now() Time { return 0 }

// Open always fails.
func Open([]int, Spec) (*Probe, error) {
	return nil, errors.New("leakhunt can trace only on linux/amd64")
}

// Renew does nothing.
func (*Probe) Renew() {}

// Drain returns nothing.
func (*Probe) Drain() (samples []Sample, gap Time) { return nil, 0 }

// Close does nothing.
func (*Probe) Close() {}
