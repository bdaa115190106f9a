// Readings without pointers wait by value in an unbounded channel's ring, so the
// backlog is one object that grows in steps. The twin drops them past 64.
package main

import (
	"context"
	"hash/crc32"
	"time"

	"github.com/smallnest/chanx"

	"fieldcases/harness"
)

type sounding struct {
	serial int
	echo   [4 << 10]byte
}

type buoy struct {
	line *chanx.UnboundedChan[sounding]
}

func (b *buoy) ping(n int) {
	if harness.Fixed && b.line.Len() >= 64 {
		return
	}
	s := sounding{serial: n}
	harness.Fill(s.echo[:])
	b.line.In <- s
}

func (b *buoy) chart() {
	for s := range b.line.Out {
		crc32.ChecksumIEEE(s.echo[:])
		time.Sleep(10 * time.Millisecond)
	}
}

func main() {
	harness.Init()
	b := &buoy{line: chanx.NewUnboundedChan[sounding](context.Background(), 16)}
	go b.chart()
	harness.Run(800, b.ping)
}
