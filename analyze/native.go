package analyze

import (
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	// Thread stacks, C arenas and huge pages move RSS by a few MiB at a time.
	leastNativeBytes = 4 << 20
	// The runtime's spans, mark bits and profile buckets grow with the heap, by
	// about 3% of it; one part in 16 is allowed.
	heapPerMetadataByte = 16
)

// nativeSeries returns the resident memory that the runtime does not account
// for. It is exact when mapped files are known not to be part of it.
func nativeSeries(w *window) (bytes series, exact, ok bool) {
	if bytes, ok = w.measure(func(s *profile.Snapshot) (int64, bool) {
		m := s.Memory
		return max(0, m.AnonOutsideHeapBytes-(max(m.HeapSysBytes, m.HeapAllocBytes)+m.StackBytes)/heapPerMetadataByte), m.AnonOutsideHeapBytes > 0
	}); ok {
		return bytes, true, true
	}
	// Pages that Go has mapped but not touched make the gap negative. While RSS
	// only catches up with them, it stays at zero.
	gap := func(residentBytes int64, m profile.Memory) (int64, bool) {
		return max(0, residentBytes-(m.SysBytes-m.HeapReleasedBytes)), residentBytes > 0 && m.SysBytes > 0
	}
	if bytes, ok = w.measure(func(s *profile.Snapshot) (int64, bool) { return gap(s.Memory.AnonRSSBytes, s.Memory) }); ok {
		return bytes, true, true
	}
	bytes, ok = w.measure(func(s *profile.Snapshot) (int64, bool) { return gap(s.Memory.RSSBytes, s.Memory) })
	return bytes, false, ok
}

// findNative returns growth outside the heap that no holder has accounted for.
func findNative(w *window, others []*finding) *finding {
	bytes, exact, ok := nativeSeries(w)
	if !ok {
		return nil
	}
	t := w.judgeBytes(bytes, leastNativeBytes)
	if t.grade == level {
		return nil
	}
	var heldBytes int64
	for _, f := range others {
		heldBytes += f.nativeBytes
	}
	if 2*heldBytes >= bytes.rise() {
		return nil
	}
	f := &finding{kind: NativeGrowth, trend: t, bytes: bytes, nativeBytes: bytes.last()}
	f.note("resident memory outside the heap grew by %s, which no heap profile shows", units.Bytes(bytes.rise()))
	if !exact {
		f.atMost = Medium
		f.note("this RSS comes from metrics and includes mapped files; --pid tells them apart")
	}
	return f
}
