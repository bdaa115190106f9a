package jvm

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/leakhunt/leakhunt/internal/proc"
)

// A heapInfo is what the JVM says of its heap. A zero field is unknown.
type heapInfo struct {
	// reserved is empty under ZGC, whose heap is a file in memory.
	reserved proc.Range
	// usedBytes counts garbage too.
	usedBytes, metaspaceBytes int64
}

var (
	addressRange = regexp.MustCompile(`\[0x([0-9a-f]+),(?: ?0x[0-9a-f]+,)* ?0x([0-9a-f]+)\)`)
	usedSize     = regexp.MustCompile(`used (\d+[BKMG])|(\d+[BKMG]) used`)
	metaspace    = regexp.MustCompile(`(?m)^\s*Metaspace\s+used .*committed (\d+[BKMG])`)
)

// parseHeapInfo reads the reply to GC.heap_info, which has a line for each generation.
func parseHeapInfo(reply string) heapInfo {
	info := heapInfo{metaspaceBytes: parseMetaspace(reply)}
	heap, _, _ := strings.Cut(reply, "Metaspace")
	for _, match := range usedSize.FindAllStringSubmatch(heap, -1) {
		info.usedBytes += parseSize(match[1] + match[2])
	}
	for _, match := range addressRange.FindAllStringSubmatch(heap, -1) {
		start, _ := strconv.ParseUint(match[1], 16, 64)
		end, _ := strconv.ParseUint(match[2], 16, 64)
		if info.reserved.End == 0 {
			info.reserved.Start = start
		}
		info.reserved = proc.Range{Start: min(info.reserved.Start, start), End: max(info.reserved.End, end)}
	}
	return info
}

func parseMetaspace(reply string) int64 {
	if match := metaspace.FindStringSubmatch(reply); match != nil {
		return parseSize(match[1])
	}
	return 0
}

// parseSize reads digits and a unit, as "1024K".
func parseSize(text string) int64 {
	last := len(text) - 1
	n, _ := strconv.ParseInt(text[:last], 10, 64)
	return n << (10 * strings.IndexByte("BKMG", text[last]))
}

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
func sortMappings(maps []*procfs.ProcMap) (heap, own []proc.Range, threads int64) {
	for i, m := range maps {
		r := proc.Range{Start: uint64(m.StartAddr), End: uint64(m.EndAddr)}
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
