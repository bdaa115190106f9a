package pipeline

import (
	"math"
	"sync"
)

// unlimited is the capacity of a channel whose sender never waits.
const unlimited = math.MaxInt

// A Channel hands records to the sink. Unlike Go's own, it can be unlimited.
type Channel struct {
	capacity int

	mu      sync.Mutex
	changed sync.Cond
	queue   []Record
	closed  bool
}

func newChannel(capacity int) *Channel {
	c := &Channel{capacity: capacity}
	c.changed.L = &c.mu
	return c
}

// Send waits for room and adds a record.
func (c *Channel) Send(record Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) >= c.capacity {
		c.changed.Wait()
	}
	c.queue = append(c.queue, record)
	c.changed.Broadcast()
}

// Receive waits for the oldest record. It returns false once the channel is
// closed and empty.
func (c *Channel) Receive() (Record, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) == 0 {
		if c.closed {
			return Record{}, false
		}
		c.changed.Wait()
	}
	c.changed.Broadcast()
	oldest := c.queue[0]
	c.queue[0] = Record{} // so that it can be freed
	c.queue = c.queue[1:]
	return oldest, true
}

// Close says that no more records will be sent.
func (c *Channel) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.changed.Broadcast()
}

func (c *Channel) depth() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue)
}
