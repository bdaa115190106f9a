//go:build !linux

package proc

// An RSSMeter cannot be opened on this platform.
type RSSMeter struct{}

// OpenRSS returns [ErrUnsupported].
func (*Process) OpenRSS() (*RSSMeter, error) { return nil, ErrUnsupported }

// Read returns zeros.
func (*RSSMeter) Read() (rssBytes, anonBytes int64) { return 0, 0 }

// Close does nothing.
func (*RSSMeter) Close() {}
