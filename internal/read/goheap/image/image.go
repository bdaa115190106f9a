// Package image is the memory of a process, wherever it comes from: the interface that
// packages live and corefile implement, and a reader on top of it.
package image

import (
	"io"
	"time"
)

// An Image is the memory of one Linux process.
type Image interface {
	// Executable returns the program's ELF file.
	Executable() io.ReaderAt
	// Mappings lists the address space in rising order.
	Mappings() ([]Mapping, error)
	// Read fills every chunk; what is not mapped reads as zero. It returns how
	// many bytes that was, and an error only if the process or file is gone.
	// Calls may run concurrently.
	Read(chunks []Chunk) (missingBytes int64, err error)
	// Freeze stops every thread. They run again at Resume or when the budget is
	// spent, whichever is first. A core file is always frozen.
	Freeze(budget time.Duration) (Pause, error)
}

// A Mapping is one range of the address space.
type Mapping struct {
	Start, End uint64
	// Offset is the position in the mapped file.
	Offset   uint64
	Writable bool
	// Anonymous is set when no file is behind the range, and Program when the
	// executable is.
	Anonymous, Program bool
}

// A Chunk asks for len(Data) bytes at Addr.
type Chunk struct {
	Addr uint64
	Data []byte
}

// A Pause is a stopped process.
type Pause interface {
	// Threads returns the registers of every thread.
	Threads() []Thread
	// Resume lets the process go. It reports how long it was stopped, and
	// whether it stayed stopped until this call.
	Resume() (stopped time.Duration, whole bool)
}

// A Thread holds one thread's registers.
type Thread struct {
	ID     int
	PC, SP uint64
	// Registers are the general-purpose ones, by their numbers in package arch.
	Registers [32]uint64
}
