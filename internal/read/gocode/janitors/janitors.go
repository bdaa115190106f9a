// Package janitors finds who is set to run the code that removes from a collection:
// the timers, deadlines and goroutines that lead to a remover, and when they are due.
//
// Each must pass two tests. Its code must reach a remover, which package calls
// answers; and its pointers must lead to this very collection, since a program may
// have many of one type.
package janitors

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/gocode/calls"
	"github.com/leakhunt/leakhunt/internal/read/gocode/mutators"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

var (
	// A janitor calls its remover, or a scheduler does through a job and its wrappers.
	timedReach = calls.Reach{Calls: 8, Detours: 1, InService: true}
	// If the members have expiry times, the way may lead through a timer wheel and an eviction
	// policy, past many conditions.
	expiringReach = calls.Reach{Calls: 12, Detours: 8, InService: true}
	// A goroutine without a timer, or one that drops the collection's owner, counts only if that is plainly
	// its job. From further off, every loop reaches the code that shuts the owner down.
	plainReach = calls.Reach{Calls: 3, Detours: 1, InService: true}
	// An adder that evicts calls the remover on some condition, or has a policy object do so.
	adderReach, callerReach = calls.Reach{Calls: 5, Detours: 5}, calls.Reach{Calls: 2, Detours: 2}
)

const (
	// maxExplored is how many objects are explored for one snapshot. That takes
	// some tenths of a second.
	maxExplored = 1_000_000
	// Of a crowd, maxTied members are checked for pointers to the collection, and the rest are
	// taken to be alike. The code is searched for maxSearched members, since their func values
	// can differ.
	maxTied, maxSearched = 1024, 3
)

// A Reader serves a series of snapshots of one process. It is not safe for concurrent use.
type Reader struct {
	graph    *calls.Graph
	mutators *mutators.Reader
}

// NewReader does no work until it is asked. It learns from changes where the adders lie.
func NewReader(binary *gobin.Binary, changes *mutators.Reader) *Reader {
	return &Reader{calls.New(binary), changes}
}

// A Result has a schedule for each collection with a remover, and the larger groups of
// blocked goroutines.
type Result struct {
	Schedules []snapshot.Schedule
	Sleepers  []snapshot.Sleepers
}

// A scan holds the state of Read for one snapshot.
type scan struct {
	*objects.Set
	*Reader
	goroutineAt map[uint64]bool
	timers      timers
	crowds      []*crowd
	// budget is how many more objects may be explored.
	budget int
	// near and isNear are scratch space for explore.
	near   []nearObject
	isNear map[uint64]bool
}

// Read takes a copy of a live process on this machine.
func (r *Reader) Read(set *objects.Set, unwinder *frames.Unwinder, all []locate.Found, mechanisms []snapshot.Mechanism) (Result, error) {
	now, ok := set.Copy.RuntimeClock()
	if !ok {
		return Result{}, errors.New("the monotonic clock, which their timers go by, cannot be read")
	}
	sc := &scan{Set: set, Reader: r, goroutineAt: map[uint64]bool{}, budget: maxExplored, isNear: map[uint64]bool{}}
	for i := range set.Stacks {
		sc.goroutineAt[set.Stacks[i].Addr] = true
	}
	sc.readTimers(now)
	sc.addDeadlines()
	sc.gatherGoroutines(unwinder)
	result := Result{Sleepers: sc.sleepers()}
	for _, entry := range slices.Sorted(maps.Keys(sc.timers.callbacks)) {
		sc.gatherCallbacks(entry)
	}
	for _, m := range mechanisms {
		i := slices.IndexFunc(all, func(found locate.Found) bool { return slices.Equal(found.Focus.Path, m.Focus.Path) })
		if i >= 0 && len(m.Removers) > 0 {
			result.Schedules = append(result.Schedules, sc.scheduleOf(all[i], m))
		}
	}
	return result, nil
}

func (sc *scan) scheduleOf(found locate.Found, m snapshot.Mechanism) snapshot.Schedule {
	s := snapshot.Schedule{Focus: m.Focus}
	adding, removing := sc.mutators.Functions(m.Focus)
	found = found.OnPath(sc.Set)
	t := sc.targetOf(found)
	routine, wholesale := calls.NewGoal(removing.Routine), calls.NewGoal(removing.Wholesale)
	removers, adders := calls.NewGoal(slices.Concat(removing.Routine, removing.Wholesale)), calls.NewGoal(m.Adders)
	for _, c := range sc.crowds {
		sweeper, ok := sc.sweeperOf(c, t, timedReach, routine, adders)
		if !ok && len(removing.Wholesale) > 0 {
			sweeper, ok = sc.sweeperOf(c, t, plainReach, wholesale, adders)
		}
		if ok {
			s.Sweepers = append(s.Sweepers, sweeper)
		}
	}
	resolve := sc.resolver(slices.Sorted(maps.Keys(t.objects)), 3)
	s.AdderRemoves = sc.graph.Find(startOf(adding.Own), removers, adderReach, resolve) != nil ||
		sc.graph.Find(startOf(adding.Callers), removers, callerReach, resolve) != nil
	if slices.ContainsFunc(s.Sweepers, func(w snapshot.Sweeper) bool { return w.Alarm != nil }) {
		sc.addExpiry(&s, found, t)
	}
	if !slices.ContainsFunc(s.Sweepers, func(w snapshot.Sweeper) bool { return w.Alarm != nil && !w.Adds }) {
		sc.addDistantJanitors(&s, found, t, removers, adders)
	}
	if len(s.Sweepers) == 0 {
		s.Stopped = sc.loopAmong(slices.Concat(removing.Own, removing.Callers), removers, resolve)
	}
	s.Partial = sc.budget <= 0
	return s
}

// addDistantJanitors repeats the search with expiringReach, for small crowds that
// loop on a timer and point to the collection. So long a chain of calls is weak
// evidence, and counts only if nine members in ten have an expiry time.
func (sc *scan) addDistantJanitors(s *snapshot.Schedule, found locate.Found, t target, removers, adders *calls.Goal) {
	var distant []snapshot.Sweeper
	for _, c := range sc.crowds {
		isKnown := slices.ContainsFunc(s.Sweepers, func(w snapshot.Sweeper) bool { return w.Function == c.function })
		if isKnown || !c.timed || !c.start.Loops || len(c.members) > maxSearched || !sc.tiedBy(sc.wordsOf(c.members[0]), t) {
			continue
		}
		if sweeper, ok := sc.sweeperOf(c, t, expiringReach, removers, adders); ok {
			distant = append(distant, sweeper)
		}
	}
	if len(distant) == 0 {
		return
	}
	if s.Expiry == nil {
		sc.addExpiry(s, found, t)
	}
	var members int64
	for _, instance := range found.Instances {
		members += instance.Length
	}
	if s.Expiry != nil && 10*s.Expiring >= 9*members { // the newest may not be stamped yet
		s.Sweepers = append(s.Sweepers, distant...)
	}
}

func startOf(functions []gobin.Func) calls.Start {
	var entries []uint64
	for _, f := range functions {
		entries = append(entries, f.Start)
	}
	return calls.Functions(entries...)
}

// sweeperOf describes the members of a crowd that are set to remove from the target, if
// any are. A crowd without timers is searched with plainReach instead of reach.
func (sc *scan) sweeperOf(c *crowd, t target, reach calls.Reach, removers, adders *calls.Goal) (snapshot.Sweeper, bool) {
	if !c.timed {
		if reach = plainReach; !c.start.Loops {
			return snapshot.Sweeper{}, false // it is at work on one request
		}
	}
	var route *calls.Route
	var resolve calls.Resolver
	for _, resolve = range sc.resolversOf(c) {
		if route = sc.graph.Find(c.start, removers, reach, resolve); route != nil {
			break
		}
	}
	if route == nil {
		return snapshot.Sweeper{}, false
	}
	s := snapshot.Sweeper{
		Sleepers: snapshot.Sleepers{Function: c.function, State: c.state, Loops: c.start.Loops},
		Remover:  symbol.Short(route.Stack[0].Function),
		Adds:     sc.graph.Find(c.start, adders, adderReach, resolve) != nil,
	}
	examined := spaced(c.members, maxTied)
	for _, m := range examined {
		if sc.budget <= 0 || !sc.owns(m, t) && !sc.tiedBy(slices.Concat(sc.wordsOf(m), route.Globals), t) {
			continue
		}
		s.Count++
		if c.timed {
			s.Alarm = widen(s.Alarm, m.alarm(s.Adds))
		} else {
			s.Late = s.Late || sc.isLate(m)
		}
	}
	s.Count = s.Count * int64(len(c.members)) / int64(len(examined))
	return s, s.Count > 0
}

// loopAmong names a function with a loop that waits, and then reaches a remover.
func (sc *scan) loopAmong(functions []gobin.Func, removers *calls.Goal, resolve calls.Resolver) string {
	for _, f := range functions {
		for _, pc := range sc.graph.Waits(f) {
			start := sc.graph.Resuming([]uint64{pc})
			if start.Loops && sc.graph.Find(start, removers, calls.Reach{Calls: 1}, resolve) != nil {
				return symbol.Short(f.Name())
			}
		}
	}
	return ""
}

// sleepers lists the blocked goroutines that are many enough to be a leak.
func (sc *scan) sleepers() []snapshot.Sleepers {
	const leastCount, mostListed = 10, 64
	var all []snapshot.Sleepers
	for _, c := range sc.crowds {
		if len(c.members) < leastCount || c.state == snapshot.StateOther {
			continue
		}
		s := snapshot.Sleepers{Function: c.function, Count: int64(len(c.members)), State: c.state, Loops: c.start.Loops}
		for _, m := range c.members {
			if c.timed {
				s.Alarm = widen(s.Alarm, m.last())
			}
		}
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b snapshot.Sleepers) int { return cmp.Compare(b.Count, a.Count) })
	return all[:min(len(all), mostListed)]
}

// spaced returns up to n items at even distances, with the first and the last.
func spaced[T any](items []T, n int) []T {
	if len(items) <= n {
		return items
	}
	some := make([]T, n)
	for i := range some {
		some[i] = items[i*(len(items)-1)/(n-1)]
	}
	return some
}
