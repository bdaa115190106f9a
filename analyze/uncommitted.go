package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/profile"
)

// A buffer often sits in a writer that sits in the transaction that commits it.
const nearOwners = 2

// isUncommitted recognises data that gathers in something that can commit it.
func (t *holderTree) isUncommitted(c *cell, col *collection) bool {
	method := t.committerOf(c, col, nearOwners)
	if method == "" || !col.grows() && c.nativeBytes <= 0 {
		return false
	}
	c.kind = UncommittedBytes
	if col.grows() {
		c.note("%s gathered, where %s is there to release them", col.count("writes"), method)
	} else {
		c.note("it gathers where %s is there to release it", method)
	}
	t.noteOffHeap(c)
	return true
}

// committerOf returns the method by which an owner, at most up above the
// holder, would release the cell. Caches have Flush too, so a map needs a
// commit or a rollback, on its own owner.
func (t *holderTree) committerOf(c *cell, col *collection, up int) string {
	if col.is(profile.ShapeMap) {
		up = 0
	}
	for i, owner := range c.owners(up) {
		// An owner of many things says little about any one below it.
		if i > 0 && len(t.types[owner].Fields) > 3*smallRecordFields {
			break
		}
		m := cmp.Or(t.methodOf(owner, commitVerbs), t.applierOf(owner))
		// An encoder or compressor beside a buffer writes into that buffer.
		if m == "" && !col.is(profile.ShapeMap) && (t.isOwnBuffer(c, owner) || !t.flushesAnother(c, owner)) {
			m = t.methodOf(owner, flushVerbs)
		}
		if m != "" {
			return owner + "." + m
		}
		if tx := t.transactionOf(owner); tx != "" {
			return tx + "." + t.methodOf(tx, commitVerbs)
		}
	}
	return ""
}

// applierOf returns the method that applies what a type has staged, if another
// throws that away: the pair is a commit and a rollback by other names.
func (t *holderTree) applierOf(owner string) string {
	methods := t.types[owner].Methods
	find := func(verbs map[string]bool) int {
		return slices.IndexFunc(methods, func(m string) bool { return verbs[strings.ToLower(m)] })
	}
	if i := find(applyVerbs); i >= 0 && find(discardVerbs) >= 0 {
		return methods[i]
	}
	return ""
}

// isOwnBuffer reports whether the cell is a bytes.Buffer in a field of the owner.
func (t *holderTree) isOwnBuffer(c *cell, owner string) bool {
	return c.top.Owner == owner && slices.Contains(t.types[owner].Fields, profile.Field{Name: c.top.Name, Type: "bytes.Buffer"})
}

// transactionOf returns the type that can commit and of which the owner is a
// part: each has a field of the other. A database and its open transaction do
// too, but the database begins it, or is closed.
func (t *holderTree) transactionOf(owner string) string {
	if t.methodOf(owner, beginVerbs)+t.methodOf(owner, closeVerbs) != "" {
		return ""
	}
	for _, f := range t.types[owner].Fields {
		_, short := symbol.Split(f.Type)
		if kindOfName(short) == UncommittedBytes && t.methodOf(f.Type, commitVerbs) != "" &&
			slices.ContainsFunc(t.types[f.Type].Fields, func(back profile.Field) bool { return back.Type == owner }) {
			return f.Type
		}
	}
	return ""
}

// flushesAnother reports whether the owner's Flush is likely to pass the call on
// to a writer in another of its fields.
func (t *holderTree) flushesAnother(c *cell, owner string) bool {
	onPath := c.owners(nearOwners)
	return slices.ContainsFunc(t.types[owner].Fields, func(f profile.Field) bool {
		return !slices.Contains(onPath, f.Type) && f.Type != c.top.Type && t.methodOf(f.Type, flushVerbs) != ""
	})
}
