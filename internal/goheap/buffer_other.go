//go:build !linux

package goheap

func mapMemory(size uint64) []byte { return make([]byte, size) }

func unmapMemory([]byte) {}

func discardMemory([]byte) {}
