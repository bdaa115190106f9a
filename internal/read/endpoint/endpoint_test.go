package endpoint

import (
	"bytes"
	"compress/gzip"
	"net"
	"net/http"
	"net/http/httptest"
	_ "net/http/pprof"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
)

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func cutOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "5000")
	_, _ = w.Write(endpointtest.Heap(1)[:40])
}

func endless(w http.ResponseWriter, r *http.Request) {
	for r.Context().Err() == nil {
		_, _ = w.Write(make([]byte, 32<<10))
	}
}

func TestARealServerGivesCurrentProfilesAndFigures(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s := mustTake(t, Options{URL: endpointtest.Serve(t, http.DefaultServeMux)}, 2)[1]
	runtime.ReadMemStats(&after)
	if forced := after.NumForcedGC - before.NumForcedGC; forced != 2 || !s.Heap.AfterGC {
		t.Errorf("%d collections were forced, AfterGC is %v; want one for each snapshot", forced, s.Heap.AfterGC)
	}
	m := s.Memory
	if m.TotalAllocBytes < int64(before.TotalAlloc) || m.TotalAllocBytes > int64(after.TotalAlloc) || m.StackBytes == 0 || m.SysBytes < m.HeapSysBytes {
		t.Errorf("figures %+v do not fit the runtime's own", m)
	}
	if len(s.Goroutines) == 0 {
		t.Error("no goroutines")
	}
}

func TestNoGCForcesNoCollectionAndSaysWhatThatCosts(t *testing.T) {
	fake := endpointtest.New()
	snapshots := mustTake(t, Options{NoGC: true, URL: endpointtest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("gc") || r.URL.Path == endpointtest.LeakedRoute {
			t.Errorf("%s forces a collection", r.URL)
		}
		fake.ServeHTTP(w, r)
	})) + endpointtest.HeapRoute + "?gc=1"}, 1)
	mustNote(t, snapshots, "no-gc", "two collections old")
	if snapshots[0].Heap.AfterGC {
		t.Error("the profile claims to be current")
	}
}

func TestAnEndpointThatIsNoUseGetsOneClearLine(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		tries   int
		words   []string
	}{
		"401":          {endpointtest.Status(401), 1, []string{"401", "--token"}},
		"403":          {endpointtest.Status(403), 1, []string{"403", "--token"}},
		"404":          {endpointtest.Status(404), 1, []string{"404", "net/http/pprof"}},
		"429":          {endpointtest.Status(429), maxTries, []string{"429", "--interval"}},
		"503":          {endpointtest.Status(503), maxTries, []string{"503", "try again"}},
		"login page":   {endpointtest.Reply(endpointtest.LoginPage), 1, []string{"HTML page", "login"}},
		"plain text":   {endpointtest.Reply("no such key: " + endpointtest.Secret), 1, []string{"profile"}},
		"empty":        {endpointtest.Reply(""), maxTries, []string{"empty", "WriteTimeout"}},
		"cut off":      {cutOff, maxTries, []string{"cut off", "WriteTimeout"}},
		"cut by proxy": {endpointtest.Reply(endpointtest.Heap(1)[:40]), maxTries, []string{"the reply is cut short; check", "proxy"}},
		"JSON":         {endpointtest.Reply(`{"error": 1}`), 1, []string{"JSON; check", "pprof address"}},
		"endless":      {endless, 1, []string{"longer than 1.0 MiB", "--max-reply"}},
		"CPU profile":  {endpointtest.Reply(endpointtest.Profile([]string{"samples/count", "cpu/nanoseconds"}, 1, 1)), maxTries, []string{"CPU"}},
		"goroutines":   {endpointtest.Reply(endpointtest.Profile([]string{"goroutine/count"}, 1)), 1, []string{"not a heap profile"}},
		"loop": {func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, endpointtest.HeapRoute, http.StatusFound)
		},
			maxRedirects + 1, []string{"loop"}},
		"long Retry-After": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		}, 1, []string{"429"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := endpointtest.New()
			fake.Routes[endpointtest.HeapRoute] = c.handler
			url := endpointtest.Serve(t, fake)
			mustFail(t, Options{URL: url + "?key=" + endpointtest.Secret, Access: Access{MaxReplyBytes: 1 << 20}}, append(c.words, url+endpointtest.HeapRoute)...)
			if got := fake.Count(endpointtest.HeapRoute); got != c.tries {
				t.Errorf("asked %d times, want %d", got, c.tries)
			}
		})
	}
}

func TestARefusedConnectionGetsOneClearLine(t *testing.T) {
	address := endpointtest.RefusingAddress(t)
	mustFail(t, Options{URL: "me:" + endpointtest.Secret + "@" + address + "?key=" + endpointtest.Secret}, address, "refused", "is running")
}

func TestAPortThatIsNotHTTPIsNamedAsSuch(t *testing.T) {
	url := endpointtest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = conn.Write([]byte("INFO {\"token\": \"" + endpointtest.Secret + "\"}\r\n"))
		_ = conn.Close()
	}))
	mustFail(t, Options{URL: url}, "does not speak HTTP")
}

func TestAHangingReplyTimesOutAndIsNotAskedForAgainAtOnce(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{"before the headers": hang, "in the body": func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		hang(w, r)
	}} {
		t.Run(name, func(t *testing.T) {
			fake := endpointtest.New()
			fake.Routes[endpointtest.HeapRoute] = handler
			mustFail(t, Options{URL: endpointtest.Serve(t, fake), Access: Access{Timeout: 100 * time.Millisecond}}, "100 ms", "--timeout")
			if got := fake.Count(endpointtest.HeapRoute); got > 1 {
				t.Errorf("asked %d times", got)
			}
		})
	}
}

func TestAPassingFailureIsRetried(t *testing.T) {
	for name, bad := range map[string]http.HandlerFunc{
		"429": endpointtest.Status(429), "500": endpointtest.Status(500), "502": endpointtest.Status(502), "cut off": cutOff,
		"cut off behind a proxy": endpointtest.Reply(endpointtest.Heap(1)[:40]),
		"dropped":                func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := endpointtest.New()
			fake.Break(endpointtest.HeapRoute, 1, maxTries-1, bad)
			if s := mustTake(t, Options{URL: endpointtest.Serve(t, fake)}, 1)[0]; len(s.Notes) > 0 || s.Heap.InUseBytes() != endpointtest.HeapBytes {
				t.Errorf("heap of %d bytes with notes %v", s.Heap.InUseBytes(), s.Notes)
			}
		})
	}
}

func TestGzipIsUndoneAtBothLevels(t *testing.T) {
	fake := endpointtest.New()
	url := endpointtest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		plain := httptest.NewRecorder()
		fake.ServeHTTP(plain, r)
		var body bytes.Buffer
		compressed := gzip.NewWriter(&body)
		_, _ = compressed.Write(plain.Body.Bytes())
		_ = compressed.Close()
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(plain.Code)
		_, _ = w.Write(body.Bytes())
	}))
	if s := mustTake(t, Options{URL: url}, 1)[0]; s.Heap.InUseBytes() != endpointtest.HeapBytes || s.Memory.SysBytes != 1000 {
		t.Errorf("heap of %d bytes, figures %+v", s.Heap.InUseBytes(), s.Memory)
	}
}

func TestMissingOptionalRoutesAreAskedForOnce(t *testing.T) {
	fake := endpointtest.New()
	fake.Routes[endpointtest.GoroutineRoute], fake.Routes[endpointtest.ExpvarRoute], fake.Routes[endpointtest.MetricsRoute] = endpointtest.Status(403), endpointtest.Reply(endpointtest.LoginPage), endpointtest.Reply(`{"ok": true}`)
	snapshots := mustTake(t, Options{URL: endpointtest.Serve(t, fake)}, 4)
	for _, route := range []string{endpointtest.GoroutineRoute, endpointtest.LeakedRoute, endpointtest.ExpvarRoute, endpointtest.MetricsRoute, endpointtest.HeapTextRoute} {
		if got := fake.Count(route); got != 1 {
			t.Errorf("%s was asked for %d times", route, got)
		}
	}
	mustNote(t, snapshots, "endpoint-missing", "goroutine leaks")
	if len(snapshots[0].Notes) != 1 || snapshots[0].Goroutines != nil {
		t.Errorf("notes %v and goroutines %v; only the goroutine profile is worth a note", snapshots[0].Notes, snapshots[0].Goroutines)
	}
}

func TestABrokenOptionalRouteIsRestedAndCostsNoSnapshot(t *testing.T) {
	fake := endpointtest.New()
	fake.Routes[endpointtest.MetricsRoute] = endpointtest.Status(500)
	mustNote(t, mustTake(t, Options{URL: endpointtest.Serve(t, fake)}, 6), "endpoint-missing", "500")
	if got := fake.Count(endpointtest.MetricsRoute); got != maxOptionalFailures*maxTries {
		t.Errorf("asked %d times", got)
	}
}

func TestAnOptionalRouteThatFailsOnceIsAskedAgain(t *testing.T) {
	fake := endpointtest.New()
	fake.Break(endpointtest.GoroutineRoute, 2, 2, endpointtest.Status(404))
	if s := mustTake(t, Options{URL: endpointtest.Serve(t, fake)}, 3); s[1].Goroutines != nil || s[2].Goroutines == nil {
		t.Errorf("goroutines %v, then %v", s[1].Goroutines, s[2].Goroutines)
	}
}

func TestProvenGoroutineLeaksAreKeptApart(t *testing.T) {
	fake := endpointtest.New()
	fake.Routes[endpointtest.LeakedRoute] = endpointtest.Reply(endpointtest.Profile([]string{"goroutineleak/count"}, 3))
	s := mustTake(t, Options{URL: endpointtest.Serve(t, fake)}, 1)[0]
	if len(s.LeakedGoroutines) != 1 || s.LeakedGoroutines[0].Count != 3 || s.Goroutines[0].Count != 7 {
		t.Errorf("leaked %v among %v", s.LeakedGoroutines, s.Goroutines)
	}
}

func TestOneConnectionServesAWholeCapture(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(endpointtest.New())
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	mustTake(t, Options{URL: server.URL}, 4)
	if got := connections.Load(); got != 1 {
		t.Errorf("%d connections", got)
	}
}

func TestAURLAsAnInputIsTheProfileThatItNamesOrElseASnapshot(t *testing.T) {
	fake := endpointtest.New()
	fake.Routes["/files/old.pb.gz"], fake.Routes["/files/page"] = endpointtest.Reply(endpointtest.Heap(1)), endpointtest.Reply(endpointtest.LoginPage)
	url := endpointtest.Serve(t, fake)
	for route, want := range map[string][2]bool{
		"": {true, true}, endpointtest.HeapRoute: {true, true}, "/debug": {true, true}, "/debug/pprof/profile": {true, true},
		endpointtest.HeapRoute + "?seconds=1": {true, false}, "/files/old.pb.gz": {true, false}, endpointtest.GoroutineRoute: {false, true},
	} {
		s, err := fetch(t, url+route)
		mustSucceed(t, err)
		if got := [2]bool{s.Heap != nil, s.Goroutines != nil}; got != want {
			t.Errorf("%q has heap and goroutines %v, want %v", route, got, want)
		}
	}
	if _, err := fetch(t, url+"/files/page"); err == nil || !strings.Contains(err.Error(), "/files/page: the reply is an HTML page") {
		t.Errorf("a page gives %v", err)
	}
	if fake.Count("/debug/pprof/profile") > 0 {
		t.Error("the CPU profiler was started")
	}
}

func TestAURLAsAnInputIsNotAdvisedFlagsThatOnlyACaptureHas(t *testing.T) {
	for status, want := range map[int]string{401: "give credentials in " + UserVariable, 429: "--interval (with leakhunt capture)"} {
		url := endpointtest.Serve(t, endpointtest.Status(status))
		for _, route := range []string{"", "/files/old.pb.gz"} {
			if _, err := fetch(t, url+route); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%d at %q gives %v, want %q", status, route, err, want)
			}
		}
	}
}
