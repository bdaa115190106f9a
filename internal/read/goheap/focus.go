package goheap

import (
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/gocode/janitors"
	"github.com/leakhunt/leakhunt/internal/read/gocode/mutators"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxFoci bounds the time that is spent on them. A report's first screen has fewer.
const maxFoci = 8

// noteCodeUnread marks the notes on what was not read of a collection's code or its janitors.
const noteCodeUnread = "code-unread"

// focusFacts are what a snapshot learns about the collections in focus: where
// they lie, which code changes them, and when that is due to run.
type focusFacts struct {
	code       *mutators.Reader
	found      []locate.Found
	mechanisms []snapshot.Mechanism
	janitors   janitors.Result
	notes      []snapshot.Note
}

// readFoci runs after the pause, while the copy and the views are still there.
// Without a focus it does nothing.
func (r *Reader) readFoci(set *objects.Set, collections []heapgraph.Collection, foci []snapshot.Focus) focusFacts {
	if r.frozen && len(foci) == 0 {
		foci = locate.Largest(set, collections)
	}
	facts := focusFacts{code: r.mutators}
	for _, focus := range foci[:min(len(foci), maxFoci)] {
		found := locate.Find(set, focus)
		facts.found = append(facts.found, found)
		facts.try("the code that changes "+holderName(focus), func() error {
			mechanism, err := r.mutators.Mechanism(set, found)
			if mechanism != nil {
				facts.mechanisms = append(facts.mechanisms, *mechanism)
			}
			return err
		})
	}
	if len(foci) > maxFoci {
		facts.noteUnread("the code that changes the smaller suspects", fmt.Sprintf("a snapshot reads that of %d collections at most", maxFoci))
	}
	if len(foci) > 0 && !r.frozen { // a core file does not say what time it is
		facts.try("the timers and goroutines that may remove from what grows", func() (err error) {
			facts.janitors, err = r.janitors.Read(set, r.unwinder, facts.found, facts.mechanisms)
			return err
		})
	}
	for _, s := range facts.janitors.Schedules {
		if s.Partial {
			facts.noteUnread("the timers and goroutines that may remove from "+holderName(s.Focus), "they lead to too many objects")
		}
	}
	return facts
}

// try turns an error, or a panic on unexpected machine code, into a note: the snapshot keeps its graph.
func (f *focusFacts) try(subject string, read func() error) {
	defer func() {
		if cause := recover(); cause != nil {
			f.noteUnread(subject, fmt.Sprintf("%v; report this as a bug in leakhunt", cause))
		}
	}()
	if err := read(); err != nil {
		f.noteUnread(subject, err.Error())
	}
}

func (f *focusFacts) noteUnread(subject, reason string) {
	f.notes = append(f.notes, snapshot.Note{Code: noteCodeUnread, Message: subject + " could not be read in full: " + reason})
}

func holderName(focus snapshot.Focus) string {
	if focus.Holder < 0 || focus.Holder >= len(focus.Path) {
		return "a collection"
	}
	return focus.Path[focus.Holder].String()
}

// addTo puts what may be saved into the summary.
func (f focusFacts) addTo(g *snapshot.Graph) {
	for _, found := range f.found {
		g.Focus = append(g.Focus, found.Focus)
	}
	for _, m := range f.mechanisms {
		found := f.found[slices.IndexFunc(f.found, func(found locate.Found) bool { return slices.Equal(found.Focus.Path, m.Focus.Path) })]
		m.Limits = f.code.Conceal(m, found.Length, snapshot.HolderAt(g.Holders, m.Focus.Path).Bytes)
		g.Mechanisms = append(g.Mechanisms, m)
	}
	g.Schedules, g.Sleepers = f.janitors.Schedules, f.janitors.Sleepers
}

// Found returns where the collections in focus lie in the process, in the order of
// Options.Focus.
func (h *Heap) Found() []locate.Found { return h.focus.found }

// Binary returns the executable, to name the addresses of its code.
func (r *Reader) Binary() *gobin.Binary { return r.binary }
