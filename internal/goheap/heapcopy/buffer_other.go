//go:build !linux

package heapcopy

func mapMemory(size uint64) []byte { return make([]byte, size) }

func unmapMemory([]byte) {}

func DiscardMemory([]byte) {}
