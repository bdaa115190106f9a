package endpoint

import (
	"bytes"
	"context"
)

// String names the server, without credentials.
func (e *Endpoint) String() string { return e.client.address.String() }

// Balanced reports whether the URL is answered by several processes in turn.
func (e *Endpoint) Balanced() bool { return e.balanced }

// LocalAddress returns the socket or loopback port that the last request
// reached. It is empty if the server is on another machine.
func (e *Endpoint) LocalAddress() string {
	if e.client.address.isLoopback() {
		return e.client.peer
	}
	return e.client.address.socket
}

// HasCommandLine compares the server's command line with one whose arguments
// are parted by NULs, and keeps neither.
func (e *Endpoint) HasCommandLine(ctx context.Context, line string) (same, known bool) {
	err := e.client.get(ctx, request{route: e.folder + "/cmdline", timeout: figuresTimeout, decode: func(body []byte) error {
		same = string(bytes.TrimRight(body, "\x00")) == line
		return nil
	}})
	return same, err == nil
}

// HasStarted reports whether the server is past starting up: it answers, or
// fails in a way that a moment's wait will not mend.
func (e *Endpoint) HasStarted(ctx context.Context) bool {
	err := e.client.get(ctx, request{route: e.client.address.folders()[0] + "/", decode: func([]byte) error { return nil }})
	return err == nil || isAbsent(err) || isLasting(err)
}
