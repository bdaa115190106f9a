// Closures go to a pool whose queue, a chain of arrays, has no limit by default,
// faster than its two workers run them. The twin limits the queue.
package main

import (
	"hash/crc32"
	"time"

	"github.com/alitto/pond/v2"

	"fieldcases/harness"
)

type mill struct {
	looms pond.Pool
}

func shear() []byte {
	return harness.Fill(make([]byte, 8<<10))
}

func (m *mill) take(int) {
	fleece := shear()
	m.looms.TrySubmit(func() {
		crc32.ChecksumIEEE(fleece)
		time.Sleep(20 * time.Millisecond)
	})
}

func main() {
	harness.Init()
	var options []pond.Option
	if harness.Fixed {
		options = append(options, pond.WithQueueSize(32))
	}
	m := &mill{looms: pond.NewPool(2, options...)}
	harness.Run(500, m.take)
}
