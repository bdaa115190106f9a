package serve

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestABarePortIsOnLoopback(t *testing.T) {
	for given, want := range map[string]string{
		"9464": "127.0.0.1:9464", ":9464": "127.0.0.1:9464", "0.0.0.0:9464": "0.0.0.0:9464", "[::1]:0": "[::1]:0",
		"": "", "localhost": "", "99999": "", "http://localhost:9464": "",
	} {
		if got, err := Address(given); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", given, got, err)
		}
	}
}

func start(t *testing.T) *Server {
	t.Helper()
	s, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func get(t *testing.T, s *Server, path string, wantStatus int) string {
	t.Helper()
	reply, err := http.Get(s.URL() + path)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != wantStatus {
		t.Fatalf("/%s: %s, %v: %s", path, reply.Status, err, body)
	}
	return string(body)
}

func publish(t *testing.T, s *Server, r *analyze.Result, last *snapshot.Snapshot) {
	t.Helper()
	if err := s.Publish(r, []*snapshot.Snapshot{last}); err != nil {
		t.Fatal(err)
	}
}

func field(name string, members, bytes int64) *snapshot.FieldUsage {
	key := snapshot.FieldKey{Step: snapshot.Step{Kind: snapshot.StepField, Owner: "main.Hub", Name: name}}
	return &snapshot.FieldUsage{FieldKey: key, Bytes: bytes, Shape: &snapshot.Shape{Length: members}}
}

func TestHoldersAreServedInABoundedNumberOfSeries(t *testing.T) {
	s := start(t)
	get(t, s, "", http.StatusServiceUnavailable)
	g := &snapshot.Graph{Fields: []*snapshot.FieldUsage{field("small", 1, 1), field("odd\"\n\xff", 9000, 9000)}}
	for i := range int64(5000) {
		g.Fields = append(g.Fields, field(fmt.Sprint("f", i), 10+i, 5010-i))
	}
	r := &analyze.Result{Verdict: analyze.Leak, Summary: "it leaks", SecondsToLimit: 600, Suspects: []analyze.Suspect{{Holder: "main.Hub.small"}}}
	publish(t, s, r, &snapshot.Snapshot{Graph: g})

	metrics := get(t, s, "metrics", http.StatusOK)
	for _, want := range []string{
		`leakhunt_holder_members{holder="main.Hub.f4999"} 5009`, `leakhunt_holder_bytes{holder="main.Hub.f0"} 5010`,
		`leakhunt_holder_members{holder="main.Hub.small"} 1`, `leakhunt_holder_bytes{holder="main.Hub.odd\"\n?"} 9000`,
		`leakhunt_verdict{verdict="leak"} 1`, `leakhunt_verdict{verdict="no-leak"} 0`, "leakhunt_seconds_to_limit 600", "leakhunt_spikes_total 0",
	} {
		if !strings.Contains(metrics, "\n"+want+"\n") {
			t.Errorf("there is no %s", want)
		}
	}
	if series := strings.Count(metrics, "\nleakhunt_"); series > 410 {
		t.Errorf("there are %d series", series)
	}
	if page := get(t, s, "", http.StatusOK); !strings.Contains(page, "it leaks") {
		t.Error(page)
	}
	get(t, s, "other", http.StatusNotFound)
}

func TestEachSpikeIsCountedOnceAndForGood(t *testing.T) {
	s := start(t)
	// A spike drops out of one report while its rise is kept, and later its rise is dropped too.
	for _, c := range []struct {
		rises, spikes []int64
		want          int
	}{{[]int64{1}, nil, 0}, {[]int64{1}, []int64{1}, 1}, {[]int64{1, 2}, []int64{2}, 2}, {[]int64{1, 2}, []int64{1, 2}, 2}, {[]int64{3}, []int64{3}, 3}} {
		r, last := &analyze.Result{}, &snapshot.Snapshot{}
		for _, at := range c.rises {
			last.Rises = append(last.Rises, snapshot.Rise{Time: time.Unix(at, 0)})
		}
		for _, at := range c.spikes {
			r.Spikes = append(r.Spikes, analyze.Spike{Time: time.Unix(at, 0)})
		}
		if publish(t, s, r, last); !strings.Contains(get(t, s, "metrics", http.StatusOK), fmt.Sprintf("\nleakhunt_spikes_total %d\n", c.want)) {
			t.Errorf("after %+v, the count is not %d", c, c.want)
		}
	}
}
