package heapgraph

import (
	"iter"
	"math/bits"
	"slices"
)

// A pairTable numbers pairs of integers in order of insertion and keeps a value
// for each. It is consulted for every object, where a Go map is too slow.
type pairTable[V any] struct {
	slots  []pairSlot // open addressing, at most half full
	shift  int
	keys   []pair
	values []V
}

type pair struct{ a, b uint32 }

type pairSlot struct {
	key  pair
	next uint32 // the index plus one; zero in an empty slot
}

func (t *pairTable[V]) slot(key pair) *pairSlot {
	const fibonacci = 0x9e3779b97f4a7c15
	i := (uint64(key.a)<<32 | uint64(key.b)) * fibonacci >> t.shift
	for {
		s := &t.slots[i]
		if s.next == 0 || s.key == key {
			return s
		}
		i = (i + 1) & uint64(len(t.slots)-1)
	}
}

// index returns the pair's number, adding it with a zero value if it is new.
func (t *pairTable[V]) index(a, b uint32) (i uint32, added bool) {
	if 2*len(t.keys) >= len(t.slots) {
		t.grow()
	}
	s := t.slot(pair{a, b})
	if s.next != 0 {
		return s.next - 1, false
	}
	var zero V
	t.keys = append(t.keys, pair{a, b})
	t.values = append(t.values, zero)
	*s = pairSlot{pair{a, b}, uint32(len(t.keys))}
	return s.next - 1, true
}

// at returns the pair's value, which may move when another pair is added.
func (t *pairTable[V]) at(a, b uint32) *V {
	i, _ := t.index(a, b)
	return &t.values[i]
}

// find returns the pair's value, or nil.
func (t *pairTable[V]) find(a, b uint32) *V {
	if len(t.slots) == 0 {
		return nil
	}
	if s := t.slot(pair{a, b}); s.next != 0 {
		return &t.values[s.next-1]
	}
	return nil
}

func (t *pairTable[V]) grow() {
	t.slots = make([]pairSlot, max(256, 2*len(t.slots)))
	room := len(t.slots)/2 - len(t.keys)
	t.keys, t.values = slices.Grow(t.keys, room), slices.Grow(t.values, room)
	t.shift = 64 - bits.TrailingZeros(uint(len(t.slots)))
	for i, key := range t.keys {
		*t.slot(key) = pairSlot{key, uint32(i + 1)}
	}
}

// A bitset has one bit for each object.
type bitset []uint64

func newBitset(n int) bitset { return make(bitset, (n+63)/64) }

// members yields the objects in rising order. It sees changes ahead of it.
func (b bitset) members() iter.Seq[ObjectID] {
	return func(yield func(ObjectID) bool) {
		for i := range b {
			for at := 0; at < 64 && b[i]>>at != 0; at++ {
				if at += bits.TrailingZeros64(b[i] >> at); !yield(ObjectID(64*i + at)) {
					return
				}
			}
		}
	}
}

func (b bitset) has(o ObjectID) bool { return b[o/64]&(1<<(o%64)) != 0 }
func (b bitset) add(o ObjectID)      { b[o/64] |= 1 << (o % 64) }
func (b bitset) remove(o ObjectID)   { b[o/64] &^= 1 << (o % 64) }

// A numbering gives the members of a bitset the numbers from zero, in order.
type numbering struct {
	bitset
	// before counts the members in the words before each.
	before []uint32
	count  int
}

func newNumbering(members bitset) numbering {
	n := numbering{bitset: members, before: make([]uint32, len(members))}
	for i, word := range members {
		n.before[i] = uint32(n.count)
		n.count += bits.OnesCount64(word)
	}
	return n
}

func (n *numbering) of(member ObjectID) uint32 {
	return n.before[member/64] + uint32(bits.OnesCount64(n.bitset[member/64]&(1<<(member%64)-1)))
}
