// Package live presents a running process as an [image.Image], so that neither goheap nor proc
// needs to know the other.
package live

import (
	"io"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// Image returns the memory of a process. It is valid until the process is
// closed. Freezing it needs [proc.Main].
func Image(process *proc.Process) (image.Image, error) {
	code, err := findGoCode(process)
	if err != nil {
		return nil, err
	}
	return running{process, code}, nil
}

type running struct {
	*proc.Process
	code goCode
}

func (i running) Executable() io.ReaderAt { return i.code.file }

func (i running) Mappings() ([]addrspace.Mapping, error) {
	mappings, err := i.Process.Mappings()
	i.code.mark(mappings)
	return mappings, err
}

func (i running) Freeze(budget time.Duration) (image.Pause, error) {
	stopped, err := i.Process.Freeze(budget)
	if err != nil {
		return nil, err
	}
	return stopped, nil
}
