// Package image is the memory of a process, wherever it comes from: the interface that
// packages live and corefile implement, and a reader on top of it.
package image

import (
	"io"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

// An Image is the memory of one Linux process.
type Image interface {
	// Executable returns the program's ELF file.
	Executable() io.ReaderAt
	// Mappings lists the address space in rising order.
	Mappings() ([]addrspace.Mapping, error)
	// Read fills every chunk; what is not mapped reads as zero. It returns how
	// many bytes that was, and an error only if the process or file is gone.
	// Calls may run concurrently.
	Read(chunks []addrspace.Chunk) (missingBytes int64, err error)
	// Freeze stops every thread. They run again at Resume or when the budget is
	// spent, whichever is first. A core file is always frozen.
	Freeze(budget time.Duration) (Pause, error)
}

// A Pause is a stopped process.
type Pause interface {
	// Threads returns the registers of every thread.
	Threads() []arch.Thread
	// Resume lets the process go. It reports how long it was stopped, and
	// whether it stayed stopped until this call.
	Resume() (stopped time.Duration, whole bool)
}
