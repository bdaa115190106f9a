package jvm

import "testing"

// AskedBytes returns the room that the next dump would need.
func (j *Dumper) AskedBytes(t *testing.T) int64 {
	t.Helper()
	heap, err := j.askHeap(t.Context())
	if err != nil || heap.usedBytes == 0 {
		t.Fatalf("the heap's size is unknown: %v", err)
	}
	memory, _ := j.process.Memory()
	return j.style.mostBytes(heap, memory)
}
