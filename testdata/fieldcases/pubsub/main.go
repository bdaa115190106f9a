// Each visit takes a buffered channel from a broker and walks away from it. The
// broker's registry, a local of its goroutine, keeps every channel.
// The twin gives the channel back.
package main

import (
	"github.com/cskr/pubsub/v2"

	"fieldcases/harness"
)

type quote struct {
	bid, ask, volume, serial int64
}

type kiosk struct {
	board *pubsub.PubSub[int, quote]
}

func (k *kiosk) open(n int) {
	const boards = 50
	quotes := k.board.Sub(n % boards)
	k.board.TryPub(quote{serial: int64(n)}, n%boards)
	<-quotes
	if harness.Fixed {
		k.board.Unsub(quotes)
	}
}

func main() {
	harness.Init()
	k := &kiosk{board: pubsub.New[int, quote](384)}
	harness.Run(250, k.open)
}
