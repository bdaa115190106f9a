// Package parallel spreads work over the cores. A worker's panic is raised again
// in the caller, so that one recover there covers all of them.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// MaxWorkers bounds the workers, since with many cores the work is limited by memory bandwidth.
const MaxWorkers = 8

// ForEach calls do for each i from 0 up to n. Calls with the same worker, which
// is less than MaxWorkers, never overlap.
func ForEach(n int, do func(worker, i int)) {
	var next atomic.Int64
	var cause atomic.Pointer[any]
	var wg sync.WaitGroup
	for worker := range min(n, runtime.GOMAXPROCS(0), MaxWorkers) {
		wg.Go(func() {
			defer func() {
				if p := recover(); p != nil {
					cause.Store(&p)
				}
			}()
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(worker, i)
			}
		})
	}
	wg.Wait()
	if p := cause.Load(); p != nil {
		panic(*p)
	}
}

// Do runs the jobs side by side, and waits for all of them.
func Do(jobs ...func()) { ForEach(len(jobs), func(_, i int) { jobs[i]() }) }

// Background starts a job, and returns a function that waits for it.
func Background(job func()) (wait func()) {
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		job()
	}()
	return func() {
		if cause := <-done; cause != nil {
			panic(cause)
		}
	}
}
