package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// An activityView says who adds to a suspect, or removes from it.
type activityView struct {
	// Label is "added", "started", "or" or "removed", and Lead the words before the first call.
	Label, Lead string
	// Calls are the few that lead from the line to the user's code. Stack is all of them.
	Calls, Stack []frameView
	// Alternatives is set when Calls are separate places, and no chain of callers.
	Alternatives bool
}

// orLabel marks a less likely adder.
const orLabel = "or"

// whoseCode says which module declares the holder.
func whoseCode(s analyze.Suspect) string {
	m := s.Module
	if m == nil {
		return ""
	}
	text := "in " + strings.TrimSpace(m.Path+" "+m.Version) + ", a dependency"
	switch {
	case m.Main:
		text = "in your own code"
	case m.Path == "std":
		text = "in the standard library"
	}
	if s.OwnedBy != "" {
		text += "; yours through " + symbol.Short(s.OwnedBy)
	}
	return render.Inert(text)
}

// byAtRate writes "120/s by", or just "by" if the trace gave no rate.
func byAtRate(list []analyze.Activity) string {
	var rate float64
	for _, a := range list {
		rate += a.PerSecond
	}
	switch {
	case rate == 0:
		return "by"
	case rate < 9.95:
		return fmt.Sprintf("%.1f/s by", rate)
	}
	return units.Count(int64(rate+0.5)) + "/s by"
}

// adderViews shows the main adder, or a few for native memory. That is traced by page faults, and
// the first code to touch a page need not be the code that leaks it.
func adderViews(s analyze.Suspect) []activityView {
	const mostNative = 3
	var views []activityView
	for _, a := range s.AddedBy {
		if len(a.Stack) == 0 || len(views) == mostNative || len(views) > 0 && a.Bytes == 0 {
			break
		}
		v := activityView{Label: "added", Lead: byAtRate(s.AddedBy), Calls: mainCalls(a.Stack), Stack: lists.Map(a.Stack, newFrameView)}
		switch {
		case a.Bytes > 0 && !a.Stack[0].Key:
			v.Lead = "in " + render.Inert(a.Stack[0].Function) + ", for"
		case a.Bytes > 0:
			v.Lead = "by"
		case s.Kind == analyze.GoroutineLeak && !a.Observed:
			v.Label = "started"
		}
		if len(views) > 0 {
			v.Label = orLabel
		}
		if !slices.ContainsFunc(views, func(shown activityView) bool { return shown.Calls[0] == v.Calls[0] }) {
			views = append(views, v)
		}
	}
	return views
}

// removerView says who was seen to remove members, or else who could. Its Lead is empty if nothing is known.
func removerView(s analyze.Suspect) activityView {
	v := activityView{Label: "removed"}
	if len(s.RemovedBy) > 0 {
		top := s.RemovedBy[0].Stack
		v.Lead, v.Calls, v.Stack = byAtRate(s.RemovedBy), mainCalls(top)[:1], lists.Map(top, newFrameView)
		return v
	}
	could := "perhaps by"
	if s.RemovedBy != nil {
		v.Lead = "never, in " + render.Seconds(s.TracedSeconds) + " of tracing"
		could = v.Lead + ". Code that can:"
	}
	const mostRemovers = 2
	if len(s.Removers) > 0 {
		v.Lead, v.Alternatives = could, true
		v.Calls = lists.Map(s.Removers[:min(len(s.Removers), mostRemovers)], newFrameView)
	} else if s.Removers != nil {
		v.Lead = render.Join("; ", v.Lead, "no code that removes was found")
	}
	return v
}

// mainCalls shortens a stack to the frames that matter: the key frame, the first frame of each
// further package, the library function that the user's code called, and the user's own frame. If
// no frame above the key is the user's, it gives the key and its next two callers.
func mainCalls(stack []analyze.Frame) []frameView {
	const mostCalls, plainCallers = 5, 2
	stack = stack[max(0, slices.IndexFunc(stack, func(f analyze.Frame) bool { return f.Key })):]
	stack = slices.DeleteFunc(slices.Clone(stack), func(f analyze.Frame) bool { return !f.Key && (symbol.InRuntime(f.Function) || isCgoGlue(f)) })
	if len(stack) == 0 {
		return []frameView{{Function: "unknown code"}}
	}
	own := slices.IndexFunc(stack, func(f analyze.Frame) bool { return f.Own })
	if own <= 0 {
		return lists.Map(stack[:min(len(stack), 1+plainCallers)], newFrameView)
	}
	var calls []analyze.Frame
	for i, f := range stack[:own-1] {
		if len(calls) < mostCalls-2 && (i == 0 || symbol.Package(f.Function) != symbol.Package(stack[i-1].Function)) {
			calls = append(calls, f)
		}
	}
	return lists.Map(append(calls, stack[own-1], stack[own]), newFrameView)
}

// isCgoGlue goes by name, since a Frame has nothing else that says so.
func isCgoGlue(f analyze.Frame) bool { return strings.HasSuffix(f.File, "_cgo_gotypes.go") }

// functionName shortens a frame's function, with its package as its source names it.
func functionName(f analyze.Frame) string {
	if _, rest := symbol.Split(f.Function); f.Package != "" {
		return shortName(f.Package + "." + rest)
	}
	return shortName(f.Function)
}

// Title is the label as a heading.
func (a activityView) Title() string { return strings.ToUpper(a.Label[:1]) + a.Label[1:] }
