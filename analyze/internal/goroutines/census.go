package goroutines

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Tally counts the goroutines that were started with one function.
type Tally struct {
	Function string
	Count    int64
	// Where says where most of them are, as "; most are at ...". It may be empty.
	Where string
}

// Census returns a snapshot's goroutines by function, most first.
func Census(s *snapshot.Snapshot) (tallies []Tally) {
	for _, same := range lists.GroupBy(s.Goroutines, func(g snapshot.GoroutineGroup) string { return names.Entry(g.Stack) }) {
		tallies = append(tallies, Tally{names.Entry(same[0].Stack), snapshot.CountGoroutines(same), whereBlocked(commonest(same), s.Target)})
	}
	slices.SortFunc(tallies, func(a, b Tally) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Function, b.Function))
	})
	return tallies
}

// Running returns the groups that were started with the function of a short name, or all if that is empty.
func Running(groups []snapshot.GoroutineGroup, function string) []snapshot.GoroutineGroup {
	return lists.Filter(groups, func(g snapshot.GoroutineGroup) bool {
		return function == "" || symbol.Short(names.Entry(g.Stack)) == function
	})
}

func commonest(groups []snapshot.GoroutineGroup) (most snapshot.GoroutineGroup) {
	for _, g := range groups {
		if g.Count > most.Count {
			most = g
		}
	}
	return most
}

func countByEntry(groups []snapshot.GoroutineGroup) map[string]int64 {
	counts := map[string]int64{}
	for _, g := range groups {
		counts[names.Entry(g.Stack)] += g.Count
	}
	return counts
}

// whereBlocked writes a phrase such as "; most are at ...". It is empty without a stack.
func whereBlocked(g snapshot.GoroutineGroup, target snapshot.Target) string {
	stack := g.Stack
	if len(stack) == 0 {
		return ""
	}
	// Without code of the user's or a library's, the package that started them says most.
	pkg := symbol.Package(names.Entry(stack))
	at := stack[max(0, slices.IndexFunc(stack, func(f *snapshot.Frame) bool { return symbol.Package(f.Function) == pkg }))]
	if own := names.OwnFrame(stack, target); own >= 0 {
		at = stack[own]
	}
	if g.State == snapshot.StateOther {
		return "; most are at " + names.Position(at)
	}
	return "; most are blocked (" + string(g.State) + ") at " + names.Position(at)
}
