package jvm

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

const dumpName = "heap.hprof"

// A dumpFolder is a private folder in the JVM's own file system, which in a
// container is not leakhunt's.
type dumpFolder struct {
	root *os.Root
	name string // within root
}

func newDumpFolder(p *proc.Process, style dumpStyle, heap heapInfo, mayWrite func(string, int64) error) (*dumpFolder, error) {
	info, temp := p.Info(), os.TempDir()
	memory, _ := p.Memory()
	mostBytes := style.mostBytes(heap, memory)
	if mayWrite != nil {
		if err := mayWrite(temp, mostBytes); err != nil {
			return nil, fmt.Errorf("no heap dump was taken: %w", err)
		}
	}
	root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", info.PID))
	if err != nil {
		return nil, fmt.Errorf("its files cannot be reached (%w); run leakhunt as the JVM's user", errors.Unwrap(err))
	}
	f := &dumpFolder{root, path.Join(strings.TrimLeft(temp, "/"), "leakhunt-"+rand.Text())}
	if err = root.Mkdir(f.name, 0o700); errors.Is(err, syscall.EOVERFLOW) { // our user does not exist in its user namespace
		p.AsItsUser(func() { err = root.Mkdir(f.name, 0o700) })
	}
	if err == nil && info.UID != os.Geteuid() {
		err = root.Lchown(f.name, info.UID, info.GID)
	}
	var room diskRoom
	if err == nil {
		room, err = roomAt(path.Join(root.Name(), f.name))
	}
	if err == nil {
		err = room.check(mostBytes, memory)
	}
	if err != nil {
		f.remove()
		return nil, fmt.Errorf("no heap dump can be written to its %s (%w); set TMPDIR to a folder with room that the JVM can write to", temp, err)
	}
	return f, nil
}

// dumpPath is the dump's name as the JVM sees it.
func (f *dumpFolder) dumpPath() string { return path.Join("/", f.name, dumpName) }

func (f *dumpFolder) open() (*os.File, error) { return f.root.Open(path.Join(f.name, dumpName)) }

func (f *dumpFolder) remove() {
	_ = f.root.RemoveAll(f.name)
	_ = f.root.Close()
}

// A dumpStyle is what a JVM's version and flags say of its dumps.
type dumpStyle struct {
	// version is zero if it is not known.
	version        int
	compactHeaders bool
	// collects is unset for the collector that frees nothing.
	collects bool
}

// styleOf reads the replies to VM.version and VM.flags.
func styleOf(reply string) dumpStyle {
	s := dumpStyle{
		compactHeaders: strings.Contains(reply, "+UseCompactObjectHeaders"),
		collects:       !strings.Contains(reply, "+UseEpsilonGC"),
	}
	if match := jdkVersion.FindStringSubmatch(reply); match != nil {
		s.version, _ = strconv.Atoi(match[1])
	}
	return s
}

// mostBytes is the most that a dump can take on disk.
func (s dumpStyle) mostBytes(heap heapInfo, m proc.Memory) int64 {
	// An instance's record has 25 bytes and wide references. At worst, then, 16 bytes
	// of heap take 33, and with a compact header 8 bytes take 25.
	heapBytes := cmp.Or(heap.usedBytes, m.AnonRSSBytes)
	bytes := heapBytes * 33 / 16
	if s.compactHeaders {
		bytes = heapBytes * 25 / 8
	}
	// From JDK 22 the heap is written in segments, which are then copied into the file.
	if s.version == 0 || s.version >= 22 {
		bytes *= 2
	}
	// The names of classes, fields and methods come on top. The JDK's own take about 3 MB.
	const sharedNameBytes = 8 << 20
	return bytes + heap.metaspaceBytes + sharedNameBytes
}

type diskRoom struct {
	freeBytes int64
	// inMemory is set for a tmpfs, whose files count as their writer's memory.
	inMemory bool
}

func (r diskRoom) check(need int64, m proc.Memory) error {
	usedBytes := cmp.Or(m.ChargedBytes, m.RSSBytes)
	switch {
	case r.freeBytes < need:
		return fmt.Errorf("it may take %s, and %s is free", units.Bytes(need), units.Bytes(r.freeBytes))
	case r.inMemory && m.LimitBytes > 0 && usedBytes+need > m.LimitBytes:
		return fmt.Errorf("that folder is in memory, and %s more would pass the JVM's limit of %s", units.Bytes(need), units.Bytes(m.LimitBytes))
	default:
		return nil
	}
}
