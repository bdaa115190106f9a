// Healthy: 2,000 subscribers, each with a goroutine, come and go all the time under
// a high GOGC. The registry is large and RSS climbs for a while, but nothing stays.
package main

import (
	"runtime/debug"

	"github.com/cskr/pubsub/v2"

	"fieldcases/harness"
)

const topics = 100

type hub struct {
	broker      *pubsub.PubSub[int, int]
	subscribers [2000]chan int
}

func listen(events chan int, inbox []byte) {
	for event := range events {
		inbox[event%len(inbox)]++
	}
}

func (h *hub) resubscribe(n int) {
	slot := &h.subscribers[n%len(h.subscribers)]
	if *slot != nil {
		h.broker.Unsub(*slot)
	}
	*slot = h.broker.Sub(n % topics)
	go listen(*slot, harness.Fill(make([]byte, 8<<10)))
	if n%7 == 0 {
		h.broker.TryPub(n, n%topics)
	}
}

func main() {
	harness.Init()
	debug.SetGCPercent(400)
	h := &hub{broker: pubsub.New[int, int](4)}
	for n := range h.subscribers {
		h.resubscribe(n)
	}
	harness.Run(400, h.resubscribe)
}
