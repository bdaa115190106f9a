//go:build !linux

package proc

// ThreadIDs returns [ErrUnsupported].
func (*Process) ThreadIDs() ([]int, error) { return nil, ErrUnsupported }

// Resident returns [ErrUnsupported].
func (*Process) Resident([]uint64) ([]bool, error) { return nil, ErrUnsupported }
