//go:build !linux

package proc

import (
	"io"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Process cannot be opened on this platform.
type Process struct{}

// Open returns [ErrUnsupported].
func Open(int) (*Process, error) { return nil, ErrUnsupported }

// FindListener returns [ErrUnsupported].
func FindListener(string) (*Process, error) { return nil, ErrUnsupported }

// GoProcesses returns none.
func GoProcesses() []Info { return nil }

// List returns [ErrUnsupported].
func List(string) ([]Listing, error) { return nil, ErrUnsupported }

// Running returns none.
func Running(string) []Info { return nil }

// AvailableBytes returns [ErrUnsupported].
func AvailableBytes() (int64, error) { return 0, ErrUnsupported }

// OwnRSSBytes is not known.
func OwnRSSBytes() int64 { return 0 }

// AddressSpaceBytes knows no limit.
func AddressSpaceBytes() (room int64, limited bool) { return 0, false }

// PermitTracing does nothing.
func PermitTracing() error { return nil }

// Members returns [ErrUnsupported].
func (*Program) Members() ([]Member, error) { return nil, ErrUnsupported }

// Info returns nothing.
func (*Process) Info() Info { return Info{} }

// Descendants finds none.
func (*Process) Descendants() []int { return nil }

// MeasureChild finds none.
func MeasureChild(int) (snapshot.Child, bool) { return snapshot.Child{}, false }

// Activity knows nothing.
func (*Process) Activity() (cpu time.Duration, stopped bool) { return 0, false }

// Alive returns false.
func (*Process) Alive() bool { return false }

// Err returns [ErrUnsupported].
func (*Process) Err() error { return ErrUnsupported }

// Close does nothing.
func (*Process) Close() error { return nil }

// Descriptors returns [ErrUnsupported].
func (*Process) Descriptors() (snapshot.Descriptors, error) {
	return snapshot.Descriptors{}, ErrUnsupported
}

// Memory returns [ErrUnsupported].
func (*Process) Memory() (Memory, error) { return Memory{}, ErrUnsupported }

// AnonBytesOutside returns [ErrUnsupported].
func (*Process) AnonBytesOutside([]addrspace.Range) (int64, error) { return 0, ErrUnsupported }

// Executable returns [ErrUnsupported].
func (*Process) Executable() (io.ReaderAt, error) { return nil, ErrUnsupported }

// Mappings returns [ErrUnsupported].
func (*Process) Mappings() ([]addrspace.Mapping, error) { return nil, ErrUnsupported }

// Read returns [ErrUnsupported].
func (*Process) Read([]addrspace.Chunk) (int64, error) { return 0, ErrUnsupported }

// Freeze returns [ErrUnsupported].
func (*Process) Freeze(time.Duration) (*Pause, error) { return nil, ErrUnsupported }

// AsItsUser only runs f.
func (*Process) AsItsUser(f func()) { f() }

// OwnCPUTime returns zero: only graphs are paced by it.
func OwnCPUTime() time.Duration { return 0 }

// CPUQuotaCores returns zero.
func (p *Process) CPUQuotaCores() float64 { return 0 }

// Libraries returns [ErrUnsupported].
func (*Process) Libraries() ([]Library, error) { return nil, ErrUnsupported }

// ThreadIDs returns [ErrUnsupported].
func (*Process) ThreadIDs() ([]int, error) { return nil, ErrUnsupported }

// Resident returns [ErrUnsupported].
func (*Process) Resident([]uint64) ([]bool, error) { return nil, ErrUnsupported }
