package pipeline

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Tests that involve time run in a synctest bubble, whose clock moves only when
// every goroutine is blocked: their results do not depend on the machine.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T, config Config) *Pipeline {
	t.Helper()
	p, err := newPipeline(config)
	must(t, err)
	return p
}

// start calls run until stop is called or the test ends.
func start(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("run: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// advance moves the bubble's clock, and lets all work that is due finish.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// A logLines receives each line that its logger writes.
type logLines chan string

func newLog(level slog.Level) (logLines, *slog.Logger) {
	lines := make(logLines, 1024)
	return lines, slog.New(slog.NewTextHandler(lines, &slog.HandlerOptions{Level: level}))
}

func (l logLines) Write(line []byte) (int, error) {
	l <- strings.TrimSpace(string(line))
	return len(line), nil
}

// after returns what follows the marker in each waiting line that has it.
func (l logLines) after(marker string) []string {
	var found []string
	for len(l) > 0 {
		if _, rest, ok := strings.Cut(<-l, marker); ok {
			found = append(found, rest)
		}
	}
	return found
}

func queuedChanges(client *Client) int {
	client.mu.Lock()
	defer client.mu.Unlock()
	total := 0
	for _, listener := range client.listeners {
		s := listener.(*split)
		s.mu.Lock()
		total += len(s.queue)
		s.mu.Unlock()
	}
	return total
}

// heldBytes returns what the listeners, the channel and the batch hold.
func heldBytes(p *Pipeline) [3]int64 {
	var backlog int
	p.sink.channel.mu.Lock()
	for _, record := range p.sink.channel.queue {
		backlog += len(record.Value)
	}
	p.sink.channel.mu.Unlock()
	return [3]int64{int64(queuedChanges(p.client) * changeBytes), int64(backlog), p.store.UncommittedBytes()}
}

func TestEachFaultGrowsItsOwnMemoryEverySecondAndNoOther(t *testing.T) {
	tests := map[string]Faults{
		"none":        {},
		"listeners":   {KeepListeners: true},
		"channel":     {UnlimitedChannel: true},
		"uncommitted": {IgnoreUncommittedLimit: true},
		"all":         {KeepListeners: true, UnlimitedChannel: true, IgnoreUncommittedLimit: true},
	}
	for name, faults := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := DefaultConfig()
				config.Faults, config.SlowSink, config.LongRebalance = faults, true, true
				p := build(t, config)
				start(t, p.run)
				advance(time.Second)
				faulty := [3]bool{faults.KeepListeners, faults.UnlimitedChannel, faults.IgnoreUncommittedLimit}
				for range 10 {
					before := heldBytes(p)
					advance(time.Second)
					for i, held := range heldBytes(p) {
						if growth := held - before[i]; faulty[i] && (growth < 2<<20 || growth > 6<<20) {
							t.Fatalf("holder %d grew by %d bytes in a second, want 2 to 6 MiB", i, growth)
						}
						if !faulty[i] && held > 1<<20 {
							t.Fatalf("holder %d has no fault but holds %d bytes", i, held)
						}
					}
				}
			})
		})
	}
}

// record makes the sink keep what it writes.
func record(p *Pipeline) *[]Record {
	var records []Record
	upload := p.sink.upload
	p.sink.upload = func(ctx context.Context, r Record) {
		upload(ctx, r)
		records = append(records, r)
	}
	return &records
}

func TestNoRowIsLostOrDoubledAndNoChangeIsDoubled(t *testing.T) {
	for _, faults := range []Faults{{}, {KeepListeners: true, UnlimitedChannel: true}} {
		synctest.Test(t, func(t *testing.T) {
			config := DefaultConfig()
			config.Faults, config.SlowSink, config.RecordLimit = faults, true, 333
			p := build(t, config)
			records := record(p)
			stop := start(t, p.run)
			advance(7 * time.Second)
			stop()

			rows, lastChange := int64(0), int64(-1)
			for _, r := range *records {
				switch {
				case r.Change && r.ID > lastChange && bytes.Equal(r.Value, p.source.database.readChange(r.ID).Payload):
					lastChange = r.ID
				case !r.Change && r.ID == rows && bytes.Equal(r.Value, p.source.database.readRow(r.ID).Value):
					rows++
				default:
					t.Fatalf("%+v: record %d (change: %t) after %d rows and change %d", faults, r.ID, r.Change, rows, lastChange)
				}
			}
			if rows != config.RecordLimit || lastChange < 0 {
				t.Errorf("%+v: wrote %d rows, and changes up to %d", faults, rows, lastChange)
			}
		})
	}
}

func TestEveryChangeIsCountedOnceOrFiledAcrossPausesAndShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := DefaultConfig()
		config.RecordLimit, config.MaxUncommittedBytes = 0, windowBytes
		p := build(t, config)
		stop := start(t, p.run)
		advance(10 * time.Second)
		stop()

		var want, got [hotKeys]uint64
		var malformed int64
		for offset := range p.thread.task.position {
			if event := p.thread.database.readChange(offset); event.Malformed {
				malformed++
			} else {
				want[event.Key]++
			}
		}
		for key := range uint32(hotKeys) {
			got[key] = binary.LittleEndian.Uint64(p.store.committed[key])
		}
		if got != want || p.thread.task.position < 9*changesPerSecond {
			t.Errorf("at offset %d the committed counts are %v, want %v", p.thread.task.position, got, want)
		}
		if filed := p.deadLetters.filed.Load(); filed != malformed || filed == 0 {
			t.Errorf("filed %d of %d dead letters", filed, malformed)
		}
	})
}

func TestTheSeedDecidesTheInput(t *testing.T) {
	read := func(seed uint64) []byte {
		db := &database{seed: seed}
		return slices.Concat(db.readRow(3).Value, db.readChange(3).Payload)
	}
	if first, again := read(1), read(1); !bytes.Equal(first, again) || bytes.Equal(first, read(2)) {
		t.Error("want the same input from one seed, and other input from another")
	}
}

func TestANegativeRecordLimitIsRefusedBeforeAnyStateIsMade(t *testing.T) {
	config := DefaultConfig()
	// No machine can map this batch, so any other order would give another error.
	config.RecordLimit, config.MemoryCapBytes = -1, 1<<62
	if _, err := Listen(config); err == nil || !strings.Contains(err.Error(), "record limit is -1") {
		t.Errorf("got %v, want the record limit refused", err)
	}
}

func TestAZeroRecordLimitCopiesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := DefaultConfig()
		config.RecordLimit = 0
		p := build(t, config)
		start(t, p.run)
		advance(time.Second)
		if written := p.sink.written.Load(); written != 0 {
			t.Errorf("wrote %d records", written)
		}
	})
}

func TestAFailedPartStopsTheRunAndIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := build(t, DefaultConfig())
		must(t, p.store.Close())
		small, err := newWriteBatch(windowBytes)
		must(t, err)
		p.store.batch = small
		err = p.run(t.Context())
		if !errors.Is(err, errMemoryCap) || !strings.HasPrefix(err.Error(), "stream thread: ") {
			t.Errorf("got %v, want the stream thread's full batch", err)
		}
	})
}
