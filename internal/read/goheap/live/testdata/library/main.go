// A Go library for a C program. It keeps what it is told to.
package main

import "C"

import "runtime"

var kept [][]byte

// Keep also leaves a goroutine waiting. A library's main goroutine ends, so with one
// processor one of these takes over its record, the first in the runtime's list.
//
//export Keep
func Keep(bytes C.int) {
	kept = append(kept, make([]byte, bytes))
	go wait()
	runtime.Gosched()
}

func wait() { select {} }

func main() {}
