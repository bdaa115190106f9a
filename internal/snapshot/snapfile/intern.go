package snapfile

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"unique"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A stackTable keeps one copy of each frame and stack, so that a long series
// costs little more than its numbers. It is safe for concurrent use.
type stackTable struct {
	frameLock sync.Mutex
	frames    map[snapshot.Frame]hashedFrame

	// shards keep two readers from waiting for each other at every sample.
	shards [1 << shardBits]stackShard
}

const shardBits = 6

type stackShard struct {
	sync.Mutex
	stacks map[stackID]snapshot.Stack
}

// A hashedFrame's hash is random, so no input can be built to collide.
type hashedFrame struct {
	frame *snapshot.Frame
	hash  uint64
}

// A stackID is equal for equal stacks of one table, and only for them.
type stackID uint64

func newStackTable() *stackTable {
	return &stackTable{frames: map[snapshot.Frame]hashedFrame{}}
}

func (t *stackTable) frame(f snapshot.Frame) hashedFrame {
	t.frameLock.Lock()
	defer t.frameLock.Unlock()
	known, ok := t.frames[f]
	if !ok {
		// unique copies the names, which would otherwise pin the whole input.
		kept := &snapshot.Frame{Function: unique.Make(f.Function).Value(), File: unique.Make(f.File).Value(), Line: f.Line}
		known = hashedFrame{kept, rand.Uint64()}
		t.frames[*kept] = known
	}
	return known
}

func (t *stackTable) stack(frames []hashedFrame) (snapshot.Stack, stackID) {
	if len(frames) == 0 {
		return nil, 0
	}
	var hash uint64
	for _, f := range frames {
		hash = (bits.RotateLeft64(hash, 23) ^ f.hash) * 0x9e3779b97f4a7c15
	}
	// An id's low bits name its shard, and stay as they are while probing.
	id := stackID(bits.RotateLeft64(hash, shardBits) | 1<<63)
	shard := &t.shards[id%(1<<shardBits)]
	shard.Lock()
	defer shard.Unlock()
	if shard.stacks == nil {
		shard.stacks = map[stackID]snapshot.Stack{}
	}
	for ; ; id += 1 << shardBits {
		stack, ok := shard.stacks[id]
		if !ok {
			stack = make(snapshot.Stack, len(frames))
			for i, f := range frames {
				stack[i] = f.frame
			}
			shard.stacks[id] = stack
			return stack, id
		}
		if slices.EqualFunc(stack, frames, func(a *snapshot.Frame, b hashedFrame) bool { return a == b.frame }) {
			return stack, id
		}
	}
}
