package bigarray

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages is only advice, and only for data that starts a page. A small
// array does without: its last huge page would be a large part of it.
func preferHugePages(data []byte) {
	const minBytes = 8 << 20
	if len(data) >= minBytes {
		_ = unix.Madvise(data, unix.MADV_HUGEPAGE)
	}
}

func mapMemory(size int) ([]byte, error) {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	preferHugePages(data)
	// It may hold a copy of the target's data, which must not end up in a core file of ours.
	_ = unix.Madvise(data, unix.MADV_DONTDUMP)
	return data, nil
}

func unmapMemory(data []byte) { _ = unix.Munmap(data) }

// discardMemory gives back the pages that lie wholly in data.
func discardMemory(data []byte) {
	page := unix.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) % uintptr(page))
	if whole := (len(data) - skip) / page * page; whole > 0 {
		_ = unix.Madvise(data[skip:][:whole], unix.MADV_DONTNEED)
	}
}
