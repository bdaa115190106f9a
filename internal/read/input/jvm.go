package input

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"

	"github.com/leakhunt/leakhunt/internal/read/hprof"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// readJVMDump is bounded by the memory that is free, since a real dump is far
// larger than any profile.
func (l *loader) readJVMDump(ctx context.Context, s *stream) (*snapshot.Snapshot, error) {
	l.dumpLock.Lock()
	defer l.dumpLock.Unlock()
	plain, err := l.plainDump(s)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	debug.FreeOSMemory()                  // what an earlier dump took is free again
	available, _ := proc.AvailableBytes() // zero where that is unknown
	return hprof.Read(ctx, plain, s.name, hprof.Options{
		MemoryBytes: l.raised() * cmp.Or(available, hprof.DefaultMemoryBytes), Visitor: l.Visitor,
	})
}
