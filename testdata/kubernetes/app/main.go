// App is the program in the pods of .ci/kubernetes.
package main

import (
	"flag"
	"log"
	"net/http"
	_ "net/http/pprof"
	"time"
)

type order struct {
	next *order
	body []byte
}

type ledger struct {
	open    map[int]*order
	settled *order
	spare   [][]byte
}

var books = &ledger{open: map[int]*order{}}

func (l *ledger) reserve(mebibytes int) {
	for range mebibytes {
		block := make([]byte, 1<<20)
		for i := 0; i < len(block); i += 4096 {
			block[i] = 1
		}
		l.spare = append(l.spare, block)
	}
}

func main() {
	address := flag.String("listen", "127.0.0.1:6060", "serve pprof here")
	leaks := flag.Bool("leak", false, "never close an order")
	spare := flag.Int("spare", 0, "MiB of bytes to hold from the start")
	settled := flag.Int("settled", 0, "small objects to hold from the start")
	flag.Parse()
	books.reserve(*spare)
	for range *settled {
		books.settled = &order{next: books.settled}
	}
	http.HandleFunc("/burst", func(http.ResponseWriter, *http.Request) { books.reserve(1 << 10) })
	http.HandleFunc("/fill", func(http.ResponseWriter, *http.Request) {
		for range 135 {
			books.reserve(1)
			time.Sleep(200 * time.Millisecond)
		}
	})
	go func() { log.Fatal(http.ListenAndServe(*address, nil)) }()
	for id := 0; ; id++ {
		time.Sleep(100 * time.Millisecond)
		books.open[id] = &order{body: make([]byte, 16<<10)}
		if !*leaks {
			delete(books.open, id)
		}
	}
}
