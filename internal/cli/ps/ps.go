// Package ps lists the processes that leakhunt can read, and finds one by name.
package ps

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/cli/render"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Process is one row of the list. Its JSON form is a contract.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
	// Version is the program's own, and Runtime is "go1.26.8" or "jvm 21.0.5".
	Version    string `json:"version,omitempty"`
	Runtime    string `json:"runtime,omitempty"`
	RSSBytes   int64  `json:"rss_bytes,omitempty"`
	AgeSeconds int64  `json:"age_seconds,omitempty"`
	// Endpoints are the addresses that it listens on. One of them may serve pprof.
	Endpoints []string `json:"endpoints"`
}

// A List is the Go and JVM processes, by pid.
type List struct {
	Schema    int       `json:"schema"`
	Processes []Process `json:"processes"`
	// Unreadable counts the processes whose language we may not see.
	Unreadable int `json:"unreadable,omitempty"`
}

// Take lists the processes that go by a name, or all if it is empty.
func Take(name string) (List, error) {
	listings, err := proc.List(name)
	list := List{Schema: 1, Processes: []Process{}}
	for _, l := range listings {
		if l.Known() {
			list.Processes = append(list.Processes, processOf(l))
		} else if l.ProgramIsGuess {
			list.Unreadable++
		}
	}
	return list, err
}

func processOf(l proc.Listing) Process {
	p := Process{PID: l.PID, Name: l.Name, Version: l.Version, Runtime: l.GoVersion, RSSBytes: l.RSSBytes, Endpoints: []string{}}
	if l.JVM {
		p.Runtime = strings.TrimSpace(snapshot.RuntimeJVM + " " + l.JavaVersion)
	}
	if !l.StartTime.IsZero() {
		p.AgeSeconds = max(1, int64(time.Since(l.StartTime).Seconds()))
	}
	for _, address := range l.Listens {
		if address.Addr().IsUnspecified() {
			p.Endpoints = append(p.Endpoints, ":"+strconv.Itoa(int(address.Port())))
		} else {
			p.Endpoints = append(p.Endpoints, address.String())
		}
	}
	p.Endpoints = slices.Compact(p.Endpoints)
	return p
}

// Find returns the pid of the one process that goes by a name. Only a whole name
// counts, since the process is about to be paused.
func Find(name string) (int, error) {
	found, err := proc.List(name)
	if err != nil {
		return 0, err
	}
	// A script that starts a program often has its name.
	isOther := func(l proc.Listing) bool { return !l.Known() && !l.ProgramIsGuess }
	if likely := slices.DeleteFunc(slices.Clone(found), isOther); len(likely) > 0 {
		found = likely
	}
	switch len(found) {
	case 0:
		return 0, fmt.Errorf("no process here is called %q; `leakhunt ps` lists them", name)
	case 1:
		return found[0].PID, nil
	}
	const mostListed = 10
	var candidates []string
	for _, l := range found[:min(len(found), mostListed)] {
		candidates = append(candidates, processOf(l).brief())
	}
	if more := len(found) - len(candidates); more > 0 {
		candidates = append(candidates, fmt.Sprintf("and %d more", more))
	}
	return 0, fmt.Errorf("%d processes are called %q, so give one of their pids: %s", len(found), name, strings.Join(candidates, ", "))
}

func (p Process) brief() string {
	facts := []string{p.Name, p.rss(), "up " + p.age()}
	if len(p.Endpoints) > 0 {
		facts = append(facts, p.Endpoints[0])
	}
	return fmt.Sprintf("%d (%s)", p.PID, strings.Join(facts, ", "))
}

const unknown = "-"

// WriteText writes a header, and one line for each process.
func (l List) WriteText(w io.Writer) error {
	const gap = 2
	table := tabwriter.NewWriter(w, 0, 0, gap, ' ', 0)
	fmt.Fprintln(table, "PID\tNAME\tVERSION\tRSS\tAGE\tENDPOINT")
	for _, p := range l.Processes {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n",
			p.PID, wording.OneLine(p.Name), wording.OneLine(p.version()), p.rss(), p.age(), p.endpoints())
	}
	return table.Flush()
}

func (p Process) version() string {
	if p.Version == "" {
		return p.Runtime
	}
	return p.Version + " (" + p.Runtime + ")"
}

func (p Process) rss() string { return cmp.Or(render.Nonzero(p.RSSBytes, units.Bytes), unknown) }

func (p Process) age() string { return cmp.Or(render.Nonzero(p.AgeSeconds, render.Seconds), unknown) }

func (p Process) endpoints() string {
	const mostShown = 4
	if more := len(p.Endpoints) - mostShown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(p.Endpoints[:mostShown], " "), more)
	}
	return cmp.Or(strings.Join(p.Endpoints, " "), unknown)
}
