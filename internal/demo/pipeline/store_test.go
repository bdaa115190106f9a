package pipeline

import (
	"bytes"
	"errors"
	"runtime"
	"testing"
)

func newStore(t *testing.T, capacityBytes int) *Store {
	t.Helper()
	store, err := openStore(capacityBytes)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func liveHeapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestOverwritingAHotKeyGrowsTheBatchButNotTheHeap(t *testing.T) {
	before := liveHeapBytes()
	store := newStore(t, 64<<20)
	value := make([]byte, 64<<10)
	for i := range 256 {
		value[0] = byte(i)
		must(t, store.Put(7, value))
	}
	if got, want := store.UncommittedBytes(), int64(256*(entryHeaderBytes+len(value))); got != want {
		t.Errorf("%d bytes are uncommitted, want %d", got, want)
	}
	if growth := liveHeapBytes() - before; growth > 1<<20 {
		t.Errorf("16 MiB of writes grew the heap by %d bytes", growth)
	}
	if !bytes.Equal(store.Get(7), value) {
		t.Error("the last write is not what is read before the commit")
	}
	must(t, store.Commit())
	if !bytes.Equal(store.Get(7), value) || store.UncommittedBytes() != 0 {
		t.Errorf("the commit lost the last write, or left %d bytes", store.UncommittedBytes())
	}
}

func TestAFullBatchRefusesAWriteAndKeepsTheOthers(t *testing.T) {
	store := newStore(t, 4096)
	must(t, store.Put(1, []byte("kept")))
	if err := store.Put(1, make([]byte, 4096)); !errors.Is(err, errMemoryCap) || string(store.Get(1)) != "kept" {
		t.Errorf("got %v and %q", err, store.Get(1))
	}
}
