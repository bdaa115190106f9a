package pipeline

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

const (
	rowBytes    = 16 << 10
	changeBytes = 320
	// hotKeys is how many keys all changes fall on.
	hotKeys = 8
	// One change in malformedOneIn cannot be processed.
	malformedOneIn = 100
)

// An Event is one entry of the change log.
type Event struct {
	Offset    int64
	Key       uint32
	Malformed bool
	Payload   []byte
}

func (e Event) clone() Event {
	e.Payload = bytes.Clone(e.Payload)
	return e
}

// A database stands in for a remote server. Its rows and changes are functions
// of the seed, so it stores nothing, and its log grows with the clock.
type database struct {
	seed             uint64
	started          time.Time
	changesPerSecond float64
}

// logEnd returns the offset that the next change will get.
func (d *database) logEnd() int64 {
	return int64(time.Since(d.started).Seconds() * d.changesPerSecond)
}

func (d *database) readChange(offset int64) Event {
	random := rand.NewPCG(d.seed, uint64(offset))
	event := Event{
		Offset:    offset,
		Key:       uint32(random.Uint64() % hotKeys),
		Malformed: random.Uint64()%malformedOneIn == 0,
		Payload:   make([]byte, changeBytes),
	}
	fill(event.Payload, random)
	return event
}

func (d *database) readRow(id int64) Record {
	value := make([]byte, rowBytes)
	fill(value, rand.NewPCG(^d.seed, uint64(id)))
	return Record{ID: id, Value: value}
}

func fill(data []byte, random *rand.PCG) {
	for ; len(data) >= 8; data = data[8:] {
		binary.LittleEndian.PutUint64(data, random.Uint64())
	}
}
