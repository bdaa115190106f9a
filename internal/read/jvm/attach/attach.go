// Package attach runs diagnostic commands in a HotSpot JVM, by its attach protocol.
//
// The JVM listens on the socket /tmp/.java_pidN, where N is its pid as it sees it. It starts
// to when it gets SIGQUIT and finds the file /tmp/.attach_pidN. In any other state that
// signal kills it or puts a thread dump in its log, so most of this package decides whether
// to send it.
package attach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

const (
	// maxCommandBytes is the longest argument that version 1 of the protocol takes.
	maxCommandBytes = 1024
	// maxReplyBytes is far more than the few lines that our commands give.
	maxReplyBytes = 1 << 20
	// A JVM sets up its signals within a second of starting.
	startTime = 5 * time.Second
)

// A Client talks to one JVM. It is not safe for concurrent use.
type Client struct {
	process *proc.Process
	// startWait is how long a JVM that may be starting is waited for.
	startWait time.Duration
	// unanswered is set from a signal until the JVM is next reached. No other is sent meanwhile.
	unanswered bool
}

// New does not yet touch the process.
func New(process *proc.Process) *Client { return &Client{process: process, startWait: startTime} }

// A CommandError is what the JVM said of a command that it could not run.
type CommandError string

func (e CommandError) Error() string { return "the JVM refused a command: " + string(e) }

// Run runs a command for each line, such as "GC.heap_info", and returns their output.
func (c *Client) Run(ctx context.Context, commands string) (string, error) {
	if len(commands) > maxCommandBytes {
		return "", fmt.Errorf("a JVM takes commands of up to %d bytes, and this is longer: %s", maxCommandBytes, commands)
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	output, err := exchange(conn, commands)
	if err != nil && ctx.Err() != nil {
		return "", ctx.Err()
	}
	return output, err
}

// exchange sends the protocol's version, the operation and its three arguments, each ended
// by a zero. The reply is a line with a status, and then the output.
func exchange(conn net.Conn, commands string) (string, error) {
	_, writeErr := io.WriteString(conn, "1\x00jcmd\x00"+commands+"\x00\x00\x00")
	reply, readErr := io.ReadAll(io.LimitReader(conn, maxReplyBytes))
	status, output, answered := strings.Cut(string(reply), "\n")
	switch {
	case writeErr != nil || readErr != nil || !answered:
		return "", errors.New("the JVM hung up without an answer; if it still runs, run leakhunt as its user")
	case status != "0":
		return "", CommandError(strings.TrimSpace(output + " (status " + status + ")"))
	}
	return output, nil
}
