// An "infinite" channel, a ring of interfaces between two native channels, feeds
// a reader that is too slow. The twin uses the library's bounded channel.
package main

import (
	"hash/crc32"
	"time"

	"github.com/eapache/channels"

	"fieldcases/harness"
)

type sheaf struct {
	grain []byte
}

func reap() sheaf {
	return sheaf{grain: harness.Fill(make([]byte, 8<<10))}
}

var chute channels.Channel

func grind() {
	for s := range chute.Out() {
		crc32.ChecksumIEEE(s.(sheaf).grain)
		time.Sleep(10 * time.Millisecond)
	}
}

func main() {
	harness.Init()
	if harness.Fixed {
		chute = channels.NewNativeChannel(32)
	} else {
		chute = channels.NewInfiniteChannel()
	}
	go grind()
	harness.Run(500, func(int) {
		if harness.Fixed && chute.Len() == int(chute.Cap()) {
			return // shed the load
		}
		chute.In() <- reap()
	})
}
