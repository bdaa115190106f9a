// Each call makes its own HTTP transport, whose idle connection is never used or
// closed again. The server is in the same process, so both ends of every
// connection stay. The twin shares one transport.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"

	"fieldcases/harness"
)

type courier struct {
	url    string
	client *http.Client
}

func (c *courier) ask(int) {
	if c.client == nil || !harness.Fixed {
		c.client = &http.Client{Transport: &http.Transport{}}
	}
	resp := harness.Must(c.client.Get(c.url))
	defer resp.Body.Close()
	harness.Must(io.Copy(io.Discard, resp.Body))
}

func main() {
	harness.Init()
	ln := harness.Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		harness.Check(http.Serve(ln, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, "signed for")
		})))
	}()
	// Two descriptors a connection: this rate stays under 20,000 for the whole run.
	harness.Run(80, (&courier{url: "http://" + ln.Addr().String()}).ask)
}
