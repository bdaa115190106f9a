package capture

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/wording"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	heapRoute      = "/debug/pprof/heap"
	heapTextRoute  = "/debug/pprof/heap?debug=1"
	goroutineRoute = "/debug/pprof/goroutine"
	leakedRoute    = "/debug/pprof/goroutineleak"
	expvarRoute    = "/debug/vars"
	metricsRoute   = "/metrics"

	fakeHeapBytes = 8 << 20
	secret        = "hunter2"
)

// A fakeServer plays a Go server whose routes a test can replace.
type fakeServer struct {
	mu     sync.Mutex
	routes map[string]http.HandlerFunc
	hits   map[string]int
	// allocated rises with each request, as a real process's total does.
	allocated int64
}

func newFakeServer() *fakeServer {
	f := &fakeServer{hits: map[string]int{}, allocated: 100 << 20}
	f.routes = map[string]http.HandlerFunc{
		heapRoute:      func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(fakeHeap(f.total())) },
		goroutineRoute: reply(fakeProfile([]string{"goroutine/count"}, 7)),
		expvarRoute: func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"cmdline": ["fake", "-password=%s"], "memstats": {"HeapAlloc": 1, "Sys": 1000, "StackInuse": 2, "TotalAlloc": %d}}`, secret, f.total())
		},
	}
	return f
}

func (f *fakeServer) total() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.allocated
}

func (f *fakeServer) count(route string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hits[route]
}

func (f *fakeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := r.URL.Path
	if r.URL.Query().Has("debug") {
		route += "?debug=1"
	}
	f.mu.Lock()
	f.hits[route]++
	f.allocated += 1000
	handler := f.routes[route]
	f.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	handler(w, r)
}

// breakRoute answers with bad for the route's requests from first to last,
// counted from 1.
func (f *fakeServer) breakRoute(route string, first, last int, bad http.HandlerFunc) {
	good := f.routes[route]
	f.routes[route] = func(w http.ResponseWriter, r *http.Request) {
		if n := f.count(route); n >= first && n <= last {
			bad(w, r)
		} else {
			good(w, r)
		}
	}
}

func serveOnLoopback(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func reply[T string | []byte](body T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }
}

func replyStatus(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func fakeHeap(allocated int64) []byte {
	return fakeProfile([]string{"alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"}, 1, allocated, 1, fakeHeapBytes)
}

func fakeProfile(columns []string, values ...int64) []byte {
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

// quickly fills in a folder and an interval that costs no time.
func quickly(t *testing.T, o Options) Options {
	o.Count, o.Interval = cmp.Or(o.Count, 1), cmp.Or(o.Interval, time.Millisecond)
	o.Dir = cmp.Or(o.Dir, filepath.Join(t.TempDir(), "run"))
	return o
}

func mustRun(t *testing.T, o Options, wantSnapshots int) []*profile.Snapshot {
	t.Helper()
	snapshots, err := Run(t.Context(), quickly(t, o))
	if err != nil || len(snapshots) != wantSnapshots {
		t.Fatalf("got %d snapshots and error %v, want %d", len(snapshots), err, wantSnapshots)
	}
	return snapshots
}

// mustFail checks for one line with all the words, no secret, and no folder.
func mustFail(t *testing.T, o Options, words ...string) {
	t.Helper()
	o = quickly(t, o)
	_, err := Run(t.Context(), o)
	if err == nil {
		t.Fatal("the capture succeeded")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
	if strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), secret) {
		t.Errorf("%q has a newline or the secret", err)
	}
	if _, err := os.Stat(o.Dir); err == nil {
		t.Error("the folder was left behind")
	}
}

// noteWith returns the first note that has the code, or "".
func noteWith(snapshots []*profile.Snapshot, code string) string {
	for _, s := range snapshots {
		for _, note := range s.Notes {
			if note.Code == code {
				return note.Message
			}
		}
	}
	return ""
}

func mustNote(t *testing.T, snapshots []*profile.Snapshot, code, word string) {
	t.Helper()
	if note := noteWith(snapshots, code); !strings.Contains(note, word) || note != wording.Sentence(note) {
		t.Errorf("the %s note is %q, want a sentence with %q; the last snapshot has %v", code, note, word, snapshots[len(snapshots)-1].Notes)
	}
}

func mustNotBeSaved(t *testing.T, dir string, words ...string) {
	t.Helper()
	files := 0
	mustSucceed(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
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
