package holders

import (
	"cmp"
	"go/token"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A type with at most this many fields is taken to be built around its collection, so that its
	// methods and other fields say what the collection is for.
	smallOwnerFields = 7
	// A type with more than this many, such as a client or a database, is too general for its
	// Commit to be about one of them.
	largeOwnerFields = 21
)

// ownerFacts says what the type that has the field, and the container that it is, can do with it.
func (t *table) ownerFacts(r *region, l *list) kinds.Owner {
	o := kinds.Owner{Context: names.IsContext(r.holder.Owner)}
	isMap := l.is(snapshot.ShapeMap)
	for _, n := range r.ownFields() {
		if n.isField() {
			o.Commit, o.Flush = cmp.Or(o.Commit, t.committer(n.Owner, isMap)), cmp.Or(o.Flush, t.flusher(n, isMap))
		}
	}
	if !l.grows() || l.Shape == nil {
		return o
	}
	role, member := t.roleOf(l.node)
	o.Registry = t.isRegistry(r, member)
	// A map whose members are its keys is a set, not a cache.
	o.Lookup = isMap && member != l.shape.Key && (names.CacheNouns.In(r.name) || t.method(r.holder.Owner, names.LookupVerbs) != "")
	// Channels and conditions do not always mean a consumer: a registry of listeners has channels
	// to register them, and a batch has a condition to wait for its commit.
	if o.Commit+o.Flush == "" && (role == kinds.Data || !o.Registry) && !l.Recursive {
		o.Consumer = t.consumer(r, l)
	}
	return o
}

// method returns a method of the type that starts with one of the verbs.
func (t *table) method(typeName string, verbs symbol.Vocabulary) string {
	m, _ := lists.First(t.types[typeName].Methods, verbs.Starts)
	return m
}

// isRegistry reports whether the name of a field, of its members' type or of one of its owner's
// methods suggests listeners.
func (t *table) isRegistry(r *region, member string) bool {
	if names.RegistryWords.In(symbol.Local(r.name)) || names.RegistryWords.In(symbol.Local(member)) {
		return true
	}
	// A large type does many things, and its methods may be about another field.
	owner := t.types[r.holder.Owner]
	return len(owner.Fields) <= smallOwnerFields && slices.ContainsFunc(owner.Methods, names.RegistryWords.In)
}

// committer returns the method that commits what a type gathers: its own, or that of the transaction
// which it declares itself a part of, as a page does through its table.
func (t *table) committer(typeName string, isMap bool) string {
	const mostHops = 2
	level := []string{typeName}
	for hop := 0; hop <= mostHops; hop++ {
		var next []string
		for _, name := range level {
			methods := t.types[name].Methods
			m := cmp.Or(releaser(methods, names.CommitVerbs), applier(methods))
			// A large type does many things, and an index is also rolled back.
			isAboutIt := hop == 0 && len(t.types[name].Fields) <= largeOwnerFields && (!isMap || !names.RollbackVerbs.Starts(m))
			if m != "" && (isAboutIt || names.TransactionNouns.Ends(symbol.Local(name))) {
				return name + "." + m
			}
			for _, f := range t.types[name].Fields {
				if !isMap && symbol.Package(f.Type) == symbol.Package(typeName) { // a map is most often an index
					next = append(next, f.Type)
				}
			}
		}
		level = next
	}
	return ""
}

// flusher returns the method by which a field's owner writes it out.
func (t *table) flusher(n *node, isMap bool) string {
	owner := t.types[n.Owner]
	m, isWriter := releaser(owner.Methods, names.FlushVerbs), names.WriterNouns.Ends(n.Owner)
	// A file format's writer gathers its pages until it is flushed or closed.
	if isWriter && m == "" && slices.Contains(owner.Methods, "Close") {
		m = "Close"
	}
	// Caches have Flush too, and an owner's Flush may be for another writer that it has.
	flushesAnother := slices.ContainsFunc(owner.Fields, func(f snapshot.Field) bool {
		return f.Name != n.Name && releaser(t.types[f.Type].Methods, names.FlushVerbs) != ""
	})
	if m == "" || isMap || flushesAnother && !isWriter && !n.Is(snapshot.ShapeBytes) {
		return ""
	}
	return n.Owner + "." + m
}

// releaser returns a method that starts with one of the verbs, as FlushRows does,
// or an exported one that ends with it, as ForceFlush does.
func releaser(methods []string, verbs symbol.Vocabulary) string {
	found, _ := lists.First(methods, func(m string) bool {
		return verbs.Starts(m) || token.IsExported(m) && verbs.Ends(m) && !names.LookupVerbs.Starts(m)
	})
	return found
}

// applier returns the method that applies what a type has staged, if another throws that away.
func applier(methods []string) string {
	if i := slices.IndexFunc(methods, names.ApplyVerbs.Is); i >= 0 && slices.ContainsFunc(methods, names.DiscardVerbs.Is) {
		return methods[i]
	}
	return ""
}

// consumer says what shows that an owner is built for something to take members out.
func (t *table) consumer(r *region, l *list) string {
	for _, n := range r.ownFields() {
		if !n.isField() {
			break
		}
		owner := t.types[n.Owner]
		channels, waits := 0, false
		for _, f := range owner.Fields {
			if t.types[f.Type].Role == snapshot.RoleChannel && names.Carried(f.Type) == l.shape.Element {
				channels++
			}
			waits = waits || names.IsCondition(f.Type)
		}
		small := len(owner.Fields) <= smallOwnerFields
		switch take := t.method(n.Owner, names.TakeVerbs); {
		case channels >= 2:
			return n.Owner + " has channels that take them in and hand them out"
		// With several snapshots and a known front, whether the front moves is better evidence.
		case small && waits && (l.shape.Front == 0 || t.w.Size() == 1):
			return n.Owner + " has a condition to wait on"
		case small && slices.ContainsFunc(n.siblings(), (*node).isUntakenSignal):
			return n.Owner + " has a wake-up signal that nobody takes"
		// A Pop method alone proves no consumer. A general container has one whether or not it is
		// called, and so has a stack that only one goroutine uses.
		case small && take != "" && (!names.PopVerbs.Starts(take) || r.top == r.holder && t.isShared(n)):
			return n.Owner + " has the method " + take
		}
	}
	return ""
}

// isUntakenSignal reports whether the field is a channel with room for one empty
// value, and was full in every snapshot.
func (n *node) isUntakenSignal() bool {
	if !n.Is(snapshot.ShapeChannel) || !names.IsSignal(n.Shape.Element) || n.Shape.Capacity != n.Shape.Count {
		return false
	}
	return len(n.field.history) > 1 && slices.Min(n.field.lengths()) >= n.Shape.Count
}

// isShared reports whether the field's owner, or the type that has that, is built for several goroutines.
func (t *table) isShared(n *node) bool {
	synchronises := func(f snapshot.Field) bool {
		return names.IsLock(f.Type) || t.types[f.Type].Role == snapshot.RoleChannel
	}
	above := n.namedParent()
	return slices.ContainsFunc(t.types[n.Owner].Fields, synchronises) ||
		above != nil && slices.ContainsFunc(t.types[above.Owner].Fields, synchronises)
}
