package calls_test

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/gocode/calls"
	"github.com/leakhunt/leakhunt/internal/read/gocode/codetest"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func goalOf(function string) *calls.Goal {
	return calls.NewGoal([]snapshot.Stack{{{Function: function}}})
}

func unresolved(calls.Indirect) []uint64 { return nil }

func TestARouteNeedsAsManyCallsAndDetoursAsTheCodeHas(t *testing.T) {
	codetest.ForEachProcessor(t, "testdata/program", func(t *testing.T, binary *gobin.Binary) {
		graph, goal := calls.New(binary), goalOf("main.remove")
		for name, least := range map[string]calls.Reach{
			"direct":           {Calls: 1},
			"twoAway":          {Calls: 2},
			"afterChecks":      {Calls: 1}, // a check that can only panic is no condition
			"conditional":      {Calls: 1, Detours: 1},
			"twiceConditional": {Calls: 2, Detours: 2},
			"inLoop":           {Calls: 1},
			"givesUp":          {Calls: 1, Detours: 2},
		} {
			start := calls.Functions(binary.FuncNamed("main." + name).Start)
			for reach, want := range map[calls.Reach]bool{
				least:                                  true,
				{Calls: least.Calls - 1, Detours: 9}:   false,
				{Calls: 9, Detours: least.Detours - 1}: false,
			} {
				if got := graph.Find(start, goal, reach, unresolved) != nil; got != want {
					t.Errorf("%s within %+v: found is %v, want %v", name, reach, got, want)
				}
			}
		}
	})
}

func TestACallThroughAFieldGoesWhereTheResolverSays(t *testing.T) {
	codetest.ForEachProcessor(t, "testdata/program", func(t *testing.T, binary *gobin.Binary) {
		graph, goal, reach := calls.New(binary), goalOf("main.remove"), calls.Reach{Calls: 1}
		start := calls.Functions(binary.FuncNamed("main.throughField").Start)
		if graph.Find(start, goal, reach, unresolved) != nil {
			t.Error("a call that nothing resolves reached the goal")
		}
		const runOffset = 16
		route := graph.Find(start, goal, reach, func(call calls.Indirect) []uint64 {
			if call != (calls.Indirect{Field: runOffset}) {
				t.Errorf("asked to resolve %+v", call)
			}
			return []uint64{binary.FuncNamed("main.remove").Start}
		})
		if route == nil || route.Stack[0].Function != "main.remove" || len(route.Globals) != 1 {
			t.Errorf("got the route %+v, want one to main.remove with its one global", route)
		}
	})
}

func TestAWaitingGoroutineRunsItsLoopOrElseWhatFollows(t *testing.T) {
	codetest.ForEachProcessor(t, "testdata/program", func(t *testing.T, binary *gobin.Binary) {
		type future struct{ loops, removes, shutsDown bool }
		graph := calls.New(binary)
		for name, want := range map[string]future{
			"janitor": {loops: true, removes: true},
			"once":    {shutsDown: true},
		} {
			waits := graph.Waits(binary.FuncNamed("main." + name))
			if len(waits) != 1 {
				t.Fatalf("%s waits at %d places", name, len(waits))
			}
			start := graph.Resuming(waits)
			reaches := func(function string) bool {
				return graph.Find(start, goalOf(function), calls.Reach{Calls: 1}, unresolved) != nil
			}
			if got := (future{start.Loops, reaches("main.remove"), reaches("main.shutDown")}); got != want {
				t.Errorf("%s: got %+v, want %+v", name, got, want)
			}
		}
	})
}
