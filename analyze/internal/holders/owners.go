package holders

import (
	"cmp"
	"go/token"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A type with at most this many fields is taken to be built around its collection, so that its
	// methods and other fields say what the collection is for.
	smallOwnerFields = 7
	// A type with more than this many, such as a client or a database, is too general for its
	// Commit or Flush to be about a collection further below it.
	largeOwnerFields = 21
)

// ownerFacts says what the types around the region's collection can do with it.
func (t *tree) ownerFacts(r *region, l *list) kinds.Owner {
	o := kinds.Owner{Context: names.IsContext(r.holder.Owner)}
	isMap := l != nil && l.is(snapshot.ShapeMap)
	o.Commit, o.Flush = t.releasers(r, isMap)
	if !l.grows() {
		return o
	}
	role, member := t.roleOf(l.node)
	o.Registry = t.isRegistry(r.holder, member)
	// A map whose members are its keys is a set, not a cache.
	o.Lookup = isMap && member != l.Shape.Key && (names.CacheNouns.In(r.holder.String()) || t.method(r.holder.Owner, names.LookupVerbs) != "")
	// Channels and conditions do not always mean a consumer: a registry of listeners has channels
	// to register them, and a batch has a condition to wait for its commit.
	if o.Commit+o.Flush == "" && (role == kinds.Data || !o.Registry) && !l.Recursive {
		o.Consumer = t.consumer(r, l)
	}
	return o
}

// isRegistry reports whether the name of a field, of its members' type or of one of its owner's
// methods suggests listeners.
func (t *tree) isRegistry(field *node, member string) bool {
	if names.RegistryWords.In(names.Local(field.String())) || names.RegistryWords.In(names.Local(member)) {
		return true
	}
	// A large type does many things, and its methods may be about another field.
	owner := t.types[field.Owner]
	return len(owner.Fields) <= smallOwnerFields && slices.ContainsFunc(owner.Methods, names.RegistryWords.In)
}

// releasers returns the methods by which an owner would commit or flush the region. A buffer often
// lies deep inside the writer or transaction that does so. The search therefore goes up through the
// types of the buffer's own library, and through at most three that are in another package or in
// main.
func (t *tree) releasers(r *region, isMap bool) (commit, flush string) {
	beyond := 2
	var below []string
	for n := r.top; n != nil && beyond >= 0; n = n.namedParent() {
		if !n.isField() {
			break
		}
		owner := t.types[n.Owner]
		if len(below) > 0 && len(owner.Fields) > largeOwnerFields {
			break
		}
		if m := cmp.Or(releaser(owner.Methods, names.CommitVerbs), applier(owner.Methods)); m != "" {
			return n.Owner + "." + m, flush
		}
		// Caches have Flush too, and an owner's Flush may be for another writer that it has.
		flushesAnother := slices.ContainsFunc(owner.Fields, func(f snapshot.Field) bool {
			return f.Name != n.Name && !slices.Contains(below, f.Type) && releaser(t.types[f.Type].Methods, names.FlushVerbs) != ""
		})
		m := releaser(owner.Methods, names.FlushVerbs)
		// A file format's writer gathers its pages until it is flushed or closed.
		isWriter := names.WriterNouns.Ends(n.Owner) && names.Package(n.Owner) == names.Package(r.top.Owner)
		if isWriter && m == "" && slices.Contains(owner.Methods, "Close") {
			m = "Close"
		}
		if m != "" && !isMap && (isWriter || flush == "" && (!flushesAnother || n.is(snapshot.ShapeBytes))) {
			flush = n.Owner + "." + m
		}
		if isMap && n == r.holder {
			break // most transactions can reach some map that is not theirs
		}
		if pkg := names.Package(n.Owner); pkg == "main" || pkg != names.Package(r.top.Owner) {
			beyond--
		}
		below = append(below, n.Owner)
	}
	return "", flush
}

// releaser returns a method that starts with one of the verbs, as FlushRows does,
// or an exported one that ends with it, as ForceFlush does.
func releaser(methods []string, verbs names.Vocabulary) string {
	for _, m := range methods {
		if verbs.Starts(m) || token.IsExported(m) && verbs.Ends(m) && !names.LookupVerbs.Starts(m) {
			return m
		}
	}
	return ""
}

// applier returns the method that applies what a type has staged, if another throws that away.
func applier(methods []string) string {
	if i := slices.IndexFunc(methods, names.ApplyVerbs.Is); i >= 0 && slices.ContainsFunc(methods, names.DiscardVerbs.Is) {
		return methods[i]
	}
	return ""
}

// consumer says what shows that an owner is built for something to take members out.
func (t *tree) consumer(r *region, l *list) string {
	for n := r.top; n != nil && n.isField(); n = n.namedParent() {
		owner := t.types[n.Owner]
		channels, waits := 0, false
		for _, f := range owner.Fields {
			if t.types[f.Type].Role == snapshot.RoleChannel && names.Carried(f.Type) == l.Shape.Element {
				channels++
			}
			waits = waits || names.IsCondition(f.Type)
		}
		small := len(owner.Fields) <= smallOwnerFields
		switch take := t.method(n.Owner, names.TakeVerbs); {
		case channels >= 2:
			return n.Owner + " has channels that take them in and hand them out"
		// With several snapshots and a known front, whether the front moves is better evidence.
		case small && waits && (l.Shape.Front == 0 || t.w.Size() == 1):
			return n.Owner + " has a condition to wait on"
		case small && slices.ContainsFunc(n.parent.children, (*node).isUntakenSignal):
			return n.Owner + " has a wake-up signal that nobody takes"
		// A Pop method alone proves no consumer. A general container has one whether or not it is
		// called, and so has a stack that only one goroutine uses.
		case small && take != "" && (!names.PopVerbs.Starts(take) || r.top == r.holder && t.isShared(n)):
			return n.Owner + " has the method " + take
		}
		if n == r.holder {
			break
		}
	}
	return ""
}

// isUntakenSignal reports whether the field is a channel with room for one empty
// value, and was full in every snapshot.
func (n *node) isUntakenSignal() bool {
	return n.is(snapshot.ShapeChannel) && names.IsSignal(n.Shape.Element) && n.Shape.Capacity == n.Shape.Count &&
		len(n.history) > 1 && slices.Min(n.lengths()) >= n.Shape.Count
}

// isShared reports whether the field's owner, or the one above, is built for several goroutines.
func (t *tree) isShared(n *node) bool {
	synchronises := func(f snapshot.Field) bool {
		return names.IsLock(f.Type) || t.types[f.Type].Role == snapshot.RoleChannel
	}
	above := n.namedParent()
	return slices.ContainsFunc(t.types[n.Owner].Fields, synchronises) ||
		above != nil && slices.ContainsFunc(t.types[above.Owner].Fields, synchronises)
}
