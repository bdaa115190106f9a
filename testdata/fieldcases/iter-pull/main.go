// Each reader pulls the first value from an iterator and never calls stop, so the
// iterator's coroutine stays parked with its text. The twin calls stop.
package main

import (
	"hash/crc32"
	"iter"

	"fieldcases/harness"
)

func compose() []byte {
	return harness.Fill(make([]byte, 12<<10))
}

func verses(yield func([]byte) bool) {
	for poem := compose(); len(poem) > 0 && yield(poem[:64]); {
		poem = poem[64:]
	}
}

func recite(int) {
	next, stop := iter.Pull(verses)
	if harness.Fixed {
		defer stop()
	}
	verse, _ := next()
	crc32.ChecksumIEEE(verse)
}

func main() {
	harness.Init()
	harness.Run(200, recite)
}
