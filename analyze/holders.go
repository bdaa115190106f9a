package analyze

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	// A leak of 50 MB an hour gains this much in 3 s. Healthy servers move less
	// than this in any one field, steadily, over half a minute.
	leastShapeBytes = 32 << 10
	// Without a shape to go by, a field must gain this much.
	leastBriefBytes = 256 << 10
	// MAT's rules: a suspect holds a tenth of the heap, and memory accumulates in
	// a child that has 70% of its parent's.
	suspectShare      = 0.1
	accumulationShare = 0.7
	// With one snapshot, memory fans out where references multiply by this.
	fanOut = 4
)

func leastGraphBytes(w *window) int64 {
	if w.size() < shapePoints {
		return leastBriefBytes
	}
	return leastShapeBytes
}

// A cell is a named holder with all below it, less the named holders below it
// that stand on their own. Every byte lies in exactly one cell.
type cell struct {
	*finding
	// top is where the cell begins. at is the holder to report: top, or a field
	// above it if top is the inside of a container or the queue of a listener.
	top, at *node
	nodes   []*node
	// size is all its memory, on and off the heap.
	size series
}

// cells cuts the tree. A field stands on its own unless its instances multiply:
// then it is a part of the members that something above is collecting.
func (t *holderTree) cells() []*cell {
	var cells []*cell
	var visit func(n *node, in *cell, members bool)
	visit = func(n *node, in *cell, members bool) {
		members = members || in != nil && n.multiplies() && !t.isNestedRegistry(n)
		if in == nil || n.isNamed() && !members {
			in = &cell{top: n, at: n}
			cells = append(cells, in)
		}
		in.nodes = append(in.nodes, n)
		for _, c := range n.children {
			visit(c, in, members)
		}
	}
	for _, root := range t.root.children {
		visit(root, nil, root.isBookkeeping() || root.Kind == profile.StepGoroutine && t.crowding(root))
	}
	for _, c := range cells {
		c.size = c.sum(func(r record) int64 { return r.bytes })
	}
	return cells
}

// crowding reports whether the goroutines themselves are what piles up.
func (t *holderTree) crowding(root *node) bool {
	if t.w.size() == 1 {
		return root.Refs >= leastGoroutines
	}
	return t.w.judgeGoroutines(root.refs()).grade > level
}

// multiplies reports whether there are ever more of this field or element, and
// that is a good part of why its memory grows.
func (n *node) multiplies() bool {
	// A running function has more live variables than a waiting one. They are
	// no members while most of their memory lies behind a field that stays single.
	if n.Kind == profile.StepLocal && slices.ContainsFunc(n.children, func(c *node) bool {
		return c.isNamed() && float64(c.bytes().last()) >= accumulationShare*float64(n.bytes().last()) && !c.multipliesUnder(n.parent)
	}) {
		return false
	}
	return n.multipliesUnder(n.parent)
}

func (n *node) multipliesUnder(above *node) bool {
	now := n.history[len(n.history)-1]
	since := slices.IndexFunc(n.history, func(r record) bool { return r.refs > 0 })
	if since < 0 || since == len(n.history)-1 {
		return now.refs >= fanOut*max(above.Refs, 1)
	}
	before := n.history[since]
	gained := now.refs - before.refs
	return gained >= 2 && 4*float64(gained)*float64(now.bytes) >= float64(now.refs)*float64(now.bytes-before.bytes)
}

// sum returns a figure of the cell alone.
func (c *cell) sum(figure func(record) int64) series {
	total := c.top.series(figure)
	inside := make(map[*node]bool, len(c.nodes))
	for _, n := range c.nodes {
		inside[n] = true
	}
	for _, n := range c.nodes {
		for _, child := range n.children {
			if !inside[child] {
				for i, r := range child.history {
					total[i] -= figure(r)
				}
			}
		}
	}
	for i := range total {
		total[i] = max(total[i], 0)
	}
	return total
}

// moved reports whether the cell only gained what another lost, snapshot by
// snapshot: the same objects were then reached by another path.
func (t *holderTree) moved(c *cell, cells []*cell) bool {
	gain := c.size.rise()
	// A path changes at a stroke. What moves little by little is being copied.
	if gain <= 0 || 2*gain < c.bytes.rise() || c.trend.grade >= rising {
		return false
	}
	flat := func(sum series) bool { return 5*(slices.Max(sum)-slices.Min(sum)) <= gain }
	return flat(c.size.plus(t.gone)) ||
		slices.ContainsFunc(cells, func(other *cell) bool { return other.size.rise() < 0 && flat(c.size.plus(other.size)) })
}

// judge gives the cell a finding if it grows or, in one snapshot, is large.
func (t *holderTree) judge(c *cell) bool {
	w, bytes := t.w, c.size
	native := c.sum(func(r record) int64 { return r.nativeBytes })
	f := &finding{kind: GrowingCollection, bytes: bytes, nativeBytes: native.rise()}
	if w.size() == 1 {
		share := float64(bytes[0]) / float64(max(w.heap[0]+native[0], 1))
		if share < suspectShare || c.top.Kind == profile.StepOther || t.types[c.top.Type].Role == profile.RoleMetadata || t.isJVMsOwn(c) {
			return false
		}
		f.nativeBytes = native[0]
		f.note("it holds %.0f%% of the memory; one snapshot cannot show whether that grows", 100*min(share, 1))
		c.finding = f
		return true
	}
	least := leastGraphBytes(w)
	f.trend = w.judgeBytes(bytes, least)
	// A buffer's length shows the growth that its capacity takes in rare steps,
	// or took once and for all.
	used := c.sum(func(r record) int64 { return r.usedBytes })
	if filling := w.judgeBytes(used, least); filling.grade > f.trend.grade && t.lengthens(c) {
		f.trend = filling
		if 2*bytes.rise() < used.rise() {
			f.bytes, f.filling = used, true
			f.note("it is filling %s that was already allocated; the sizes count the filled part", units.Bytes(bytes.last()))
		}
	} else if f.trend.grade > unclear && w.size() >= shapePoints && c.emptied(used) {
		return false
	} else if f.trend.grade == rising && c.isSettledMap() {
		f.trend = trend{unclear, "its table grew, but the number of its entries has levelled off"}
	}
	if c.top.Kind == profile.StepGoroutine && t.crowding(c.top) {
		f.trend = w.judgeGoroutines(c.top.refs())
	}
	c.finding = f
	return f.trend.grade > level
}

// isJVMsOwn reports whether the cell is what any JVM has: the insides of its
// classes and loaders, or a few native references.
func (t *holderTree) isJVMsOwn(c *cell) bool {
	owner := t.types[c.top.Owner]
	return isJVM(t.w.target) && (owner.Role == profile.RoleMetadata && isStandard(owner.Package) ||
		c.top.Kind == profile.StepRuntime && c.size.last() < sureBytes)
}

// lengthens reports whether the cell's collection gains members for good. A
// window that slides along its array uses more of what is left, and does not.
func (t *holderTree) lengthens(c *cell) bool {
	col := t.collectionOf(c)
	return col != nil && t.w.curve(col.length).judge(max(2, col.length.last()/1000)).grade > level
}

// emptied reports whether the cell is one buffer that was emptied for reuse in
// the window. Its capacity then only marks the high tide.
func (c *cell) emptied(used series) bool {
	if c.top.Shape == nil || c.top.Shape.Count != 1 {
		return false
	}
	return 2*curve{y: used}.deepestFall() > slices.Max(used)
}

// isSettledMap reports whether the cell is little more than the table of a map
// whose length has levelled off. Deleted entries can still make that double.
func (c *cell) isSettledMap() bool {
	if c.top.Shape == nil || c.top.Shape.Kind != profile.ShapeMap || float64(c.top.ShallowBytes) < accumulationShare*float64(c.size.last()) {
		return false
	}
	length := c.top.lengths()
	return length.stillLately(length.rise())
}

// findHolders returns the leaks that the heap graphs show.
func findHolders(t *holderTree) []*finding {
	var held []*cell
	var crowds []*crowd
	rest := t.w.heap
	cells := t.cells()
	for _, c := range cells {
		// The runtime's own records grow a little with any leak, and with none.
		if c.top.Kind == profile.StepWeak || c.top.isBookkeeping() && c.size.rise() < sureBytes {
			rest = rest.minus(c.size)
			continue
		}
		if !t.judge(c) || t.moved(c, cells) {
			continue
		}
		rest = rest.minus(c.size)
		if c.top.Kind == profile.StepGoroutine && t.crowding(c.top) {
			crowds = append(crowds, t.crowdOf(c))
			continue
		}
		t.classify(c)
		t.describe(c)
		held = append(held, c)
	}
	findings := t.fold(mergeCells(held), mergeCrowds(crowds))
	if len(findings) == 0 {
		// No growth may pass unreported because it is spread thin.
		if trend := t.w.judgeBytes(rest, sureBytes); trend.grade > level {
			f := &finding{kind: HeapGrowth, trend: trend, bytes: rest, advice: "Run inspect on this capture to see which types grew."}
			f.note("the growth is spread over many holders, or moves between them")
			findings = append(findings, f)
		}
	}
	return findings
}
