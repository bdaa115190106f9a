// Package hprof reads a Java virtual machine's heap dump into a snapshot.
//
// The dump is read once, front to back, so it may come from a pipe. The contents
// of primitive arrays, and so of all strings, are skipped unseen, unless a visitor
// wants values.
package hprof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/graph/members"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Magic starts every dump.
const Magic = "JAVA PROFILE 1.0."

// DefaultMemoryBytes is enough for about 80 million objects.
const DefaultMemoryBytes = 8 << 30

// Options bound the work, and add what a running JVM can tell.
type Options struct {
	// MemoryBytes is about how much memory reading may take. Zero means 8 GiB.
	MemoryBytes int64
	// Collected is set when a full collection is known to have come just before the dump.
	Collected bool
	// NativeBytes looks into the running JVM, and returns the memory behind each of
	// its handles' addresses, or zero where it cannot tell. It is nil for a file.
	NativeBytes func(addresses []uint64) []int64
	// Visitor is shown the heap once it has been summarised.
	Visitor contents.Visitor
}

// Read summarises the uncompressed dump in r. A dump that is cut short gives
// what it holds, with a note. Errors start with name.
func Read(ctx context.Context, r io.Reader, name string, o Options) (*snapshot.Snapshot, error) {
	limit := cmp.Or(o.MemoryBytes, DefaultMemoryBytes)
	d, err := parse(ctx, r, limit, o.Visitor.WantsValues)
	var b *builder
	if err == nil {
		b, err = d.graph(ctx, o)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errNoMemory):
		return nil, fmt.Errorf("%s: the heap dump is %w of %s of memory; analyse it on a machine with more free memory", name, err, units.Bytes(limit))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s := &snapshot.Snapshot{
		Source: name, Time: d.time, Goroutines: d.threadGroups(), Incomplete: d.cut, Notes: d.notes(name), Gauges: d.counters,
		Target: snapshot.Target{Program: d.mainClass(), Runtime: snapshot.RuntimeJVM},
	}
	g, coverage, cut := b.g, d.coverage(), d.cut
	var heap *contents.Heap // it keeps the whole dump alive
	if o.Visitor.Visit != nil {
		heap = b.heap()
	}
	g.Examine = members.Examiner(b.datedHeap(), d.time)
	if len(g.Class) > 1<<20 {
		runtime.GC() // so that the summary reuses the dump's memory
	}
	g.Target = s.Target
	s.Graph = heapgraph.Summarize(g)
	s.Graph.Coverage, s.Graph.Approximate = coverage, cut
	if heap != nil {
		return s, o.Visitor.Visit(ctx, s, heap)
	}
	return s, nil
}

// coverage estimates the share of a cut dump that was read, by the share of its
// references that lead somewhere.
func (d *dump) coverage() float64 {
	if !d.cut {
		return 1
	}
	return float64(d.resolved) / float64(d.resolved+d.dangling+1)
}

func (d *dump) notes(name string) []snapshot.Note {
	var notes []snapshot.Note
	if d.cut {
		notes = append(notes, snapshot.Note{Code: "truncated", Message: fmt.Sprintf(
			"%s is cut short after %s, so sizes are too low and holders may be missing. "+
				"Check that the disk did not fill and that the JVM had finished, then copy or take it again.", name, units.Bytes(d.readBytes))})
	}
	if d.moreHeaps {
		notes = append(notes, snapshot.Note{Code: "several-dumps",
			Message: name + " holds several heap dumps, and only the first was read. Write each to a file of its own."})
	}
	return notes
}
