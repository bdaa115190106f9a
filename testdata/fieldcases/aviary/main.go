// Thirty-two readers have left but are still in a sync.Map of receivers. Their
// number never changes; each copies every song into a slice that nobody empties.
// The twin takes them out of the map.
package main

import (
	"bytes"
	"sync"

	"fieldcases/harness"
)

type bird interface {
	Hear(song []byte)
}

type finch struct {
	songs [][]byte
}

func (f *finch) Hear(song []byte) { f.songs = append(f.songs, bytes.Clone(song)) }

type aviary struct {
	perches sync.Map
}

func (a *aviary) sing(int) {
	song := harness.Fill(make([]byte, 1<<10))
	for _, b := range a.perches.Range {
		b.(bird).Hear(song)
	}
}

func main() {
	harness.Init()
	a := new(aviary)
	for id := range 32 {
		a.perches.Store(id, new(finch))
		if harness.Fixed {
			a.perches.Delete(id)
		}
	}
	harness.Run(100, a.sing)
}
