// Package showvalues says what the members of a suspect have in common, for --show-values. It sees
// each heap as it is read, and hands its findings to the report alone, never to a snapshot.
package showvalues

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// The members of this many of the largest collections are recorded from the first heap on. If one
// becomes a suspect later, that record shows which of its members are new.
const largestCounted = 12

// noteData is the code of the note that a report holds application data.
const noteData = "application-data"

// A Collector reads the heaps of one run of a command. Its methods do nothing on a nil
// Collector, which stands for a run without the flag.
type Collector struct {
	// Largest, unless zero, is how many of the largest collections to describe in place of the suspects.
	Largest int
	// Analysis finds the suspects.
	Analysis analyze.Options

	mu        sync.Mutex
	snapshots []*snapshot.Snapshot
	// collections are those read so far, by path.
	collections map[string]*collection
	largest     []*collection
	// caveat is a sentence on what is missing or doubtful.
	caveat string
}

type collection struct {
	// first is from the first heap of the process in which the collection was read.
	first  census
	values analyze.Values
}

// Visitor is for a reader's options.
func (c *Collector) Visitor() contents.Visitor {
	if c == nil {
		return contents.Visitor{}
	}
	return contents.Visitor{WantsValues: true, Visit: c.visit}
}

// visit never fails, so that a fault in reading values cannot cost the snapshot.
func (c *Collector) visit(ctx context.Context, s *snapshot.Snapshot, heap *contents.Heap) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			c.caveat = "Some values could not be read: the memory is damaged, or this is a bug in leakhunt."
		}
	}()
	if n := len(c.snapshots); n > 0 && s.Time.Before(c.snapshots[n-1].Time) {
		c.caveat = "The inputs were not in order of time; give the oldest first to see which members are new."
		return nil
	} else if n == 0 || s.Target.PID != c.snapshots[n-1].Target.PID {
		c.snapshots, c.collections = nil, map[string]*collection{}
	}
	own := *s // the reader's caller goes on to change s
	own.Notes = nil
	c.snapshots = append(c.snapshots, &own)
	if heap.Caveat != "" {
		c.caveat = heap.Caveat
	}
	if places, err := heapgraph.FindPlaces(ctx, heap.Graph); err == nil {
		c.readHeap(ctx, &own, heap, places)
	}
	return nil
}

func (c *Collector) readHeap(ctx context.Context, s *snapshot.Snapshot, heap *contents.Heap, places *heapgraph.Places) {
	flattener, described := contents.NewFlattener(heap, places), map[*collection]bool{}
	read := func(path []snapshot.Step, describe bool) *collection {
		at, ok := places.Find(path)
		if !ok || len(path) == 0 || ctx.Err() != nil {
			return nil
		}
		known, seen := c.collections[keyOf(path)]
		if seen && (!describe || described[known]) {
			return known
		} else if !seen {
			known = &collection{}
			c.collections[keyOf(path)] = known
		}
		r := reading{flattener, at}
		chosen, now := r.choose(heap.MembersAt(places.Objects(at)), known.first)
		if !seen {
			known.first = now
		}
		if describe {
			known.values, described[known] = r.describe(chosen), true
			known.values.Holder = contents.HolderName(path)
		}
		return known
	}
	if c.Largest == 0 {
		for _, suspect := range analyze.Analyze(c.snapshots, c.Analysis).Suspects {
			read(contents.MembersPath(s.Graph, plumbing.Of(&suspect).Steps), true)
		}
	}
	c.largest = nil
	for _, h := range first(contents.LargestCollections(s.Graph), largestCounted) {
		describe := len(c.largest) < c.Largest
		if found := read(h.Path, describe); describe && found != nil && len(found.values.Examples) > 0 {
			c.largest = append(c.largest, found)
		}
	}
}

func keyOf(path []snapshot.Step) string { return fmt.Sprintf("%#v", path) }

// Annotate gives each suspect its values, and says what the report now holds.
func (c *Collector) Annotate(r *analyze.Result) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	shown := false
	for i := 0; i < len(r.Suspects) && len(c.snapshots) > 0; i++ {
		found := c.collections[keyOf(contents.MembersPath(c.snapshots[len(c.snapshots)-1].Graph, plumbing.Of(&r.Suspects[i]).Steps))]
		if found != nil && len(found.values.Examples) > 0 {
			r.Suspects[i].Values, shown = new(found.values), true
		}
	}
	r.Notes = slices.Concat(c.notes(shown, "no suspect has members that could be read"), r.Notes)
}

// AnnotateInspection adds the values of the largest collections.
func (c *Collector) AnnotateInspection(in *analyze.Inspection) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	in.Values = []analyze.Values{}
	for _, found := range c.largest {
		in.Values = append(in.Values, found.values)
	}
	in.Notes = slices.Concat(c.notes(len(in.Values) > 0, "no collection has members that could be read"), in.Notes)
}

func (c *Collector) notes(shown bool, whyNot string) []snapshot.Note {
	if len(c.snapshots) == 0 {
		whyNot = "they are read from a live process (capture --pid), a core file or a JVM heap dump. " +
			"Profiles and capture folders hold none"
	}
	notes := []snapshot.Note{{Code: "no-values", Message: "No values are shown: " + whyNot + "."}}
	if shown {
		notes[0] = snapshot.Note{Code: noteData, Message: "This report holds application data, as --show-values asked: " +
			"plain credentials are hidden, but other secrets and personal data may show. No capture folder has any."}
	}
	if c.caveat != "" {
		notes = append(notes, snapshot.Note{Code: "values-in-doubt", Message: c.caveat})
	}
	return notes
}
