package analyze

import "github.com/leakhunt/leakhunt/profile"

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
		c.note("%s gathered, and %s has not released them", col.count("writes"), method)
	} else {
		c.note("%s has not released it", method)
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
		m := t.methodOf(owner, commitVerbs)
		if m == "" && !col.is(profile.ShapeMap) {
			m = t.methodOf(owner, flushVerbs)
		}
		if m != "" {
			return owner + "." + m
		}
	}
	return ""
}
