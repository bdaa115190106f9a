package pipeline

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// mapMemory returns zeroed memory outside the Go heap. A page becomes resident
// when it is first written.
func mapMemory(bytes int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(bytes), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	// The address is not the collector's, so it is safe to hold as an integer.
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes), nil
}

func unmapMemory(memory []byte) error {
	return windows.VirtualFree(uintptr(unsafe.Pointer(unsafe.SliceData(memory))), 0, windows.MEM_RELEASE)
}
