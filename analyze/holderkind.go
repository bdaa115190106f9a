package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/profile"
)

// classify applies the kinds in order: the first that fits decides.
func (t *holderTree) classify(c *cell) {
	c.at = t.aboveContainers(c.at)
	col := t.collectionOf(c)
	for _, fits := range []func(*cell, *collection) bool{
		t.isTimers, t.isFinalizers, t.isStaleMembers, t.isBacklog, t.isListeners, t.isUncommitted, t.isKnownByName, t.isNative, t.isKnownByStack,
	} {
		if fits(c, col) {
			return
		}
	}
	t.describeCollection(c, col)
}

// aboveContainers returns the field or global that holds the general-purpose
// container which n is inside, or n. A library's own use of its container, or a
// variable on a stack, says less than the container's field does.
func (t *holderTree) aboveContainers(n *node) *node {
	for isLink(n) {
		n = n.namedParent()
	}
	above, outermost := n, n
	for t.insideContainer(above) {
		above, outermost = above.namedParent(), above
	}
	if above == n || above.Kind != profile.StepField && above.Kind != profile.StepGlobal {
		return n
	}
	inLibrary := packageOf(above.Name) == packageOf(outermost.Owner) && packageOf(above.Name) != "main"
	if above.Kind == profile.StepGlobal && (inLibrary || above.isStandIn()) {
		return outermost
	}
	return above
}

// isLink reports whether the field belongs to a node of a list or tree.
func isLink(n *node) bool {
	above := n.namedParent()
	if n.Kind != profile.StepField || above == nil || above.Kind != profile.StepField && above.Kind != profile.StepGlobal {
		return false
	}
	return says(n.Owner, linkWords) && n.Recursive || above.Shape != nil && above.Shape.Kind == profile.ShapeList && above.Shape.Element == n.Owner
}

func (t *holderTree) insideContainer(n *node) bool {
	if n.Kind != profile.StepField || n.namedParent() == nil {
		return false
	}
	if isJVM(t.w.target) {
		return isStandard(t.types[n.Owner].Package)
	}
	pkg, name := symbol.Split(n.Owner)
	if pkg == "main" || isOwn(t.types[n.Owner].Package, t.w.target) {
		return strings.Contains(name, "[") && says(name, containerWords)
	}
	// A library's generic type is made for anyone's data, and so are its parts.
	if strings.Contains(name, "[") && (says(name, containerWords) || t.actsAsContainer(n.Owner)) {
		return true
	}
	// The last word says what a type is: an ArrayList is a list, a QueueClient not.
	w := slices.DeleteFunc(words(name), func(word string) bool { return len(word) == 1 })
	return len(w) > 0 && (containerWords[w[len(w)-1]] || linkWords[w[len(w)-1]])
}

// actsAsContainer reports whether a type can store, find and count things.
func (t *holderTree) actsAsContainer(owner string) bool {
	return t.methodOf(owner, addVerbs) != "" && t.methodOf(owner, lookupVerbs) != "" && t.methodOf(owner, countVerbs) != ""
}

// describe fills in what the tree says of any holder, whatever its kind.
func (t *holderTree) describe(c *cell) {
	c.holder, c.path = c.at.String(), c.at.path()
	if c.at.isStandIn() && c.at.Kind != profile.StepRuntime || c.at.Kind == profile.StepGoroutine && !t.crowding(c.at) && !isJVM(t.w.target) {
		c.note("the variable%s has no name in this binary; if it was built with -ldflags=-s or -w, a plain build names most", c.unnamedIn())
	}
	for n := c.at; len(n.children) > 0; {
		n = slices.MaxFunc(n.children, func(a, b *node) int { return cmp.Compare(a.bytes().last(), b.bytes().last()) })
		if float64(n.bytes().last()) < accumulationShare/2*float64(c.bytes.last()) {
			break
		}
		if n.isNamed() {
			c.holds = append(c.holds, n.String())
		}
	}
	for _, n := range c.nodes {
		c.sites = append(c.sites, n.Sites...)
	}
	for _, step := range c.coHolders() {
		if name := step.String(); name != c.holder && len(c.sharedWith) < 3 && !slices.Contains(c.sharedWith, name) {
			c.sharedWith = append(c.sharedWith, name)
		}
	}
	// The collector frees no native memory, and nobody can cut the runtime's roots.
	// A small figure with nobody to share with only means a copy on a stack.
	retained := min(c.top.RetainedBytes+c.top.StackBytes, c.bytes.last())
	if c.top.NativeBytes == 0 && c.top.Kind != profile.StepRuntime && (2*retained >= c.bytes.last() || len(c.sharedWith) > 0 || isJVM(t.w.target)) {
		c.retainedBytes = &retained
	}
}

// unnamedIn says which function has the cell's largest unnamed variable.
func (c *cell) unnamedIn() string {
	where := ""
	for _, n := range c.nodes {
		if (n.Kind == profile.StepLocal || n.Kind == profile.StepCapture) && !n.multiplies() && 2*n.bytes().last() >= c.bytes.last() {
			where = " in " + n.Owner
		}
	}
	return where
}
