// Each viewer adds a sink with its own queue and goroutine to a broadcaster and
// never takes it out, so both the broadcaster and the goroutine hold its pane.
// The twin removes and closes the sink.
package main

import (
	"github.com/docker/go-events"

	"fieldcases/harness"
)

type pane struct {
	pixels []byte
	frames int
}

func newPane() *pane {
	return &pane{pixels: harness.Fill(make([]byte, 32<<10))}
}

func (p *pane) Write(events.Event) error {
	p.frames++
	return nil
}

func (p *pane) Close() error { return nil }

type gallery struct {
	wall *events.Broadcaster
}

func (g *gallery) admit(n int) {
	sink := events.NewQueue(newPane())
	harness.Check(g.wall.Add(sink))
	if n%100 == 0 {
		harness.Check(g.wall.Write(n))
	}
	if harness.Fixed {
		harness.Check(g.wall.Remove(sink))
		harness.Check(sink.Close())
	}
}

func main() {
	harness.Init()
	g := &gallery{wall: events.NewBroadcaster()}
	harness.Run(100, g.admit)
}
