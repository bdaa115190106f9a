package showvalues

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/graph/contents/contentstest"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

func TestMain(m *testing.M) {
	proc.Main()
	os.Exit(m.Run())
}

func TestOnlyTheNewMembersOfEachSortOfCollectionAreDescribed(t *testing.T) {
	for _, toolchain := range append([]string{""}, strings.Fields(os.Getenv("LEAKHUNT_TOOLCHAINS"))...) {
		t.Run("plain"+toolchain, func(t *testing.T) { testNewMembers(t, contentstest.Start(t, toolchain)) })
		t.Run("stripped"+toolchain, func(t *testing.T) { testNewMembers(t, contentstest.Start(t, toolchain, "-ldflags=-s -w")) })
	}
}

func testNewMembers(t *testing.T, program *contentstest.Program) {
	c, peer := &Collector{Largest: largestCounted}, ""
	for _, prefix := range []string{"old", "trial"} {
		peer = program.Add(prefix)
		o := capture.Options{PID: program.Process.Pid, MaxPause: time.Minute, Visitor: c.Visitor()}
		if err := capture.Once(t.Context(), o, func(string) {}); err != nil || c.caveat != "" {
			t.Fatal(err, c.caveat)
		}
	}
	found := map[string]analyze.Values{}
	for _, read := range c.collections {
		found[strings.TrimPrefix(read.values.Holder, "main.shop.")] = read.values
	}
	for holder, want := range map[string]string{
		"sessions": "user/trial-*", "events": "topic/trial-*", "queue": "job/trial-*", "recent": "recent/trial-*",
		"index": "index/trial-*", "chain": "link/trial-*", "counts": "",
	} {
		v := found[holder]
		isWanted := func(p analyze.Pattern) bool { return p.Pattern == want && p.Count == 100 && p.Distinct == 100 }
		if !v.New || v.Members != 100 || want != "" && !slices.ContainsFunc(v.Patterns, isWanted) {
			t.Errorf("%s: want %q in 100 new members, got %+v", holder, want, v)
		}
		if text := fmt.Sprint(v); strings.Contains(text, "old-") || strings.Contains(text, "shared by all") || strings.Contains(text, "hunter2") {
			t.Errorf("%s has an old member, a password, or what members share: %s", holder, text)
		}
	}
	if got := found["clients"]; got.New || !slices.Equal(got.Peers, []analyze.Pattern{{Pattern: peer, Count: 20, Distinct: 1}}) {
		t.Errorf("want 20 old clients of %s, got %+v", peer, got)
	}
	for _, member := range found["counts"].Examples {
		if len(member) != 2 || "-"+member[0].Value != member[1].Value {
			t.Errorf("want a number and its negative, got %v", member)
		}
	}
	example := fmt.Sprint(found["sessions"].Examples)
	for _, want := range []string{
		"{value.hits -7}", "{value.ratio 0.5}", "{value.active true}", "{value.opened 2023-11-14T22:13:20Z}",
		"{value.body length 4: 0x1b5b324a}", "{value.digest length 4: 0xdead0001}", "`\\x1b]0;title\\a\\n</b>\"}",
	} {
		if !strings.Contains(example, want) {
			t.Errorf("no %s in %s", want, example)
		}
	}
}

func TestWithoutRoomForACopyValuesComeFromTheProcessAndTheReportSaysSo(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program := contentstest.Start(t, "")
	program.Add("trial")
	process, err := proc.Open(program.Process.Pid)
	must(err)
	defer process.Close()
	image, err := live.Image(process)
	must(err)
	reader, err := goheap.NewReader(image)
	must(err)
	c, asked := &Collector{Largest: 1}, 0
	heap, err := reader.Read(t.Context(), goheap.Options{MaxPause: time.Minute, Visitor: c.Visitor(), CheckRoom: func(int64) error {
		if asked++; asked == 1 { // the first question is about the graph with the copy
			return errors.New("no room")
		}
		return nil
	}})
	must(err)
	defer heap.Release()
	s, err := heap.Summarize(t.Context())
	must(err)
	must(heap.Visit(t.Context(), s))
	var in analyze.Inspection
	c.AnnotateInspection(&in)
	if text := fmt.Sprint(in.Values, in.Notes); !strings.Contains(text, "user/trial-*") || !strings.Contains(text, "values-in-doubt") {
		t.Errorf("got %s", text)
	}
}
