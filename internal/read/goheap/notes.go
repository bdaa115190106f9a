package goheap

import (
	"fmt"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// minCoverage matches the 1% within which a graph is held to be right.
	minCoverage = 0.99
	// minTypedShare is well under the 97% or more of ordinary programs.
	minTypedShare = 0.9
	// minReachedShare is what a collector with GOGC=900 leaves at worst.
	minReachedShare = 0.1
	// minGapBytes keeps the runtime's own few objects from raising a note.
	minGapBytes = 8 << 20
)

// unseen says what the snapshot could not see. The messages avoid figures that
// change, so that a series of snapshots repeats one note.
func (h *Heap) unseen(s *snapshot.Snapshot, checked finding) []snapshot.Note {
	var notes []snapshot.Note
	add := func(code, format string, args ...any) {
		notes = append(notes, snapshot.Note{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	g, c := s.Graph, h.copied
	if c.Inexact != "" {
		add("approximate", "the heap graph is approximate: %s", c.Inexact)
	}
	if g.Coverage < minCoverage {
		add("coverage", "only about %.0f%% of the heap could be read, so a holder may be missing or too small", g.Coverage*100)
	}
	mostlyGarbage := g.AllocatedBytes-g.ReachableBytes > 8*minGapBytes &&
		float64(g.ReachableBytes) < minReachedShare*float64(g.AllocatedBytes)
	switch {
	case checked.misread != "":
		add("misread", "the heap graph disagrees with the runtime's own count: %s; "+
			"do not trust it, use the pprof URL, and report this as a bug in leakhunt", checked.misread)
	case checked.dropped:
		add("unreached", "most of what the last collection found live is not in the heap graph: "+
			"the program has let go of it since, or holds it where leakhunt cannot see; "+
			"give the pprof URL too, so that a collection runs first")
	case mostlyGarbage:
		add("unreached", "nothing points at most of the allocated heap: it is garbage that has not been collected yet; check GOGC")
	}
	if gap := g.ReachableBytes - g.TypedBytes; gap > minGapBytes &&
		float64(g.TypedBytes) < minTypedShare*float64(g.ReachableBytes) {
		cure := "; a build with DWARF (go build without -s or -w) names more"
		if h.hasDWARF {
			cure = ""
		}
		add("untyped", "more than %s of the heap has no known type, so some paths show ? for a field%s", units.Bytes(minGapBytes), cure)
	}
	if s.Heap == nil && !h.ended {
		add("no-sites", "allocation sites are missing because the program's heap profiling is off; "+
			"import net/http/pprof, and leave runtime.MemProfileRate above 0")
	}
	if c.Binary.HasPlugins() {
		add("plugins", "the program has loaded Go plugins; memory that only their globals hold is not counted")
	}
	return notes
}
