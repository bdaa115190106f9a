package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/history"
	"github.com/leakhunt/leakhunt/internal/history/fleet/fleettest"
)

func runInProcess(t *testing.T, args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&errs)
	status = execute(t.Context(), root)
	return out.String(), errs.String(), status
}

const oddName = "odd\"} or up{a='<script>$(id)`\\\x1b[2J"

// setClock makes the history end at the same time in every run of a test.
func setClock(t *testing.T) time.Time {
	end := time.Date(2026, 1, 9, 12, 0, 0, 0, time.UTC)
	historyEnd = func() time.Time { return end }
	t.Cleanup(func() { historyEnd = time.Now })
	return end
}

var testFleet = []struct {
	fleettest.Service
	kind analyze.Kind
}{
	{fleettest.Service{Name: "cycle", Base: 300, Daily: 200}, ""},
	{fleettest.Service{Name: "warm", Base: 300, WarmUp: 400, WarmUpTime: 3 * time.Hour}, ""},
	{fleettest.Service{Name: "flush", Base: 300, Flush: 300, FlushEvery: 2 * time.Hour}, ""},
	{fleettest.Service{Name: "midweek", Base: 200, Daily: 40, HeapLeak: 5, LeakAgo: 84 * time.Hour, Limit: 2048}, analyze.HeapGrowth},
	{fleettest.Service{Name: "killed", Base: 200, HeapLeak: 8, Limit: 1024}, analyze.HeapGrowth},
	{fleettest.Service{Name: "rolled", Base: 200, HeapLeak: 8, Life: 40 * time.Hour, Rollouts: true}, analyze.HeapGrowth},
	{fleettest.Service{Name: "stuck", Base: 200, Daily: 40, GoroutineLeak: 200}, analyze.GoroutineLeak},
	{fleettest.Service{Name: "cgo", Base: 200, Daily: 40, NativeLeak: 6}, analyze.NativeGrowth},
	{fleettest.Service{Name: oddName, Base: 200, HeapLeak: 3}, analyze.HeapGrowth},
}

// onEachServer runs a test against each real server that is on PATH, loaded with what write gives.
func onEachServer(t *testing.T, write func(io.Writer), test func(t *testing.T, url string)) {
	if testing.Short() {
		t.Skip("starts servers")
	}
	for name, start := range map[string]func(context.Context, string, func(io.Writer)) (string, func(), error){
		"Prometheus": fleettest.StartPrometheus, "VictoriaMetrics": startVictoriaMetrics,
	} {
		t.Run(name, func(t *testing.T) {
			url, stop, err := start(t.Context(), t.TempDir(), write)
			if errors.Is(err, exec.ErrNotFound) {
				t.Skip(err)
			} else if err != nil {
				t.Fatal(err)
			}
			defer stop()
			test(t, url)
		})
	}
}

func judgeHistory(t *testing.T, url string, wantStatus int, match string, flags ...string) (h history.Result) {
	t.Helper()
	out, errs, status := runInProcess(t, append([]string{"history", url, "--match", match, "--format", "json"}, flags...)...)
	if err := json.Unmarshal([]byte(out), &h); err != nil || status != wantStatus {
		t.Fatalf("%s: status %d, want %d: %v %s%s", match, status, wantStatus, err, errs, out)
	}
	return h
}

var exporters = map[string]fleettest.Exporter{
	"go": fleettest.ClientGolang, "cadvisor": fleettest.CAdvisor, "both": fleettest.ClientGolang | fleettest.CAdvisor,
}

func TestHistoryOfAFleetInARealServer(t *testing.T) {
	end := setClock(t)
	var processes []*fleettest.Process
	runs := map[string]int64{} // by pod
	random := rand.New(rand.NewPCG(1, 1))
	for _, s := range testFleet {
		for _, p := range s.Simulate(random, end, 7*24*time.Hour, 2*time.Minute) {
			processes = append(processes, p)
			runs[p.Pod]++
		}
	}
	write := func(w io.Writer) {
		for namespace, exporter := range exporters {
			fleettest.WriteMetrics(w, processes, namespace, exporter)
		}
	}
	onEachServer(t, write, func(t *testing.T, url string) { checkFleet(t, url, end, runs) })
}

func checkFleet(t *testing.T, url string, end time.Time, runs map[string]int64) {
	for namespace, exporter := range exporters {
		t.Run(namespace, func(t *testing.T) {
			h := judgeHistory(t, url, statusGateMet, `namespace="`+namespace+`"`, "--fail-on-leak")
			first := func(name string) history.Instance {
				return h.Instances[slices.IndexFunc(h.Instances, func(in history.Instance) bool {
					return strings.HasPrefix(in.Name, name+"-")
				})]
			}
			for _, s := range testFleet {
				in, wantKind := first(s.Name), s.kind
				if exporter == fleettest.CAdvisor {
					wantKind = ""
				}
				if (in.Verdict == analyze.Leak) != (s.kind != "") || in.Kind != wantKind {
					t.Errorf("%q: %s %s: %s", s.Name, in.Verdict, in.Kind, in.Summary)
				}
			}
			if len(h.Instances) != len(runs) {
				t.Errorf("%d instances, want %d: one for each pod", len(h.Instances), len(runs))
			}
			for _, in := range h.Instances {
				if want := runs[in.Labels["pod"]] - 1; *in.Restarts != want {
					t.Errorf("%q restarted %d times, want %d", in.Name, *in.Restarts, want)
				}
			}
			in := first("midweek")
			if off := in.Since.Sub(end.Add(-84 * time.Hour)); off.Abs() > 8*time.Hour {
				t.Errorf("the leak's start is off by %s", off)
			}
			if perHour := float64(in.GrowthBytesPerSecond) * 3600 / fleettest.MiB; exporter != fleettest.CAdvisor && math.Abs(perHour-5) > 1 {
				t.Errorf("%.1f MiB/h, want 5", perHour)
			}
			if hours := in.SecondsToLimit / 3600; exporter != fleettest.ClientGolang && (hours < 45 || hours > 80) {
				t.Errorf("%d hours to the limit, want about 63", hours)
			}
		})
	}
	t.Run("a job's selector still finds the container's limit", func(t *testing.T) {
		if in := judgeHistory(t, url, statusDone, `{namespace="both",job="midweek"}`).Instances; len(in) != 1 || in[0].LimitBytes != 2<<30 {
			t.Errorf("%+v", in)
		}
	})
	t.Run("gates", func(t *testing.T) {
		judgeHistory(t, url, statusDone, `{namespace="go",job="warm"}`, "--fail-on-leak", "--fail-on-growth", "2GiB")
		judgeHistory(t, url, statusGateMet, `{job="cgo"}`, "--fail-on-growth", "500MiB")
		judgeHistory(t, url, statusNoVerdict, `{job="none"}`, "--fail-on-leak")
		judgeHistory(t, url, statusNoVerdict, `{job="none"}`, "--fail-on-growth", "1GiB")
		judgeHistory(t, url, statusNoVerdict, `{job="warm"}`, "--fail-on-leak", "--since", "20m")
	})
	t.Run("names stay text", func(t *testing.T) {
		page := filepath.Join(t.TempDir(), "fleet.html")
		match := `{namespace="go",job="odd\"} or up{a='<script>$(id)` + "`" + `\\\x1b[2J"}`
		if in := judgeHistory(t, url, statusDone, match).Instances; len(in) != 1 || in[0].Labels["job"] != oddName {
			t.Fatalf("%+v", in)
		}
		text, _, _ := runInProcess(t, "history", url, "--match", match, "--report", page)
		html, _ := os.ReadFile(page)
		if strings.Contains(text, "\x1b") || !strings.Contains(text, `--pod 'go/odd"} or up{a='\''<script>$(id)`) {
			t.Errorf("text:\n%s", text)
		}
		if bytes.Contains(html, []byte("<script>$")) || !bytes.Contains(html, []byte("&lt;script&gt;$(id)")) {
			t.Error("the name is not escaped in HTML")
		}
	})
}

func TestHistoryExplainsWhatGoesWrong(t *testing.T) {
	const empty = `{"status":"success","data":{"resultType":"matrix","result":[]}}`
	for _, c := range []struct {
		name        string
		code        int
		body, flags string
		status      int
		want        string
	}{
		{"empty match", 200, empty, "--fail-on-leak", statusNoVerdict, "no memory metric matches"},
		{"login", 401, "", "", statusFailed, "give credentials"},
		{"page", 200, "<html>", "", statusFailed, "HTML page"},
		{"wrong path", 404, "", "", statusFailed, "without /api/v1"},
		{"not JSON", 200, "ok", "", statusFailed, "address of Prometheus"},
		{"too much", 422, `{"status":"error","errorType":"execution","error":"too many samples"}`, "", statusFailed, "too many samples; check the server"},
		{"long reply", 200, empty, "--max-reply=10B", statusFailed, "raise --max-reply"},
		{"warning", 200, `{"warnings":["store is down"],` + empty[1:], "", statusDone, "store is down"},
		{"no sizes", 200, strings.Replace(empty, "[]", `[{"metric":{},"values":[[1,"NaN"],[2,"+Inf"],[3,"-1"]]}]`, 1), "", statusDone, "INCONCLUSIVE"},
		{"selector", 200, empty, "--match=job=api", statusUsage, "with quotes"},
		{"since", 200, empty, "--since=7", statusUsage, "from 10m to 90d"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer secret" || r.Header.Get("X-Scope-OrgID") != "a" || !strings.HasPrefix(r.URL.Path, "/prefix/api/v1/") {
					t.Errorf("%s %v", r.URL, r.Header)
				}
				w.WriteHeader(c.code)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			args := []string{"history", server.URL + "/prefix/?key=secret", "--match", `job="a"`, "--token", "secret", "-H", "X-Scope-OrgID: a"}
			out, errs, status := runInProcess(t, append(args, strings.Fields(c.flags)...)...)
			if said := out + errs; status != c.status || !strings.Contains(said, c.want) || strings.Contains(said, "secret") {
				t.Errorf("status %d: %s", status, said)
			}
		})
	}
}

// startVictoriaMetrics is [fleettest.StartPrometheus] for the program victoria-metrics.
func startVictoriaMetrics(ctx context.Context, dir string, write func(io.Writer)) (url string, stop func(), err error) {
	url, stop, err = fleettest.Serve(ctx, "victoria-metrics", "-httpListenAddr",
		"-storageDataPath="+dir, "-retentionPeriod=100y", "-memory.allowedBytes=256MiB")
	if err != nil {
		return "", nil, err
	}
	var metrics bytes.Buffer
	write(&metrics)
	if err := errors.Join(post(url+"/api/v1/import/prometheus", &metrics), post(url+"/internal/force_flush", nil)); err != nil {
		stop()
		return "", nil, err
	}
	return url, stop, nil
}

func post(url string, body io.Reader) error {
	reply, err := http.Post(url, "text/plain", body)
	if err != nil {
		return err
	}
	reply.Body.Close()
	if reply.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", url, reply.Status)
	}
	return nil
}
