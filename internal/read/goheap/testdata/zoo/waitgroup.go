//go:build go1.25

package main

import (
	"runtime"
	"sync"
)

func init() {
	launchers = append(launchers, func() {
		new(sync.WaitGroup).Go(work)
		<-started
	})
}

//go:noinline
func work() {
	held := load()
	started <- true
	<-forever
	runtime.KeepAlive(held)
}
