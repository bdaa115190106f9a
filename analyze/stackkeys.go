package analyze

import (
	"hash/maphash"
	"unsafe"

	"github.com/leakhunt/leakhunt/profile"
)

// A stackKey identifies a stack across snapshots.
type stackKey uint64

var stackSeed = maphash.MakeSeed()

func hashOf(f *profile.Frame) uint64 { return maphash.String(stackSeed, f.Function) + uint64(f.Line) }

func (k stackKey) with(frameHash uint64) stackKey {
	const prime = 1099511628211 // FNV's
	return (k ^ k>>32 ^ stackKey(frameHash)) * prime
}

func keyOf(stack profile.Stack) stackKey {
	var key stackKey
	for _, f := range stack {
		key = key.with(hashOf(f))
	}
	return key
}

// stackKeys remembers the keys of each profile's sites.
type stackKeys struct {
	byHeap map[*profile.Heap][]stackKey
	// recent has frames' hashes by address: stacks share their frames, and hashing
	// each one's name would take a quarter of a large diff's time.
	recent []hashedFrame
}

type hashedFrame struct {
	frame *profile.Frame
	hash  uint64
}

func newStackKeys() *stackKeys { return &stackKeys{byHeap: map[*profile.Heap][]stackKey{}} }

func (k *stackKeys) of(h *profile.Heap) []stackKey {
	keys, ok := k.byHeap[h]
	if ok {
		return keys
	}
	const recentFrames = 1 << 17 // more than the call sites of a large program
	if k.recent == nil {
		k.recent = make([]hashedFrame, recentFrames)
	}
	keys = make([]stackKey, len(h.Sites))
	for i := range h.Sites {
		for _, f := range h.Sites[i].Stack {
			known := &k.recent[uintptr(unsafe.Pointer(f))/unsafe.Sizeof(*f)%recentFrames]
			if known.frame != f {
				*known = hashedFrame{f, hashOf(f)}
			}
			keys[i] = keys[i].with(known.hash)
		}
	}
	k.byHeap[h] = keys
	return keys
}
