package pipeline

import (
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// The two limits between the source and the sink.
const (
	bufferLimitBytes = 256 << 10
	channelCapacity  = 16
)

// A Sink takes records from the source's buffer to an object store.
type Sink struct {
	buffer  *ByteBuffer
	channel *Channel
	upload  func(context.Context, Record)
	written atomic.Int64
}

func newSink(buffer *ByteBuffer, unlimitedChannel bool, upload func(context.Context, Record)) *Sink {
	// The bound is the fix. An unlimited channel empties the buffer at once, so
	// the buffer's limit never pushes back on the source.
	capacity := channelCapacity
	if unlimitedChannel {
		capacity = unlimited
	}
	return &Sink{buffer: buffer, channel: newChannel(capacity), upload: upload}
}

// run writes records until the buffer is closed and all of them are written.
func (s *Sink) run(ctx context.Context) error {
	go s.forward()
	for {
		record, ok := s.channel.Receive()
		if !ok {
			return nil
		}
		s.upload(ctx, record)
		s.written.Add(1)
	}
}

func (s *Sink) forward() {
	defer s.channel.Close()
	for {
		record, ok := s.buffer.Take()
		if !ok {
			return
		}
		s.channel.Send(record)
	}
}

// An objectStore stands in for a remote service that takes only so much a second.
type objectStore struct {
	bandwidth *rate.Limiter
}

func (o objectStore) upload(ctx context.Context, record Record) {
	// The wait fails only at shutdown, when the backlog is let through at once.
	_ = o.bandwidth.WaitN(ctx, len(record.Value))
}
