package calls

import (
	"slices"
	"sort"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

func indexOf(code []arch.Inst, pc uint64) int {
	return sort.Search(len(code), func(i int) bool { return code[i].PC >= pc })
}

// flowOf lists, for each instruction, those that can run just after and just before it.
func flowOf(f gobin.Func, code []arch.Inst) (next, previous [][]int) {
	next, previous = make([][]int, len(code)), make([][]int, len(code))
	link := func(from, to int) {
		if to < len(code) {
			next[from], previous[to] = append(next[from], to), append(previous[to], from)
		}
	}
	ends := func(inst arch.Inst) bool { return inst.Op == arch.Jump || inst.Op == arch.Return }
	var tables []int
	for i, inst := range code {
		target, known := inst.Target()
		switch {
		case inst.Op == arch.Jump && !known:
			tables = append(tables, i)
		case inst.Op != arch.Call && known && f.Contains(target) && target != f.Start: // a jump to the entry only retries after morestack
			link(i, indexOf(code, target))
		}
		if !ends(inst) {
			link(i, i+1)
		}
	}
	// A jump table is not read. It is taken to lead to every instruction that
	// nothing else leads to.
	for i := 1; i < len(code) && len(tables) > 0; i++ {
		if len(previous[i]) == 0 {
			for _, from := range tables {
				link(from, i)
			}
		}
	}
	return next, previous
}

// spread marks all that the edges lead to from start, in one step or more.
func spread(edges [][]int, start int) []bool {
	reached := make([]bool, len(edges))
	for todo := []int{start}; len(todo) > 0 && start < len(edges); todo = todo[1:] {
		for _, to := range edges[todo[0]] {
			if !reached[to] {
				reached[to], todo = true, append(todo, to)
			}
		}
	}
	return reached
}

// rearmers are the functions by which a timer's callback has itself called again.
var rearmers = []string{"time.AfterFunc", "time.(*Timer).Reset", "time.resetTimer"}

// detoursOf returns each instruction's cost against Reach.Detours: zero if it always runs
// or is in a loop, and one if it depends on a condition. If the function rearms its timer,
// code on the paths that skip the rearming costs two, since those end the cycle.
func (g *Graph) detoursOf(f gobin.Func, code []arch.Inst) []int {
	next, previous := flowOf(f, code)
	always, looping := unavoidable(code, next), amongLoops(next, previous)
	var goesOn []bool
	for i, inst := range code {
		if target, ok := inst.Target(); ok && inst.Op == arch.Call && g.kindOf(target).rearms {
			goesOn = or(or(spread(next, i), spread(previous, i)), goesOn)
		}
	}
	detours := make([]int, len(code))
	for i := range code {
		switch {
		case goesOn != nil && !goesOn[i]:
			detours[i] = 2
		case !always[i] && !looping[i]:
			detours[i] = 1
		}
	}
	return detours
}

func or(a, b []bool) []bool {
	for i := range b {
		a[i] = a[i] || b[i]
	}
	return a
}

// unavoidable marks the instructions on every way from the entry to a return. It takes
// one such way, and finds the parts of it that no other leads around.
func unavoidable(code []arch.Inst, next [][]int) []bool {
	way := wayToReturn(code, next)
	marks, placeOf := make([]bool, len(code)), make([]int, len(code))
	for place, i := range way {
		placeOf[i] = place + 1
	}
	seen, farthest := make([]bool, len(code)), 0
	for place, i := range way {
		marks[i] = farthest <= place+1
		for todo := slices.Clone(next[i]); len(todo) > 0; todo = todo[1:] {
			switch at := todo[0]; {
			case placeOf[at] > 0:
				farthest = max(farthest, placeOf[at])
			case code[at].Op == arch.Return:
				farthest = len(code) + 1
			case !seen[at]:
				seen[at], todo = true, append(todo, next[at]...)
			}
		}
	}
	return marks
}

func wayToReturn(code []arch.Inst, next [][]int) []int {
	from := make([]int, len(code)) // one more than the instruction before
	for todo := []int{0}; len(todo) > 0 && len(code) > 0; todo = todo[1:] {
		at := todo[0]
		if code[at].Op == arch.Return {
			way := []int{at}
			for ; at != 0; at = from[at] - 1 {
				way = append(way, from[at]-1)
			}
			slices.Reverse(way)
			return way
		}
		for _, to := range next[at] {
			if from[to] == 0 {
				from[to], todo = at+1, append(todo, to)
			}
		}
	}
	return nil
}

// amongLoops marks the instructions in or between loops, by peeling off all others from both ends.
func amongLoops(next, previous [][]int) []bool {
	left := slices.Repeat([]bool{true}, len(next))
	for _, edges := range [][2][][]int{{previous, next}, {next, previous}} {
		in, out := edges[0], edges[1]
		degree := make([]int, len(in))
		var todo []int
		for i := range in {
			if degree[i] = len(in[i]); degree[i] == 0 {
				todo = append(todo, i)
			}
		}
		for ; len(todo) > 0; todo = todo[1:] {
			left[todo[0]] = false
			for _, to := range out[todo[0]] {
				if degree[to]--; degree[to] == 0 {
					todo = append(todo, to)
				}
			}
		}
	}
	return left
}
