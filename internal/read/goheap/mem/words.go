// Package mem has the small types and helpers that every step of the reader uses: words,
// pointer bits, ranges of addresses and budgets of steps.
package mem

import (
	"encoding/binary"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// WordSize is the size of a pointer.
const WordSize = gobin.WordSize

// MaxAddress is the end of a process's address space on amd64, and a bound on any length.
const MaxAddress = 1 << 47

// Word returns the i-th word of data, or zero.
func Word(data []byte, i uint64) uint64 { return gobin.Word(data, i*WordSize) }

// LowBits returns a mask of the n lowest bits, or of all 64.
func LowBits(n uint64) uint64 { return 1<<n - 1 }

// BitsAt returns 64 bits of a mask from bit at on, with zeros past its end.
func BitsAt(mask []byte, at uint64) uint64 {
	i, shift := at/8, at%8
	if i+8 < uint64(len(mask)) {
		return binary.LittleEndian.Uint64(mask[i:])>>shift | uint64(mask[i+8])<<(64-shift)
	}
	if i >= uint64(len(mask)) {
		return 0
	}
	return gobin.Uint(mask, i, uint64(len(mask))-i) >> shift
}

// Hash turns an address into an id that can be saved and compared. It is never zero.
func Hash(addr uint64) uint32 { return uint32(addr*0x9e3779b97f4a7c15>>32) | 1 }
