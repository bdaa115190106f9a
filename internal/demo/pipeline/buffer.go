package pipeline

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A ByteBuffer is a queue of records that is limited in bytes.
type ByteBuffer struct {
	limitBytes int
	room       *semaphore.Weighted
	records    chan Record
	bytes      atomic.Int64
}

func newByteBuffer(limitBytes int) *ByteBuffer {
	mostRecords := limitBytes/changeBytes + 1 // no record is smaller than a change
	return &ByteBuffer{limitBytes: limitBytes, room: semaphore.NewWeighted(int64(limitBytes)), records: make(chan Record, mostRecords)}
}

// roomFor lets a record that is larger than the whole limit go through alone. It would never find more room.
func (b *ByteBuffer) roomFor(record Record) int64 { return int64(min(len(record.Value), b.limitBytes)) }

// Put waits for room and adds a record.
func (b *ByteBuffer) Put(record Record) {
	_ = b.room.Acquire(context.Background(), b.roomFor(record)) // fails only if its context ends
	b.bytes.Add(int64(len(record.Value)))
	b.records <- record
}

// Take waits for the oldest record. It returns false once the buffer is closed and empty.
func (b *ByteBuffer) Take() (Record, bool) {
	record, ok := <-b.records
	b.bytes.Add(-int64(len(record.Value)))
	b.room.Release(b.roomFor(record))
	return record, ok
}

// Close says that no more records will be put.
func (b *ByteBuffer) Close() { close(b.records) }
