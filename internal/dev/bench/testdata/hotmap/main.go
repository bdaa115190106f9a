//go:build linux

// Hotmap keeps one thread busy with steps of about a microsecond. Each changes the
// length of a map, which slowly grows. Any request is answered with the steps done so
// far, and the CPU time that the thread has used.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// rounds of arithmetic take about a microsecond.
	rounds = 600
	// One step in keepEvery leaves its entry behind.
	keepEvery, entryBytes = 2000, 1024
)

type reading struct{ steps, cpuNanoseconds int64 }

var (
	table    = map[int64][]byte{}
	latest   atomic.Pointer[reading]
	checksum uint64
)

func work() {
	runtime.LockOSThread()
	for steps := int64(keepEvery); ; steps += keepEvery {
		for step := range keepEvery {
			x := checksum
			for range rounds {
				x = x*6364136223846793005 + 1
			}
			if checksum = x; step%2 == 0 {
				table[0] = nil
			} else {
				delete(table, 0)
			}
		}
		table[steps] = make([]byte, entryBytes)
		var cpu unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &cpu); err != nil {
			log.Fatal(err)
		}
		latest.Store(&reading{steps, cpu.Nano()})
	}
}

func main() {
	go work()
	for latest.Load() == nil {
		time.Sleep(time.Millisecond)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("READY", os.Getpid(), listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		r := latest.Load()
		fmt.Fprintln(w, r.steps, r.cpuNanoseconds)
	})))
}
