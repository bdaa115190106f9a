// A reverse proxy has no idle timeout, and its clients never close their
// connections, so each keeps a goroutine and its buffers. The twin's clients close.
package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"syscall"

	"fieldcases/harness"
)

func serve(handler http.Handler) *net.TCPAddr {
	ln := harness.Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { harness.Check(http.Serve(ln, handler)) }()
	return ln.Addr().(*net.TCPAddr)
}

// visit stands for a client in another process: a bare socket leaves nothing in this heap.
func visit(port int) {
	fd := harness.Must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))
	if harness.Fixed {
		defer syscall.Close(fd)
	}
	harness.Check(syscall.Connect(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}))
	harness.Must(syscall.Write(fd, []byte("GET / HTTP/1.1\r\nHost: shop\r\n\r\n")))
	var answer [512]byte
	harness.Must(syscall.Read(fd, answer[:]))
}

func main() {
	harness.Init()
	backend := serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "open")
	}))
	front := serve(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: backend.String()}))
	// Two descriptors a connection: this rate stays under 20,000 for the whole run.
	harness.Run(80, func(int) { visit(front.Port) })
}
