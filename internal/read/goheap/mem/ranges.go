package mem

import (
	"sort"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// A RangeSet is sorted, and its ranges do not overlap.
type RangeSet []addrspace.Range

// Extend adds a range that starts no earlier than the others.
func (s RangeSet) Extend(r addrspace.Range) RangeSet {
	if n := len(s) - 1; n >= 0 && r.Start <= s[n].End {
		s[n].End = max(s[n].End, r.End)
		return s
	}
	return append(s, r)
}

// Find returns the index of the range that holds addr, or -1.
func (s RangeSet) Find(addr uint64) int {
	i := sort.Search(len(s), func(i int) bool { return s[i].End > addr })
	if i == len(s) || addr < s[i].Start {
		return -1
	}
	return i
}

// Holds reports whether size bytes at addr lie in one range.
func (s RangeSet) Holds(addr, size uint64) bool {
	i := s.Find(addr)
	return i >= 0 && size <= s[i].End-addr
}
