// Each firing maps anonymous memory and keeps the slice without unmapping it, so
// the process grows while the Go heap stays flat. The twin keeps eight mappings.
package main

import (
	"syscall"

	"fieldcases/harness"
)

type kiln struct {
	bricks [][]byte
}

func (k *kiln) fire(int) {
	brick := harness.Must(syscall.Mmap(-1, 0, 128<<10, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE))
	k.bricks = append(k.bricks, harness.Fill(brick))
	if harness.Fixed && len(k.bricks) > 8 {
		harness.Check(syscall.Munmap(k.bricks[0]))
		k.bricks = k.bricks[1:]
	}
}

func main() {
	harness.Init()
	harness.Run(30, new(kiln).fire)
}
