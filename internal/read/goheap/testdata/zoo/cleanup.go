//go:build go1.24

package main

import "runtime"

// addCleanups leaves memory that only the arguments of cleanups hold.
func addCleanups() {
	for _, i := range world.ifaces {
		runtime.AddCleanup(i.(*item), func([]byte) {}, blob())
	}
}
