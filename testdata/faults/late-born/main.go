// A heap that is dear to read, and a collection that is made only after the first graph, so that no
// polled length can show it.
package main

import (
	"fmt"
	"os"
	"time"
)

type Link struct {
	next *Link
	id   [5]int
}

type Audit struct{ trail map[int]*[2048]byte }

var (
	ballast [1000]*Link
	audit   *Audit
)

func main() {
	for i := range 4_000_000 {
		ballast[i%1000] = &Link{next: ballast[i%1000]}
	}
	fmt.Println("READY", os.Getpid())
	time.Sleep(12 * time.Second)
	audit = &Audit{map[int]*[2048]byte{}}
	for range time.Tick(10 * time.Millisecond) {
		audit.trail[len(audit.trail)] = &[2048]byte{1}
	}
}
