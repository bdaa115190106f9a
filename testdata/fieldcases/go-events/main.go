// A linked queue feeds a sink that keeps up for five seconds and then turns slow,
// so the growth starts late. The twin drops letters while 64 are on their way.
package main

import (
	"hash/crc32"
	"sync/atomic"
	"time"

	"github.com/docker/go-events"

	"fieldcases/harness"
)

type letter struct {
	sheets []byte
}

func stamp() *letter {
	return &letter{sheets: harness.Fill(make([]byte, 12<<10))}
}

type rider struct {
	stormAt time.Time
	load    atomic.Int64
}

func (r *rider) Write(e events.Event) error {
	crc32.ChecksumIEEE(e.(*letter).sheets)
	if time.Now().After(r.stormAt) {
		time.Sleep(25 * time.Millisecond)
	}
	r.load.Add(-1)
	return nil
}

func (r *rider) Close() error { return nil }

func main() {
	harness.Init()
	r := &rider{stormAt: time.Now().Add(5 * time.Second)}
	road := events.NewQueue(r)
	harness.Run(400, func(int) {
		if harness.Fixed && r.load.Load() >= 64 {
			return
		}
		r.load.Add(1)
		harness.Check(road.Write(stamp()))
	})
}
