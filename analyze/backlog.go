package analyze

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	// A channel that will be full before it holds this much is doing its job.
	harmlessQueueBytes = 16 << 20
	// In one snapshot, a queue without a limit shows its fault at this length.
	hugeBacklog = 1000
)

// isBacklog recognises a queue that fills faster than it is read.
func (t *holderTree) isBacklog(c *cell, col *collection) bool {
	if !col.grows() {
		return false
	}
	switch {
	case col.is(profile.ShapeChannel, profile.ShapeQueue):
		t.describeQueue(c, col)
	case !col.is(profile.ShapeSlice, profile.ShapeList, profile.ShapeBytes) || col.Recursive:
		return false
	case col.is(profile.ShapeList) && t.indexed(c):
		// A list with a map beside it keeps a cache's entries in order of use.
		return false
	case col.draining():
		c.note("%s wait; the front moves, so something reads them, but too slowly", col.count("items"))
	default:
		owner, sign := t.consumerOf(c, col)
		if owner == "" {
			return false
		}
		c.note("%s wait for a consumer: %s has %s", col.count("items"), owner, sign)
	}
	c.kind = UnboundedChannel
	return true
}

func (t *holderTree) describeQueue(c *cell, col *collection) {
	s := col.Shape
	switch {
	case s.Unlimited && s.Capacity > 0:
		c.note("%s wait in a queue of unlimited capacity (%d)", col.count("items"), s.Capacity/max(s.Count, 1))
	case s.Unlimited || s.Capacity == 0:
		c.note("%s wait in a queue", col.count("items"))
	default:
		fullBytes := int64(float64(c.bytes.last()) * float64(s.Capacity) / float64(max(s.Length, 1)))
		c.note("%s wait in a %s with room for %s, about %s when full", col.count("items"), s.Kind, units.Count(s.Capacity), units.Bytes(fullBytes))
		if fullBytes < harmlessQueueBytes {
			c.atMost = Low
		}
	}
	if t.w.size() == 1 && s.Unlimited && s.Length >= hugeBacklog && c.bytes.last() >= sureBytes {
		c.atLeast = Medium
	}
}

// draining reports whether members leave at the front while they join at the back.
func (col *collection) draining() bool {
	if len(col.history) == 1 {
		return col.Shape.Consumed > 0 && col.Shape.Kind == profile.ShapeSlice
	}
	compared, moved := 0, 0
	for i := 1; i < len(col.history); i++ {
		a, b := col.history[i-1].shape, col.history[i].shape
		// Growing a slice moves its members, without any being read.
		if a == nil || b == nil || b.Capacity > a.Capacity && b.Consumed == 0 && !isLink(col.node) && b.Kind != profile.ShapeList {
			continue
		}
		compared++
		if a.Front != b.Front && a.Back != b.Back && a.Front != 0 || b.Consumed != a.Consumed && (col.Shape.Count <= fanOut || isLink(col.node)) {
			moved++
		}
	}
	return moved >= min(2, len(col.history)-1) && 3*moved >= 2*compared
}

// indexed reports whether a map holds as many entries as the cell's list.
func (t *holderTree) indexed(c *cell) bool {
	return slices.ContainsFunc(c.at.parent.children, func(n *node) bool {
		return n.Shape != nil && n.Shape.Kind == profile.ShapeMap && sameGain(n.lengths(), c.top.lengths())
	})
}

// consumerOf returns the owner that is built for a consumer, and what shows it.
func (t *holderTree) consumerOf(c *cell, col *collection) (owner, sign string) {
	listeners, _ := t.callableMembers(col.node)
	for _, owner := range c.owners(0) {
		// A hub has such channels too, to register and unregister its listeners.
		if t.channelsOf(owner, col.Shape.Element) >= 2 && listeners == "" {
			return owner, "channels that take them in and hand them out"
		}
		// Where the front is seen to stand still, the Cond may be for something else.
		for _, f := range t.types[owner].Fields {
			if f.Type == "sync.Cond" && (col.Shape.Front == 0 || t.w.size() == 1) && len(t.types[owner].Fields) <= smallRecordFields && t.methodOf(owner, commitVerbs) == "" && t.methodOf(owner, flushVerbs) == "" {
				return owner, "a sync.Cond to wait on"
			}
		}
	}
	if owner := c.top.Owner; listeners == "" && t.committerOf(c, col, 0) == "" {
		if c.top.Kind == profile.StepField && len(t.types[owner].Fields) <= smallRecordFields &&
			slices.ContainsFunc(c.top.parent.children, (*node).isUntakenSignal) {
			return owner, "a wake-up signal that nobody takes"
		}
		if m := t.methodOf(owner, pollVerbs); m != "" && t.insideContainer(c.top) && t.methodOf(owner, offerVerbs) != "" {
			return owner, "the method " + m
		}
	}
	// A general container offers Pop whether or not anyone calls it.
	if owner := c.at.Owner; c.at == c.top && c.at.Kind == profile.StepField && len(t.types[owner].Fields) <= smallRecordFields {
		// So does a stack, whose front stands still, and which one goroutine uses.
		m := t.methodOf(owner, takeVerbs)
		if m != "" && (!strings.EqualFold(m, "pop") || col.Shape.Front == 0 || slices.ContainsFunc(c.owners(1), t.synchronises)) {
			return owner, "the method " + m
		}
	}
	return "", ""
}

// isUntakenSignal reports whether the field is a channel with room for one empty
// value, and was full in every snapshot.
func (n *node) isUntakenSignal() bool {
	s := n.Shape
	return s != nil && s.Kind == profile.ShapeChannel && s.Element == "struct {}" && s.Capacity == s.Count &&
		len(n.history) > 1 && slices.Min(n.lengths()) >= s.Count
}

// synchronises reports whether a type is built to be shared between goroutines.
func (t *holderTree) synchronises(owner string) bool {
	return slices.ContainsFunc(t.types[owner].Fields, func(f profile.Field) bool {
		return strings.HasPrefix(f.Type, "sync.") || strings.HasPrefix(f.Type, "atomic.") || t.types[f.Type].Role == profile.RoleChannel
	})
}

// channelsOf counts the owner's fields that are channels of the element type.
func (t *holderTree) channelsOf(owner, element string) int {
	count := 0
	for _, f := range t.types[owner].Fields {
		if _, carried, _ := strings.Cut(f.Type, " "); t.types[f.Type].Role == profile.RoleChannel && strings.TrimLeft(carried, "*") == element {
			count++
		}
	}
	return count
}

// checkSenders recognises goroutines that pile up to send on one channel: they
// are that channel's backlog.
func (t *holderTree) checkSenders(cr *crowd) {
	t.root.walk(func(n *node) {
		if n.Shape == nil || cr.kind == UnboundedChannel {
			return
		}
		for _, w := range n.Shape.Waiters {
			if !w.Sending || w.Function != cr.holder || 2*w.Count < cr.count.last() || w.Count < fanOut*n.Shape.Count {
				continue
			}
			cr.kind, cr.advice = UnboundedChannel, senderAdvice
			cr.note("%s of them wait to send on the same channel", units.Count(w.Count))
			if n.Kind == profile.StepField || n.Kind == profile.StepGlobal {
				cr.holds = append([]string{cr.holder}, cr.holds...)
				cr.holder, cr.path = n.String(), n.path()
			}
			if w.Count >= hugeBacklog && t.w.size() == 1 {
				cr.atLeast = Medium
			}
			return
		}
	})
}
