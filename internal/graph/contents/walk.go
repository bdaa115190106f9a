package contents

import (
	"cmp"
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
)

// mostDepth reaches the socket of a TLS connection within a session, with room to spare.
const mostDepth = 12

// Bounds say how far a member is read.
type Bounds struct {
	// Values is the most that are read, and Elements the most of each inner list.
	Values, Elements int
	// Depth, unless zero, is that of the deepest parts that are read.
	Depth int
	// Owns reports whether an object is a part of the member, and no neighbour or shared thing.
	Owns func(heapgraph.ObjectID) bool
}

// A Walker reads members part by part. It keeps its memory from one to the next.
type Walker struct {
	parts []Part
	seen  map[heapgraph.ObjectID]bool
}

// A Part is a value within a member. Its names can be asked for only during the walk.
type Part struct {
	Value
	// Depth counts the steps from the member.
	Depth  int
	walker *Walker
	parent int
}

// Walk shows visit a member and its parts, nearest first.
func (w *Walker) Walk(member Value, b Bounds, visit func(Part)) {
	if w.seen == nil {
		w.seen = map[heapgraph.ObjectID]bool{}
	}
	clear(w.seen)
	w.parts = append(w.parts[:0], Part{Value: member.Named(""), walker: w})
	for i := 0; i < len(w.parts); i++ {
		at := w.parts[i]
		visit(at)
		isEnd := at.Parts == nil || at.Kind == Peer || at.Global && i > 0 || at.Kind == List && b.Elements == 0
		if isEnd || at.Depth == cmp.Or(b.Depth, mostDepth) || len(w.parts) > b.Values {
			continue
		}
		if o := at.Object; o != NoObject {
			isMember := i == 0 || at.Depth == 1 && member.Kind == Entry
			if w.seen[o] || !isMember && !b.Owns(o) {
				continue
			}
			w.seen[o] = true
		}
		count := 0
		for part := range at.Parts {
			w.parts = append(w.parts, Part{part, at.Depth + 1, w, i})
			if count++; len(w.parts) > b.Values || at.Kind == List && count == b.Elements {
				break
			}
		}
	}
}

// Path is the whole way to the part.
func (p Part) Path() string {
	if p.Depth == 0 {
		return ""
	}
	return joinNames(p.walker.parts[p.parent].Path(), p.Name)
}

// Field is its Path with the indexes left out, so that it is the same in all members.
func (p Part) Field() string {
	if p.Depth == 0 {
		return ""
	}
	above := p.walker.parts[p.parent]
	if above.Kind == List {
		return above.Field() + "[]"
	}
	return joinNames(above.Field(), p.Name)
}

// UnixSeconds reads a [Value.Number] that counts seconds or their thousandths, millionths or
// billionths since 1970. It reports false for one that is over a year from now, as other numbers are.
func UnixSeconds(number int64, now time.Time) (int64, bool) {
	const yearSeconds = 366 * 24 * 3600
	for seconds := number; seconds > max(0, now.Unix()-yearSeconds); seconds /= 1000 {
		if seconds < now.Unix()+yearSeconds {
			return seconds, true
		}
	}
	return 0, false
}
