// A global sync.Map is stored to under an int and deleted from under an int64, so
// nothing is ever deleted. The twin uses one type of key.
package main

import (
	"sync"
	"time"

	"fieldcases/harness"
)

type guest struct {
	arrived time.Time
	luggage []byte
}

func (g *guest) String() string { return g.arrived.String() }

var guests sync.Map

func greet() *guest {
	return &guest{arrived: time.Now(), luggage: harness.Fill(make([]byte, 4<<10))}
}

func lodge(n int) {
	guests.Store(n, greet())
	if harness.Fixed {
		guests.Delete(n - 100)
	} else {
		guests.Delete(int64(n - 100))
	}
}

func main() {
	harness.Init()
	harness.Run(700, lodge)
}
