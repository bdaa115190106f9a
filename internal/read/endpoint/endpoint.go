// Package endpoint takes snapshots from a net/http/pprof server: its profiles,
// the runtime's memory figures and the application's gauges.
package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/unpack"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const (
	// An optional route that fails maxOptionalFailures times in a row is skipped the next optionalRest
	// times: the rest of a capture, or some minutes of a watch.
	maxOptionalFailures = 2
	optionalRest        = 20
	// figuresTimeout keeps a stuck expvar or metrics handler from holding up the
	// profiles. It is Prometheus's own default for a scrape.
	figuresTimeout = 10 * time.Second
)

// Options name a server and say how to ask it.
type Options struct {
	// URL is ":6060", "host:6060", a base URL, a custom prefix, the heap
	// profile's own URL, or "unix:PATH".
	URL string
	// MetricsURL is a Prometheus page that is not at /metrics beside the profiles.
	MetricsURL string
	Access     Access
	// NoGC takes heap profiles as they are, without forcing a collection.
	NoGC bool
	// CountHeap asks for the live heap's exact size, where no heap graph will give it.
	CountHeap bool
}

// An Endpoint is one server. It is not safe for concurrent use.
type Endpoint struct {
	// spared is set while a heap graph makes a collection needless.
	spared bool
	client *client
	// metricsClient is client, unless the metrics are on another server.
	metricsClient *client
	noGC          bool
	countHeap     bool
	// countedBytes is the live heap at the last snapshot, if it was counted.
	countedBytes int64
	// folder is the route above the profiles, once found is set.
	folder string
	found  bool

	goroutines, leaked, expvar, heapText, metrics optional
	// balanced is set when one request after another reaches different processes.
	balanced bool
	// notes wait for the next snapshot.
	notes []snapshot.Note
}

// An optional is a route that a server may lack.
type optional struct {
	// loss, if not empty, says in a note what goes unseen without the route.
	loss          string
	worked, noted bool
	// failures counts those in a row, and rest how many more times the route is skipped.
	failures, rest int
}

// New checks the options. It makes no request.
func New(o Options) (*Endpoint, error) {
	a, err := parseAddress(o.URL)
	if err != nil {
		return nil, err
	}
	a.socket = cmp.Or(a.socket, o.Access.Socket)
	c, err := newClient(a, o.Access.headerFor(a), o.Access)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{client: c, metricsClient: c, noGC: o.NoGC, countHeap: o.CountHeap && !o.NoGC}
	if o.MetricsURL != "" {
		if e.metricsClient, err = newMetricsClient(c, o); err != nil {
			return nil, err
		}
	}
	e.Reset()
	return e, nil
}

// newMetricsClient shares main's credentials only with main's own server.
func newMetricsClient(main *client, o Options) (*client, error) {
	a, err := parseAddress(o.MetricsURL)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	if a.path == "" || a.path == "/" {
		a.path = "/metrics"
	}
	header := http.Header{}
	if a.socket == "" && sameServer(main.address.url("", nil), a.url("", nil)) {
		header, a.socket = main.header.Clone(), main.address.socket
	}
	if authorization := a.authorization(); authorization != "" {
		header.Set("Authorization", authorization)
	}
	return newClient(a, header, o.Access)
}

// Reset forgets which routes are missing, as a new process may serve others.
func (e *Endpoint) Reset() {
	e.goroutines = optional{loss: "without it, goroutine leaks and blocked senders may be missed"}
	e.leaked, e.expvar, e.heapText, e.metrics = optional{}, optional{}, optional{}, optional{}
	if e.metricsClient != e.client {
		e.metrics.loss = "check --metrics"
	}
}

// SpareCollections says whether the next snapshots can do without a forced collection.
func (e *Endpoint) SpareCollections(spare bool) { e.spared = spare }

func (e *Endpoint) collects() bool { return !e.noGC && !e.spared }

// Close drops the connections.
func (e *Endpoint) Close() {
	e.client.close()
	e.metricsClient.close()
}

// Take returns one snapshot, and fails only without a heap profile. It calls
// measure at the moment when the operating system's figures best match the runtime's.
func (e *Endpoint) Take(ctx context.Context, step func(string), measure func()) (*snapshot.Snapshot, error) {
	first := !e.found
	step("heap profile")
	s, err := e.heap(ctx)
	if err != nil {
		return nil, err
	}
	if !e.balanced {
		step("memory figures")
		e.addFigures(ctx, s, measure)
	}
	if first {
		e.balanced = e.alternates(ctx, s)
	}
	if e.balanced {
		keepHeapOnly(s)
	} else {
		step("goroutines")
		s.Goroutines = e.goroutineProfile(ctx, &e.goroutines, "/goroutine")
		if e.collects() { // this profile forces a collection too
			s.LeakedGoroutines = e.goroutineProfile(ctx, &e.leaked, "/goroutineleak")
		}
	}
	if first && e.noGC {
		s.Notes = append(s.Notes, snapshot.Note{Code: "no-gc", Message: "no collection was forced (--no-gc), so each heap profile may be " +
			"two collections old: on a quiet process that is minutes, and a leak can stay unseen; capture for longer, or drop --no-gc"})
	}
	s.Notes, e.notes = append(s.Notes, e.notes...), nil
	return s, ctx.Err()
}

func (e *Endpoint) heap(ctx context.Context) (*snapshot.Snapshot, error) {
	if e.found {
		return e.heapUnder(ctx, e.folder)
	}
	var firstErr error
	for _, folder := range e.client.address.folders() {
		s, err := e.heapUnder(ctx, folder)
		if err == nil {
			e.folder, e.found = folder, true
			return s, nil
		}
		if !isAbsent(err) {
			return nil, err
		}
		// A 401 at a later guess says more than a 404 at an earlier one.
		if firstErr == nil || isNotFound(firstErr) && !isNotFound(err) {
			firstErr = err
		}
	}
	return nil, firstErr
}

func (e *Endpoint) heapUnder(ctx context.Context, folder string) (*snapshot.Snapshot, error) {
	var params url.Values
	if e.collects() {
		params = url.Values{"gc": {"1"}}
	}
	s, err := e.client.profile(ctx, folder+"/heap", params)
	if err != nil {
		return nil, aboutReply(err)
	}
	if s.Heap == nil {
		return nil, &failure{class: absent, input: s.Source, cause: "the reply is not a heap profile", remedy: "check the path"}
	}
	// Our own clock orders the series, whatever the target's does.
	s.Time, s.Heap.AfterGC = time.Now(), e.collects()
	return s, nil
}

func (e *Endpoint) goroutineProfile(ctx context.Context, route *optional, name string) (groups []snapshot.GoroutineGroup) {
	e.ask(ctx, route, func() error {
		s, err := e.client.profile(ctx, e.folder+name, nil)
		if err != nil {
			return err
		}
		if groups = s.Goroutines; route == &e.leaked {
			groups = s.LeakedGoroutines
		}
		return nil
	})
	return groups
}

// ask calls get, unless the route is known to be absent or is being skipped after failures.
func (e *Endpoint) ask(ctx context.Context, route *optional, get func() error) {
	if route.rest > 0 {
		route.rest--
		return
	}
	err := get()
	if err == nil {
		route.worked, route.failures = true, 0
		return
	}
	if ctx.Err() != nil {
		return
	}
	route.failures++
	missing := isAbsent(err) && !route.worked
	switch {
	case missing:
		route.rest = math.MaxInt
	case isLasting(err) && !route.worked, route.failures >= maxOptionalFailures && !IsDown(err):
		route.rest = optionalRest
	default:
		return
	}
	if !route.noted && (route.loss != "" || !missing) {
		route.noted = true
		e.notes = append(e.notes, snapshot.Note{Code: "endpoint-missing", Message: Cause(err) + "; " + cmp.Or(route.loss, "snapshots go without it")})
	}
}

// profile gets one heap or goroutine profile.
func (c *client) profile(ctx context.Context, route string, params url.Values) (s *snapshot.Snapshot, err error) {
	name := c.address.show(route)
	err = c.get(ctx, request{route: route, params: params, decode: func(body []byte) (err error) {
		if s, err = snapfile.Read(bytes.NewReader(body), name, c.limits()); err == nil {
			s.Source = name
			return nil
		}
		// A proxy can end a reply cleanly although the server behind it broke off.
		if len(body) == 0 {
			return &failure{class: passing, cause: "the reply is empty", remedy: "check the path and the server's WriteTimeout"}
		}
		f := &failure{class: absent, cause: strings.TrimPrefix(err.Error(), name+": ")}
		if errors.Is(err, snapfile.ErrLimit) {
			f.class, f.remedy = lasting, "check the URL, or raise --max-reply"
		} else if bytes.HasPrefix(body, []byte(unpack.GzipMagic)) {
			f.class = passing
		}
		return f
	}})
	return s, err
}

// limits grow with the limit on replies, so that one flag raises them all.
func (c *client) limits() snapfile.Limits {
	factor, limits := max(1, c.maxReplyBytes/DefaultMaxReplyBytes), snapfile.DefaultLimits()
	return snapfile.Limits{Bytes: max(limits.Bytes, c.maxReplyBytes), StackDepth: limits.StackDepth * int(factor), Objects: limits.Objects * int(factor)}
}
