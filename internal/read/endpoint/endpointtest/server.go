// Package endpointtest plays a pprof server, for tests.
package endpointtest

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	pprof "github.com/google/pprof/profile"
)

// The routes of a Go server.
const (
	HeapRoute      = "/debug/pprof/heap"
	HeapTextRoute  = "/debug/pprof/heap?debug=1"
	GoroutineRoute = "/debug/pprof/goroutine"
	LeakedRoute    = "/debug/pprof/goroutineleak"
	ExpvarRoute    = "/debug/vars"
	MetricsRoute   = "/metrics"
)

const (
	// HeapBytes is what the heap profile has in use.
	HeapBytes = 8 << 20
	// Secret is on the server's command line.
	Secret = "hunter2"
	// LoginPage is what a proxy serves in place of a profile.
	LoginPage = "\n<!DOCTYPE html><html><title>Sign in</title></html>"
)

// A Server plays a Go server whose routes a test can replace.
type Server struct {
	mu     sync.Mutex
	Routes map[string]http.HandlerFunc
	hits   map[string]int
	// AllocatedBytes rises with each request, as a real process's total does.
	AllocatedBytes int64
}

// New serves heap and goroutine profiles, and expvar.
func New() *Server {
	f := &Server{hits: map[string]int{}, AllocatedBytes: 100 << 20}
	f.Routes = map[string]http.HandlerFunc{
		HeapRoute:      func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(Heap(f.total())) },
		GoroutineRoute: Reply(Profile([]string{"goroutine/count"}, 7)),
		ExpvarRoute: func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"cmdline": ["fake", "-password=%s"], "memstats": {"HeapAlloc": 1, "Sys": 1000, "StackInuse": 2, "TotalAlloc": %d}}`, Secret, f.total())
		},
	}
	return f
}

func (f *Server) total() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.AllocatedBytes
}

// Remove takes a route away from a server that is running.
func (f *Server) Remove(route string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.Routes, route)
}

// Count returns how often a route was asked for.
func (f *Server) Count(route string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hits[route]
}

func (f *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := r.URL.Path
	if r.URL.Query().Has("debug") {
		route += "?debug=1"
	}
	f.mu.Lock()
	f.hits[route]++
	f.AllocatedBytes += 1000
	handler := f.Routes[route]
	f.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	handler(w, r)
}

// Break answers with bad for the route's requests from first to last,
// counted from 1.
func (f *Server) Break(route string, first, last int, bad http.HandlerFunc) {
	good := f.Routes[route]
	f.Routes[route] = func(w http.ResponseWriter, r *http.Request) {
		if n := f.Count(route); n >= first && n <= last {
			bad(w, r)
		} else {
			good(w, r)
		}
	}
}

// Serve serves on loopback until the test ends, and returns the URL.
func Serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// Reply answers with the body.
func Reply[T string | []byte](body T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }
}

// Status answers with the code alone.
func Status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// Heap returns a heap profile with one site.
func Heap(allocatedBytes int64) []byte {
	return Profile([]string{"alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"}, 1, allocatedBytes, 1, HeapBytes)
}

// Profile returns a profile with one sample. A column is "name/unit".
func Profile(columns []string, values ...int64) []byte {
	function := &pprof.Function{ID: 1, Name: "main.fill"}
	mapping := &pprof.Mapping{ID: 1, File: "/srv/fake"}
	location := &pprof.Location{ID: 1, Mapping: mapping, Line: []pprof.Line{{Function: function, Line: 1}}}
	p := &pprof.Profile{
		Function: []*pprof.Function{function}, Mapping: []*pprof.Mapping{mapping}, Location: []*pprof.Location{location},
		Sample: []*pprof.Sample{{Location: []*pprof.Location{location}, Value: values}},
	}
	for _, column := range columns {
		name, unit, _ := strings.Cut(column, "/")
		p.SampleType = append(p.SampleType, &pprof.ValueType{Type: name, Unit: unit})
	}
	var out bytes.Buffer
	_ = p.Write(&out) // a buffer cannot fail
	return out.Bytes()
}

// MustNotBeSaved looks for the words in every file of a capture folder.
func MustNotBeSaved(t *testing.T, dir string, words ...string) {
	t.Helper()
	files := 0
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if p, err := pprof.ParseData(content); err == nil {
			content = []byte(p.String())
		}
		files++
		for _, word := range words {
			if bytes.Contains(content, []byte(word)) {
				t.Errorf("%s holds %q", path, word)
			}
		}
		return err
	}))
	if files < 3 {
		t.Errorf("%s has only %d files", dir, files)
	}
}

// RefusingAddress is a port that the test holds, and on which nothing listens.
func RefusingAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() {
		for _, c := range []io.Closer{conn, listener} {
			_ = c.Close()
		}
	})
	return conn.LocalAddr().String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
