package pipeline

import (
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

func TestProfilesAndMetricsAreServedOnLoopback(t *testing.T) {
	server, err := Listen(DefaultConfig())
	must(t, err)
	start(t, server.Run)
	if !strings.HasPrefix(server.URL(), "http://127.0.0.1:") {
		t.Errorf("listening at %s", server.URL())
	}
	for path, wants := range map[string][]string{
		"/debug/pprof/heap?debug=1":      {"heap profile:"},
		"/debug/pprof/goroutine?debug=1": {"goroutine profile:"},
		"/debug/vars":                    {`"HeapAlloc"`},
		"/metrics": {
			"pipeline_client_listeners gauge", "pipeline_sink_queue_depth gauge",
			"pipeline_store_uncommitted_bytes gauge", "pipeline_sink_records_total counter", "go_goroutines",
		},
	} {
		body := get(t, server.URL()+path)
		for _, want := range wants {
			if !strings.Contains(body, want) {
				t.Errorf("%s lacks %q", path, want)
			}
		}
	}
}

func TestShutdownClosesRequestTakersFirstAndTheStoreLast(t *testing.T) {
	log, logger := newLog(slog.LevelDebug)
	config := DefaultConfig()
	config.Logger = logger
	server, err := Listen(config)
	must(t, err)
	stop := start(t, server.Run)
	get(t, server.URL()+"/metrics")
	stop()

	want := []string{"http", "source", `"stream thread"`, "sink", `"dead letters"`, "client", "store", "pipeline"}
	if got := log.after("part="); !slices.Equal(got, want) {
		t.Errorf("stopped %v, want %v", got, want)
	}
}

func TestAtTheMemoryCapThePipelineStartsOver(t *testing.T) {
	for _, faults := range []Faults{{UnlimitedChannel: true}, {IgnoreUncommittedLimit: true}} {
		debug.FreeOSMemory()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		synctest.Test(t, func(t *testing.T) {
			log, logger := newLog(slog.LevelWarn)
			config := DefaultConfig()
			config.Faults, config.SlowSink, config.LongRebalance, config.Logger = faults, true, true, logger
			config.MemoryCapBytes = int64(stats.Sys-stats.HeapReleased) + 32<<20
			server := &Server{config: config}
			server.pipeline.Store(build(t, config))
			start(t, server.supervise)

			// Left alone, either fault would take 80 MiB.
			for range 20 {
				advance(time.Second)
				if held := heldBytes(server.pipeline.Load()); held[1]+held[2] > 36<<20 {
					t.Fatalf("%+v: holds %v bytes with 32 MiB of room", faults, held)
				}
			}
			if restarts := len(log.after("starting over")); restarts < 2 {
				t.Errorf("%+v: started over %d times", faults, restarts)
			}
		})
	}
}
