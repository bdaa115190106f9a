package goheap

import (
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/gocode/janitors"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxFoci bounds the time of a closer look. A report's first screen has fewer.
const maxFoci = 8

// A closerLook is what a snapshot learns about the collections in focus: where
// they lie, which code changes them, and when that is due to run.
type closerLook struct {
	found      []locate.Found
	mechanisms []snapshot.Mechanism
	schedules  janitors.Result
}

// lookCloser runs after the pause, while the copy and the views are still there.
// Without a focus it does nothing.
func (r *Reader) lookCloser(set *objects.Set, collections []heapgraph.Collection, foci []snapshot.Focus) closerLook {
	if r.frozen && len(foci) == 0 {
		foci = locate.Largest(set, collections)
	}
	var look closerLook
	for _, focus := range foci[:min(len(foci), maxFoci)] {
		look.found = append(look.found, locate.Find(set, focus))
	}
	look.mechanisms = r.code.Mechanisms(set, look.found)
	if len(foci) > 0 && !r.frozen { // a core file does not say what time it is
		look.schedules = r.schedule.Read(set, r.unwinder, look.found, look.mechanisms)
	}
	return look
}

// addTo puts what may be saved into the summary.
func (look closerLook) addTo(g *snapshot.Graph) {
	g.Mechanisms = look.mechanisms
	g.Schedules, g.Sleepers = look.schedules.Schedules, look.schedules.Sleepers
}

// Found returns where the collections in focus lie in the process, in the order of
// Options.Focus.
func (h *Heap) Found() []locate.Found { return h.closer.found }

// Binary returns the executable, to name the addresses of its code.
func (r *Reader) Binary() *gobin.Binary { return r.binary }
