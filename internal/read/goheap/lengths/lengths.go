// Package lengths reads the lengths of collections between two heap graphs, with no pause and no
// walk. Go's heap does not move, so a collection's length stays at one address while it lives.
package lengths

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const wordBytes = 8

// mostPolls bounds the memory of a long wait for the next graph, to 4 MiB.
const mostPolls = 128

// A Poller follows the counters of the latest graph. The zero Poller has none.
type Poller struct {
	counters []heapgraph.Counter
	since    time.Time
	polls    []poll
}

// A poll has a word for each counter.
type poll struct {
	time  time.Time
	words []byte
}

func (p poll) length(counter int) int64 {
	return int64(binary.LittleEndian.Uint64(p.words[counter*wordBytes:]))
}

// Poll reads every counter once. If that fails the process is gone, which the next graph will say.
func (p *Poller) Poll(now time.Time, read func([]addrspace.Chunk) (int64, error)) {
	words, chunks := make([]byte, wordBytes*len(p.counters)), make([]addrspace.Chunk, len(p.counters))
	for i, c := range p.counters {
		chunks[i] = addrspace.Chunk{Addr: c.Address, Data: words[i*wordBytes:][:wordBytes]}
	}
	if _, err := read(chunks); err != nil || len(chunks) == 0 {
		return
	}
	if p.polls = append(p.polls, poll{now, words}); len(p.polls) > mostPolls {
		for i := range mostPolls / 2 {
			p.polls[i] = p.polls[2*i+1]
		}
		p.polls = p.polls[:mostPolls/2]
	}
}

// A sum is the counters of one field that two graphs have in common.
type sum struct {
	before      *snapshot.FieldUsage
	first, last int64
	polled      []int64
}

// Settle gives a new graph the lengths that were read since the one before, and goes on with the new
// one's counters. Memory is reused, so a reading counts only if this graph has the same field's
// collection at that address.
func (p *Poller) Settle(g *snapshot.Graph, taken time.Time, counters []heapgraph.Counter) {
	counters = slices.DeleteFunc(slices.Clone(counters), func(c heapgraph.Counter) bool { return c.Field == nil })
	defer func() { *p = Poller{counters: counters, since: taken} }()
	if len(p.polls) == 0 {
		return
	}
	for _, poll := range p.polls {
		g.PollTimes = append(g.PollTimes, poll.time.Round(0))
	}
	earlier := make(map[uint64]int, len(p.counters))
	for i, c := range p.counters {
		earlier[c.Address] = i
	}
	sums := map[*snapshot.FieldUsage]*sum{}
	for _, c := range counters {
		i, known := earlier[c.Address]
		if !known || p.counters[i].Field.FieldKey != c.Field.FieldKey || !p.isPlausible(i, c.Length) {
			continue
		}
		if sums[c.Field] == nil {
			sums[c.Field] = &sum{before: p.counters[i].Field, polled: make([]int64, len(p.polls))}
		}
		s := sums[c.Field]
		s.first, s.last = s.first+p.counters[i].Length, s.last+c.Length
		for j, poll := range p.polls {
			s.polled[j] += poll.length(i)
		}
	}
	for field, s := range sums {
		field.Polled = p.members(s, field.Shape.Length, taken)
	}
}

// isPlausible guards against an address that held something else in between: a pointer, a time or a
// hash is far larger than any length that the collection is likely to have had.
func (p *Poller) isPlausible(counter int, last int64) bool {
	const mostFactor = 1 << 10
	most := mostFactor * max(p.counters[counter].Length, last)
	return !slices.ContainsFunc(p.polls, func(poll poll) bool { return poll.length(counter) < 0 || poll.length(counter) > most })
}

// members adds the field's other collections, which are taken to have changed evenly. That would make
// up a smooth curve, so it returns nil unless they changed far less than the polled ones.
func (p *Poller) members(s *sum, total int64, taken time.Time) []int64 {
	restBefore, restNow := s.before.Shape.Length-s.first, total-s.last
	swing := max(s.first, s.last, slices.Max(s.polled)) - min(s.first, s.last, slices.Min(s.polled))
	const leastFactor = 3
	if swing == 0 || leastFactor*max(restNow-restBefore, restBefore-restNow) > swing || min(restBefore, restNow) < 0 {
		return nil
	}
	for i, poll := range p.polls {
		share := float64(poll.time.Sub(p.since)) / float64(taken.Sub(p.since))
		s.polled[i] += restBefore + int64(math.Round(share*float64(restNow-restBefore)))
	}
	return s.polled
}
