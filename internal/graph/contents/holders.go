package contents

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Located holder has its whole path, which ends with its own step.
type Located struct {
	*snapshot.Holder
	Path []snapshot.Step
}

// Locate returns the children of a holder with their paths.
func Locate(children []*snapshot.Holder, above []snapshot.Step) []Located {
	located := make([]Located, len(children))
	for i, h := range children {
		located[i] = Located{h, append(slices.Clip(above), h.Step)}
	}
	return located
}

// AllHolders lists a tree's holders, each before its children.
func AllHolders(g *snapshot.Graph) []Located {
	var all []Located
	var add func([]Located)
	add = func(holders []Located) {
		for _, h := range holders {
			all = append(all, h)
			add(Locate(h.Children, h.Path))
		}
	}
	add(Locate(g.Holders, nil))
	return all
}

// HolderName returns the last field or variable of a path.
func HolderName(path []snapshot.Step) string {
	for _, step := range slices.Backward(path) {
		if step.Name != "" {
			return step.String()
		}
	}
	return StepsName(path)
}

// MembersPath returns the path to a suspect's members, or nil if g does not have it. Goroutines, and
// structs that lie within others, are no objects, so for them it goes on to the largest thing they hold.
func MembersPath(g *snapshot.Graph, path []snapshot.Step) []snapshot.Step {
	h := &snapshot.Holder{Children: g.Holders}
	for _, step := range path {
		i := slices.IndexFunc(h.Children, func(child *snapshot.Holder) bool { return child.Step == step })
		if i < 0 {
			return nil
		}
		h = h.Children[i]
	}
	if own := receiversOf(g, h); own != nil {
		return own
	}
	for len(path) > 0 && h.Objects == 0 && len(h.Children) > 0 {
		h = h.Children[0]
		path = append(slices.Clip(path), h.Step)
	}
	return path
}

// receiversOf returns the path to the objects whose method a group of goroutines runs, if each has its
// own, as a server's connections do. Those say best what the goroutines are for.
func receiversOf(g *snapshot.Graph, goroutines *snapshot.Holder) []snapshot.Step {
	if goroutines.Kind != snapshot.StepGoroutine {
		return nil
	}
	receiver := symbol.ReceiverType(goroutines.Name)
	for _, h := range AllHolders(g) {
		isTheirs := h.Path[0] == goroutines.Step || slices.ContainsFunc(h.CoHolders, func(co snapshot.CoHolder) bool { return co.Step == goroutines.Step })
		if isTheirs && h.Type == receiver && 2*h.Objects >= goroutines.Refs && h.Objects <= 2*goroutines.Refs {
			return h.Path
		}
	}
	return nil
}

// LargestCollections returns the collections that keep most memory, largest first. It leaves
// out the runtime's own, and a short one that is large only for a long one within it.
func LargestCollections(g *snapshot.Graph) []Located {
	all := slices.DeleteFunc(AllHolders(g), func(h Located) bool {
		isRuntimes := h.Path[0].Kind == snapshot.StepRuntime || h.Path[0].Kind == snapshot.StepWeak
		return isRuntimes || !isCollection(h.Holder) || isWrapper(h.Holder)
	})
	slices.SortStableFunc(all, func(a, b Located) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return all
}

// A collection with fewer than fewMembers is not listed. One with up to someMembers may just be a
// program's fixed parts, such as shards, and is left out if most of it is a longer collection.
const fewMembers, someMembers = 8, 64

func isCollection(h *snapshot.Holder) bool {
	s := h.Shape
	return s != nil && s.Kind != snapshot.ShapeBytes && s.Kind != snapshot.ShapeHandle && s.Length >= max(fewMembers, 2*s.Count)
}

func isWrapper(outer *snapshot.Holder) bool {
	for h := outer; outer.Shape.Length <= someMembers && len(h.Children) > 0; {
		if h = h.Children[0]; 2*h.Bytes > outer.Bytes && isCollection(h) && h.Shape.Length > someMembers*h.Shape.Count/2 {
			return true
		}
	}
	return false
}
