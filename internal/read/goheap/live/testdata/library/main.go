// A Go library for a C program. It keeps what it is told to.
package main

import "C"

var kept [][]byte

//export Keep
func Keep(bytes C.int) { kept = append(kept, make([]byte, bytes)) }

func main() {}
