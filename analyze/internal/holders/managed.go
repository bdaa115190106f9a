package holders

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A JVM's dump lists no methods, so a library's containers are recognised by their class names. The
// search for one goes up this many fields at most: enough for a tree's root, a page and its
// children.
const containerDepth = 4

// aboveLibraryContainers returns the field that holds the library container which n is inside, or
// n. Where that container is a queue in a collection of queues, as in a message broker, no field
// holds it alone, and the queue's own field is returned.
func (t *tree) aboveLibraryContainers(n *node) *node {
	holder, library := n, names.Library(t.types[n.Owner].Package)
	if library == names.OwnLibrary(t.w.Target) {
		return n
	}
	if writer := t.writerAbove(n, library); writer != nil {
		return writer
	}
	for up, depth := n, 0; up != nil && up.isField() && depth < containerDepth; up = up.namedParent() {
		switch pkg, above := t.types[up.Owner].Package, up.namedParent(); {
		case names.IsStandard(pkg):
			continue
		case names.Library(pkg) != library:
			return holder
		case up.parent.isMember() && kinds.OfType(up.Owner) == kinds.UnboundedChannel:
			return up
		case names.IsContainer(up.Owner) && !names.IsBuffer(up.Owner) && above.isVariable():
			holder, depth = above, 0
		// A collection's member is not part of the container's insides, unless it is a page of a
		// tree.
		case up.parent.isMember() && !above.Recursive:
			return holder
		}
		depth++
	}
	return holder
}

// writerAbove returns the field through which the path to n enters n's library, if its type is
// named as a writer, or nil. All that gathers inside a writer waits for the same flush or commit.
func (t *tree) writerAbove(n *node, library string) *node {
	inLibrary := func(typeName string) bool { return names.Library(t.types[typeName].Package) == library }
	for up := n; up != nil && n.isField() && !names.IsStandard(t.types[n.Owner].Package); up = up.namedParent() {
		if up.isField() && (inLibrary(up.Owner) || names.IsStandard(t.types[up.Owner].Package)) {
			continue
		}
		if up.isVariable() && inLibrary(up.Type) && isWriter(up.Type) {
			return up
		}
		break
	}
	return nil
}

func isWriter(class string) bool { return names.WriterNouns.Ends(names.Local(class)) }

// managedHint returns what the names of a JVM's classes say of the region.
func (t *tree) managedHint(r *region) kinds.Hint {
	if r.holder != r.top && kinds.OfType(r.holder.Owner) == kinds.UnboundedChannel {
		return kinds.Hint{Kind: kinds.UnboundedChannel, Source: "the name " + r.holder.Owner}
	}
	if r.holder != r.top && isWriter(r.holder.Type) {
		return kinds.Hint{Kind: kinds.UncommittedBytes, Source: "the name " + r.holder.Type}
	}
	for _, n := range r.nodes {
		isBatch := n == r.top && n.isBatchHandle() || names.UncommittedWords.In(names.Local(n.Type))
		if isBatch && 2*weight(n.bytes()) >= weight(r.Bytes) {
			return kinds.Hint{Kind: kinds.UncommittedBytes, Source: "the name " + n.Type}
		}
	}
	return kinds.Hint{}
}

// isBatchHandle reports whether the node is a native handle that is named as something to commit.
func (n *node) isBatchHandle() bool {
	return n.is(snapshot.ShapeHandle) && names.HandleBatchNouns.In(names.Local(n.Type))
}

// isPerThread reports whether the region is a thread-local variable's values, or a field of those.
func (t *tree) isPerThread(r *region) bool {
	return slices.ContainsFunc([]*node{r.top, r.holder, r.holder.namedParent()}, func(n *node) bool {
		return n != nil && t.types[n.Type].Role == snapshot.RolePerThread
	})
}

// loaders counts the region's class loaders if they multiply, and is nil otherwise.
func (t *tree) loaders(r *region) trend.Series {
	count := t.w.Zeros()
	for _, n := range r.nodes {
		if t.types[n.Type].Role == snapshot.RoleLoader {
			count = count.Plus(n.series(func(r record) int64 { return r.objects }))
		}
	}
	if weight(count) < 2 {
		return nil
	}
	return count
}

// goesWithThreads reports whether the region is a table of the group's threads, or
// what their stacks hold where the dump leaves those out.
func (r *region) goesWithThreads(g *goroutines.Group, place *region) bool {
	if s := r.top.Shape; s != nil && (s.Key == place.top.Type || s.Element == place.top.Type) {
		return r.top.lengths().SameGain(g.Members)
	}
	return names.RootOf(r.top.Step) == names.Unseen && r.top.refs().InStep(g.Members)
}

// handles lists the holders of native handles that might explain native growth.
func (t *tree) handles(all []*region) []candidate.Handle {
	var found []candidate.Handle
	for _, r := range all {
		for _, n := range r.nodes {
			if !n.is(snapshot.ShapeHandle) || names.RootOf(r.top.Step) != names.NoRuntimeRoot {
				continue
			}
			found = append(found, candidate.Handle{
				Holder: r.holder.String(), Path: r.holder.path(), Type: n.Type, Batch: n.isBatchHandle(),
				Count: n.shapeSeries(func(s *snapshot.Shape) int64 { return s.Count }), Measured: n.Shape.Length > 0,
			})
		}
	}
	slices.SortStableFunc(found, func(a, b candidate.Handle) int { return cmp.Compare(b.Count.Rise(), a.Count.Rise()) })
	return found
}
