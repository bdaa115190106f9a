package jvm

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

func TestTheHeapIsFoundUnderEachCollector(t *testing.T) {
	const metaspaceLines = " Metaspace       used 401K, committed 576K, reserved 1114112K\n  class space    used 33K, committed 128K, reserved 1048576K\n"
	whole := addrspace.Range{Start: 0xe0000000, End: 0x100000000}
	for reply, want := range map[string]heapInfo{
		" garbage-first heap   total 389120K, used 5412K [0x00000000e0000000, 0x0000000100000000)\n": {reserved: whole, usedBytes: 5412 << 10},
		" ZHeap           used 56M, capacity 378M, max capacity 512M\n":                              {usedBytes: 56 << 20},
		" def new generation   total 9792K, used 1000K [0x00000000e0000000, 0x00000000e0aa0000, 0x00000000eaaa0000)\n" +
			"  eden space 8704K,  14% used [0x00000000e0000000, 0x00000000e0130000, 0x00000000e0880000)\n" +
			" tenured generation   total 21888K, used 24K [0x00000000eaaa0000, 0x00000000ec000000, 0x0000000100000000)\n": {reserved: whole, usedBytes: 1 << 20},
	} {
		want.metaspaceBytes = 576 << 10
		if got := parseHeapInfo("42:\n" + reply + metaspaceLines); got != want {
			t.Errorf("%s: got %+v, want %+v", reply, got, want)
		}
	}
}

func TestADumpMayTakeTwiceTheHeapAndTwiceThatWhereSegmentsAreMerged(t *testing.T) {
	for reply, wantMiB := range map[string]int64{
		"OpenJDK 64-Bit Server VM\nJDK 21.0.10\n-XX:+UseG1GC":                 338,
		"OpenJDK 64-Bit Server VM\nJDK 25.0.2\n-XX:+UseG1GC":                  668,
		"OpenJDK 64-Bit Server VM\nJDK 25.0.2\n-XX:+UseCompactObjectHeaders ": 1008,
		"an unknown JVM": 668,
	} {
		if got := styleOf(reply).mostBytes(heapInfo{}, proc.Memory{AnonRSSBytes: 160 << 20}); got != wantMiB<<20 {
			t.Errorf("%q: got %d MiB, want %d", reply, got>>20, wantMiB)
		}
	}
}
