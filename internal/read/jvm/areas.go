package jvm

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// A heapInfo is what the JVM says of its heap. A zero field is unknown.
type heapInfo struct {
	// reserved is empty under ZGC, whose heap is a file in memory.
	reserved addrspace.Range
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
		info.reserved = addrspace.Range{Start: min(info.reserved.Start, start), End: max(info.reserved.End, end)}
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
