package calls

import (
	"regexp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxVisited is how many functions one search may visit. Real janitors are found
// within the first fifty.
const maxVisited = 600

// A Graph keeps what it has read of one executable. It is not safe for concurrent use.
type Graph struct {
	binary *gobin.Binary
	abi    arch.ABI
	flow   *flow.Reader
	bodies map[uint64]*body
	parts  map[uint64]*part
	traits map[uint64]traits

	// These are scratch space: one snapshot can take thousands of searches.
	code         []arch.Inst
	queue        []visit
	leastDetours map[uint64]int
}

// New does no work until it is asked.
func New(binary *gobin.Binary) *Graph {
	return &Graph{
		binary: binary, abi: binary.Arch.ABI(), flow: flow.NewReader(binary),
		bodies: map[uint64]*body{}, parts: map[uint64]*part{}, traits: map[uint64]traits{},
		queue: make([]visit, 0, maxVisited), leastDetours: map[uint64]int{},
	}
}

// A Goal is places in the source that a search looks for.
type Goal struct {
	// places maps each function to its lines, and to the stack that it is a part of.
	places   map[string][]place
	packages map[string]bool
}

type place struct {
	line  int
	stack snapshot.Stack
}

// NewGoal returns the goal of reaching any frame of the stacks.
func NewGoal(stacks []snapshot.Stack) *Goal {
	goal := &Goal{places: map[string][]place{}, packages: map[string]bool{}}
	for _, stack := range stacks {
		for _, f := range stack {
			name := symbol.WithoutShapes(f.Function)
			goal.places[name], goal.packages[symbol.Package(name)] = append(goal.places[name], place{f.Line, stack}), true
		}
	}
	return goal
}

// A Route is how a search reached its goal.
type Route struct {
	// Stack is the one that was reached.
	Stack snapshot.Stack
	// Globals are the variables that the functions on the way refer to.
	Globals []uint64
}

// A Resolver returns the entries of the functions that an indirect call may go to.
type Resolver func(Indirect) []uint64

// A Reach bounds a route. Without one, everything would lead to everything.
type Reach struct {
	// Calls is the most that it may have. The compiler's wrappers are not counted.
	Calls int
	// Detours is how many of them may depend on a condition. Code that a timer runs only
	// when things go wrong, as a missed ping closes a connection, lies behind several.
	Detours int
	// InService leaves out the ways through a shutdown or a reload.
	InService bool
}

// A visit is a function that a search has come to, with what the way there has used.
type visit struct {
	*body
	from *visit
	used Reach
}

// Find returns a short route to the goal, or nil if there is none within reach.
func (g *Graph) Find(start Start, goal *Goal, reach Reach, resolve Resolver) *Route {
	queue, leastDetours := g.queue, g.leastDetours
	clear(leastDetours)
	enter := func(entry uint64, from *visit, used Reach) {
		if least, seen := leastDetours[entry]; seen && least <= used.Detours || len(queue) >= maxVisited {
			return
		}
		leastDetours[entry] = used.Detours
		t := g.traitsOf(entry)
		if t.isStandard && !goal.packages[t.pkg] && from != nil {
			return // the standard library calls back only through func values, which count as called where they are made
		}
		if t.endsService && from != nil && reach.InService {
			return
		}
		if t.isWrapper {
			used.Calls--
		}
		queue = append(queue, visit{g.whole(entry), from, used})
	}
	for _, p := range start.parts {
		if stack := g.goalIn(p, goal); stack != nil {
			return &Route{stack, p.globals}
		}
		queue = append(queue, visit{body: p.body})
	}
	for _, entry := range start.entries {
		enter(entry, nil, Reach{})
	}
	for i := 0; i < len(queue); i++ {
		v := &queue[i]
		if at := slices.IndexFunc(v.names, func(name string) bool { return goal.places[name] != nil }); at >= 0 {
			return v.route(goal.places[v.names[at]][0].stack)
		}
		for _, c := range v.calls {
			switch used := (Reach{Calls: v.used.Calls + 1, Detours: v.used.Detours + c.detours}); {
			case used.Calls > reach.Calls || used.Detours > reach.Detours:
			case c.entry != 0:
				enter(c.entry, v, used)
			default:
				for _, entry := range resolve(c.indirect) {
					enter(entry, v, used)
				}
			}
		}
	}
	return nil
}

// goalIn returns the stack of the goal that lies in the part itself, or nil.
func (g *Graph) goalIn(p *part, goal *Goal) snapshot.Stack {
	for _, name := range g.whole(p.function.Start).names {
		for _, at := range goal.places[name] {
			if p.has(line{name, at.line}) {
				return at.stack
			}
		}
	}
	return nil
}

func (v *visit) route(stack snapshot.Stack) *Route {
	r := &Route{Stack: stack}
	for ; v != nil; v = v.from {
		r.Globals = append(r.Globals, v.globals...)
	}
	return r
}

// traits are what can be told of a function without decoding it.
type traits struct {
	pkg                                      string
	isStandard, inRuntime, isWrapper, rearms bool
	// endsService is set if it is named for a shutdown or a reload. Many timers lead there when something
	// fails, and from there to every remover.
	endsService bool
}

var endOfService = regexp.MustCompile(`(?i)(shutdown|teardown|reload|restart)[^.]*$`)

func (g *Graph) traitsOf(entry uint64) traits {
	return memo.Get(g.traits, entry, func() traits {
		f := g.binary.FuncAt(entry)
		name := f.Name()
		pkg := strings.Clone(symbol.Package(name))
		return traits{
			pkg: pkg, isStandard: symbol.IsStandard(pkg), inRuntime: symbol.InRuntime(name), isWrapper: f.IsWrapper(),
			rearms: slices.Contains(rearmers, name), endsService: endOfService.MatchString(name),
		}
	})
}
