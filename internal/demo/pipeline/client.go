package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"
)

// pollInterval is how often the change log's readers look for more.
const pollInterval = 20 * time.Millisecond

// A Listener is told of each change. It must copy what it keeps.
type Listener interface {
	OnEvent(Event)
}

// A Client follows the change log. One client serves all splits.
type Client struct {
	database *database
	// delivered is the offset below which every listener has been told.
	delivered watermark

	mu        sync.Mutex
	listeners []Listener
}

// Register adds a listener, which gets every change from now on.
func (c *Client) Register(listener Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

// Unregister removes a listener, if it is registered.
func (c *Client) Unregister(listener Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = slices.DeleteFunc(c.listeners, func(l Listener) bool { return l == listener })
}

func (c *Client) listenerCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.listeners)
}

func (c *Client) run(ctx context.Context) error {
	return every(ctx, pollInterval, func() error {
		for offset, end := c.delivered.offset.Load(), c.database.logEnd(); offset < end; offset++ {
			c.dispatch(c.database.readChange(offset))
		}
		return nil
	})
}

func (c *Client) dispatch(event Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, listener := range c.listeners {
		listener.OnEvent(event)
	}
	c.delivered.advance(event.Offset + 1)
}
