package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

var formats = []Format{Text, JSON, Markdown, HTML}

func TestReportsMatchTheirGoldenFiles(t *testing.T) {
	for extension, format := range map[string]Format{".txt": Text, ".md": Markdown} {
		checkGolden(t, "leak"+extension, rendered(t, leakResult(), Options{Format: format}))
		checkGolden(t, "no-leak"+extension, rendered(t, healthyResult(), Options{Format: format}))
		checkGolden(t, "diff"+extension, rendered(t, weakResult(), Options{Format: format, Changes: true}))
		checkGolden(t, "comparison"+extension, renderComparison(t, leakResult(), healthyResult(), Options{Format: format}))
	}
	checkGolden(t, "inspection.txt", renderInspection(t, inspection(), Options{}))
}

func TestJSONReadsBackAsTheSameResults(t *testing.T) {
	var one *analyze.Result
	if err := json.Unmarshal([]byte(rendered(t, leakResult(), Options{Format: JSON})), &one); err != nil || !reflect.DeepEqual(one, leakResult()) {
		t.Errorf("read back %+v, %v", one, err)
	}
	var both struct{ Before, After *analyze.Result }
	err := json.Unmarshal([]byte(renderComparison(t, leakResult(), healthyResult(), Options{Format: JSON})), &both)
	healthy := healthyResult()
	healthy.Notes[0].Command = "" // JSON has it only in the message
	if err != nil || !reflect.DeepEqual(both.Before, leakResult()) || !reflect.DeepEqual(both.After, healthy) {
		t.Errorf("read back %+v, %v", both, err)
	}
}

func TestTheTopSuspectAndItsFixAreOnTheFirstScreen(t *testing.T) {
	r := leakResult()
	s := &r.Suspects[0]
	s.Evidence = append(s.Evidence, s.Evidence...)
	s.Sites = append(s.Sites, analyze.Site{Bytes: 10 * mib, Stack: s.Sites[0].Stack[2:]}, analyze.Site{Bytes: 9 * mib, Stack: s.Sites[0].Stack[3:]})
	screen := strings.Join(strings.Split(rendered(t, r, Options{}), "\n")[:23], "\n")
	for _, want := range []string{"LEAK", "events.Bus.handlers", "session.go:71", "server.go:140", "Remove the callback"} {
		if !strings.Contains(screen, want) {
			t.Errorf("%q is not in:\n%s", want, screen)
		}
	}
}

func TestAnIgnoredSuspectIsListedButDoesNotHideAWeakOne(t *testing.T) {
	r := leakResult()
	r.Suspects[0].Ignored, r.Suspects[1].Ignored = true, true
	text := rendered(t, r, Options{})
	if strings.Count(text, "ignored") != 2 || strings.Contains(text, "Remove the callback") || !strings.Contains(text, "Evict old entries.") {
		t.Error(text)
	}
}

func TestWithoutItsSourceALineIsShownByWhatItCalls(t *testing.T) {
	r := leakResult()
	r.Suspects[0].Sites[0].Stack[1].Source = ""
	if text := rendered(t, r, Options{}); !strings.Contains(text, "in its call to bytes.Clone") {
		t.Error(text)
	}
}

func TestColourAddsNothingButEscapes(t *testing.T) {
	plain, coloured := rendered(t, leakResult(), Options{Changes: true}), rendered(t, leakResult(), Options{Changes: true, Color: true})
	if strings.Contains(plain, "\x1b") || coloured == plain || ansi.Strip(coloured) != plain {
		t.Errorf("plain:\n%s\ncoloured:\n%s", plain, coloured)
	}
}

func TestTextFitsItsWidthWhateverTheNames(t *testing.T) {
	long := strings.Repeat("example.VeryLongTypeName[漢字の名前]", 8)
	r, in := leakResult(), inspection()
	r.Summary, r.Suspects[0].Holder, r.Suspects[0].Path[0], r.Suspects[2].Holder, r.Changes[0].Name = long, long, long, long, long
	r.Suspects[0].Sites[0].Stack[1].Source, in.Histogram[0].Type, in.Goroutines[0].Function = long, long, long
	in.Goroutines[0].NativeBytes, in.Goroutines[0].ChangeBytes, in.Goroutines[0].Count = mib, new(int64(1000*mib)), 1_000_000
	for depth, node := 0, in.Holders; depth < 40; depth++ {
		node.Children = append(node.Children, &analyze.Tree{Name: long, Bytes: mib})
		node = node.Children[len(node.Children)-1]
	}
	for _, width := range []int{80, 81, 120} {
		o := Options{Width: width, Changes: true, Color: true}
		for line := range strings.Lines(rendered(t, r, o) + renderComparison(t, r, healthyResult(), o) + renderInspection(t, in, o)) {
			if ansi.StringWidth(line) > width {
				t.Errorf("wider than %d: %s", width, line)
			}
		}
	}
}

func TestASparklineDoesNotMakeAClimbOfAWobble(t *testing.T) {
	for want, series := range map[string][]int64{"████": {1000, 1010, 1020, 1030}, "▁▃▆█": {0, 10, 20, 30}, "▁▁": {-5, 0}, "": {7}} {
		if got := render.Sparkline(series, sparklineCells); got != want {
			t.Errorf("%v: got %q, want %q", series, got, want)
		}
	}
}

func TestASeriesIsDrawnAtTheSnapshotsThatItWasMeasuredIn(t *testing.T) {
	r := leakResult()
	r.Snapshots[0].Skipped, r.Snapshots[2].Skipped, r.Snapshots[4].Skipped, r.Suspects[0].SeriesBytes = true, true, true, []int64{1, 2}
	band := suspectBand(r, newView(r).Full[0])
	got := lists.Map(band.Points, func(b *int64) string { return render.Known(b, units.Change) })
	if want := []string{"", "+1 B", "", "+2 B", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBandsStackAndAFarLimitStaysOffTheScale(t *testing.T) {
	newBands := func() *render.Chart {
		band := func() *render.Series {
			return &render.Series{Band: true, Points: []*int64{new(int64(mib)), new(int64(2 * mib))}}
		}
		return render.NewChart("", timesOf(leakResult().Snapshots[:2]), band(), band())
	}
	c := render.Draw(100*mib, newBands())[0]
	if got, want := c.Series[1].Area, "M0,50 100,0 100,50 0,75Z"; got != want || c.LimitOnScale {
		t.Errorf("got %q, want %q; limit on the scale: %t", got, want, c.LimitOnScale)
	}
	if c = render.Draw(10*mib, newBands())[0]; !c.LimitOnScale || c.LimitY != 0 {
		t.Errorf("a near limit is at %v%%, on the scale: %t", c.LimitY, c.LimitOnScale)
	}
}

func TestOddResultsRenderAndAreNotChanged(t *testing.T) {
	odd := []func(*analyze.Result){
		func(r *analyze.Result) { *r = analyze.Result{} },
		func(r *analyze.Result) { r.Snapshots = nil },
		func(r *analyze.Result) { r.Snapshots = r.Snapshots[:1] },
		func(r *analyze.Result) { r.Snapshots = []analyze.Point{{Skipped: true}, {Skipped: true}} },
		func(r *analyze.Result) { r.Snapshots[1] = analyze.Point{} },
		func(r *analyze.Result) { r.Snapshots[4].Time = start },
		func(r *analyze.Result) { r.Snapshots[0].HeapBytes = new(int64(math.MaxInt64)) },
		func(r *analyze.Result) { r.Suspects[0] = analyze.Suspect{Kind: "new-kind", Sites: []analyze.Site{{}}} },
		func(r *analyze.Result) { r.Suspects[0].Share, r.Suspects[0].SeriesBytes = 7, ramp(0, -3) },
	}
	for i, change := range odd {
		r, want := leakResult(), leakResult()
		change(r)
		change(want)
		for _, format := range formats {
			o := Options{Format: format, Changes: true, Inspection: &analyze.Inspection{}}
			out := rendered(t, r, o) + renderComparison(t, r, r, o)
			for _, bad := range []string{"NaN", "Inf", "ZgotmplZ", "%!"} {
				if strings.Contains(out, bad) {
					t.Errorf("result %d as %s contains %s", i, format, bad)
				}
			}
		}
		if !reflect.DeepEqual(r, want) {
			t.Errorf("rendering changed result %d", i)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestWriteErrorsAndUnknownFormatsAreReturned(t *testing.T) {
	for _, format := range formats {
		if err := Write(fullDisk{}, leakResult(), Options{Format: format}); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("%s: %v", format, err)
		}
	}
	o := Options{Format: "pdf"}
	for _, err := range []error{Write(io.Discard, leakResult(), o), WriteMatches(io.Discard, compared(leakResult(), leakResult()), o), WriteInspection(io.Discard, inspection(), o)} {
		if !strings.Contains(fmt.Sprint(err), `"pdf"`) {
			t.Errorf("got %v", err)
		}
	}
}

// wideTree has the given number of nodes, of different sizes, under 100 roots.
func wideTree(nodes int) *analyze.Tree {
	top := &analyze.Tree{}
	for i := range 100 {
		root := &analyze.Tree{Name: fmt.Sprint("main.root", i)}
		for j := nodes/100 - 1; j > 0; j-- {
			leaf := &analyze.Tree{Name: fmt.Sprintf("main.T%d.field%d", i, j), Bytes: int64(1000*j + 100 - i)}
			root.Children, root.Bytes = append(root.Children, leaf), root.Bytes+leaf.Bytes
		}
		top.Children, top.Bytes = append(top.Children, root), top.Bytes+root.Bytes
	}
	return top
}

func TestAHugeTreeIsCutToItsLargestNodesAndStillAddsUp(t *testing.T) {
	top := newExplorer(&analyze.Inspection{Holders: wideTree(maxTreeNodes + 5000)}, nil).Trees[0].Top
	kept := 0
	for _, root := range top.Children {
		var sum int64
		for _, leaf := range root.Children {
			sum += leaf.Bytes
		}
		if sum != root.Bytes {
			t.Fatalf("%s holds %d, and its children %d", root.Name, root.Bytes, sum)
		}
		kept += len(root.Children) // one of these sums up the rest, and stands in for the root
	}
	if kept != maxTreeNodes {
		t.Errorf("kept %d nodes", kept)
	}
}

func TestAJVMHasThreadsAndNoGoroutines(t *testing.T) {
	r, in := weakResult(), inspection()
	r.Target.Runtime, in.Target.Runtime, r.Suspects[0].Kind = "jvm", "jvm", analyze.GoroutineLeak
	text := rendered(t, r, Options{}) + renderInspection(t, in, Options{})
	if !strings.Contains(text, "Thread leak") || !strings.Contains(text, "Memory by thread") {
		t.Error(text)
	}
}

func TestTheTreeNamesMembersAndExplainsSizesThatDiffer(t *testing.T) {
	members := &analyze.Tree{Name: "[]", Member: true, Bytes: 19 * mib}
	holder := &analyze.Tree{Name: "main.a.x", Bytes: 21 * mib, StackBytes: 2 * mib, Children: []*analyze.Tree{members}}
	in := &analyze.Inspection{Holders: &analyze.Tree{Bytes: 21 * mib, Children: []*analyze.Tree{holder}}}
	tree := newExplorer(in, []analyze.Suspect{{Holder: "main.a.x", Bytes: 35 * mib}}).Trees[0]
	node := tree.Top.Children[0]
	if node.Children[0].Name != "main.a.x[]" || !strings.Contains(node.Detail, "suspect 1 has 35 MiB in all") ||
		!strings.Contains(tree.About, "21 MiB are the heap's 19 MiB, with 2.0 MiB of stacks") {
		t.Errorf("%s\n%+v\n%+v", tree.About, node, node.Children[0])
	}
}

func TestThePageGivesTheProcessesVersionAndAge(t *testing.T) {
	r := leakResult()
	r.Target.Version, r.Target.AgeSeconds = "v1.2.3", 3*24*3600
	o := Options{Format: HTML}
	for _, page := range []string{rendered(t, r, o), renderComparison(t, r, healthyResult(), o)} {
		if !strings.Contains(page, "v1.2.3") || !strings.Contains(page, "up 3") {
			t.Errorf("no version or age in:\n%s", page)
		}
	}
}

func TestASCIITextHasNothingElse(t *testing.T) {
	r, o := leakResult(), Options{ASCII: true, Changes: true}
	r.Suspects[0].Holder = "main.größe"
	text := rendered(t, r, o) + renderInspection(t, inspection(), o) + renderComparison(t, r, healthyResult(), o)
	if strings.ContainsFunc(text, func(c rune) bool { return c > '~' }) || !strings.Contains(text, `main.gr\u00f6\u00dfe`) {
		t.Error(text)
	}
}

func TestASuggestedCommandIsNeverBroken(t *testing.T) {
	command := "leakhunt capture -n 20 --interval 3s 'http://a-long-name.example.com:6060/admin?x=1' --pod shop/ingest-2f2bf3aa-85f83 --context 'it'\\''s prod'"
	r := &analyze.Result{Verdict: analyze.Inconclusive, Notes: []analyze.Note{{Code: "short-window", Message: "To decide, run: " + command, Command: command}}}
	if got := rendered(t, r, Options{Format: Text}); !strings.Contains(got, command) {
		t.Errorf("the command cannot be pasted:\n%s", got)
	}
}
