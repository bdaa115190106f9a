package analyze

import (
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

func expectAdvice(t *testing.T, s Suspect, has, lacks string) {
	t.Helper()
	if !strings.Contains(s.Advice, has) || lacks != "" && strings.Contains(s.Advice, lacks) {
		t.Errorf("want advice with %q and without %q, got %q", has, lacks, s.Advice)
	}
}

// traceOf gives the last snapshot a trace of the top suspect's collection.
func traceOf(all []*snapshot.Snapshot, added, removed []snapshot.TracedStack) []*snapshot.Snapshot {
	focus := plumbing.Of(Analyze(all, Options{})).Focus[0]
	all[len(all)-1].Traces = []snapshot.Trace{{Focus: &focus, Duration: 2e9, Added: added, Removed: removed}}
	return all
}

func times(count int64, functions string) snapshot.TracedStack {
	return snapshot.TracedStack{Stack: stack(functions), Count: count}
}

func TestBlameFollowsTheCallThatIsNotUndone(t *testing.T) {
	for _, test := range []struct{ callers, has, lacks string }{
		{"x.io/bus/v2.(*Conn).Subscribe main.poll", "Your call to Subscribe at main.poll (src/app.go:9) is not undone: call Conn.Unsubscribe", "x.io"},
		{"x.io/bus/v2.(*Conn).Fetch main.poll", "Your call to Fetch at main.poll", "Unsubscribe"},
		{"x.io/bus/v2.(*Conn).Run main.main", "x.io/bus/v2 v2.1.0", "Your call"},
	} {
		all := closelyWatched(snapshot.Mechanism{}, &snapshot.Trace{Added: []snapshot.TracedStack{times(200, "x.io/bus/v2.(*Conn).keep "+test.callers)}})
		all[len(all)-1].Graph.Types["bus.Conn"] = snapshot.Type{Package: "x.io/bus/v2", Methods: []string{"RemoveFilter", "Unsubscribe"}}
		expectAdvice(t, Analyze(all, Options{}).Suspects[0], test.has, test.lacks)
	}
}

func TestUnclosedRowsAreNoListenersAndTakeNoLimit(t *testing.T) {
	all := traceOf(withTypes(map[string]snapshot.Type{
		"sql.DB": {Package: "database/sql"}, "sql.closer": {Role: snapshot.RoleInterface, Methods: []string{"finalClose"}},
	}, func(step int64) *snapshot.Holder {
		return container("sql.DB.dep", snapshot.ShapeMap, "sql.closer", 100*step)
	}), []snapshot.TracedStack{times(200, "database/sql.(*DB).addDep database/sql.(*DB).conn database/sql.(*DB).QueryContext main.count")}, nil)
	last := all[len(all)-1]
	last.Graph.Mechanisms = []snapshot.Mechanism{{Focus: *last.Traces[0].Focus, Limits: []snapshot.Limit{{
		Size: snapshot.Quantity{Kind: snapshot.QuantityLength, Value: 1200}, Max: snapshot.Quantity{Kind: snapshot.QuantityField, Name: "sql.DB.maxOpen"},
		Effect: snapshot.LimitRefuses, Stack: stack("database/sql.(*DB).conn"),
	}}}}
	expectAdvice(t, expect(t, all, "growing-collection sql.DB.dep").Suspects[0], "At main.count (src/app.go:10), close the sql.Rows", "maxOpen")
}

func TestOfTwoCallersTheOneWhoseMembersStayComesFirst(t *testing.T) {
	added := []snapshot.TracedStack{times(800, "main.put main.get main.main"), times(200, "main.put main.upload main.main")}
	for remover, want := range map[string]string{"main.drop main.get main.main": "main.upload", "main.drop main.main": "main.get"} {
		all := withTypes(map[string]snapshot.Type{}, func(step int64) *snapshot.Holder {
			return container("main.a.x", snapshot.ShapeMap, "main.item", 100*step)
		})
		s := Analyze(traceOf(all, added, []snapshot.TracedStack{times(800, remover)}), Options{}).Suspects[0]
		if got := s.AddedBy[0].Stack[1].Function; got != want || strings.Contains(s.Advice, "main.upload") != (want == "main.upload") {
			t.Errorf("removed by %s: added by %s first, with the advice %q", remover, got, s.Advice)
		}
	}
}

func TestAChainIsToldFromAList(t *testing.T) {
	for next, want := range map[string]string{"main.ear": "main.wrap (src/app.go:9) lengthens the chain", "main.link": "Delete entries"} {
		r := expect(t, withTypes(map[string]snapshot.Type{
			"main.link": {Fields: []snapshot.Field{{Name: "next", Type: next}}},
		}, func(step int64) *snapshot.Holder {
			h := holder("main.a.x", 1, step*mib)
			h.Type, h.Shape = "main.link", &snapshot.Shape{Kind: snapshot.ShapeList, Element: "main.link", Count: 1, Length: 1000 * step}
			h.Sites = []snapshot.Site{site("main.wrap main.main", step*mib)}
			return h
		}), "growing-collection main.a.x")
		expectAdvice(t, r.Suspects[0], want, "")
	}
}

func TestClosuresThatWrapEachOtherAreAChain(t *testing.T) {
	r := expect(t, withTypes(map[string]snapshot.Type{}, func(step int64) *snapshot.Holder {
		link := holder("main.wrap.func1.next", 1000*step, step*mib)
		link.Kind, link.Recursive, link.Sites = snapshot.StepCapture, true, []snapshot.Site{site("main.wrap main.main", step*mib)}
		return holder("main.a.x", 1, 16, link)
	}), "growing-collection main.a.x")
	expectAdvice(t, r.Suspects[0], "main.wrap (src/app.go:9) lengthens the chain", "")
}

func TestDeferredCallsPointAtTheDeferStatement(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		funcs, fn := holder("main.loop.", 1000*step, step*mib), holder("runtime._defer.fn", 1000*step, 0)
		funcs.Kind, funcs.Type, fn.Type = snapshot.StepLocal, "main.loop.func1", "main.loop.func1"
		records := holder("runtime.g._defer", 1, 48_000*step, fn)
		records.Shape = &snapshot.Shape{Kind: snapshot.ShapeList, Count: 1, Length: 1000 * step}
		s.Graph = graphOf(holder("go:main.loop", 1, 0, funcs, records))
		s.Graph.Defers = map[string]snapshot.Stack{"main.loop": stack("main.loop")}
	}), "growing-collection main.loop")
	expectAdvice(t, r.Suspects[0], "At main.loop (src/app.go:9), do not defer in a loop", "")
}

func TestAPoolOfEverLargerObjects(t *testing.T) {
	r := expect(t, withTypes(map[string]snapshot.Type{}, func(step int64) *snapshot.Holder {
		objects := int64(300)
		if step%4 == 1 { // nearly all are lent out
			objects = 3
		}
		pool := holder("main.a.x", 1, 1000, holder("[]", objects, objects*(10+step)*mib/300))
		pool.Shape = &snapshot.Shape{Kind: snapshot.ShapePool, Count: 1, Length: objects}
		return pool
	}), "growing-collection main.a.x")
	expectAdvice(t, r.Suspects[0], "instead of putting it back in the pool", "")
}

const (
	idleRead  = "internal/poll.(*FD).Read net.(*conn).Read "
	readLoop  = "net/http.(*persistConn).readLoop"
	writeLoop = "net/http.(*persistConn).writeLoop"
)

func waiting(count int64, state snapshot.State, functions string) snapshot.GoroutineGroup {
	return snapshot.GoroutineGroup{Stack: stack(functions), Count: count, State: state}
}

func TestAcceptedConnectionsAreNamedByTheirHandler(t *testing.T) {
	for connected, want := range map[int64]string{1: "clients keep a request open", 0: "handler does not return"} {
		r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Heap, s.Goroutines = heapOf(site("main.init", mib)), []snapshot.GoroutineGroup{
				waiting(100*step, snapshot.StateSelect, "main.stream net/http.HandlerFunc.ServeHTTP net/http.(*conn).serve"),
				waiting(100*step*connected, snapshot.StateIO, idleRead+"net/http.(*connReader).backgroundRead"),
			}
		}), "goroutine-leak main.stream")
		expectAdvice(t, r.Suspects[0], want, "")
	}
}

func TestOneProfileShowsTheStandardLibrarysPiles(t *testing.T) {
	const dial = " net/http.(*Transport).dialConn net/http.(*Transport).dialConnFor"
	rest := site("main.load", 86*mib)
	for name, test := range map[string]struct {
		snapshot.Snapshot
		advice string
	}{
		"goroutines": {snapshot.Snapshot{Goroutines: []snapshot.GoroutineGroup{
			waiting(733, snapshot.StateSelect, readLoop), waiting(733, snapshot.StateSelect, writeLoop), waiting(733, snapshot.StateSelect, "main.work"),
		}}, "Close every response's body"},
		"parts that are each too small": {snapshot.Snapshot{Heap: heapOf(
			rest, site("bufio.NewReaderSize"+dial, 7*mib), site("bufio.NewWriterSize"+dial, 7*mib),
			site("net/http.NewRequest main.probe", mib), site("net/http.(*Client).Do main.healthy", 0),
		)}, "At main.probe (src/app.go:10), close every response's body"},
		"transactions": {snapshot.Snapshot{Heap: heapOf(
			rest, site("x.io/pg.dial database/sql.(*DB).conn database/sql.(*DB).BeginTx main.save", 14*mib),
		)}, "At main.save (src/app.go:9), end the sql.Tx"},
		"a handler's own memory": {snapshot.Snapshot{Heap: heapOf(
			rest, site("main.keep net/http.(*conn).serve", 14*mib),
		)}, "Follow the allocated value"},
	} {
		suspects := Analyze([]*snapshot.Snapshot{&test.Snapshot}, Options{}).Suspects
		if want := map[bool]int{true: 1, false: 2}[test.Heap == nil]; len(suspects) != want {
			t.Fatalf("%s: %+v", name, suspects)
		}
		expectAdvice(t, suspects[len(suspects)-1], test.advice, "")
	}
}

func TestAJanitorDoesNotExcusePinnedArrays(t *testing.T) {
	for percent, want := range map[int64]Verdict{99: Leak, 50: Inconclusive} {
		r := Analyze(looks(12, func(a *aged) {
			a.resize(100 * a.step)
			a.swept(a.janitor(5 * time.Minute))
			a.wastes(snapshot.WastePinned, a.x.Bytes*percent/100)
		}), Options{})
		if r.Verdict != want {
			t.Errorf("with %d%% pinned: %s, %s", percent, r.Verdict, r.Summary)
		}
	}
}

func TestGoroutinesAreFoundIfTheLastSnapshotLacksThem(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		if s.Heap, s.Memory.StackBytes = heapOf(site("main.init", mib)), step*mib; step < 12 {
			s.Goroutines = []snapshot.GoroutineGroup{waiting(100*step, snapshot.StateReceive, "main.wait")}
		}
	}), "goroutine-leak main.wait")
	if bytes := r.Suspects[0].Bytes; bytes > 12*mib {
		t.Errorf("their stacks are said to take %d bytes", bytes)
	}
}

func TestALibrarysCacheIsNotCalledFaultyWhileItMayBeFilling(t *testing.T) {
	for age, want := range map[time.Duration]string{time.Second: "may be a cache", time.Hour: "That code is in x.io/bus/v2 v2.1.0: look for a newer version."} {
		all := closelyWatched(snapshot.Mechanism{Removers: []snapshot.Stack{stack("x.io/bus/v2.(*Conn).drop")}},
			&snapshot.Trace{Added: []snapshot.TracedStack{times(200, "x.io/bus/v2.(*Conn).keep x.io/bus/v2.(*Conn).loop")}})
		for i, s := range all {
			s.Time = epoch.Add(time.Duration(i) * age / 4)
		}
		expectAdvice(t, Analyze(all, Options{}).Suspects[0], want, "")
	}
}
