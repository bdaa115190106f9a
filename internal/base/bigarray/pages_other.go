//go:build !linux

package bigarray

func preferHugePages([]byte) {}

func mapMemory(size int) ([]byte, error) { return make([]byte, size), nil }

func unmapMemory([]byte) {}

func discardMemory([]byte) {}
