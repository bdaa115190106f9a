// Package addrspace has the types that describe a process's address space, for all that
// read one: from a live process, a core file or an executable.
package addrspace

// A Range holds the addresses from Start up to, but without, End.
type Range struct{ Start, End uint64 }

// Contains reports whether addr is in the range.
func (r Range) Contains(addr uint64) bool { return r.Start <= addr && addr < r.End }

// Size returns the range's length in bytes.
func (r Range) Size() uint64 { return r.End - r.Start }

// A Mapping is one range of the address space.
type Mapping struct {
	Start, End uint64
	// Offset is the position in the mapped file.
	Offset   uint64
	Writable bool
	// Anonymous is set when no file is behind the range, as for shared memory,
	// and Program when the executable is.
	Anonymous, Program bool
}

// Range returns the mapping's addresses.
func (m Mapping) Range() Range { return Range{Start: m.Start, End: m.End} }

// A Chunk asks for len(Data) bytes at Addr.
type Chunk struct {
	Addr uint64
	Data []byte
}
