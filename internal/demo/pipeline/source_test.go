package pipeline

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakhunt/leakhunt/leaktest"
)

// runSplits runs n empty splits while nothing is written.
func runSplits(t *testing.T, n int64, keepListeners bool) *Source {
	db := &database{}
	source := &Source{database: db, client: &Client{database: db}, keepListeners: keepListeners}
	for row := range n {
		source.startSplit(row, row)
		must(t, source.catchUp(t.Context(), source.current))
	}
	return source
}

func write(client *Client, changes int64) {
	for range changes {
		client.dispatch(client.database.readChange(client.delivered.offset.Load()))
	}
}

func TestKeptListenersGrowByListenersTimesEventsAndOnlyUnderWrites(t *testing.T) {
	client := runSplits(t, 5, true).client
	if queued := queuedChanges(client); queued != 0 {
		t.Errorf("%d changes are queued before any write", queued)
	}
	write(client, 7)
	if queued := queuedChanges(client); queued != 5*7 {
		t.Errorf("%d changes are queued, want 5 listeners times 7 events", queued)
	}
}

func TestTheFixLeavesOneStaleListenerUntilTheNextSplit(t *testing.T) {
	source := runSplits(t, 5, false)
	write(source.client, 7)
	if listeners, queued := source.client.listenerCount(), queuedChanges(source.client); listeners != 1 || queued != 7 {
		t.Errorf("%d listeners hold %d changes, want 1 and 7", listeners, queued)
	}
	source.startSplit(5, 6)
	if listeners, queued := source.client.listenerCount(), queuedChanges(source.client); listeners != 1 || queued != 0 {
		t.Errorf("in the next split %d listeners hold %d changes, want 1 and 0", listeners, queued)
	}
}

func TestASplitLeavesNothingBehind(t *testing.T) {
	source := runSplits(t, 1, false)
	leaktest.Check(t, func() {
		source.startSplit(0, 0)
		must(t, source.catchUp(t.Context(), source.current))
	})
}

func TestAFinishedSourceLeavesNoListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := DefaultConfig()
		config.RecordLimit = 3
		p := build(t, config)
		start(t, p.run)
		advance(time.Second)
		if listeners, written := p.client.listenerCount(), p.sink.written.Load(); listeners != 0 || written < 3 {
			t.Errorf("%d listeners are left after %d records", listeners, written)
		}
	})
}

func TestCatchUpWaitsForTheHighWatermarkAndSendsEveryChangeOfItsSplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &database{started: time.Now(), changesPerSecond: 5}
		source := &Source{database: db, client: &Client{database: db}, out: newByteBuffer(bufferLimitBytes)}
		write(source.client, 2)
		source.startSplit(0, 0)
		advance(time.Second)
		done := make(chan error, 1)
		go func() { done <- source.catchUp(t.Context(), source.current) }()

		write(source.client, 2)
		synctest.Wait()
		if len(done) != 0 {
			t.Fatal("catch-up ended one change short of the high watermark")
		}
		write(source.client, 1)
		must(t, <-done)
		var offsets []int64
		source.out.Close()
		for r := range source.out.records {
			offsets = append(offsets, r.ID)
		}
		if want := []int64{2, 3, 4}; !slices.Equal(offsets, want) {
			t.Errorf("sent changes %v, want %v", offsets, want)
		}
		if left := len(source.client.delivered.listeners); left != 0 {
			t.Errorf("%d watermark listeners are left after firing", left)
		}
	})
}

func TestAWatermarkReachedJustBeforeRegisteringStillFires(t *testing.T) {
	var w watermark
	w.advance(5)
	select {
	case <-w.register(5).reached:
	default:
		t.Error("the listener waits for an advance that has already come")
	}
	if len(w.listeners) != 0 {
		t.Error("the listener stayed registered")
	}
}

func TestACancelledWaitRemovesItsWatermarkListener(t *testing.T) {
	var w watermark
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := w.await(ctx, 1); !errors.Is(err, context.Canceled) || len(w.listeners) != 0 {
		t.Errorf("got %v and %d listeners, want a cancellation and none", err, len(w.listeners))
	}
}
