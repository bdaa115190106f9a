package snapshot

import "github.com/leakhunt/leakhunt/internal/base/symbol"

// A Focus names a growing collection, so that the next snapshot can look at it
// more closely: at the code that changes it, and at who runs that code.
type Focus struct {
	// Path leads from a root to the collection whose length grows. Readers find it by the steps
	// from the holder on, wherever those are reached from. The path says which instances grow most.
	Path []Step `json:"path"`
	// Holder is the index in Path of the field that a report names. The steps after
	// it are the insides of a container.
	Holder int `json:"holder"`
}

// IsSame reports whether two foci name one collection, by whichever paths.
func (f Focus) IsSame(other Focus) bool {
	same := func(a, b Step) bool {
		return a.Kind == b.Kind && a.Name == b.Name && symbol.WithoutTypeArguments(a.Owner) == symbol.WithoutTypeArguments(b.Owner)
	}
	return same(f.Path[f.Holder], other.Path[other.Holder]) && same(f.Path[len(f.Path)-1], other.Path[len(other.Path)-1])
}
