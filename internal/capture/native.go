package capture

import (
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Go's runtime maps its heap in aligned chunks of this size.
const chunkBytes = 4 << 20

func isWholeChunks(m addrspace.Mapping) bool { return m.Start%chunkBytes == 0 && m.End%chunkBytes == 0 }

// anonBytesOutsideGoHeap measures native memory without reading the process's
// memory, as a capture by URL must. It returns zero for unknown.
func anonBytesOutsideGoHeap(p *proc.Process, stats snapshot.Memory) int64 {
	mappings, err := p.Mappings()
	if err != nil {
		return 0
	}
	heap := heapByAlignment(mappings, stats.HeapSysBytes+stats.StackBytes)
	if heap == nil {
		return 0
	}
	outside, _ := p.AnonBytesOutside(heap) // zero on failure
	return outside
}

// heapByAlignment picks out the Go heap's mappings: the runtime maps it in aligned
// chunks, below the addresses that the kernel hands to C. It returns nil unless they
// add up to the size that the runtime gave a moment ago.
func heapByAlignment(mappings []addrspace.Mapping, reportedBytes int64) []addrspace.Range {
	const kernelsChoice = 0x7000_0000_0000
	var heap []addrspace.Range
	var bytes int64
	for _, m := range mappings {
		if m.Anonymous && m.Writable && isWholeChunks(m) && m.Start < kernelsChoice {
			heap, bytes = append(heap, m.Range()), bytes+int64(m.End-m.Start)
		}
	}
	// The heap may have grown since, and the collector's own buffers are in neither figure.
	if slack := 2*chunkBytes + reportedBytes/8; reportedBytes == 0 || bytes < reportedBytes-slack || bytes > reportedBytes+slack {
		return nil
	}
	return heap
}
