package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// WriteInspection renders an inspection as [Text] or [JSON]. For HTML, give it
// to [Write] in the options.
func WriteInspection(w io.Writer, in *analyze.Inspection, o Options) error {
	switch o.Format {
	case Text, "":
		p := newPrinter(o)
		p.inspection(in)
		return p.Flush(w)
	case JSON:
		return render.WriteJSON(w, in)
	default:
		return fmt.Errorf("an inspection cannot be written as %q: use text or json", o.Format)
	}
}

func (p *printer) inspection(in *analyze.Inspection) {
	p.Hang("", heapSentence(in), p.Strong)
	if about := aboutTarget(in.Target); len(about) > 0 {
		p.HangWords("", render.Separated(about, ","), p.Faint)
	}
	if len(in.Values) > 0 {
		p.Hang("", "This report "+dataWarning, p.Unsure)
	}
	if in.Snapshots > 1 {
		p.Hang("", changeSentence(in), p.Faint)
	}
	p.histogram(in.Histogram)
	p.tree("Dominator tree: what would be freed with each type", "retained", in.Dominators)
	p.tree("Holder tree: the shortest paths from the roots", "size", in.Holders)
	p.paths(in.Paths)
	p.goroutines(in.Goroutines, in.Target, in.Basis == analyze.BasisGoroutines)
	p.tree("Allocation tree: the calls that allocated what is in use", "size", in.Allocations)
	p.functions(in.Functions)
	p.collectionValues(in.Values)
	p.Notes(render.Messages(in.Notes))
}

func heapSentence(in *analyze.Inspection) string {
	switch in.Basis {
	case analyze.BasisGraph:
	case analyze.BasisGoroutines:
		return render.Counted(in.GoroutineCount, "goroutine") + ", by a dump that shows no memory"
	case analyze.BasisHistogram:
		return units.Bytes(in.HeapBytes) + " in " + render.Counted(in.Objects, "object") + ", by a class histogram"
	default:
		return units.Bytes(in.HeapBytes) + " in use, by a sampled heap profile"
	}
	sentence := fmt.Sprintf("%s reachable in %s; %s of the heap read, %s typed",
		units.Bytes(in.HeapBytes), render.Counted(in.Objects, "object"), render.Percent(in.Coverage), render.Percent(in.TypedShare))
	if in.Approximate {
		sentence += "; approximate"
	}
	return sentence
}

func changeSentence(in *analyze.Inspection) string {
	sentence := fmt.Sprintf("Changes are since the first of %d snapshots", in.Snapshots)
	if !in.Since.IsZero() && !in.Time.IsZero() {
		sentence += ", " + units.Duration(in.Time.Sub(in.Since)) + " earlier"
	}
	return sentence + "; a blank is unknown."
}

// section prints a table under its title, or says that it is empty.
func (p *printer) section(title string, header []string, rows [][]string, branches ...string) {
	p.Heading(title)
	if len(rows) == 0 {
		p.Line("   nothing found")
		return
	}
	p.Table(header, rows, branches)
}

func (p *printer) histogram(rows []analyze.HistogramRow) {
	if rows == nil {
		return
	}
	p.section("Histogram by type", []string{"objects", "shallow", "retained", "change", "type"},
		lists.Map(rows, func(r analyze.HistogramRow) []string {
			return []string{units.Count(r.Objects), units.Bytes(r.ShallowBytes), render.Nonzero(r.RetainedBytes, units.Bytes), render.Known(r.ChangeBytes, units.Change), shortName(r.Type)}
		}))
}

func (p *printer) goroutines(rows []analyze.GoroutineUsage, target analyze.Target, unmeasured bool) {
	if rows == nil {
		return
	}
	p.section(inTermsOf(target, "Memory by goroutine or thread", "Memory by thread"), []string{"count", "stacks", "heap", "native", "change", "function"},
		lists.Map(rows, func(r analyze.GoroutineUsage) []string {
			count := units.Count(r.Count)
			if r.ChangeCount != nil && *r.ChangeCount != 0 {
				count = units.Count(r.Count-*r.ChangeCount) + " -> " + count
			}
			heap := units.Bytes(r.HeapBytes)
			if unmeasured {
				heap = ""
			}
			return []string{count, render.Nonzero(r.StackBytes, units.Bytes), heap, render.Nonzero(r.NativeBytes, units.Bytes), render.Known(r.ChangeBytes, units.Change), shortName(r.Function)}
		}))
}

func (p *printer) functions(rows []analyze.FunctionUsage) {
	if rows == nil {
		return
	}
	p.section("Allocating functions", []string{"objects", "own", "with callees", "change", "function"},
		lists.Map(rows, func(r analyze.FunctionUsage) []string {
			return []string{render.Nonzero(r.Objects, units.Count), units.Bytes(r.Bytes), units.Bytes(r.CumulativeBytes), render.Known(r.ChangeBytes, units.Change), shortName(r.Function)}
		}))
}

func (p *printer) paths(paths []analyze.RootPath) {
	header := []string{"objects", "shallow", "path"}
	if paths != nil && len(paths) == 0 {
		p.section("Paths from the roots", header, nil)
	}
	for len(paths) > 0 {
		name := paths[0].Type
		var rows [][]string
		for ; len(paths) > 0 && paths[0].Type == name; paths = paths[1:] {
			rows = append(rows, []string{units.Count(paths[0].Objects), units.Bytes(paths[0].ShallowBytes), route(paths[0].Steps)})
		}
		p.section("Paths from the roots to "+shortName(name), header, rows)
	}
}

func route(steps []string) string { return strings.Join(lists.Map(steps, shortName), " -> ") }

func (p *printer) tree(title, sizeHeader string, top *analyze.Tree) {
	if top == nil {
		return
	}
	// Branches may take a quarter of a line; deeper ones give their depth instead.
	t := treeTable{totalBytes: top.Bytes, maxLevels: p.Width / 4 / len("| ")}
	t.addChildren(top, nil)
	p.section(title, []string{sizeHeader, "share", "change", "name"}, t.rows, t.branches...)
}

// A treeTable flattens a tree into rows.
type treeTable struct {
	totalBytes int64
	maxLevels  int
	rows       [][]string
	// branches has the lines to draw before each row's name.
	branches []string
}

// addChildren adds what lies below a node. For each level above, more says
// whether siblings follow.
func (t *treeTable) addChildren(parent *analyze.Tree, more []bool) {
	// A remainder that rounds to 0% of its parent is only noise.
	remainder := parent.OmittedChildren > 0 && (len(parent.Children) == 0 || render.Share(parent.OmittedBytes, parent.Bytes) >= 0.005)
	for i, node := range parent.Children {
		here := append(slices.Clip(more), i < len(parent.Children)-1 || remainder)
		name := shortName(node.Name)
		if detail := treeDetail(node, parent); detail != "" {
			name += " (" + detail + ")"
		}
		t.add(node.Bytes, render.Known(node.ChangeBytes, units.Change), here, name)
		t.addChildren(node, here)
	}
	if remainder {
		t.add(parent.OmittedBytes, "", append(slices.Clip(more), false), units.Count(int64(parent.OmittedChildren))+" more")
	}
}

func (t *treeTable) add(bytes int64, change string, more []bool, name string) {
	levels := more[1:]
	if len(levels) > t.maxLevels {
		name = fmt.Sprintf("level %d: %s", len(more), name)
		levels = append(levels[:t.maxLevels-1:t.maxLevels-1], levels[len(levels)-1])
	}
	var branches strings.Builder
	for i, siblingFollows := range levels {
		branch := "└ "
		if siblingFollows {
			branch = "├ "
		}
		if i < len(levels)-1 {
			branch = render.ContinueBranches(branch)
		}
		branches.WriteString(branch)
	}
	t.rows = append(t.rows, []string{units.Bytes(bytes), render.Percent(render.Share(bytes, t.totalBytes)), change, name})
	t.branches = append(t.branches, branches.String())
}

// treeDetail gives what a node's name and size do not, and its parent has not.
func treeDetail(node, parent *analyze.Tree) string {
	var facts []string
	if node.Type != "" {
		facts = append(facts, shortName(node.Type))
	}
	if node.Length != nil {
		facts = append(facts, "length "+units.Count(*node.Length))
	} else if node.Objects > 1 {
		facts = append(facts, render.Counted(node.Objects, "object"))
	}
	if node.NativeBytes > 0 {
		facts = append(facts, units.Bytes(node.NativeBytes)+" native")
	}
	if len(node.SharedWith) > 0 && !slices.Contains(parent.SharedWith, node.SharedWith[0]) {
		facts = append(facts, "also held by "+shortName(node.SharedWith[0]))
	}
	return strings.Join(facts, ", ")
}
