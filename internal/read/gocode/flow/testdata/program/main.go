// Command program has one small function for each thing that package flow reads. It is never run.
package main

type store struct {
	name  string
	count int
	max   int
	index map[int]int
}

//go:noinline
func work(n int) int { return n }

//go:noinline
func increment(s *store) { s.count++ }

//go:noinline
func evict(s *store, key int) {
	if s.count > s.max {
		delete(s.index, key)
	}
}

//go:noinline
func nested(rows, columns int) {
	work(0)
	for range rows {
		work(1)
		for range columns {
			work(2)
		}
	}
	work(0)
}

//go:noinline
func checked(items []int, i int) int { return items[i] }

//go:noinline
func choose(s *store, n int) int {
	if n > 0 {
		work(n)
		n = s.max
	}
	return n
}

//go:noinline
func dispatch(n int) {
	switch n {
	case 0:
		work(10)
	case 1:
		work(11)
	case 2:
		work(12)
	case 3:
		work(13)
	case 4:
		work(14)
	case 5:
		work(15)
	case 6:
		work(16)
	case 7:
		work(17)
	}
}

//go:noinline
func capture(n int) func() int { return func() int { return n } }

func main() {
	s := &store{}
	increment(s)
	evict(s, checked(nil, choose(s, capture(1)())))
	nested(1, 2)
	dispatch(3)
}
