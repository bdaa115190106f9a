package flat

import "golang.org/x/sys/unix"

// PreferHugePages is only advice, and only for data that starts a page.
func PreferHugePages(data []byte) {
	const hugePageBytes = 2 << 20
	if len(data) >= hugePageBytes {
		_ = unix.Madvise(data, unix.MADV_HUGEPAGE)
	}
}
