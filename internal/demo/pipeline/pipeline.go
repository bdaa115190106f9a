package pipeline

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"
)

// errMemoryCap ends a run that has reached [Config.MemoryCapBytes].
var errMemoryCap = errors.New("the memory cap was reached")

// At 15 MiB a second, this lets memory pass the cap by under 2 MiB.
const memoryCheckInterval = 100 * time.Millisecond

// A Pipeline is both jobs, wired together. It runs once.
type Pipeline struct {
	config      Config
	client      *Client
	source      *Source
	sink        *Sink
	store       *Store
	thread      *StreamThread
	deadLetters *deadLetterWorker
	// exporter is nil without [Config.Exports].
	exporter *exporter
}

func newPipeline(config Config) (*Pipeline, error) {
	if config.RecordLimit < 0 {
		return nil, fmt.Errorf("the record limit is %d; it must be zero or more", config.RecordLimit)
	}
	store, err := openStore(int(config.MemoryCapBytes))
	if err != nil {
		return nil, err
	}
	sinkRate, firstRebalance := float64(sinkBytesPerSecond), briefRebalance
	if config.SlowSink {
		sinkRate = slowSinkBytesPerSecond
	}
	if config.LongRebalance {
		firstRebalance = longRebalance
	}
	db := &database{seed: config.Seed, started: time.Now(), changesPerSecond: changesPerSecond * config.Speed}
	buffer := newByteBuffer(bufferLimitBytes)
	objects := objectStore{bandwidth: newBandwidth(sinkRate * config.Speed)}

	p := &Pipeline{config: config, client: &Client{database: db}, store: store, deadLetters: newDeadLetterWorker()}
	p.source = &Source{
		database:      db,
		client:        p.client,
		out:           buffer,
		bandwidth:     newBandwidth(sourceBytesPerSecond * config.Speed),
		recordLimit:   config.RecordLimit,
		keepListeners: config.Faults.KeepListeners,
	}
	p.sink = newSink(buffer, config.Faults.UnlimitedChannel, objects.upload)
	p.thread = &StreamThread{
		database:            db,
		group:               joinGroup(firstRebalance),
		task:                &task{store: store},
		deadLetters:         p.deadLetters,
		logger:              config.Logger,
		maxUncommittedBytes: config.MaxUncommittedBytes,
		ignoreLimit:         config.Faults.IgnoreUncommittedLimit,
	}
	if config.Exports {
		p.exporter = &exporter{
			database: db,
			reading:  newBandwidth(exportBytesPerSecond),
			upload:   objectStore{bandwidth: newBandwidth(exportBytesPerSecond)}.upload,
			inMemory: config.Faults.ExportInMemory,
		}
	}
	return p, nil
}

// run works until ctx ends, a part fails or memory reaches its cap.
func (p *Pipeline) run(ctx context.Context) error {
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	// They stop in this order, each before the parts that it depends on.
	var parts []*part
	if p.exporter != nil {
		parts = append(parts, startPart("exporter", p.exporter.run, fail))
	}
	parts = append(parts,
		startPart("source", p.source.run, fail),
		startPart("stream thread", p.thread.run, fail),
		startPart("sink", p.sink.run, fail),
		startPart("dead letters", p.deadLetters.run, fail),
		startPart("client", p.client.run, fail),
	)
	err := every(ctx, memoryCheckInterval, p.checkMemory)
	err = errors.Join(err, stopParts(parts, p.config.Logger))
	err = errors.Join(err, p.store.Close())
	p.config.Logger.Debug("stopped", "part", "store")
	return err
}

func (p *Pipeline) checkMemory() error {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	runtimeBytes := int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
	if runtimeBytes+p.store.UncommittedBytes() >= p.config.MemoryCapBytes {
		return errMemoryCap
	}
	return nil
}
