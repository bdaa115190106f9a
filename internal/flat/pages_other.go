//go:build !linux

package flat

// PreferHugePages does nothing here.
func PreferHugePages([]byte) {}
