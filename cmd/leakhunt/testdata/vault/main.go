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
		go runtime.LockOSThread() // A thread ends with it, so another must start.
		time.Sleep(2 * time.Millisecond)
	}
}
