// A slice under a sync.Cond is appended to at one end and resliced at the other
// by a reader that is too slow. The twin drops what would be the 65th item.
package main

import (
	"hash/crc32"
	"sync"
	"time"

	"fieldcases/harness"
)

type timber struct {
	girth int
	wood  []byte
}

func fell(girth int) timber {
	return timber{girth: girth, wood: harness.Fill(make([]byte, 6<<10))}
}

type sluice struct {
	gate *sync.Cond
	logs []timber
}

func (s *sluice) float(n int) {
	s.gate.L.Lock()
	defer s.gate.L.Unlock()
	if harness.Fixed && len(s.logs) >= 64 {
		return
	}
	s.logs = append(s.logs, fell(n))
	s.gate.Signal()
}

func (s *sluice) haul() timber {
	s.gate.L.Lock()
	defer s.gate.L.Unlock()
	for len(s.logs) == 0 {
		s.gate.Wait()
	}
	t := s.logs[0]
	s.logs[0] = timber{}
	s.logs = s.logs[1:]
	return t
}

func main() {
	harness.Init()
	s := &sluice{gate: sync.NewCond(new(sync.Mutex))}
	go func() {
		for {
			crc32.ChecksumIEEE(s.haul().wood)
			time.Sleep(5 * time.Millisecond)
		}
	}()
	harness.Run(700, s.float)
}
