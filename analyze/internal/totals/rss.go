package totals

import (
	"cmp"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// The runtime's spans, mark bits and profile buckets grow with the heap, by about
// 3% of it; one part in 16 is allowed.
const heapPerMetadataByte = 16

// When the heap jumps by heapJumpBytes between two snapshots, as in a spike, the runtime is allowed only
// what it was seen to take then. The rest of its allowance would hide native growth from there on.
const heapJumpBytes = 64 << 20

// Parts add up to one snapshot's resident set.
type Parts struct {
	LiveHeapBytes, IdleHeapBytes, StackBytes, RuntimeBytes, NativeBytes, FileBytes int64
}

// A Splitter divides the resident set of each of one run's snapshots into Parts. It must be given
// them in order. The verdict on native memory and the report's table both come from here.
type Splitter struct {
	started bool
	// runtimeBytes is the runtime's resident metadata in the first snapshot, when the heap had the
	// sizes in first. Later it may grow only in proportion to peakGainBytes, the most that one of
	// them has gained. The runtime's own figure is no use for that: it maps far more than it
	// touches, which would hide a small C leak.
	runtimeBytes, peakGainBytes int64
	first                       heapSizes
	nativeBytes                 int64
}

// heapSizes are the heap's resident, allocated and mapped bytes. Metadata follows what is
// allocated, written to or not. A snapshot can miss the peak of that, which the others keep.
type heapSizes [3]int64

func (sp *Splitter) follow(now heapSizes) {
	for i, bytes := range now {
		sp.first[i] = cmp.Or(sp.first[i], bytes) // zero is unknown
		sp.peakGainBytes = max(sp.peakGainBytes, bytes-sp.first[i])
	}
}

// Split returns the parts, or false without the figures.
func (sp *Splitter) Split(s *snapshot.Snapshot) (Parts, bool) {
	m := s.Memory
	if m.RSSBytes == 0 && m.AnonRSSBytes == 0 && m.AnonOutsideHeapBytes == 0 || m.SysBytes == 0 && m.AnonOutsideHeapBytes == 0 {
		return Parts{}, false
	}
	var p Parts
	anonymous := cmp.Or(max(m.AnonRSSBytes, m.AnonOutsideHeapBytes), m.RSSBytes)
	p.FileBytes = max(0, m.RSSBytes-anonymous)
	// Without a look at the mappings, the heap is taken to be as resident as it can be.
	heap := min(anonymous, m.HeapSysBytes-m.HeapReleasedBytes+m.StackBytes)
	if m.AnonOutsideHeapBytes > 0 {
		heap = anonymous - m.AnonOutsideHeapBytes
	}
	outside, mapped := anonymous-heap, max(0, m.SysBytes-m.HeapSysBytes-m.StackBytes)
	if !sp.started {
		*sp = Splitter{started: true, runtimeBytes: min(outside, mapped)}
	}
	now, gainBefore := heapSizes{heap, m.HeapAllocBytes, m.HeapSysBytes}, sp.peakGainBytes
	if sp.follow(now); sp.peakGainBytes-gainBefore >= heapJumpBytes && m.AnonOutsideHeapBytes > 0 {
		taken := min(max(0, outside-m.RuntimeAreaBytes-sp.nativeBytes), sp.runtimeBytes+sp.peakGainBytes/heapPerMetadataByte)
		sp.runtimeBytes, sp.peakGainBytes, sp.first = taken, 0, now
	}
	p.RuntimeBytes = min(outside, m.RuntimeAreaBytes+sp.runtimeBytes+sp.peakGainBytes/heapPerMetadataByte)
	if m.AnonOutsideHeapBytes == 0 {
		p.RuntimeBytes = min(outside, mapped)
	}
	p.NativeBytes = outside - p.RuntimeBytes
	sp.nativeBytes = p.NativeBytes
	p.StackBytes = min(m.StackBytes, heap)
	p.LiveHeapBytes = min(liveHeapBytes(s), heap-p.StackBytes)
	p.IdleHeapBytes = heap - p.StackBytes - p.LiveHeapBytes
	return p, true
}

// liveHeapBytes is the best figure that the snapshot has: exact, or else sampled.
func liveHeapBytes(s *snapshot.Snapshot) int64 {
	if bytes, ok := window.HeapBytes(s, window.Graphs); ok {
		return bytes
	}
	if s.Heap != nil && s.Heap.AfterGC && s.Memory.HeapAllocBytes > 0 {
		return s.Memory.HeapAllocBytes
	}
	bytes, _ := window.HeapBytes(s, window.Profiles)
	return max(bytes, 0)
}

// nativeSeries returns the resident memory that the runtime does not account for, or
// nil. It is measured if the mappings were looked at, and otherwise inferred.
func nativeSeries(w *window.Window) (bytes trend.Series, measured bool) {
	for _, measured := range []bool{true, false} {
		var sp Splitter
		bytes = w.Measure(func(s *snapshot.Snapshot) (int64, bool) {
			figures := *s
			if !measured {
				figures.Memory.AnonOutsideHeapBytes = 0
			} else if s.Memory.AnonOutsideHeapBytes == 0 {
				return 0, false
			}
			parts, ok := sp.Split(&figures)
			return parts.NativeBytes, ok
		})
		if bytes != nil {
			return bytes, measured
		}
	}
	return nil, false
}
