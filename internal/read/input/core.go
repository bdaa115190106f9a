package input

import (
	"context"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/corefile"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// maxGCAge is how long after the last collection a core can have been written:
// the runtime forces one every two minutes, and writing takes a while.
const maxGCAge = 3 * time.Minute

func (l *loader) readCore(ctx context.Context, s *stream) (*snapshot.Snapshot, error) {
	l.dumpLock.Lock()
	defer l.dumpLock.Unlock()
	file := s.file
	if file == nil {
		plain, err := l.plainDump(s)
		if err != nil {
			return nil, err
		}
		unpacked, err := newSpool(ctx, plain)
		if err != nil {
			return nil, err
		}
		defer unpacked.remove()
		file = unpacked.File
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	core, err := corefile.Open(file, info.Size())
	if err != nil {
		return nil, err
	}
	return l.summarizeCore(ctx, core, s)
}

func (l *loader) summarizeCore(ctx context.Context, core *corefile.Core, s *stream) (*snapshot.Snapshot, error) {
	image, exe, err := l.findExecutable(core, filepath.Dir(s.name))
	if err != nil {
		return nil, err
	}
	defer exe.Close()
	reader, err := goheap.NewReader(image)
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // What an earlier core took is free again.
	available, unknown := proc.AvailableBytes()
	checkRoom := func(neededBytes int64) error {
		if unknown != nil || neededBytes/l.raised() <= available {
			return nil
		}
		return fmt.Errorf("its heap graph needs about %s of memory, which is %w of %s that is free; use a larger machine",
			units.Bytes(neededBytes), snapfile.ErrLimit, units.Bytes(available))
	}
	if err := checkRoom(reader.Estimate()); err != nil {
		return nil, err
	}
	heap, err := reader.Read(ctx, goheap.Options{
		MaxObjects: l.raised() * goheap.DefaultMaxObjects, CheckRoom: checkRoom, Visitor: l.Visitor,
	})
	if err != nil {
		return nil, err
	}
	defer heap.Release()
	snapshot, err := heap.Summarize(ctx)
	if err != nil {
		return nil, err
	}
	snapshot.Source, snapshot.Target.PID, snapshot.Target.BuildID = s.name, core.PID, gnuBuildID(exe)
	if core.ExecutablePath != "" {
		snapshot.Target.Program = path.Base(core.ExecutablePath)
	}
	for i, note := range snapshot.Notes {
		snapshot.Notes[i].Message = wording.Sentence(note.Message)
	}
	dateCore(snapshot, s.modified, image.LastGC())
	return snapshot, heap.Visit(ctx, snapshot)
}

// findExecutable takes the one that was named, or else looks where the program
// ran, then beside the core.
func (l *loader) findExecutable(core *corefile.Core, dir string) (*corefile.Image, *os.File, error) {
	if l.Executable != "" {
		image, exe, err := joinExecutable(core, l.Executable)
		if err != nil {
			return nil, nil, fmt.Errorf("%w; give --exe the very binary that ran", err)
		}
		return image, exe, nil
	}
	if core.ExecutablePath == "" {
		return nil, nil, errors.New("the core file does not name its executable; give it with --exe")
	}
	failure := fmt.Errorf("its executable, %q, is not on this machine", core.ExecutablePath)
	for _, candidate := range []string{core.ExecutablePath, filepath.Join(dir, path.Base(core.ExecutablePath))} {
		image, exe, err := joinExecutable(core, candidate)
		if err == nil {
			return image, exe, nil
		}
		if !errors.Is(err, os.ErrNotExist) {
			failure = err
		}
	}
	return nil, nil, fmt.Errorf("%w; give the binary that ran with --exe", failure)
}

func joinExecutable(core *corefile.Core, name string) (*corefile.Image, *os.File, error) {
	// The name may come from the core, so it is quoted, and may be a pipe's.
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%q is not a file", name)
	}
	exe, err := os.Open(name)
	if err != nil {
		return nil, nil, fmt.Errorf("%q: %w", name, errors.Unwrap(err))
	}
	image, err := core.Image(exe)
	if err != nil {
		exe.Close()
		return nil, nil, fmt.Errorf("%q is %w", name, err)
	}
	return image, exe, nil
}

// gnuBuildID returns the id that a profile of the same program has, if any.
func gnuBuildID(exe *os.File) string {
	const headerBytes, maxNoteBytes = 16, 128
	file, err := elf.NewFile(exe)
	if err != nil {
		return ""
	}
	section := file.Section(".note.gnu.build-id")
	if section == nil || section.Size > maxNoteBytes {
		return ""
	}
	note, _ := section.Data()
	return hex.EncodeToString(note[min(headerBytes, len(note)):])
}

// dateCore trusts the file's time, unless the core shows that copying has
// changed it: that could put two cores in the wrong order.
func dateCore(s *snapshot.Snapshot, modified, lastGC time.Time) {
	s.Time = modified
	// Some archives and file systems keep times only to two seconds.
	if age := modified.Sub(lastGC); lastGC.IsZero() || age > -2*time.Second && age < maxGCAge {
		return
	}
	s.Time = lastGC
	s.Notes = append(s.Notes, snapshot.Note{Code: "core-time", Message: "A core file's time is unknown or does not fit its contents, so the time of the program's " +
		"last collection was used, which may be 2 min early. Copy cores with cp -p or scp -p."})
}
