// An image service caches thumbnails in ristretto under a budget of 96 MiB. It
// passes a cost of zero, which asks the cache's Cost function, but sets no such
// function, so every thumbnail is free. The twin's function returns the length.
package main

import (
	"fmt"

	"github.com/dgraph-io/ristretto/v2"

	"fieldcases/harness"
)

type imageService struct {
	scaled *ristretto.Cache[string, []byte]
}

func resize() []byte { return harness.Fill(make([]byte, 4096)) }

func (s *imageService) handleThumbnail(n int) {
	key := fmt.Sprintf("photos/%d.jpg?w=96", n)
	if _, ok := s.scaled.Get(key); !ok {
		s.scaled.Set(key, resize(), 0)
	}
}

func main() {
	harness.Init()
	conf := &ristretto.Config[string, []byte]{
		NumCounters:        250_000,
		MaxCost:            96 << 20,
		BufferItems:        64,
		IgnoreInternalCost: true,
	}
	if harness.Fixed {
		conf.Cost = func(image []byte) int64 { return int64(len(image)) }
	}
	harness.Run(100, (&imageService{scaled: harness.Must(ristretto.NewCache(conf))}).handleThumbnail)
}
