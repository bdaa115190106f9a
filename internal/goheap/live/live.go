// Package live presents a running process as a [goheap.Image], so that neither
// goheap nor proc needs to know the other.
package live

import (
	"io"
	"time"

	"github.com/leakhunt/leakhunt/internal/goheap"
	"github.com/leakhunt/leakhunt/internal/proc"
)

// Image returns the memory of a process. It is valid until the process is
// closed. Freezing it needs [proc.Main].
func Image(process *proc.Process) (goheap.Image, error) {
	exe, err := process.Executable()
	if err != nil {
		return nil, err
	}
	return image{process, exe}, nil
}

type image struct {
	process *proc.Process
	exe     io.ReaderAt
}

func (i image) Executable() io.ReaderAt { return i.exe }

func (i image) Mappings() ([]goheap.Mapping, error) {
	mappings, err := i.process.Mappings()
	return convert(mappings, func(m proc.Mapping) goheap.Mapping { return goheap.Mapping(m) }), err
}

func (i image) Read(chunks []goheap.Chunk) (int64, error) {
	return i.process.Read(convert(chunks, func(c goheap.Chunk) proc.Chunk { return proc.Chunk(c) }))
}

func (i image) Freeze(budget time.Duration) (goheap.Pause, error) {
	stopped, err := i.process.Freeze(budget)
	if err != nil {
		return nil, err
	}
	return pause{stopped}, nil
}

type pause struct{ *proc.Pause }

func (p pause) Threads() []goheap.Thread {
	return convert(p.Pause.Threads(), func(t proc.Thread) goheap.Thread { return goheap.Thread(t) })
}

func convert[From, To any](from []From, one func(From) To) []To {
	to := make([]To, len(from))
	for i, value := range from {
		to[i] = one(value)
	}
	return to
}
