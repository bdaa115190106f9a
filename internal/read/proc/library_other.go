//go:build !linux

package proc

// Libraries returns [ErrUnsupported].
func (*Process) Libraries() ([]Library, error) { return nil, ErrUnsupported }
