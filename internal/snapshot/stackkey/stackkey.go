// Package stackkey identifies a call stack across the snapshots of one run.
package stackkey

import (
	"hash/maphash"
	"unsafe"

	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Key is equal for stacks with the same functions and lines. It is never saved.
type Key uint64

var seed = maphash.MakeSeed()

func hashOf(f *snapshot.Frame) uint64 { return maphash.String(seed, f.Function) + uint64(f.Line) }

func (k Key) with(frameHash uint64) Key {
	const prime = 1099511628211 // FNV's
	return (k ^ k>>32 ^ Key(frameHash)) * prime
}

// Of returns one stack's key.
func Of(stack snapshot.Stack) Key {
	var key Key
	for _, f := range stack {
		key = key.with(hashOf(f))
	}
	return key
}

// A Cache remembers the keys of each profile's sites. The zero value is ready.
type Cache struct {
	byHeap map[*snapshot.Heap][]Key
	latest *snapshot.Heap
}

// Sites returns the key of each site of the profile.
func (c *Cache) Sites(h *snapshot.Heap) []Key {
	keys, ok := c.byHeap[h]
	if ok {
		return keys
	}
	if c.byHeap == nil {
		c.byHeap = map[*snapshot.Heap][]Key{}
	}
	keys = make([]Key, len(h.Sites))
	fresh := len(keys)
	if c.latest != nil {
		known := c.byHeap[c.latest]
		shared := sharedEnd(c.latest.Sites, h.Sites)
		fresh -= shared
		copy(keys[fresh:], known[len(known)-shared:])
	}
	half := fresh / 2
	parallel.Do(func() { fill(keys[:half], h.Sites[:half]) }, func() { fill(keys[half:fresh], h.Sites[half:fresh]) })
	c.byHeap[h], c.latest = keys, h
	return keys
}

// sharedEnd counts the last sites that have the very same stacks. Go lists the newest
// stack first, so the profiles of one run end alike.
func sharedEnd(a, b []snapshot.Site) (n int) {
	for ; n < min(len(a), len(b)); n++ {
		x, y := a[len(a)-1-n].Stack, b[len(b)-1-n].Stack
		if len(x) != len(y) || unsafe.SliceData(x) != unsafe.SliceData(y) {
			break
		}
	}
	return n
}

// fill remembers frames' hashes by address: stacks share their frames, and hashing each
// one's name would take a quarter of a large diff's time.
func fill(keys []Key, sites []snapshot.Site) {
	type hashedFrame struct {
		frame *snapshot.Frame
		hash  uint64
	}
	const mostFrames = 1 << 17 // more than the call sites of a large program
	recent := make([]hashedFrame, min(4*len(sites)+16, mostFrames))
	for i := range sites {
		for _, f := range sites[i].Stack {
			known := &recent[uint32(uintptr(unsafe.Pointer(f))/unsafe.Sizeof(*f))%uint32(len(recent))]
			if known.frame != f {
				*known = hashedFrame{f, hashOf(f)}
			}
			keys[i] = keys[i].with(known.hash)
		}
	}
}
