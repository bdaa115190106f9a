package pipeline

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// aheadOfStalledSink returns how many of the rows a producer can put while the
// sink is stalled, and checks that all of them are written afterwards.
func aheadOfStalledSink(t *testing.T, rows int64, unlimitedChannel bool) (ahead int64) {
	synctest.Test(t, func(t *testing.T) {
		stall := make(chan struct{})
		sink := newSink(newByteBuffer(bufferLimitBytes), unlimitedChannel, func(context.Context, Record) { <-stall })
		var put atomic.Int64
		go func() {
			defer sink.buffer.Close()
			for range rows {
				sink.buffer.Put(Record{Value: make([]byte, rowBytes)})
				put.Add(1)
			}
		}()
		stop := start(t, sink.run)
		synctest.Wait()
		ahead = put.Load()
		close(stall)
		stop()
		if written := sink.written.Load(); written != rows {
			t.Errorf("wrote %d of %d rows", written, rows)
		}
	})
	return ahead
}

func TestAStalledSinkHoldsTheProducerToTheTwoLimits(t *testing.T) {
	// The forwarder and the stalled writer each have one row in hand.
	const want = bufferLimitBytes/rowBytes + channelCapacity + 2
	if ahead := aheadOfStalledSink(t, 500, false); ahead != want {
		t.Errorf("the producer got %d rows ahead, want %d", ahead, want)
	}
}

func TestAnUnlimitedChannelDefeatsTheByteLimit(t *testing.T) {
	if ahead := aheadOfStalledSink(t, 500, true); ahead != 500 {
		t.Errorf("the producer got %d rows ahead, want all 500", ahead)
	}
}

func TestARecordLargerThanTheBufferGoesThroughAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		buffer := newByteBuffer(10)
		sizes := []int{1, 100, 2}
		go func() {
			for _, size := range sizes {
				buffer.Put(Record{Value: make([]byte, size)})
			}
		}()
		for _, size := range sizes {
			synctest.Wait()
			held := int(buffer.bytes.Load())
			if record, _ := buffer.Take(); held != size || len(record.Value) != size {
				t.Errorf("held %d bytes and gave %d, want %d alone", held, len(record.Value), size)
			}
		}
	})
}
