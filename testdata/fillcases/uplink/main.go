// A gateway queues sensor readings for a link that carries a quarter of them. Its
// queue is a linked list from gods, which has no limit. The twin's is a circular
// buffer of 80,000 slots, which overwrites the oldest reading once it is full.
package main

import (
	"io"
	"sync"
	"time"

	"github.com/emirpasic/gods/queues"
	"github.com/emirpasic/gods/queues/circularbuffer"
	"github.com/emirpasic/gods/queues/linkedlistqueue"

	"fieldcases/harness"
)

const readingsPerFrame = 25

type reading struct {
	sensor  int
	at      time.Time
	samples []byte
}

type gateway struct {
	mu       sync.Mutex
	outbound queues.Queue
}

func measure(sensor int) *reading {
	return &reading{sensor: sensor, at: time.Now(), samples: harness.Fill(make([]byte, 1024))}
}

func (g *gateway) handleReading(n int) {
	r := measure(n % 64)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.outbound.Enqueue(r)
}

func (g *gateway) nextFrame() (frame []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for range readingsPerFrame {
		r, ok := g.outbound.Dequeue()
		if !ok {
			break
		}
		frame = append(frame, r.(*reading).samples...)
	}
	return frame
}

func (g *gateway) transmit(link io.Writer) {
	for range time.Tick(250 * time.Millisecond) {
		harness.Must(link.Write(g.nextFrame()))
	}
}

func main() {
	harness.Init()
	g := &gateway{outbound: linkedlistqueue.New()}
	if harness.Fixed {
		g.outbound = circularbuffer.New(80_000)
	}
	go g.transmit(io.Discard)
	harness.Run(400, g.handleReading)
}
