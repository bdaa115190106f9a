// Package cause answers the questions that follow "held by X": who adds to it, who
// should remove from it, and whose code that is.
package cause

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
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
	// Removers is the code that could remove members: nil if the code was not read, and
	// empty if none was found.
	Removers []*snapshot.Frame
	// Module declares the holder. OwnedBy is the user's own field above it, if it is not the user's.
	Module  *Module
	OwnedBy string
	// othersBalance is set if the members of all adders but the first are removed again.
	othersBalance bool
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

// mostStacks is how many of each list are kept.
const mostStacks = 5

// Of gathers the cause from the whole window.
func Of(w *window.Window, c *candidate.Candidate) Cause {
	var cause Cause
	var code snapshot.Mechanism
	focus := growingFocus(c)
	if focus != nil {
		code = mechanismOf(w, *focus)
	}
	cause.addTraces(w, focus, c.Facts.Native)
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
		for _, m := range s.Graph.Mechanisms {
			if m.Focus.IsSame(focus) {
				return m
			}
		}
	}
	return snapshot.Mechanism{}
}

// addTraces sums the traces of the candidate's collection or, for native memory
// without one, those of page faults.
func (cause *Cause) addTraces(w *window.Window, focus *snapshot.Focus, isNative bool) {
	var added, removed []snapshot.TracedStack
	decided := true
	for _, native := range []bool{false, true} {
		for _, t := range w.Traces {
			isIts := t.Focus != nil && focus != nil && t.Focus.IsSame(*focus)
			if native && t.Focus == nil && isNative || !native && isIts {
				added, removed = append(added, t.Added...), append(removed, t.Removed...)
				cause.Traced, decided = cause.Traced+t.Duration, decided && t.Undecided == 0 && !native
			}
		}
		if len(added) > 0 {
			break
		}
		// If the holder grew and the trace saw no addition, it watched the wrong address. Discard
		// it.
		cause.Traced, removed = 0, nil
	}
	if cause.Added = summed(withoutHooks(added)); len(added) > 0 && (decided || len(removed) > 0) {
		cause.Removed = append([]Activity{}, summed(removed)...)
	}
}

func summed(stacks []snapshot.TracedStack) []Activity {
	var out []Activity
	index := map[stackkey.Key]int{}
	for _, s := range stacks {
		key := stackkey.Of(s.Stack)
		if i, ok := index[key]; ok {
			out[i].Count, out[i].Bytes = out[i].Count+s.Count, out[i].Bytes+s.Bytes
		} else if len(s.Stack) > 0 {
			index[key], out = len(out), append(out, Activity{TracedStack: s, Observed: true})
		}
	}
	slices.SortStableFunc(out, func(a, b Activity) int { return cmp.Compare(b.Count, a.Count) })
	return out[:min(len(out), mostStacks)]
}

// adders returns the stacks that can add, for when there is no trace: what allocates a chain's links,
// opens a resource or starts a group of goroutines, or else the adders found in the executable.
// Those that an allocation stack
// passes through come first, since it shows that they run, and who calls them.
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
