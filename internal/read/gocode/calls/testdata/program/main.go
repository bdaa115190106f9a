// Command program has one small function for each way to reach remove. It is never run.
package main

import "time"

var (
	members = map[int]int{}
	failed  bool
	timer   *time.Timer
)

//go:noinline
func remove() { delete(members, 1) }

//go:noinline
func shutDown() { failed = true }

//go:noinline
func direct() { remove() }

//go:noinline
func twoAway() { direct() }

//go:noinline
func afterChecks(items []int) {
	items[3]++
	remove()
}

//go:noinline
func conditional() {
	if failed {
		remove()
	}
}

//go:noinline
func twiceConditional() {
	if len(members) > 3 {
		conditional()
	}
}

//go:noinline
func inLoop(n int) {
	for range n {
		if failed {
			remove()
		}
	}
}

//go:noinline
func givesUp() {
	if failed {
		remove()
		return
	}
	timer.Reset(time.Second)
}

type job struct {
	name string
	run  func()
}

//go:noinline
func throughField(j *job) { j.run() }

//go:noinline
func janitor(ticks chan int) {
	for range ticks {
		remove()
	}
	shutDown()
}

//go:noinline
func once(done chan int) {
	remove()
	<-done
	shutDown()
}

func main() {
	twoAway()
	afterChecks(nil)
	twiceConditional()
	inLoop(2)
	givesUp()
	throughField(&job{run: remove})
	janitor(nil)
	once(nil)
}
