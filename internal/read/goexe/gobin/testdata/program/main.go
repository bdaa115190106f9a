// A program to be read, not run.
package main

import (
	"math"
	"os"
)

// Its constant takes all ten bytes of a signed number in DWARF.
const lowest int64 = math.MinInt64

// A shelf never reaches the heap, so only DWARF describes it.
type shelf struct {
	count int64
	books []*book
}

type book struct {
	title string
	next  *book
}

var (
	library shelf
	reader  func() int
)

func (s *shelf) clear() { s.books = nil }

//go:noinline
func shelve(title string) {
	added, sequel := &book{title: title}, &book{}
	library.books = append(library.books, added)
	reader = func() int { return len(added.title) + len(sequel.title) }
	os.Getpid()
	println(added)
}

func main() {
	library.count = lowest
	shelve(os.Args[0])
	library.clear()
	println(reader())
}
