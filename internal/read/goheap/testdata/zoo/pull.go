//go:build go1.23

package main

import (
	"iter"
	"runtime"
)

func init() {
	launchers = append(launchers, func() {
		next, _ := iter.Pull(produce)
		next()
		go func() { <-forever; next() }()
	})
}

//go:noinline
func produce(yield func(int) bool) {
	held := load()
	yield(1)
	runtime.KeepAlive(held)
}
