package capture

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// mostChildren keeps a snapshot of a server that forks for each request small.
const mostChildren = 256

// children measures the largest of the processes that are not read. None is paused.
func (t *target) children() []snapshot.Child {
	unread := t.process.Descendants
	if t.options.unread != nil {
		unread = t.options.unread
	}
	var children []snapshot.Child
	for _, pid := range unread() {
		if child, ok := proc.MeasureChild(pid); ok {
			children = append(children, child)
		}
	}
	slices.SortStableFunc(children, func(a, b snapshot.Child) int { return cmp.Compare(b.AnonRSSBytes, a.AnonRSSBytes) })
	return children[:min(len(children), mostChildren)]
}
