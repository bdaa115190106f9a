// Package memlimit chooses the memory limit that a process will meet first.
package memlimit

import (
	"cmp"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Limit is a bound on memory, and how much counts against it. Zero Bytes
// means that none is known.
type Limit struct{ Bytes, UsedBytes int64 }

// Share returns the part of the limit that is used, or zero without a limit.
func (l Limit) Share() float64 {
	if l.Bytes == 0 {
		return 0
	}
	return float64(l.UsedBytes) / float64(l.Bytes)
}

// OfProcess returns the cgroup's limit, which bounds native memory too, and kills.
func OfProcess(m snapshot.Memory) Limit {
	return Limit{Bytes: m.LimitBytes, UsedBytes: cmp.Or(m.ChargedBytes, ResidentBytes(m))}
}

// Nearest returns the limit that a growing heap will meet first: the cgroup's,
// or the runtime's own, against which only what cannot be collected counts.
func Nearest(m snapshot.Memory, liveHeapBytes int64) Limit {
	ofRuntime := Limit{Bytes: m.RuntimeLimitBytes, UsedBytes: liveHeapBytes + m.StackBytes}
	ofProcess := OfProcess(m)
	if m.ChargedBytes == 0 {
		ofProcess.UsedBytes = max(ofProcess.UsedBytes, ofRuntime.UsedBytes)
	}
	if ofRuntime.Bytes > 0 && (ofProcess.Bytes == 0 || ofRuntime.roomBytes() < ofProcess.roomBytes()) {
		return ofRuntime
	}
	return ofProcess
}

func (l Limit) roomBytes() int64 { return l.Bytes - l.UsedBytes }

// ResidentBytes returns the best figure for the process's own memory. It leaves
// out mapped files where they can be told apart.
func ResidentBytes(m snapshot.Memory) int64 {
	return cmp.Or(m.AnonRSSBytes, m.RSSBytes, max(0, m.SysBytes-m.HeapReleasedBytes))
}
