// Healthy: every key is new, but entries expire after four seconds, so the cache
// climbs to 13 MB and then stays there while all of it turns over.
package main

import (
	"time"

	"github.com/jellydator/ttlcache/v3"

	"fieldcases/harness"
)

func main() {
	harness.Init()
	replies := ttlcache.New(ttlcache.WithTTL[int, []byte](4 * time.Second))
	go replies.Start()
	harness.Run(400, func(n int) {
		replies.Set(n, harness.Fill(make([]byte, 8<<10)), ttlcache.DefaultTTL)
	})
}
