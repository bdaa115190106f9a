// Package pipeline is a small stream processor with three leaks that can be
// switched on, each taken from a real incident, and a spike. It runs two jobs over
// one database, and can export a table of it:
//
//	copy:       Source -> ByteBuffer -> Channel -> sink
//	aggregate:  change log -> StreamThread -> Store
//
// It is an ordinary application, and knows nothing of how it is examined.
package pipeline

import (
	"log/slog"
	"math"
)

// Faults switch fixes off. The zero value is a healthy pipeline.
type Faults struct {
	// KeepListeners leaves each finished split registered with the client, as in
	// apache/seatunnel#5008.
	KeepListeners bool
	// UnlimitedChannel takes the bound off the channel in front of the sink.
	UnlimitedChannel bool
	// IgnoreUncommittedLimit keeps processing while commits are being skipped, as
	// in KAFKA-21230.
	IgnoreUncommittedLimit bool
	// ExportInMemory reads the whole table before an export sends any of it.
	ExportInMemory bool
}

// Config describes one run. Start from [DefaultConfig].
type Config struct {
	Faults Faults
	// SlowSink makes the sink take a fifth of what the source offers.
	SlowSink bool
	// LongRebalance starts the run in a rebalance that lasts for an hour.
	LongRebalance bool
	// Exports has a large table exported soon after the start, and then every minute.
	Exports bool

	// Seed decides every row and change.
	Seed uint64
	// Speed scales all rates. At 1, each fault costs about 4 MiB a second.
	Speed float64
	// RecordLimit is how many rows the copy job reads. Zero is valid: it reads none.
	RecordLimit int64
	// MaxUncommittedBytes is the size of write batch that calls for a commit.
	MaxUncommittedBytes int64
	// MemoryCapBytes ends the run when the process holds this much, on and off
	// the heap.
	MemoryCapBytes int64
	Logger         *slog.Logger
}

// DefaultConfig returns a healthy pipeline that runs until it is stopped.
func DefaultConfig() Config {
	return Config{
		Seed:                1,
		Speed:               1,
		RecordLimit:         math.MaxInt64,
		MaxUncommittedBytes: 512 << 10,
		MemoryCapBytes:      512 << 20,
		Logger:              slog.New(slog.DiscardHandler),
	}
}

// The load at speed 1.
const (
	changesPerSecond       = 64
	sourceBytesPerSecond   = 5 << 20
	sinkBytesPerSecond     = 4 * sourceBytesPerSecond
	slowSinkBytesPerSecond = sourceBytesPerSecond / 5
)
