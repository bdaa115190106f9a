package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/leakhunt/leakhunt/analyze"
)

// A profiledPod uploads a profile every five minutes, with one site that varies.
type profiledPod struct {
	name string
	// late is how long after each five minutes it uploads.
	late time.Duration
	mib  func(hours float64) float64
}

// fakePyroscope has the traps of the real one. A merge and a step sum over time and pods,
// both ends of a range count, a range over a day is refused, what is older than a week is
// silently left out, 64-bit integers are strings, and a profile has the query's time.
type fakePyroscope struct {
	now  time.Time
	pods []profiledPod
	// doubles names a method that counts twice the profiles of the last three days.
	doubles string
}

const steadySiteBytes = 30 << 20

func (f fakePyroscope) each(method, selector string, start, end int64, visit func(pod string, at time.Time, bytes int64)) {
	oldest := f.now.Add(-7 * 24 * time.Hour)
	for _, pod := range f.pods {
		if strings.Contains(selector, "pod=") && !strings.Contains(selector, fmt.Sprintf("pod=%q", pod.name)) {
			continue
		}
		from, to := time.UnixMilli(start), time.UnixMilli(end)
		for at := from.Truncate(5 * time.Minute).Add(pod.late); !at.After(to); at = at.Add(5 * time.Minute) {
			if !at.Before(from) && at.After(oldest) {
				bytes := int64(pod.mib(at.Sub(oldest).Hours()) * (1 << 20))
				visit(pod.name, at, bytes)
				if method == f.doubles && f.now.Sub(at) < 3*24*time.Hour {
					visit(pod.name, at, bytes)
				}
			}
		}
	}
}

func (f fakePyroscope) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Scope-OrgID") == "" {
		http.Error(w, `{"code":"unauthenticated","message":"no org id"}`, http.StatusUnauthorized)
		return
	}
	var q struct {
		Matchers      []string
		LabelSelector string
		Start, End    int64
		Step          float64
	}
	body, _ := io.ReadAll(r.Body)
	if r.Header.Get("Content-Type") == "application/json" {
		_ = json.Unmarshal(body, &q)
	} else {
		_, _, n := protowire.ConsumeField(body) // the type
		selector, m := protowire.ConsumeString(body[n+1:])
		start, k := protowire.ConsumeVarint(body[n+m+2:])
		end, _ := protowire.ConsumeVarint(body[n+m+k+3:])
		q.LabelSelector, q.Start, q.End = selector, int64(start), int64(end)
	}
	if q.End-q.Start > 24*3600*1000 {
		http.Error(w, `{"code":"invalid_argument","message":"the range is too long"}`, http.StatusBadRequest)
		return
	}
	var items []string
	switch method := path.Base(r.URL.Path); method {
	case "Series":
		f.each(method, q.Matchers[0], q.Start, q.End, func(pod string, _ time.Time, _ int64) {
			items = append(items, fmt.Sprintf(`{"labels":[{"name":"__name__","value":"memory"},{"name":"pod","value":%q}]}`, pod))
		})
		fmt.Fprintf(w, `{"labelsSet":[%s]}`, strings.Join(items, ","))
	case "SelectSeries":
		step, sums := int64(q.Step*1000), map[int64]int64{}
		f.each(method, q.LabelSelector, q.Start-step, q.End, func(_ string, at time.Time, bytes int64) {
			sums[q.Start+(at.UnixMilli()-q.Start+step-1)/step*step] += steadySiteBytes + bytes
		})
		for at, sum := range sums {
			items = append(items, fmt.Sprintf(`{"value":%d,"timestamp":"%d"}`, sum, at))
		}
		fmt.Fprintf(w, `{"series":[{"points":[%s]}]}`, strings.Join(items, ","))
	case "SelectMergeProfile":
		p := &pprof.Profile{
			SampleType: []*pprof.ValueType{{Type: "inuse_space", Unit: "bytes"}}, PeriodType: &pprof.ValueType{Type: "space", Unit: "bytes"},
			Period: 512 << 10, TimeNanos: q.End * 1e6,
		}
		for i, name := range []string{"main.load", "main.remember"} {
			p.Function = append(p.Function, &pprof.Function{ID: uint64(i + 1), Name: name})
			p.Location = append(p.Location, &pprof.Location{ID: uint64(i + 1), Line: []pprof.Line{{Function: p.Function[i]}}})
			p.Sample = append(p.Sample, &pprof.Sample{Location: p.Location[i : i+1], Value: []int64{0}})
		}
		f.each(method, q.LabelSelector, q.Start, q.End, func(_ string, _ time.Time, bytes int64) {
			p.Sample[0].Value[0] += steadySiteBytes
			p.Sample[1].Value[0] += bytes
		})
		_ = p.WriteUncompressed(w)
	}
}

func TestAnalyzeReadsPyroscope(t *testing.T) {
	now := setClock(t)
	const late = 7*time.Second + 400*time.Microsecond
	level := func(float64) float64 { return 50 }
	leak := func(hours float64) float64 { return 50 + 2*hours }
	one := func(mib func(float64) float64) []profiledPod { return []profiledPod{{"a", late, mib}} }
	for _, c := range []struct {
		name   string
		pods   []profiledPod
		flags  string
		status int
		want   string
	}{
		{"a slow leak beside a healthy pod", append(one(leak), profiledPod{"b", late, level}), "", statusGateMet, "main.remember"},
		{"a healthy pod beside a leak", append(one(level), profiledPod{"b", late, leak}), "", statusDone, "no lasting growth"},
		{"a daily cycle", one(func(hours float64) float64 { return 200 + 100*math.Sin(hours*math.Pi/12) }), "", statusDone, "no lasting growth"},
		{"a restart days ago", one(func(hours float64) float64 { return leak(math.Mod(hours, 100)) }), "", statusGateMet, "Only the profiles since"},
		{"daily restarts", one(func(hours float64) float64 { return leak(math.Mod(hours, 21.5)) }), "", statusNoVerdict, "choose a --since"},
		{"replicas with the same labels", append(one(level), profiledPod{"a", time.Minute, leak}), "", statusNoVerdict, "alternates"},
		{"uploads whose merge takes in a neighbour", append(one(level), profiledPod{"a", late + time.Second - 300*time.Microsecond, func(float64) float64 { return 49 }}), "", statusFailed, "one at a time"},
		{"more than the server keeps", one(level), "--since=30d", statusDone, "cover only Jan 2"},
		{"two pods", append(one(level), profiledPod{"b", late, level}), `--match=job="x"`, statusFailed, `{pod="a"} or {pod="b"}`},
		{"no pod", nil, "", statusNoVerdict, "no heap profile matches"},
		{"a second input", nil, "heap.pb.gz", statusUsage, "by itself"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(fakePyroscope{now: now, pods: c.pods})
			defer server.Close()
			args := []string{"analyze", "pyroscope+" + server.URL, "--match", `pod="a"`, "-H", "X-Scope-OrgID: t", "--fail-on-leak", "--format", "json"}
			out, errs, status := runInProcess(t, append(args, strings.Fields(c.flags)...)...)
			if status != c.status || !strings.Contains(out+errs, c.want) {
				t.Fatalf("status %d: %s%.600s", status, errs, out)
			}
			var r analyze.Result
			if _ = json.Unmarshal([]byte(out), &r); status == statusGateMet {
				if perHour := float64(r.Suspects[0].GrowthBytesPerSecond) * 3600 / (1 << 20); math.Abs(perHour-2) > 0.1 {
					t.Errorf("%.2f MiB/h, want 2", perHour)
				}
			}
		})
	}
}

func TestProfilesThatPyroscopeDoublesAreJudgedOnce(t *testing.T) {
	now := setClock(t)
	for _, method := range []string{"SelectMergeProfile", "SelectSeries"} {
		for mibPerHour, want := range map[float64]analyze.Verdict{0: analyze.NoLeak, 2: analyze.Leak} {
			pod := profiledPod{"a", time.Second, func(hours float64) float64 { return 50 + mibPerHour*hours }}
			server := httptest.NewServer(fakePyroscope{now, []profiledPod{pod}, method})
			out, errs, _ := runInProcess(t, "analyze", "pyroscope+"+server.URL, "--match", `pod="a"`, "-H", "X-Scope-OrgID: t", "--format", "json")
			server.Close()
			var r analyze.Result
			if err := json.Unmarshal([]byte(out), &r); err != nil || r.Verdict != want || !strings.Contains(out, "compacted") || strings.Contains(out, "replicas") {
				t.Fatalf("%s at %g MiB/h: %s%.600s", method, mibPerHour, errs, out)
			}
			if want == analyze.Leak && math.Abs(float64(r.Suspects[0].GrowthBytesPerSecond)*3600/(1<<20)-mibPerHour) > 0.1 {
				t.Errorf("%s: %d B/s", method, r.Suspects[0].GrowthBytesPerSecond)
			}
		}
	}
}

func TestAMissingTenantIsNotBlamedOnCredentials(t *testing.T) {
	server := httptest.NewServer(fakePyroscope{})
	defer server.Close()
	for command, url := range map[string]string{"analyze": "pyroscope+" + server.URL, "history": server.URL} {
		_, errs, status := runInProcess(t, command, url, "--match", `pod="a"`)
		if status != statusFailed || !strings.Contains(errs, "-H 'X-Scope-OrgID: NAME'") || strings.Contains(errs, "credentials") {
			t.Errorf("%s: status %d: %s", command, status, errs)
		}
	}
}
