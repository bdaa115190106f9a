// Healthy: a queue without a limit takes a burst in the second to fourth seconds,
// builds a backlog of about 20 MB and has worked it off a few seconds later.
package main

import (
	"hash/crc32"
	"time"

	"github.com/eapache/channels"

	"fieldcases/harness"
)

const perSecond = 50

func consume(backlog *channels.InfiniteChannel) {
	for message := range backlog.Out() {
		crc32.ChecksumIEEE(message.([]byte))
		time.Sleep(20 * time.Millisecond)
	}
}

func main() {
	harness.Init()
	backlog := channels.NewInfiniteChannel()
	for range 8 {
		go consume(backlog)
	}
	harness.Run(perSecond, func(n int) {
		messages := 1
		if second := n / perSecond; second == 2 || second == 3 {
			messages = 20
		}
		for range messages {
			backlog.In() <- harness.Fill(make([]byte, 16<<10))
		}
	})
}
