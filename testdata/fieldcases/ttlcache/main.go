// Each drawing asks a small cache to tell it of evictions and drops the function
// that would undo this. The cache is a closure's variable.
// The twin calls that function.
package main

import (
	"context"

	"github.com/jellydator/ttlcache/v3"

	"fieldcases/harness"
)

func sketch() []byte {
	return harness.Fill(make([]byte, 10<<10))
}

func easel() func(int) {
	palette := ttlcache.New[int, string]()
	return func(n int) {
		palette.Set(n%100, "ochre", ttlcache.NoTTL)
		canvas := sketch()
		undo := palette.OnEviction(func(context.Context, ttlcache.EvictionReason, *ttlcache.Item[int, string]) {
			clear(canvas)
		})
		if harness.Fixed {
			undo()
		}
	}
}

func main() {
	harness.Init()
	harness.Run(300, easel())
}
