package objects

import (
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// An Object is some memory and its pointer bits.
type Object struct {
	// Data has all of its pointers, but may end before its Size.
	Data []byte
	Size uint64
	Mask []byte
	// The bits start at MaskAt, or if period is set they repeat.
	MaskAt, period uint64
	// Node is nil in the heap.
	Node *Node
}

// Bits returns the pointer bits of up to 64 words.
func (o *Object) Bits(firstWord uint64) uint64 {
	at := o.MaskAt + firstWord
	if o.period != 0 {
		at %= o.period
	}
	return mem.BitsAt(o.Mask, at) & mem.LowBits(uint64(len(o.Data))/mem.WordSize-firstWord)
}

// HasPointers reports whether any word is a pointer, nil or not.
func (o *Object) HasPointers() bool {
	for first := uint64(0); first < uint64(len(o.Data))/mem.WordSize; first += 64 {
		if o.Bits(first) != 0 {
			return true
		}
	}
	return false
}

// AnyPointer reports whether f is true of one of the object's pointers.
func (o *Object) AnyPointer(f func(pointer uint64) bool) bool {
	for first := uint64(0); first < uint64(len(o.Data))/mem.WordSize; first += 64 {
		for set := o.Bits(first); set != 0; set &= set - 1 {
			if pointer := mem.Word(o.Data, first+uint64(bits.TrailingZeros64(set))); pointer != 0 && f(pointer) {
				return true
			}
		}
	}
	return false
}

// From these sizes on, an untyped variable is more likely an array than a struct.
const (
	MaxAnonymousWords = 64
	// MaxNamedWords is for one on which a method has been called.
	MaxNamedWords = 1024
)

// LooksLikeArray reports whether an untyped variable is very long, or long and
// with pointer bits that repeat.
func (o *Object) LooksLikeArray() bool {
	const minWords, maxPeriod = 16, 4
	words, set := uint64(len(o.Data))/mem.WordSize, o.Bits(0)
	for period := uint64(1); words >= minWords && period <= maxPeriod; period++ {
		if words > MaxAnonymousWords || set != 0 && (set>>period^set)&mem.LowBits(words-period) == 0 {
			return true
		}
	}
	return false
}
