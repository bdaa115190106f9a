// Vault is a leaking server that keeps its first argument, a secret, in every
// place where a program can. It prints its address, and ends with its input.
package main

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"io"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

type record struct {
	text   string
	bytes  []byte
	inline [64]byte
	boxed  any
	err    error
	pad    []byte
}

var records = map[string]*record{}

// A drawer keeps secret numbers beside its notes and their limit. The code that adds and
// removes compares them and counts with them, but never as a size against a limit.
type drawer struct {
	pin     int
	notes   []*note
	max     int
	attempt int
	serial  int
}

// A note has a secret number on each side of its time to expire.
type note struct {
	account int64
	expires time.Time
	card    int64
	body    []byte
}

const secretNumber = 4815162342_000_000

var desk = &drawer{pin: secretNumber, max: 7_654_321, attempt: secretNumber - 1, serial: secretNumber}

//go:noinline
func (d *drawer) put(n *note) {
	d.notes = append(d.notes, n)
	d.serial++
	if d.attempt > d.pin {
		d.notes = nil
	}
	if len(d.notes) > d.pin {
		println("so many")
	}
	if len(d.notes) > d.max {
		d.notes = d.notes[1:]
	}
}

// tidy is a janitor whose turn never comes, so that the notes are searched for times.
func (d *drawer) tidy() {
	for now := range time.Tick(time.Hour) {
		for len(d.notes) > 0 && d.notes[0].expires.Before(now) {
			d.notes = d.notes[1:]
		}
	}
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0) // PR_SET_PTRACER_ANY
	runtime.MemProfileRate = 4096
	secret := os.Args[1]
	expvar.NewString("password").Set(secret)
	expvar.NewMap("sessions").Add(secret, 1)
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "# HELP queue_bytes %s\n# TYPE queue_bytes gauge\nqueue_bytes{user=%[1]q} 7\n", secret)
	})
	http.HandleFunc("/exec", func(http.ResponseWriter, *http.Request) {
		panic(syscall.Exec(os.Args[0], os.Args, os.Environ()))
	})
	go pprof.Do(context.Background(), pprof.Labels("user", secret, secret, "key"), func(context.Context) { leak(secret) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go desk.tidy()
	go http.Serve(listener, nil)
	fmt.Println(listener.Addr())
	io.Copy(io.Discard, os.Stdin)
}

func leak(secret string) {
	var onStack [64]byte
	copy(onStack[:], secret)
	for i := 0; ; i++ {
		r := &record{text: secret + "!", bytes: []byte(secret), inline: onStack, boxed: secret, err: errors.New(secret), pad: make([]byte, 8<<10)}
		records[fmt.Sprint(secret, i%10_000)] = r
		desk.put(&note{secretNumber + int64(i), time.Now().Add(time.Hour), secretNumber / 1_000_000, make([]byte, 4<<10)})
		go runtime.LockOSThread() // A thread ends with it, so another must start.
		time.Sleep(2 * time.Millisecond)
	}
}
