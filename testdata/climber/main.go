// Climber leaks into one map, for the checks of .ci/guest. It prints its pid and the
// address of its profiles. After SIGUSR1 it takes memory until it is killed, and so
// does a request for /export.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type ledger struct {
	name    string
	entries map[int][]byte
}

var books *ledger

//go:noinline
func (l *ledger) record(size int) {
	l.entries[len(l.entries)] = bytes.Repeat([]byte{1}, size)
}

type link struct {
	next *link
	_    [7]*link
}

var ballast *link

//go:noinline
func readRow() []byte { return bytes.Repeat([]byte{1}, 4<<10) }

var diesAtMiB = flag.Int("dies-at", 0, "end with SIGKILL once /export holds this many MiB, where no cgroup would")

func export(http.ResponseWriter, *http.Request) {
	var rows [][]byte
	for {
		if rows = append(rows, readRow()); *diesAtMiB == 0 || len(rows)%256 != 0 {
			continue
		}
		if time.Sleep(3 * time.Millisecond); len(rows)/256 == *diesAtMiB {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
	}
}

func main() {
	perSecond := flag.Float64("rate", 50, "entries of 4 KiB to add each second")
	ballastMiB := flag.Int("ballast", 0, "MiB of pointers to hold from the start")
	flag.Parse()
	books = &ledger{name: "books", entries: map[int][]byte{}}
	for i := 0; i < *ballastMiB<<20/64; i++ {
		ballast = &link{next: ballast}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/export", export)
	go func() { log.Fatal(http.Serve(listener, nil)) }()
	flood := make(chan os.Signal, 1)
	signal.Notify(flood, syscall.SIGUSR1)
	fmt.Println(os.Getpid(), listener.Addr())

	// It goes by the clock, so that it climbs evenly on a starved machine too.
	for start := time.Now(); len(flood) == 0; time.Sleep(100 * time.Millisecond) {
		for float64(len(books.entries)) < *perSecond*time.Since(start).Seconds() {
			books.record(4 << 10)
		}
	}
	for {
		books.record(1 << 20)
	}
}
