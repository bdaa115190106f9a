package bigarray

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/leakhunt/leakhunt/internal/base/halt"
)

// ErrNoMemory is wrapped by the error for an array that the system refused.
var ErrNoMemory = errors.New("there is no memory for the heap graph")

// A Pool holds large arrays outside Go's heap, where the system allows. There
// they take memory only as far as they are written, do not put off the next
// collection, and go back to the system at once.
//
// The zero Pool is ready for use, and safe for concurrent use. A nil one uses Go's heap.
type Pool struct {
	mu     sync.Mutex
	blocks [][]byte
}

// Arrays under minPooledBytes come from Go's heap. For larger ones, a system call costs less than
// clearing the array would.
const minPooledBytes = 256 << 10

// Alloc is make, for a type without pointers. If the system has no memory, it
// ends the computation through [halt.With].
func Alloc[T any, N int | uint64](p *Pool, length, capacity N) []T {
	var one T
	size := int(unsafe.Sizeof(one)) * int(capacity)
	if p == nil || size < minPooledBytes {
		return make([]T, length, capacity)
	}
	block, err := mapMemory(size)
	if err != nil {
		halt.With(fmt.Errorf("%w (%w); raise `ulimit -v`, or read a core file elsewhere", ErrNoMemory, err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blocks = append(p.blocks, block)
	return unsafe.Slice((*T)(unsafe.Pointer(&block[0])), capacity)[:length]
}

// Release frees all the pool's arrays. Nothing may use them afterwards.
func (p *Pool) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, block := range p.blocks {
		unmapMemory(block)
	}
	p.blocks = nil
}

// Discard gives back the memory behind a part of an array without pointers. The
// part can still be read and written, but what it held may be lost.
func Discard[T any](part []T) { discardMemory(bytesOf(part)) }

func bytesOf[T any](s []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), int(unsafe.Sizeof(one))*len(s))
}

// Append is append for a list without pointers. The list never takes much more
// memory than its length, not even while it moves.
func Append[T any](p *Pool, list []T, value T) []T {
	if len(list) == cap(list) {
		list = moved(p, list)
	}
	return append(list, value)
}

func moved[T any](p *Pool, list []T) []T {
	const step = 1 << 16
	larger := Alloc[T](p, 0, max(64, 2*len(list)))
	for part := range slices.Chunk(list, step) {
		larger = append(larger, part...)
		if len(list) >= step {
			Discard(part)
		}
	}
	return larger
}

// Push is append for a list with pointers that may get long. It doubles the capacity, where append
// adds a quarter and so copies about five times the list's size in all.
func Push[T any](list []T, value T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, value)
}
