// Healthy: a bounded task queue fills during the first five seconds and then stays
// full, because the pool refuses what does not fit.
package main

import (
	"hash/crc32"
	"time"

	"github.com/alitto/pond/v2"

	"fieldcases/harness"
)

func main() {
	harness.Init()
	workers := pond.NewPool(2, pond.WithQueueSize(2000))
	harness.Run(500, func(int) {
		payload := harness.Fill(make([]byte, 8<<10))
		workers.TrySubmit(func() {
			crc32.ChecksumIEEE(payload)
			time.Sleep(20 * time.Millisecond)
		})
	})
}
