package pipeline

import "sync"

// A ByteBuffer is a queue of records that is limited in bytes.
type ByteBuffer struct {
	limitBytes int

	mu      sync.Mutex
	changed sync.Cond
	records []Record
	bytes   int
	closed  bool
}

func newByteBuffer(limitBytes int) *ByteBuffer {
	b := &ByteBuffer{limitBytes: limitBytes}
	b.changed.L = &b.mu
	return b
}

// Put waits for room and adds a record. One that is larger than the whole limit
// would never find room, so it goes through alone.
func (b *ByteBuffer) Put(record Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.records) > 0 && b.bytes+len(record.Value) > b.limitBytes {
		b.changed.Wait()
	}
	b.records = append(b.records, record)
	b.bytes += len(record.Value)
	b.changed.Broadcast()
}

// Take waits for the oldest record. It returns false once the buffer is closed
// and empty.
func (b *ByteBuffer) Take() (Record, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.records) == 0 {
		if b.closed {
			return Record{}, false
		}
		b.changed.Wait()
	}
	record := shift(&b.records)
	b.bytes -= len(record.Value)
	b.changed.Broadcast()
	return record, true
}

// Close says that no more records will be put.
func (b *ByteBuffer) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.changed.Broadcast()
}

func (b *ByteBuffer) size() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes
}

// shift removes the first record, and clears its slot so that it can be freed.
func shift(records *[]Record) Record {
	first := (*records)[0]
	(*records)[0] = Record{}
	*records = (*records)[1:]
	return first
}
