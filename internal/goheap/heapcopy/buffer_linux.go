package heapcopy

import (
	"golang.org/x/sys/unix"

	"github.com/leakhunt/leakhunt/internal/flat"
	"github.com/leakhunt/leakhunt/internal/goheap/spans"
)

func mapMemory(size uint64) []byte {
	data, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		panic("no memory for a copy of the heap: " + err.Error()) // see catch
	}
	flat.PreferHugePages(data)
	// The copy holds the application's data, which must not end up in a core file of ours.
	_ = unix.Madvise(data, unix.MADV_DONTDUMP)
	return data
}

func unmapMemory(data []byte) { _ = unix.Munmap(data) }

// DiscardMemory gives back whole pages that will not be read again.
func DiscardMemory(data []byte) {
	if unix.Getpagesize() <= spans.PageBytes { // larger pages hold more than one span
		_ = unix.Madvise(data, unix.MADV_DONTNEED)
	}
}
