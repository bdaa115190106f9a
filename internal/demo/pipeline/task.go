package pipeline

import (
	"encoding/binary"
	"time"
)

const (
	// A key's window is its count of changes, then a ring of the latest ones.
	windowHeaderBytes = 8
	windowChanges     = 200
	windowBytes       = windowHeaderBytes + windowChanges*changeBytes

	// The punctuator records the task's position under positionKey.
	positionKey       = hotKeys
	punctuateInterval = 500 * time.Millisecond
)

// A task keeps a window of recent changes for each key. Every change rewrites
// its key's whole window.
type task struct {
	store *Store
	// position is the offset of the next change to process.
	position     int64
	punctuateDue time.Time
	window       []byte
}

// initialize gives every key an empty window.
func (t *task) initialize() error {
	t.window = make([]byte, windowBytes)
	for key := range uint32(hotKeys) {
		if err := t.store.Put(key, t.window); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) process(event Event) error {
	copy(t.window, t.store.Get(event.Key))
	count := binary.LittleEndian.Uint64(t.window)
	copy(t.window[windowHeaderBytes+count%windowChanges*changeBytes:], event.Payload)
	binary.LittleEndian.PutUint64(t.window, count+1)
	return t.store.Put(event.Key, t.window)
}

func (t *task) maybePunctuate() error {
	now := time.Now()
	if now.Before(t.punctuateDue) {
		return nil
	}
	t.punctuateDue = now.Add(punctuateInterval)
	return t.store.Put(positionKey, binary.LittleEndian.AppendUint64(nil, uint64(t.position)))
}

// commitNeeded asks the store, not whether a record was processed. Writes made
// by initialize can pass the limit too, and a paused task processes nothing.
func (t *task) commitNeeded() bool {
	return t.store.UncommittedBytes() > 0
}
