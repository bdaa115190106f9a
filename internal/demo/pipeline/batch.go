package pipeline

import (
	"encoding/binary"
	"fmt"
)

const (
	// A batch starts with its count of entries. An entry is a key, a length and
	// the value.
	batchHeaderBytes = 8
	entryHeaderBytes = 8
	// A batch up to this size keeps its pages for the next one.
	batchReuseBytes = 4 << 20
)

// A WriteBatch collects writes in native memory, as RocksDB's does. It only
// appends: overwriting a key adds an entry.
type WriteBatch struct {
	// data is outside the Go heap. Its length is the bytes written; pages past
	// that are address space only.
	data []byte
	// latest gives the offset of each key's last entry.
	latest map[uint32]int
}

func newWriteBatch(capacityBytes int) (*WriteBatch, error) {
	memory, err := mapMemory(capacityBytes)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes for a write batch: %w", capacityBytes, err)
	}
	return &WriteBatch{data: memory[:batchHeaderBytes], latest: make(map[uint32]int)}, nil
}

// Put appends a write.
func (b *WriteBatch) Put(key uint32, value []byte) error {
	// Past its capacity, append would move the batch to the heap.
	if len(b.data)+entryHeaderBytes+len(value) > cap(b.data) {
		return errMemoryCap
	}
	b.latest[key] = len(b.data)
	b.data = binary.LittleEndian.AppendUint32(b.data, key)
	b.data = binary.LittleEndian.AppendUint32(b.data, uint32(len(value)))
	b.data = append(b.data, value...)
	binary.LittleEndian.PutUint64(b.data, binary.LittleEndian.Uint64(b.data)+1)
	return nil
}

// Get returns a key's last value, which is valid until Clear or Close.
func (b *WriteBatch) Get(key uint32) ([]byte, bool) {
	offset, ok := b.latest[key]
	if !ok {
		return nil, false
	}
	length := binary.LittleEndian.Uint32(b.data[offset+4:])
	return b.data[offset+entryHeaderBytes:][:length], true
}

// Size returns the bytes of the entries. The header does not count: no commit
// removes it, so a limit below its size would never clear.
func (b *WriteBatch) Size() int64 {
	return int64(len(b.data) - batchHeaderBytes)
}

// Clear empties the batch, and gives a large one's pages back.
func (b *WriteBatch) Clear() error {
	if len(b.data) <= batchReuseBytes {
		b.data = b.data[:batchHeaderBytes]
		clear(b.data)
		clear(b.latest)
		return nil
	}
	fresh, err := newWriteBatch(cap(b.data))
	if err != nil {
		return err
	}
	err = b.Close()
	*b = *fresh
	return err
}

// Close frees the batch's memory.
func (b *WriteBatch) Close() error {
	memory := b.data[:cap(b.data)]
	b.data, b.latest = nil, nil
	return unmapMemory(memory)
}
