// Package cause answers the questions that follow "held by X": who adds to it, who
// should remove from it, and whose code that is.
package cause

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// A Cause is what the code and the traces say of one candidate.
type Cause struct {
	// Added comes from a trace or, failing that, the code or an allocation stack.
	// Removed is nil without a trace that could tell.
	Added, Removed []Activity
	// Traced is the total time of the traces behind Added and Removed.
	Traced time.Duration
	// HasRates is set if a count over that time is a rate.
	HasRates bool
	// Removers is the code that could remove members: nil if the code was not read, and
	// empty if none was found.
	Removers []*snapshot.Frame
	// Module declares the holder. OwnedBy is the user's own field above it, if it is not the user's.
	Module  *Module
	OwnedBy string
	// othersBalance is set if the members of all adders but the first are removed again.
	othersBalance bool
	w             *window.Window
	of            *candidate.Candidate
}

// An Activity is one stack that changes the holder.
type Activity struct {
	snapshot.TracedStack
	Observed bool
	// Key is the index of the frame to look at: the first that is neither C nor inside a
	// general-purpose container.
	Key int
}

// Line returns the frame at Key.
func (a Activity) Line() *snapshot.Frame { return a.Stack[a.Key] }

// isUnder reports whether a method, named as "pkg.Type.Method", is on the stack.
func (a Activity) isUnder(method string) bool {
	return slices.ContainsFunc(a.Stack, func(f *snapshot.Frame) bool {
		return symbol.ReceiverType(f.Function)+"."+names.Method(f.Function) == method
	})
}

// mostStacks is how many of each list are kept.
const mostStacks = 5

// Of gathers the cause from the whole window.
func Of(w *window.Window, c *candidate.Candidate) Cause {
	cause := Cause{w: w, of: c}
	var code snapshot.Mechanism
	focus := growingFocus(c)
	if focus != nil {
		code = mechanismOf(w, *focus)
	}
	cause.addTraces(focus)
	if i := cause.leakingAdder(c.Sites); i >= 0 {
		cause.Added[0], cause.Added[i], cause.othersBalance = cause.Added[i], cause.Added[0], true
	}
	if len(cause.Added) == 0 {
		for _, stack := range adders(w, c, code) {
			cause.Added = append(cause.Added, Activity{TracedStack: snapshot.TracedStack{Stack: stack}})
		}
	}
	pkg := holderPackage(w, c, cause.Added)
	isContainer := containerTest(w, c, pkg)
	for _, list := range [][]Activity{cause.Added, cause.Removed} {
		for i := range list {
			list[i].Key = keyFrame(list[i].Stack, isContainer)
		}
	}
	// What was seen to remove is the likeliest remover.
	for _, a := range cause.Removed {
		cause.addRemover(a.Line())
	}
	for _, stack := range code.Removers {
		cause.addRemover(stack[keyFrame(stack, isContainer)])
	}
	// The collector empties a pool.
	if isPool := c.Facts.Room != nil && c.Facts.Room.Shape == snapshot.ShapePool; len(code.Adders) > 0 && cause.Removers == nil && !isPool {
		cause.Removers = []*snapshot.Frame{}
	}
	if cause.Module = moduleOf(w, pkg); cause.Module != nil && !cause.Module.Main {
		cause.OwnedBy = ownerOf(w, c)
	}
	return cause
}

// growingFocus returns the candidate's collection, if that is what grows. Who changes any other is
// beside the point.
func growingFocus(c *candidate.Candidate) *snapshot.Focus {
	if len(c.Focus) == 0 || c.Facts.Collection == nil && c.Facts.Room == nil && c.Facts.Goroutines == nil {
		return nil
	}
	return &c.Focus[0]
}

func (cause *Cause) addRemover(f *snapshot.Frame) {
	known := slices.ContainsFunc(cause.Removers, func(other *snapshot.Frame) bool { return other.Function == f.Function })
	if !known && len(cause.Removers) < mostStacks {
		cause.Removers = append(cause.Removers, f)
	}
}

// mechanismOf returns the latest reading of the code.
func mechanismOf(w *window.Window, focus snapshot.Focus) snapshot.Mechanism {
	for _, s := range slices.Backward(w.Snapshots) {
		if s.Graph == nil {
			continue
		}
		if m, ok := lists.First(s.Graph.Mechanisms, func(m snapshot.Mechanism) bool { return m.Focus.IsSame(focus) }); ok {
			return m
		}
	}
	return snapshot.Mechanism{}
}

// addTraces sums the traces of the candidate's collection or, for native memory
// without one, those of page faults.
func (cause *Cause) addTraces(focus *snapshot.Focus) {
	// If the holder grew and the traces saw no addition, they watched the wrong address.
	sawAdding := func(traces []snapshot.Trace) bool {
		return slices.ContainsFunc(traces, func(t snapshot.Trace) bool { return len(t.Added) > 0 })
	}
	var traces []snapshot.Trace
	if focus != nil {
		traces = cause.w.TracesOf(*focus)
	}
	if !sawAdding(traces) && cause.of.Facts.Native {
		traces = lists.Filter(cause.w.Traces, func(t snapshot.Trace) bool { return t.Focus == nil })
	}
	if !sawAdding(traces) {
		return
	}
	var added, removed []snapshot.TracedStack
	decided := true
	for _, t := range traces {
		added, removed = append(added, t.Added...), append(removed, t.Removed...)
		cause.Traced, decided = cause.Traced+t.Duration, decided && t.Undecided == 0 && t.Focus != nil
	}
	if cause.Added = summed(withoutHooks(added)); decided || len(removed) > 0 {
		cause.Removed = append([]Activity{}, summed(removed)...)
	}
	cause.HasRates = showRates(traces) && !cause.missesMost()
}

// missesMost reports whether members came at over twice the traced rate, as when only a few of many collections are watched.
func (cause *Cause) missesMost() bool {
	members, w := cause.of.Members, cause.w
	return members != nil && w.Timed && 2*float64(count(cause.Added))*w.Duration().Seconds() < float64(members.Rise())*cause.Traced.Seconds()
}

// showRates reports whether traces saw a fair sample. One stops when it has used up its allowance of hits.
func showRates(traces []snapshot.Trace) bool {
	// What ends them sooner than leastSeconds is hit so often that it slows the program. A trace that ended in
	// a burst, at several times the usual pace, missed most of that burst.
	const leastSeconds, burstFactor = 0.25, 4
	hits := func(t snapshot.Trace) float64 {
		return lists.Sum(slices.Concat(t.Added, t.Removed), func(s snapshot.TracedStack) float64 { return float64(s.Count) })
	}
	seconds := lists.Sum(traces, func(t snapshot.Trace) float64 { return t.Duration.Seconds() })
	usual := lists.Sum(traces, hits) / seconds
	return seconds >= leastSeconds &&
		!slices.ContainsFunc(traces, func(t snapshot.Trace) bool { return t.CutOff && hits(t) > burstFactor*usual*t.Duration.Seconds() })
}

func summed(stacks []snapshot.TracedStack) []Activity {
	var out []Activity
	for _, same := range lists.GroupBy(stacks, func(s snapshot.TracedStack) stackkey.Key { return stackkey.Of(s.Stack) }) {
		sum := same[0]
		for _, s := range same[1:] {
			sum.Count, sum.Bytes = sum.Count+s.Count, sum.Bytes+s.Bytes
		}
		if len(sum.Stack) > 0 {
			out = append(out, Activity{TracedStack: sum, Observed: true})
		}
	}
	return lists.Top(out, mostStacks, func(a, b Activity) int { return cmp.Compare(b.Count, a.Count) })
}

// adders returns the stacks that can add, for when there is no trace: what allocates a chain's links,
// opens a resource or starts a group of goroutines, or else the adders found in the executable.
// Those that an allocation stack passes through come first, since it shows that they run, and who calls them.
func adders(w *window.Window, c *candidate.Candidate, code snapshot.Mechanism) []snapshot.Stack {
	if chain := c.Facts.Chain; chain != nil && len(chain.Maker) > 0 {
		return []snapshot.Stack{chain.Maker}
	}
	if stack := opener(w, c.Facts.Resource); stack != nil {
		return []snapshot.Stack{stack}
	}
	if g := c.Facts.Goroutines; g != nil && g.Handler != "" {
		return nil // the server's loop starts them all
	}
	if g := c.Facts.Goroutines; g != nil && w.Last().Graph != nil && len(w.Last().Graph.Starts[g.Function]) > 0 {
		return []snapshot.Stack{w.Last().Graph.Starts[g.Function]}
	}
	var confirmed, others []snapshot.Stack
	for _, stack := range code.Adders {
		if callers := callersIn(c.Sites, stack); callers != nil {
			confirmed = append(confirmed, slices.Concat(stack, callers))
		} else if len(stack) > 0 {
			others = append(others, stack)
		}
	}
	all := slices.Concat(confirmed, others)
	return all[:min(len(all), mostStacks)]
}

// callersIn returns what lies above the stack's outermost function in one of the sites.
func callersIn(sites []candidate.Site, stack snapshot.Stack) snapshot.Stack {
	for _, site := range sites {
		at := slices.IndexFunc(site.Stack, func(f *snapshot.Frame) bool {
			return len(stack) > 0 && f.Function == stack[len(stack)-1].Function
		})
		if at >= 0 {
			return site.Stack[at+1:]
		}
	}
	return nil
}

// containerTest returns a test for the packages of the general containers under the
// holder: the standard library's, and that of the collection itself.
func containerTest(w *window.Window, c *candidate.Candidate, holderPackage string) func(pkg string) bool {
	innermost := holderPackage
	if g := w.Last().Graph; g != nil && len(c.Focus) > 0 {
		for _, step := range c.Focus[0].Path[c.Focus[0].Holder:] {
			innermost = cmp.Or(g.Types[step.Owner].Package, innermost)
		}
	}
	if c.Facts.Resource != nil {
		return symbol.IsStandard
	}
	return func(pkg string) bool { return pkg != holderPackage && (pkg == innermost || symbol.IsStandard(pkg)) }
}

// keyFrame returns the index of the frame that a reader should look at. It skips C and the insides
// of containers, since the fault lies with their caller.
func keyFrame(stack snapshot.Stack, isContainer func(pkg string) bool) int {
	first := names.FirstGoFrame(stack)
	return first + max(0, slices.IndexFunc(stack[first:], func(f *snapshot.Frame) bool { return !isContainer(symbol.Package(f.Function)) }))
}

func count(list []Activity) int64 {
	return lists.Sum(list, func(a Activity) int64 { return a.Count })
}

// Facts returns what the cause says about the kind.
func (cause Cause) Facts() kinds.Mechanism {
	var m kinds.Mechanism
	if len(cause.Added) == 0 {
		return m
	}
	adder := cause.Added[0]
	if cause.Module != nil && cause.Module.Path == standardPath {
		m.Opens = kinds.ResourceMade(adder.Stack)
	}
	// A consumer removes members one at a time, on another goroutine than the adder's. A sweep or a
	// flush removes many in one write, so a trace sees few removals. The numbers tell the two
	// apart: a consumer makes at least leastTakes, and one for every addsPerTake additions.
	const leastTakes, addsPerTake = 10, 50
	if takes := count(cause.Removed); takes >= leastTakes && addsPerTake*takes >= count(cause.Added) {
		if taker := cause.Removed[0]; names.Entry(taker.Stack) != names.Entry(adder.Stack) {
			m.Consumer = symbol.Short(taker.Line().Function)
		}
	}
	owner := cause.of.Facts.Owner
	m.ByCommit = !slices.ContainsFunc(cause.Added, func(a Activity) bool { return !a.isUnder(cmp.Or(owner.Commit, owner.Flush)) })
	const nearCallers = 3
	near := adder.Stack[adder.Key:min(len(adder.Stack), adder.Key+nearCallers)]
	m.Registers = slices.ContainsFunc(near, func(f *snapshot.Frame) bool { return names.Registers(f.Function) })
	for _, f := range adder.Stack[adder.Key:] {
		if pkg := symbol.Package(f.Function); pkg != symbol.Package(adder.Line().Function) || pkg == "main" {
			break
		}
		if names.WriterNouns.Ends(names.Receiver(symbol.Local(f.Function))) {
			m.Writer = symbol.Short(f.Function)
		}
	}
	for _, f := range adder.Stack {
		if adder.Bytes > 0 && m.Batch == "" && names.InBatch(f.Function) {
			m.Batch = symbol.Short(f.Function)
		}
	}
	return m
}
