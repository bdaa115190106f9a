// Package profile reads pprof files and capture folders as snapshots, which package analyze judges, and
// writes capture folders.
//
// A snapshot is an allow-list of names and numbers. It has no value from the heap, no goroutine label or
// argument, no metric label and no command line. The fields that are named here keep working; the others
// are leakhunt's own, and change between releases.
package profile

import (
	"io"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

type (
	// A Snapshot is what was seen of one process at one Time: its Target, Memory, Heap, Goroutines and
	// Graph, with Notes on what could not be seen. Any part may be missing.
	Snapshot = snapshot.Snapshot
	// Target identifies the process: its Program, Runtime, PID and StartTime.
	Target = snapshot.Target
	// Memory has the runtime's and the system's own figures, such as RSSBytes and LimitBytes. Zero is unknown.
	Memory = snapshot.Memory
	// A Heap is a heap profile. Its Sites are scaled to estimates of real bytes, from one sample in PeriodBytes.
	Heap = snapshot.Heap
	// A Site is one allocation Stack, with the Bytes and Objects that it still has in use.
	Site = snapshot.Site
	// A GoroutineGroup has the Count of the goroutines that share a Stack.
	GoroutineGroup = snapshot.GoroutineGroup
	// A Stack is a slice of *[Frame], leaf first.
	Stack = snapshot.Stack
	// A Frame is one call: its Function, File and Line.
	Frame = snapshot.Frame
	// A Graph summarises a heap's objects: ReachableBytes, TypedBytes, Objects, the share that was read as
	// Coverage, and a Histogram.
	Graph = snapshot.Graph
	// TypeUsage is one row of a histogram: a Type with its Objects, ShallowBytes and RetainedBytes.
	TypeUsage = snapshot.TypeUsage
	// A Note says in its Message what could not be seen, and how to see it. Its Code is stable.
	Note = snapshot.Note
	// Limits bound what one file may cost: its Bytes, StackDepth and Objects. Zero means the default.
	Limits = snapfile.Limits
)

// The errors of [Read] and [Open] wrap these.
var (
	ErrNotProfile = snapfile.ErrNotProfile // the content is no kind of profile
	ErrNotCapture = snapfile.ErrNotCapture // leakhunt did not write the folder
	ErrLimit      = snapfile.ErrLimit      // the input is over one of the [Limits]
)

// Read reads one heap or goroutine profile, in pprof's protobuf or any of the text forms, or a JVM's
// class histogram, compressed or not. Errors start with name.
func Read(r io.Reader, name string, limits Limits) (*Snapshot, error) {
	return snapfile.Read(r, name, limits)
}

// Open reads a capture folder, or one snapshot's folder. Damaged snapshots are skipped, and the last
// snapshot gets a note on them.
func Open(dir string, limits Limits) ([]*Snapshot, error) { return snapfile.Open(dir, limits) }

// A Writer saves snapshots in a capture folder.
type Writer struct{ folder *snapfile.Writer }

// Create starts a capture in dir, which must be new or empty.
func Create(dir string) (*Writer, error) {
	folder, err := snapfile.Create(dir)
	if err != nil {
		return nil, err
	}
	return &Writer{folder}, nil
}

// Add saves a snapshot after the others.
func (w *Writer) Add(s *Snapshot) error { return w.folder.Add(s) }

// Close releases the folder.
func (w *Writer) Close() error { return w.folder.Close() }
