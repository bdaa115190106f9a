package measure

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// Real servers have up to 4,100 maps and slices of 16 members or more. Reading that many words
	// takes about 3 ms.
	mostCounters = 4096
	// Most maps have the eight slots that they start with, or fewer members.
	leastMembers = 8
	// A buffer ranks among collections as if its members had this size.
	bytesPerMember = 1 << 10
)

// addCounter notes where the latest collection keeps its length, if it is long and has such a word.
func (m *measurer) addCounter(g *views.Gauge, c *heapgraph.Collection, addr uint64) {
	if m.weightOf(c) < max(leastMembers, m.leastCounted) {
		return
	}
	switch g.Kind {
	case views.GaugeMap:
	case views.GaugeSlice, views.GaugeBuffer, views.GaugeGuess:
		addr += mem.WordSize
	case views.GaugeList:
		addr += g.LengthOffset
	case views.GaugeChannel:
		addr += m.Copy.Layout.Channel.Length.Offset
	default:
		return
	}
	// The length of a slice says nothing of a ring in it, or of a buffer that has been read.
	if m.Copy.Load(addr) != uint64(c.Length) {
		return
	}
	m.counters = append(m.counters, heapgraph.Counter{Collection: len(m.collections) - 1, Address: addr, Length: c.Length})
	if len(m.counters) == 2*mostCounters {
		m.keepLongestCounters()
	}
}

func (m *measurer) weightOf(c *heapgraph.Collection) int64 {
	if m.Views.FormList[c.Form].Kind == snapshot.ShapeBytes {
		return c.Length / bytesPerMember
	}
	return c.Length
}

func (m *measurer) keepLongestCounters() {
	if len(m.counters) <= mostCounters {
		return
	}
	weight := func(c heapgraph.Counter) int64 { return m.weightOf(&m.collections[c.Collection]) }
	slices.SortStableFunc(m.counters, func(a, b heapgraph.Counter) int { return cmp.Compare(weight(b), weight(a)) })
	m.counters = m.counters[:mostCounters]
	m.leastCounted = weight(m.counters[mostCounters-1]) + 1
}
