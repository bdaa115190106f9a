// Package live presents a running process as an [image.Image], so that neither goheap nor proc
// needs to know the other.
package live

import (
	"io"
	"time"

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
	process *proc.Process
	code    goCode
}

func (i running) Executable() io.ReaderAt { return i.code.file }

func (i running) Mappings() ([]image.Mapping, error) {
	mappings, err := i.process.Mappings()
	i.code.mark(mappings)
	return convert(mappings, func(m proc.Mapping) image.Mapping { return image.Mapping(m) }), err
}

func (i running) Read(chunks []image.Chunk) (int64, error) {
	return i.process.Read(convert(chunks, func(c image.Chunk) proc.Chunk { return proc.Chunk(c) }))
}

func (i running) Freeze(budget time.Duration) (image.Pause, error) {
	stopped, err := i.process.Freeze(budget)
	if err != nil {
		return nil, err
	}
	return pause{stopped}, nil
}

type pause struct{ *proc.Pause }

func (p pause) Threads() []image.Thread {
	return convert(p.Pause.Threads(), func(t proc.Thread) image.Thread { return image.Thread(t) })
}

func convert[From, To any](from []From, one func(From) To) []To {
	to := make([]To, len(from))
	for i, value := range from {
		to[i] = one(value)
	}
	return to
}
