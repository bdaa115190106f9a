// Leakhunt finds memory leaks in running processes, and names the kind of leak
// and the field that holds the memory.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// A signal within echoTime of the first is the same request: timeout(1) sends
// one to the process and another to its group.
const echoTime = time.Second

func main() {
	proc.Main()

	// With a handler, a closed pipe is an error from Write and not sudden death.
	// Ignoring the signal instead would pass on to the programs that we start.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	// The first signal asks for a report on what there is; the second ends us.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(echoTime, stop) })

	os.Exit(execute(ctx, newRootCommand()))
}
