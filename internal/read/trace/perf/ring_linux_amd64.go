package perf

import (
	"encoding/binary"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	wordBytes   = 8
	sampleParts = unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_CALLCHAIN |
		unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
	// sampledRegisters has ax to sp, and r8 to r15, as asm/perf_regs.h numbers them.
	sampledRegisters = 0xff00ff
	// maxSampleBytes has room for the 127 calls that the kernel follows by default.
	maxSampleBytes = 160 * wordBytes
)

// dwarfNumbers has those of the sampled registers, in the kernel's order.
var dwarfNumbers = [16]uint8{0, 3, 2, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

// A ring is an event's mapping: a page of control, and then the buffer.
type ring []byte

// drain appends the samples that wait. It reports whether the kernel has had room for
// all of them, given the size of the largest.
func (r ring) drain(samples []Sample, largestBytes int) (_ []Sample, complete bool) {
	control, buffer := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r[0])), r[os.Getpagesize():]
	head, tail := atomic.LoadUint64(&control.Data_head), control.Data_tail
	start, size := int(tail%uint64(len(buffer))), int(head-tail)
	unwrapped := min(size, len(buffer)-start)
	records := slices.Concat(buffer[start:start+unwrapped], buffer[:size-unwrapped])
	atomic.StoreUint64(&control.Data_tail, head)

	complete = size+largestBytes <= len(buffer)
	for len(records) >= wordBytes {
		kind, size := binary.LittleEndian.Uint32(records), int(binary.LittleEndian.Uint16(records[6:]))
		if size < wordBytes || size > len(records) {
			return samples, false
		}
		if kind == unix.PERF_RECORD_SAMPLE {
			samples = append(samples, parseSample(words(records[wordBytes:size])))
		} else {
			complete = false // it tells of samples that were lost or throttled
		}
		records = records[size:]
	}
	return samples, complete
}

// words is the unread part of a record. Past its end it reads zeros.
type words []byte

func (w *words) next() (word uint64) {
	if len(*w) >= wordBytes {
		word, *w = binary.LittleEndian.Uint64(*w), (*w)[wordBytes:]
	}
	return word
}

// parseSample reads sampleParts, in the order that perf_event_open(2) gives.
func parseSample(w words) Sample {
	const firstMarker = 1<<64 - 4095 // PERF_CONTEXT_MAX: from here on an entry is no address
	s := Sample{Time: Time(w.next()), Address: w.next()}
	calls := w.next()
	for range min(calls, uint64(len(w))/wordBytes) {
		if pc := w.next(); pc < firstMarker {
			s.Calls = append(s.Calls, pc)
		}
	}
	if abi := w.next(); abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
		for _, number := range dwarfNumbers {
			s.Registers[number] = w.next()
		}
	}
	room := w.next()
	room = min(room, uint64(len(w)))
	stack, rest := w[:room], w[room:]
	s.Stack = stack[:min(rest.next(), room)]
	return s
}
