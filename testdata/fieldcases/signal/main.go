// Each round asks for SIGHUP on a new channel and never calls signal.Stop: about
// 60 MB an hour, beside a 40 MB table whose rows are always being replaced.
// The twin calls it.
package main

import (
	"os"
	"os/signal"
	"syscall"

	"fieldcases/harness"
)

const rows = 20_000

var table = map[int][]byte{}

func round(n int) {
	table[n%rows] = harness.Fill(make([]byte, 2<<10))
	bell := make(chan os.Signal, 1)
	signal.Notify(bell, syscall.SIGHUP)
	if harness.Fixed {
		signal.Stop(bell)
	}
}

func main() {
	harness.Init()
	for i := range rows {
		table[i] = harness.Fill(make([]byte, 2<<10))
	}
	harness.Run(100, round)
}
