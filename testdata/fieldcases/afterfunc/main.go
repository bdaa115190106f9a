// Each order arms an hour's timeout and does not stop it when it is served, so
// the runtime's timer heap keeps the callback and the order.
// The twin stops the timer.
package main

import (
	"hash/crc32"
	"log"
	"time"

	"fieldcases/harness"
)

type order struct {
	goods []byte
}

func weigh() *order {
	return &order{goods: harness.Fill(make([]byte, 8<<10))}
}

func serve(int) {
	o := weigh()
	overdue := time.AfterFunc(time.Hour, func() { log.Printf("%d bytes are overdue", len(o.goods)) })
	if harness.Fixed {
		defer overdue.Stop()
	}
	crc32.ChecksumIEEE(o.goods)
}

func main() {
	harness.Init()
	harness.Run(400, serve)
}
