package report

import (
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
)

func TestEveryFormatLeadsFromTheAddingLineToTheUsersOwn(t *testing.T) {
	const library = "x.io/bus-go@v1.2.0/"
	r := &analyze.Result{Verdict: analyze.Leak, Suspects: []analyze.Suspect{{
		Kind: analyze.RetainedListener, Confidence: analyze.High, Holder: "gobus.Conn.held",
		Module: &analyze.Module{Path: "x.io/bus-go", Version: "v1.2.0"}, OwnedBy: "main.worker.conn",
		AddedBy: []analyze.Activity{{Observed: true, Count: 240, PerSecond: 120, Stack: []analyze.Frame{
			{Function: "container/list.(*List).insert", File: "container/list/list.go", Line: 1},
			{Function: "x.io/bus-go.(*Conn).keep", File: library + "conn.go", Line: 2, Key: true, Package: "gobus"},
			{Function: "x.io/bus-go.(*Conn).between", File: library + "conn.go", Line: 3, Package: "gobus"},
			{Function: "x.io/bus-go.(*Conn).Fetch", File: library + "fetch.go", Line: 4, Package: "gobus"},
			{Function: "main.poll", File: "/src/app/main.go", Line: 5, Own: true},
		}}},
		RemovedBy: []analyze.Activity{}, TracedSeconds: 2,
		Removers: []analyze.Frame{{Function: "x.io/bus-go.(*Conn).drop", File: library + "conn.go", Line: 6}},
	}}}
	for _, format := range []Format{Text, Markdown, HTML} {
		got := strings.Join(strings.Fields(strings.ReplaceAll(rendered(t, r, Options{Format: format}), "<wbr>", "")), " ")
		for _, want := range []string{
			"120/s by", "gobus.(*Conn).keep", "bus-go/conn.go:2", "bus-go/fetch.go:4", "app/main.go:5",
			"never, in 2.0 s", "bus-go/conn.go:6", "v1.2.0, a dependency", "main.worker.conn",
		} {
			if !strings.Contains(got, want) {
				t.Errorf("%v lacks %q", format, want)
			}
		}
		if format == Text && (strings.Contains(got, "between") || strings.Contains(got, "list.go")) {
			t.Errorf("the text shows calls that lead nowhere: %s", got)
		}
	}
}

func TestNativeMemoryShowsEachLineThatTouchedIt(t *testing.T) {
	touch := func(line int) analyze.Activity {
		return analyze.Activity{Observed: true, Count: 9, Bytes: 9 << 12, Stack: []analyze.Frame{
			{Function: "malloc"}, {Function: "main.save", File: "main.go", Line: line, Key: true},
		}}
	}
	r := &analyze.Result{Verdict: analyze.Leak, Suspects: []analyze.Suspect{{
		Kind: analyze.NativeGrowth, Confidence: analyze.Medium, AddedBy: []analyze.Activity{touch(1), touch(1), touch(2)},
	}}}
	if got := rendered(t, r, Options{Format: Text}); strings.Count(got, "main.go:1") != 1 || !strings.Contains(got, "main.go:2") {
		t.Errorf("want each line once in:\n%s", got)
	}
}

func TestRemovalIsCalledNeverOnlyIfATraceSawNone(t *testing.T) {
	drop := []analyze.Frame{{Function: "main.drop"}}
	for want, s := range map[string]analyze.Suspect{
		"":                           {},
		"perhaps by":                 {Removers: drop},
		"never, in 2.0 s of tracing": {RemovedBy: []analyze.Activity{}, TracedSeconds: 2},
		"3.0/s by":                   {RemovedBy: []analyze.Activity{{Observed: true, PerSecond: 3}}, TracedSeconds: 2, Removers: drop},
	} {
		if got := removerView(s).Lead; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
