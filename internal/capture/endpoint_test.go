package capture

import (
	"bytes"
	"compress/gzip"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const loginPage = "\n<!DOCTYPE html><html><title>Sign in</title></html>"

func cutOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "5000")
	_, _ = w.Write(fakeHeap(1)[:40])
}

func endless(w http.ResponseWriter, r *http.Request) {
	for r.Context().Err() == nil {
		_, _ = w.Write(make([]byte, 32<<10))
	}
}

func TestARealServerGivesCurrentProfilesAndFigures(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s := mustRun(t, Options{URL: serveOnLoopback(t, http.DefaultServeMux), Count: 2}, 2)[1]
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
	fake := newFakeServer()
	snapshots := mustRun(t, Options{NoGC: true, URL: serveOnLoopback(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("gc") || r.URL.Path == leakedRoute {
			t.Errorf("%s forces a collection", r.URL)
		}
		fake.ServeHTTP(w, r)
	})) + heapRoute + "?gc=1"}, 1)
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
		"401":          {replyStatus(401), 1, []string{"401", "--token"}},
		"403":          {replyStatus(403), 1, []string{"403", "--token"}},
		"404":          {replyStatus(404), 1, []string{"404", "net/http/pprof"}},
		"429":          {replyStatus(429), maxTries, []string{"429", "--interval"}},
		"503":          {replyStatus(503), maxTries, []string{"503", "try again"}},
		"login page":   {reply(loginPage), 1, []string{"HTML page", "login"}},
		"plain text":   {reply("no such key: " + secret), 1, []string{"profile"}},
		"empty":        {reply(""), maxTries, []string{"empty", "WriteTimeout"}},
		"cut off":      {cutOff, maxTries, []string{"cut off", "WriteTimeout"}},
		"cut by proxy": {reply(fakeHeap(1)[:40]), maxTries, []string{"the reply is cut short; check", "proxy"}},
		"JSON":         {reply(`{"error": 1}`), 1, []string{"JSON; check", "pprof address"}},
		"endless":      {endless, 1, []string{"longer than 1.0 MiB", "--max-reply"}},
		"CPU profile":  {reply(fakeProfile([]string{"samples/count", "cpu/nanoseconds"}, 1, 1)), maxTries, []string{"CPU"}},
		"goroutines":   {reply(fakeProfile([]string{"goroutine/count"}, 1)), 1, []string{"not a heap profile"}},
		"loop": {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, heapRoute, http.StatusFound) },
			maxRedirects + 1, []string{"loop"}},
		"long Retry-After": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		}, 1, []string{"429"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := newFakeServer()
			fake.routes[heapRoute] = c.handler
			url := serveOnLoopback(t, fake)
			mustFail(t, Options{URL: url + "?key=" + secret, Count: 5, Access: Access{MaxReplyBytes: 1 << 20}}, append(c.words, url+heapRoute)...)
			if got := fake.count(heapRoute); got != c.tries {
				t.Errorf("asked %d times, want %d", got, c.tries)
			}
		})
	}
}

func TestARefusedConnectionGetsOneClearLine(t *testing.T) {
	address := refusingAddress(t)
	mustFail(t, Options{URL: "me:" + secret + "@" + address + "?key=" + secret}, address, "refused", "is running")
}

func TestAPortThatIsNotHTTPIsNamedAsSuch(t *testing.T) {
	url := serveOnLoopback(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = conn.Write([]byte("INFO {\"token\": \"" + secret + "\"}\r\n"))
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
			fake := newFakeServer()
			fake.routes[heapRoute] = handler
			mustFail(t, Options{URL: serveOnLoopback(t, fake), Access: Access{Timeout: 100 * time.Millisecond}}, "100 ms", "--timeout")
			if got := fake.count(heapRoute); got > 1 {
				t.Errorf("asked %d times", got)
			}
		})
	}
}

func TestASlowReplyDelaysTheNextSnapshot(t *testing.T) {
	fake := newFakeServer()
	var active atomic.Int32
	fake.routes[heapRoute] = func(w http.ResponseWriter, _ *http.Request) {
		if active.Add(1) > 1 {
			t.Error("two snapshots overlap")
		}
		body := fakeHeap(1)
		_, _ = w.Write(body[:10])
		_ = http.NewResponseController(w).Flush()
		time.Sleep(30 * time.Millisecond)
		active.Add(-1)
		_, _ = w.Write(body[10:])
	}
	mustRun(t, Options{URL: serveOnLoopback(t, fake), Count: 4}, 4)
}

func TestAPassingFailureIsRetried(t *testing.T) {
	for name, bad := range map[string]http.HandlerFunc{
		"429": replyStatus(429), "500": replyStatus(500), "502": replyStatus(502), "cut off": cutOff,
		"cut off behind a proxy": reply(fakeHeap(1)[:40]),
		"dropped":                func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := newFakeServer()
			fake.breakRoute(heapRoute, 1, maxTries-1, bad)
			if s := mustRun(t, Options{URL: serveOnLoopback(t, fake)}, 1)[0]; len(s.Notes) > 0 || s.Heap.InUseBytes() != fakeHeapBytes {
				t.Errorf("heap of %d bytes with notes %v", s.Heap.InUseBytes(), s.Notes)
			}
		})
	}
}

func TestOneFailedSnapshotDoesNotEndTheRun(t *testing.T) {
	fake := newFakeServer()
	fake.breakRoute(heapRoute, 2, 2, reply(loginPage))
	mustNote(t, mustRun(t, Options{URL: serveOnLoopback(t, fake), Count: 5}, 4), "snapshot-failed", "HTML page")
}

func TestAnEndpointThatStaysBrokenEndsTheRunWithWhatWasTaken(t *testing.T) {
	fake := newFakeServer()
	fake.breakRoute(heapRoute, 3, math.MaxInt, replyStatus(401))
	mustNote(t, mustRun(t, Options{URL: serveOnLoopback(t, fake), Count: 50}, 2), "target-lost", "401")
	if got := fake.count(heapRoute); got != 2+maxFailedInARow {
		t.Errorf("asked %d times", got)
	}
}

func TestGzipIsUndoneAtBothLevels(t *testing.T) {
	fake := newFakeServer()
	url := serveOnLoopback(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
	if s := mustRun(t, Options{URL: url}, 1)[0]; s.Heap.InUseBytes() != fakeHeapBytes || s.Memory.SysBytes != 1000 {
		t.Errorf("heap of %d bytes, figures %+v", s.Heap.InUseBytes(), s.Memory)
	}
}

func TestMissingOptionalRoutesAreAskedForOnce(t *testing.T) {
	fake := newFakeServer()
	fake.routes[goroutineRoute], fake.routes[expvarRoute], fake.routes[metricsRoute] = replyStatus(403), reply(loginPage), reply(`{"ok": true}`)
	snapshots := mustRun(t, Options{URL: serveOnLoopback(t, fake), Count: 4}, 4)
	for _, route := range []string{goroutineRoute, leakedRoute, expvarRoute, metricsRoute, heapTextRoute} {
		if got := fake.count(route); got != 1 {
			t.Errorf("%s was asked for %d times", route, got)
		}
	}
	mustNote(t, snapshots, "endpoint-missing", "goroutine leaks")
	if len(snapshots[0].Notes) != 1 || snapshots[0].Goroutines != nil {
		t.Errorf("notes %v and goroutines %v; only the goroutine profile is worth a note", snapshots[0].Notes, snapshots[0].Goroutines)
	}
}

func TestABrokenOptionalRouteIsRestedAndCostsNoSnapshot(t *testing.T) {
	fake := newFakeServer()
	fake.routes[metricsRoute] = replyStatus(500)
	mustNote(t, mustRun(t, Options{URL: serveOnLoopback(t, fake), Count: 6}, 6), "endpoint-missing", "500")
	if got := fake.count(metricsRoute); got != maxOptionalFailures*maxTries {
		t.Errorf("asked %d times", got)
	}
}

func TestAnOptionalRouteThatFailsOnceIsAskedAgain(t *testing.T) {
	fake := newFakeServer()
	fake.breakRoute(goroutineRoute, 2, 2, replyStatus(404))
	if s := mustRun(t, Options{URL: serveOnLoopback(t, fake), Count: 3}, 3); s[1].Goroutines != nil || s[2].Goroutines == nil {
		t.Errorf("goroutines %v, then %v", s[1].Goroutines, s[2].Goroutines)
	}
}

func TestProvenGoroutineLeaksAreKeptApart(t *testing.T) {
	fake := newFakeServer()
	fake.routes[leakedRoute] = reply(fakeProfile([]string{"goroutineleak/count"}, 3))
	s := mustRun(t, Options{URL: serveOnLoopback(t, fake)}, 1)[0]
	if len(s.LeakedGoroutines) != 1 || s.LeakedGoroutines[0].Count != 3 || s.Goroutines[0].Count != 7 {
		t.Errorf("leaked %v among %v", s.LeakedGoroutines, s.Goroutines)
	}
}

func TestOneConnectionServesAWholeCapture(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(newFakeServer())
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	mustRun(t, Options{URL: server.URL, Count: 4}, 4)
	if got := connections.Load(); got != 1 {
		t.Errorf("%d connections", got)
	}
}

func TestReplicasThatTakeTurnsAreNeverMixedInOneSnapshot(t *testing.T) {
	for _, count := range []int{2, 3} {
		var replicas []*fakeServer
		for i := range count {
			replicas = append(replicas, newFakeServer())
			replicas[i].allocated <<= i
		}
		var turn atomic.Int32
		snapshots := mustRun(t, Options{Count: 6, URL: serveOnLoopback(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			replicas[int(turn.Add(1))%count].ServeHTTP(w, r)
		}))}, 6)
		mustNote(t, snapshots, "load-balancer", "one replica")
		fell := false
		for i, s := range snapshots {
			if s.Memory.TotalAllocBytes != s.Heap.Sites[0].AllocatedBytes || s.Memory.SysBytes != 0 || s.Goroutines != nil {
				t.Errorf("snapshot %d has parts of another reply: %+v", i, s.Memory)
			}
			fell = fell || i > 0 && restartedBetween(snapshots[i-1], s)
		}
		if !fell {
			t.Errorf("nothing tells %d replicas apart", count)
		}
	}
}

func TestAURLAsAnInputIsTheProfileThatItNamesOrElseASnapshot(t *testing.T) {
	fake := newFakeServer()
	fake.routes["/files/old.pb.gz"], fake.routes["/files/page"] = reply(fakeHeap(1)), reply(loginPage)
	url := serveOnLoopback(t, fake)
	for route, want := range map[string][2]bool{
		"": {true, true}, heapRoute: {true, true}, "/debug": {true, true}, "/debug/pprof/profile": {true, true},
		heapRoute + "?seconds=1": {true, false}, "/files/old.pb.gz": {true, false}, goroutineRoute: {false, true},
	} {
		s, err := Fetch(t.Context(), url+route)
		mustSucceed(t, err)
		if got := [2]bool{s.Heap != nil, s.Goroutines != nil}; got != want {
			t.Errorf("%q has heap and goroutines %v, want %v", route, got, want)
		}
	}
	if _, err := Fetch(t.Context(), url+"/files/page"); err == nil || !strings.Contains(err.Error(), "/files/page: the reply is an HTML page") {
		t.Errorf("a page gives %v", err)
	}
	if fake.count("/debug/pprof/profile") > 0 {
		t.Error("the CPU profiler was started")
	}
}

func TestAURLAsAnInputIsNotAdvisedFlagsThatOnlyACaptureHas(t *testing.T) {
	for status, want := range map[int]string{401: "give credentials in " + UserVariable, 429: "--interval (with leakhunt capture)"} {
		url := serveOnLoopback(t, replyStatus(status))
		for _, route := range []string{"", "/files/old.pb.gz"} {
			if _, err := Fetch(t.Context(), url+route); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%d at %q gives %v, want %q", status, route, err, want)
			}
		}
	}
}
