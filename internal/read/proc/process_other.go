//go:build !linux

package proc

import (
	"io"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Process cannot be opened on this platform.
type Process struct{ linuxProcess }

// linuxProcess has the methods that a Process has on Linux, so that their callers compile.
type linuxProcess interface {
	Info() Info
	Alive() bool
	Err() error
	Close() error
	AsItsUser(func())
	Descendants() []int
	ThreadIDs() ([]int, error)

	Activity() (cpu time.Duration, stopped bool)
	CPUQuotaCores() float64
	Descriptors() (snapshot.Descriptors, error)
	Memory() (Memory, error)
	OpenRSS() (*RSSMeter, error)
	AnonBytesOutside([]addrspace.Range) (int64, error)
	Resident([]uint64) ([]bool, error)

	Executable() (io.ReaderAt, error)
	Libraries() ([]Library, error)
	Mappings() ([]addrspace.Mapping, error)
	Read([]addrspace.Chunk) (int64, error)
	Freeze(time.Duration) (*Pause, error)
}

// An RSSMeter needs a Process.
type RSSMeter struct{ linuxMeter }

type linuxMeter interface {
	Read() (rssBytes, anonBytes int64)
	Close()
}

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

// MeasureChild finds none.
func MeasureChild(int) (snapshot.Child, bool) { return snapshot.Child{}, false }

// OwnCPUTime returns zero: only graphs are paced by it.
func OwnCPUTime() time.Duration { return 0 }
