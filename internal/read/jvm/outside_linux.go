package jvm

import (
	"strings"

	"github.com/prometheus/procfs"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// threadRecordBytes is about what the JVM and libc allocate for a thread beside its stack.
const threadRecordBytes = 32 << 10

// outsideHeap returns the anonymous resident memory beyond the heap, and the part
// of that which is the JVM's own: classes, compiled code and threads. Both are zero
// if the heap cannot be found.
func outsideHeap(p *proc.Process, info heapInfo) (outsideBytes, ownBytes int64) {
	dir, err := procfs.NewProc(p.Info().PID)
	if err != nil {
		return 0, 0
	}
	maps, err := dir.ProcMaps()
	if err != nil {
		return 0, 0
	}
	heap, own, threads := sortMappings(maps)
	if info.reserved.End > 0 {
		heap = append(heap, info.reserved)
	}
	if len(heap) == 0 {
		return 0, 0
	}
	outsideBytes, outsideErr := p.AnonBytesOutside(heap)
	restBytes, restErr := p.AnonBytesOutside(append(own, heap...))
	if outsideErr != nil || restErr != nil {
		return 0, 0
	}
	return outsideBytes, min(outsideBytes, max(0, outsideBytes-restBytes)+info.metaspaceBytes+threads*threadRecordBytes)
}

// sortMappings picks out ZGC's heap, and the mappings of compiled code and stacks.
func sortMappings(maps []*procfs.ProcMap) (heap, own []addrspace.Range, threads int64) {
	for i, m := range maps {
		r := addrspace.Range{Start: uint64(m.StartAddr), End: uint64(m.EndAddr)}
		switch {
		case strings.HasPrefix(m.Pathname, "/memfd:java_heap"):
			heap = append(heap, r)
		case m.Inode != 0:
		case m.Perms.Execute:
			own = append(own, r)
		case i > 0 && isStack(maps[i-1], m):
			own, threads = append(own, r), threads+1
		}
	}
	return heap, own, threads
}

// isStack reports whether a mapping has a stack's size, and a few guard pages below it.
func isStack(below, m *procfs.ProcMap) bool {
	const (
		mostGuardBytes = 256 << 10 // four pages of the largest size
		mostStackBytes = 8 << 20   // glibc's default; the JVM's is less
		arenaBytes     = 64 << 20  // glibc's arenas start at multiples of this
	)
	guarded := below.EndAddr == m.StartAddr && !below.Perms.Read && below.EndAddr-below.StartAddr <= mostGuardBytes
	return guarded && m.Perms.Write && m.EndAddr-m.StartAddr <= mostStackBytes && m.StartAddr%arenaBytes != 0
}
