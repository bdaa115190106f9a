// A table has 64 shards whose entries are replaced all the time. One shard also
// gets entries under keys that are never used again. The replacements allocate
// far more than the leak does, and hold more at first. The twin reuses its keys.
package main

import (
	"sync"

	"fieldcases/harness"
)

const (
	shards       = 64
	keysPerShard = 128
	busyKeys     = shards * keysPerShard
)

type comb struct {
	mu    sync.Mutex
	cells map[int][]byte
}

type hive struct{ combs [shards]*comb }

func (h *hive) put(key int, value []byte) {
	c := h.combs[key%shards]
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cells[key] = value
}

func fillCell() []byte { return harness.Fill(make([]byte, 2<<10)) }

func capCell() []byte { return harness.Fill(make([]byte, 8<<10)) }

func (h *hive) forage(n int) { h.put(n%busyKeys, fillCell()) }

func (h *hive) winter(n int) {
	if harness.Fixed {
		n %= 16
	}
	h.put(busyKeys+n*shards+17, capCell())
}

func main() {
	harness.Init()
	h := &hive{}
	for i := range h.combs {
		h.combs[i] = &comb{cells: map[int][]byte{}}
	}
	for n := range busyKeys {
		h.forage(n)
	}
	harness.Run(6000, func(n int) {
		h.forage(n)
		if n%20 == 0 {
			h.winter(n / 20)
		}
	})
}
