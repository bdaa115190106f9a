// Package frozen makes copies of this very process that stand still, so that its
// heap can be read later, at leisure, and without the reader showing in it.
//
// A copy is a child made by fork, which does nothing but wait. It shares its pages
// with this process until they are written to. Nothing is traced or stopped, and
// the program is not started again, so no permission and no TestMain is needed.
package frozen

import (
	"io"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
)

// A Series is copies of this process at several moments. As an [image.Image] it
// shows the one that was last selected, so that one reader can serve them all.
// The zero value is empty. It must be closed.
type Series struct {
	copies   []*child
	selected *child
	forker   *forker
	exe      io.ReaderAt
	// release ends what the series holds, last first.
	release []func()
}

// Select makes the series show its i-th copy.
func (s *Series) Select(i int) { s.selected = s.copies[i] }

// Close ends the copies.
func (s *Series) Close() {
	for _, release := range slices.Backward(s.release) {
		release()
	}
	*s = Series{}
}

// Executable returns the program's file.
func (s *Series) Executable() io.ReaderAt { return s.exe }

// Freeze has nothing to stop.
func (s *Series) Freeze(time.Duration) (image.Pause, error) { return still{}, nil }

// still is the pause of a copy. A fork keeps no other thread's registers.
type still struct{}

func (still) Threads() []arch.Thread        { return nil }
func (still) Resume() (time.Duration, bool) { return 0, true }
