//go:build linux && (amd64 || arm64)

package mutators_test

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/gocode/mutators"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/corefile"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestMain(m *testing.M) {
	proc.Main()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// members is how many testdata/shop puts into each collection.
const members = 300

// stepOf has the holders whose name on a path is not the one in the comments. A stripped
// global is named after a function that uses it.
var stepOf = map[string]*regexp.Regexp{
	"register": regexp.MustCompile(`main\.regist(ry|er)$`),
	"write":    regexp.MustCompile(`main\.(journal|write)$`),
	"desk":     regexp.MustCompile(`main\.desk\.(papers|field\+16)$`),
	"pantry":   regexp.MustCompile(`main\.(pantry\.jars|fillWholesale|thePantry)$`),
	"relay":    regexp.MustCompile(`main\.relay\..`),
}

var wantLimits = func() map[string]snapshot.Limit {
	length := snapshot.Quantity{Kind: snapshot.QuantityLength, Value: members}
	field := func(name string, value int64) snapshot.Quantity {
		return snapshot.Quantity{Kind: snapshot.QuantityField, Name: name, Value: value}
	}
	evicts, refuses := snapshot.LimitEvicts, snapshot.LimitRefuses
	return map[string]snapshot.Limit{
		"counted.byCount": {Size: field("list.List.len", members), Max: field("main.counted.max", 5000), Effect: evicts},
		"plain.byBytes":   {Size: field("main.wrapper.used", 1144), Max: field("main.wrapper.budget", snapshot.ShareParts), Share: true, Effect: evicts},
		"shard.byShard":   {Size: length, Max: field("main.sharded.perShard", 4*1000), Effect: evicts},
		"desk":            {Size: length, Max: field("main.desk.keep", 800), Effect: evicts},
		"pantry":          {Size: length, Max: field("main.pantry.most", 6500), Effect: evicts},
		"gate.waiting":    {Size: length, Max: snapshot.Quantity{Kind: snapshot.QuantityGlobal, Value: 7000}, Effect: refuses},
		"gate.fixed":      {Size: length, Max: snapshot.Quantity{Kind: snapshot.QuantityConstant, Value: 4096}, Effect: evicts},
		"gate.exact":      {Size: length, Max: field("main.gate.max", 9000), Effect: evicts, Exact: true},
		"gate.zero":       {Size: length, Max: field("main.gate.unset", 0), Effect: evicts},
		"gate.bypassed":   {Size: length, Max: field("main.gate.max", 9000), Effect: refuses, Partial: true},
	}
}()

func TestTheCodeSaysWhatChangesEachCollection(t *testing.T) {
	marks := markedLines(t)
	for _, b := range builds(t) {
		t.Run(b.name, func(t *testing.T) {
			reader, err := goheap.NewReader(b.image(t))
			must(t, err)
			first := snapshotOf(t, reader)
			if len(first.Mechanisms) > 0 && b.core == "" { // a core picks its own focus
				t.Error("the code was read without a focus")
			}
			for _, holder := range slices.Sorted(maps.Keys(marks)) {
				t.Run(holder, func(t *testing.T) {
					all := snapshotOf(t, reader, focusOn(t, first, holder)).Mechanisms
					if len(all) != 1 {
						t.Fatalf("got %d mechanisms", len(all))
					}
					checkMechanism(t, holder, all[0], marks[holder])
				})
			}
		})
	}
}

func checkMechanism(t *testing.T, holder string, m snapshot.Mechanism, marked map[string][]string) {
	t.Helper()
	var comparisons []snapshot.Stack
	for _, limit := range m.Limits {
		comparisons = append(comparisons, limit.Stack)
		limit.Max.Name = strings.Replace(limit.Max.Name, "desk.field+40", "desk.keep", 1) // as it is when stripped
		if holder == "pantry" && limit.Max.Kind == snapshot.QuantityGlobal {              // likewise
			limit.Max.Kind, limit.Max.Name = snapshot.QuantityField, "main.pantry.most"
		}
		if limit.Stack = nil; fmt.Sprint(limit) != fmt.Sprint(wantLimits[holder]) {
			t.Errorf("got the limit %+v, want %+v", limit, wantLimits[holder])
		}
	}
	for verb, stacks := range map[string][]snapshot.Stack{"adds": m.Adders, "removes": m.Removers, "limit": comparisons} {
		var lines []string
		for _, stack := range stacks {
			lines = append(lines, fmt.Sprintf("%s:%d", filepath.Base(stack[0].File), stack[0].Line))
		}
		if slices.Sort(lines); !slices.Equal(slices.Compact(lines), marked[verb]) {
			t.Errorf("%s: got %v, want %v", verb, lines, marked[verb])
		}
	}
}

// markedLines returns the sorted places of the shop's comments, by holder and by verb.
func markedLines(t *testing.T) map[string]map[string][]string {
	files, err := filepath.Glob("testdata/shop/*.go")
	must(t, err)
	mark := regexp.MustCompile(`\S +// (\S+) (adds|removes|limit)$`)
	marks := map[string]map[string][]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for i, line := range strings.Split(string(text), "\n") {
			if m := mark.FindStringSubmatch(line); m != nil {
				if marks[m[1]] == nil {
					marks[m[1]] = map[string][]string{}
				}
				marks[m[1]][m[2]] = append(marks[m[1]][m[2]], fmt.Sprintf("%s:%d", filepath.Base(file), i+1))
				slices.Sort(marks[m[1]][m[2]])
			}
		}
	}
	return marks
}

// A build is one way to compile the shop.
type build struct {
	name, toolchain string
	flags           []string
	// core is the file to read, in place of a process. Its executable lies beside it.
	core string
}

// builds has two for the local toolchain, and two for each one in LEAKHUNT_TOOLCHAINS.
// If LEAKHUNT_CORES names a folder, it has the shop's cores there, which may be of another processor.
func builds(t *testing.T) []build {
	var all []build
	if folder := os.Getenv("LEAKHUNT_CORES"); folder != "" {
		cores, _ := filepath.Glob(filepath.Join(folder, "*.core"))
		if len(cores) == 0 {
			t.Fatalf("%s has no cores", folder)
		}
		for _, core := range cores {
			all = append(all, build{name: filepath.Base(core), core: core})
		}
		return all
	}
	for toolchain := range strings.FieldsSeq("local " + os.Getenv("LEAKHUNT_TOOLCHAINS")) {
		all = append(all, build{name: toolchain, toolchain: toolchain},
			build{name: toolchain + "-stripped", toolchain: toolchain, flags: []string{"-ldflags=-s -w", "-buildmode=pie"}})
	}
	return all
}

func (b build) image(t *testing.T) goheap.Image {
	if b.core == "" {
		return b.startShop(t)
	}
	data, err := os.ReadFile(b.core)
	must(t, err)
	core, err := corefile.Open(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	exe, err := os.ReadFile(strings.TrimSuffix(b.core, ".core"))
	must(t, err)
	image, err := core.Image(bytes.NewReader(exe))
	must(t, err)
	return image
}

func (b build) startShop(t *testing.T) goheap.Image {
	if testing.Short() {
		t.Skip("starts another program")
	}
	exe := filepath.Join(t.TempDir(), "shop")
	compile := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", exe}, b.flags)...)
	compile.Dir, compile.Env = "testdata/shop", append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOROOT=", "GOTOOLCHAIN="+b.toolchain)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.Command(exe)
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait()
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	process, err := proc.Open(cmd.Process.Pid)
	must(t, err)
	t.Cleanup(func() { _ = process.Close() })
	image, err := live.Image(process)
	must(t, err)
	return image
}

func snapshotOf(t *testing.T, reader *goheap.Reader, foci ...snapshot.Focus) *snapshot.Graph {
	t.Helper()
	s, err := reader.Snapshot(t.Context(), goheap.Options{MaxPause: time.Minute, Focus: foci})
	must(t, err)
	return s.Graph
}

// focusOn returns the path to the first collection, at or under a holder, that has all the members.
func focusOn(t *testing.T, g *snapshot.Graph, holder string) snapshot.Focus {
	t.Helper()
	name := stepOf[holder]
	if name == nil {
		name = regexp.MustCompile(regexp.QuoteMeta("."+holder) + "$")
	}
	var search func(nodes []*snapshot.Holder, above snapshot.Focus) (snapshot.Focus, bool)
	search = func(nodes []*snapshot.Holder, above snapshot.Focus) (snapshot.Focus, bool) {
		for _, h := range nodes {
			focus := snapshot.Focus{Path: append(slices.Clip(above.Path), h.Step), Holder: above.Holder}
			if name.MatchString(h.String()) {
				focus.Holder = len(above.Path)
			}
			if focus.Holder >= 0 && h.Shape != nil && h.Shape.Length >= members {
				return focus, true
			}
			if focus, ok := search(h.Children, focus); ok {
				return focus, true
			}
		}
		return above, false
	}
	focus, ok := search(g.Holders, snapshot.Focus{Holder: -1})
	if !ok {
		t.Fatalf("no collection lies under %s", name)
	}
	return focus
}

func TestACollectionThatMayHaveBeenMissedIsAnError(t *testing.T) {
	for _, c := range []struct {
		partial       bool
		inexact, want string
	}{
		{want: "<nil>"}, // it is gone, or empty
		{partial: true, want: "too many objects"},
		{inexact: "the pause ran out", want: "approximate heap graph"},
	} {
		set := &objects.Set{Copy: &heapcopy.Copy{Inexact: c.inexact}}
		m, err := new(mutators.Reader).Mechanism(set, locate.Found{Partial: c.partial})
		if m != nil || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %+v, %v", c, m, err)
		}
	}
}
