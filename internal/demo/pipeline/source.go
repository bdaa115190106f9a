package pipeline

import (
	"context"
	"sync"

	"golang.org/x/time/rate"
)

// The schema is many lookup tables of one row, each a split of its own, and
// then one table without end.
const (
	lookupTables = 136
	rowsPerSplit = 40
)

// A Record is a row, or a change that was made while rows were being read.
type Record struct {
	// ID is a row's number or a change's offset.
	ID     int64
	Change bool
	Value  []byte
}

// A Source copies the database split by split, without locking it: after a
// split's rows it sends the changes that were made while it read them.
type Source struct {
	database      *database
	client        *Client
	out           *ByteBuffer
	bandwidth     *rate.Limiter
	recordLimit   int64
	keepListeners bool

	current *split
}

// A split is a range of rows, and the changes logged since its read began.
type split struct {
	firstRow, endRow int64

	mu    sync.Mutex
	queue []Event
}

// OnEvent queues a change for the split's catch-up.
func (s *split) OnEvent(event Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, event.clone())
}

func (s *split) drain() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.queue
	s.queue = nil
	return events
}

func (s *Source) run(ctx context.Context) error {
	defer s.out.Close()
	defer s.retireSplit()
	for row := int64(0); row < s.recordLimit; row = s.current.endRow {
		rows := int64(rowsPerSplit)
		if row < lookupTables {
			rows = 1
		}
		s.startSplit(row, min(row+rows, s.recordLimit))
		if err := s.scan(ctx, s.current); err != nil {
			return err
		}
		if err := s.catchUp(ctx, s.current); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) startSplit(firstRow, endRow int64) {
	s.retireSplit()
	s.current = &split{firstRow: firstRow, endRow: endRow}
	s.client.Register(s.current)
}

// retireSplit is the fix for retained listeners. A split that stays registered
// goes on filling a queue that nobody will drain again.
func (s *Source) retireSplit() {
	if s.current != nil && !s.keepListeners {
		s.client.Unregister(s.current)
	}
}

func (s *Source) scan(ctx context.Context, split *split) error {
	for id := split.firstRow; id < split.endRow; id++ {
		if err := s.bandwidth.WaitN(ctx, rowBytes); err != nil {
			return err
		}
		s.out.Put(s.database.readRow(id))
	}
	return nil
}

// catchUp sends the changes up to the high watermark: the log's end at the time
// when the split's last row had been read.
func (s *Source) catchUp(ctx context.Context, split *split) error {
	if err := s.client.delivered.await(ctx, s.database.logEnd()); err != nil {
		return err
	}
	for _, event := range split.drain() {
		s.out.Put(Record{ID: event.Offset, Change: true, Value: event.Payload})
	}
	return nil
}
