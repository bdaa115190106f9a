// Package locate finds the collections that a [snapshot.Focus] names in a heap
// that has been walked: their addresses, their types and the fields that lead to them.
//
// The addresses serve later stages, such as tracing. They are never saved.
package locate

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxInstances has room for every shard of a sharded map.
const maxInstances = 256

// A Found is one focus with the collections at the end of its path.
type Found struct {
	Focus snapshot.Focus
	// Instances are the longest of them, longest first.
	Instances []Instance
	// Count and Length sum all that were met, also those left out of Instances.
	Count, Length int64
	// IsOneStructure is set if they are parts of something larger, such as the arrays
	// of a B-tree or of a chain of buffers. Their own lengths then mean little.
	IsOneStructure bool
	// Partial is set if the path leads through too many objects to meet them all.
	Partial bool
}

// An Instance is one collection.
type Instance struct {
	// Hops has one entry for each step of the path from the holder on, so that
	// Hops[0] belongs to Path[Holder].
	Hops []Hop
	Kind snapshot.ShapeKind
	// Type is that of the slice, map, channel or standard container. For a chain
	// or tree of the program's own, it is that of a link. It may be nil.
	Type *gobin.Type
	// Address is that of a slice's three words, a map's or channel's header, a
	// container's struct or a chain's first link.
	Address uint64
	// Length counts members as [snapshot.Shape] does: a ring's empty slots are left out.
	Length, Capacity int64
	// LengthAddress is that of the word that counts the members, which has LengthBytes.
	// For a ring, a chain or a tree it is a field beside them. It is zero if there is
	// no such word, and on a stack, where nothing stays in place.
	LengthAddress uint64
	LengthBytes   uint8
	// Pointers lead to that word, last first.
	Pointers []Pointer
}

// A Pointer is a word of the heap or of a global, as it was in the snapshot.
type Pointer struct{ Address, Value uint64 }

// A Hop is one step of a path, as taken to one instance. What is not known is zero.
type Hop struct {
	Step snapshot.Step
	// Owner is the struct of a field, which lies at Offset in it.
	Owner                *gobin.Type
	OwnerAddress, Offset uint64
	// Type and Address are those of the field or variable itself.
	Type    *gobin.Type
	Address uint64
}

// Find returns the collections of a focus. It goes by the field, wherever that is reached
// from. The whole path serves only if there are too many instances of the field to meet them all.
func Find(set *objects.Set, focus snapshot.Focus) Found {
	if focus.Holder < 0 || focus.Holder >= len(focus.Path) {
		return Found{Focus: focus}
	}
	s := newSearch(set, focus)
	if s.fromHolders(); s.budget < 0 || len(s.ends()) == 0 {
		byPath := newSearch(set, focus)
		if byPath.fromRoots(); len(byPath.ends()) > 0 {
			s = byPath
		}
	}
	return s.found(focus)
}

// OnPath keeps the instances that the focus's path leads to, if there are any: those are the ones
// that grow. What is true of another instance of the field, such as having a janitor, excuses nothing.
func (f Found) OnPath(set *objects.Set) Found {
	if f.Count < 2 {
		return f
	}
	s := newSearch(set, f.Focus)
	if s.fromRoots(); len(s.ends()) == 0 {
		return f
	}
	return s.found(f.Focus)
}

func (s *search) found(focus snapshot.Focus) Found {
	found, ends := Found{Focus: focus}, s.ends()
	slices.SortStableFunc(ends, func(a, b end) int { return cmp.Compare(b.length, a.length) })
	for i, e := range ends {
		found.Length += e.length
		if i < maxInstances {
			found.Instances = append(found.Instances, s.describe(e))
		}
	}
	found.Count, found.Partial = int64(len(ends)), s.budget < 0
	found.IsOneStructure = s.isLinked && len(s.measured) > 0
	for i := range found.Instances {
		switch in := &found.Instances[i]; {
		case found.IsOneStructure:
			if in.LengthAddress = 0; i == 0 {
				s.findCounter(in, ends[i].trail, found.Length)
			}
		case in.LengthAddress == 0:
			s.findCounter(in, ends[i].trail, in.Length)
		}
	}
	return found
}
