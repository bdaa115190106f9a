//go:build linux && (amd64 || arm64)

package goheap_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// As in testdata/zoo.
const (
	members   = 100
	blobBytes = 2048
	heldBytes = members * blobBytes
)

// A visit is one snapshot of the zoo.
type visit struct {
	build
	target
	*snapshot.Snapshot
	holders
}

func TestARealProcessIsReadInEveryBuild(t *testing.T) {
	checks := []struct {
		name string
		run  func(*testing.T, visit)
	}{
		{"totals match the runtime's", checkTotals},
		{"containers have no steps of their own", checkPaths},
		{"collections are measured", checkShapes},
		{"globals, stacks and the runtime hold what is theirs", checkRoots},
		{"a static struct is whole though a part was reached first", checkStaticStruct},
		{"a generic struct on a stack has its fields", checkGenericLocal},
		{"a struct that only inlined code names has its fields", checkInlinedLocal},
		{"a slice on the heap is not taken for a struct", checkEscapedSlice},
		{"goroutines are not named after what launched them", checkLaunched},
		{"a pool holds its members", checkPools},
		{"types are described", checkTypes},
		{"allocation sites and goroutines come from memory", checkProfiles},
		{"no value reaches the snapshot", checkSecret},
	}
	for _, b := range builds() {
		t.Run(b.String(), func(t *testing.T) {
			v := visit{build: b, target: b.start(t)}
			v.Snapshot = snapshotOf(t, v.image, exact)
			v.holders = indexHolders(v.Graph)
			for _, check := range checks {
				t.Run(check.name, func(t *testing.T) { check.run(t, v) })
			}
		})
	}
}

func checkTotals(t *testing.T, v visit) {
	g := v.Graph
	// A scan that took the dead 8 MB local for live would double this.
	wantNear(t, "reachable bytes", g.ReachableBytes, v.heapAllocBytes, 0.01)
	wantNear(t, "allocated bytes", v.Memory.HeapAllocBytes, v.heapAllocBytes, 0.01)
	wantNear(t, "typed bytes", g.TypedBytes, g.ReachableBytes, 0.03)
	if g.Approximate || g.Coverage != 1 || g.Pause <= 0 || len(v.Notes) > 0 {
		t.Errorf("approximate %v, coverage %v, pause %v, notes %v; want an exact graph", g.Approximate, g.Coverage, g.Pause, v.Notes)
	}
	if !strings.HasPrefix(v.Target.Runtime, "go1.") || v.toolchain != "" && v.Target.Runtime != v.toolchain || v.Target.Module != "example.com/zoo" {
		t.Errorf("target = %+v", v.Target)
	}
	if v.Memory.RuntimeLimitBytes != 1<<30 || v.Memory.StackBytes < 2*members*2048 {
		t.Errorf("memory = %+v, want the limit of 1 GiB and the stacks", v.Memory)
	}
}

// local returns a variable's step: without DWARF it has only a stand-in for a name.
func (v visit) local(function, name, standIn string) string {
	if v.stripped {
		name = standIn
	}
	return snapshot.Step{Owner: function, Name: name}.String()
}

func checkPaths(t *testing.T, v visit) {
	const body = " > main.item.body"
	capture := v.local("main.(*zoo).fill.func1", "captured", "")
	if minorVersion(v.Target.Runtime) < 23 { // its DWARF has no captures
		capture = "main.(*zoo).fill.func1"
	}
	for _, path := range []string{
		"slice > []" + body, "table > []" + body, "small > []" + body, "set > [key]" + body, "pipe > []" + body,
		"ifaces > []" + body, "anys > []" + body, "values > []" + body, "shared > []" + body, "list > []" + body,
		"ring > []" + body, "moved > []" + body, "wrapped > []" + body,
		"indirect > [] > main.wide.body", "chain > main.link.body", "made > [] > struct", "buffer", "builder",
		"funcs > [] > " + capture + body,
		"methods > [] > main.(*item).handle-fm.receiver" + body,
		"generic > main.box[*main.item].contents > []" + body,
		"belt > main.belt[*main.item].load > []" + body,
		"pointer > main.box[main.item].contents > []" + body,
		"value > main.box[main.item].contents > []" + body,
		"huge > main.huge.cells > []" + body,
	} {
		if h := v.ending(t, "main.zoo."+path); h.ShallowBytes < heldBytes || h.ShallowBytes > 2*heldBytes {
			t.Errorf("%s holds %d bytes itself, want %d", path, h.ShallowBytes, heldBytes)
		}
	}
	if h := v.ending(t, "main.zoo.mapped"); h.NativeBytes != 1<<20 {
		t.Errorf("two slices of the used part of a mapping, a mapped file and a read-only mapping hold %d native bytes, want 1 MiB", h.NativeBytes)
	}
}

func checkShapes(t *testing.T, v visit) {
	type shape struct {
		kind             snapshot.ShapeKind
		element          string
		length, consumed int64
	}
	for field, want := range map[string]shape{
		"slice":                       {snapshot.ShapeSlice, "main.item", members, 0},
		"moved":                       {snapshot.ShapeSlice, "main.item", members, 30},
		"wrapped":                     {snapshot.ShapeSlice, "main.item", members, members},
		"rides > main.carousel.seats": {snapshot.ShapeSlice, "int64", members, 0},
		"funcs":                       {snapshot.ShapeSlice, "func()", members, 0},
		"table":                       {snapshot.ShapeMap, "main.item", members, 0},
		"small":                       {snapshot.ShapeMap, "main.item", 1, 0},
		"numbers":                     {snapshot.ShapeMap, "int", 100 * members, 0},
		"shared":                      {snapshot.ShapeMap, "interface {}", members, 0},
		"pipe":                        {snapshot.ShapeChannel, "main.item", members, 0},
		"ticks":                       {snapshot.ShapeChannel, "int", members, 0},
		"list":                        {snapshot.ShapeList, "interface {}", members, 0},
		"ring":                        {snapshot.ShapeList, "interface {}", members, 0},
		"buffer":                      {snapshot.ShapeBytes, "", heldBytes, 0},
		"builder":                     {snapshot.ShapeBytes, "", heldBytes, 0},
	} {
		s := v.ending(t, "main.zoo."+field).Shape
		if s == nil || s.Count != 1 || (shape{s.Kind, s.Element, s.Length, s.Consumed}) != want {
			t.Errorf("%s has shape %+v, want %+v", field, s, want)
		} else if ordered := s.Kind == snapshot.ShapeSlice || s.Kind == snapshot.ShapeList; ordered && (s.Front == 0 || s.Front == s.Back) {
			t.Errorf("%s has ends %d and %d, want two different ones", field, s.Front, s.Back)
		}
	}
	for field, function := range map[string]string{"gate": "main.(*zoo).send", "choice": "main.(*zoo).choose"} {
		want := []snapshot.Waiters{{Function: function, Sending: true, Count: members}}
		if s := v.ending(t, "main.zoo."+field).Shape; s == nil || !slices.Equal(s.Waiters, want) {
			t.Errorf("%s has shape %+v, want waiters %+v", field, s, want)
		}
	}
}

func checkRoots(t *testing.T, v visit) {
	paths := []string{
		"main.literal.entries > [] > main.item.body",
		"main.main > " + v.local("main.serve", "local", "(slice)") + " > []",
		v.local("main.clerk", "inbox", "field+8") + " > [] > main.item.body",
		"main.(*zoo).send", "runtime timers", "finalizers",
	}
	if minorVersion(v.Target.Runtime) >= 24 {
		paths = append(paths, "cleanups")
	}
	for _, path := range paths {
		v.wantHeld(t, path)
	}
	if h := v.ending(t, "main.(*zoo).send"); h.Kind != snapshot.StepGoroutine || h.Refs != members || h.StackBytes < members*2048 {
		t.Errorf("the senders are a %s with %d members and %d bytes of stack", h.Kind, h.Refs, h.StackBytes)
	}
	if h := v.ending(t, views.RootGoroutines); h.Root() != snapshot.RootReused || h.Bytes < 10*members*350 {
		t.Errorf("the records of %d goroutines that ended have %d bytes, under root %d", 10*members, h.Bytes, h.Root())
	}
	checkGlobals(t, v)
}

func (v visit) wantHeld(t *testing.T, path string) {
	t.Helper()
	h := v.ending(t, path)
	if h.Bytes < heldBytes*9/10 || h.Bytes > 2*heldBytes {
		t.Errorf("%s holds %d bytes, want %d", path, h.Bytes, heldBytes)
	}
}

func checkStaticStruct(t *testing.T, v visit) {
	v.wantHeld(t, "main.depot.stock > [] > main.item.body")
}

func checkGenericLocal(t *testing.T, v visit) {
	if v.stripped {
		t.Skip("only DWARF describes it")
	}
	for path, h := range v.holders {
		if strings.HasPrefix(path, "main.hoard") && h.Kind == snapshot.StepField && h.Name == "goods" && h.Bytes >= heldBytes {
			return
		}
	}
	t.Error("no field named goods holds the blobs under main.hoard")
}

func checkEscapedSlice(t *testing.T, v visit) {
	for _, row := range v.Graph.Histogram {
		if row.Type == "unsafeheader.Slice" || row.Type == "runtime.slice" {
			t.Errorf("%d objects were taken for a %s", row.Objects, row.Type)
		}
	}
}

func checkInlinedLocal(t *testing.T, v visit) {
	if v.stripped {
		t.Skip("only DWARF describes it")
	}
	if h := v.ending(t, "main.crate.wares"); h.Bytes < heldBytes {
		t.Errorf("the crate holds %d bytes, want %d", h.Bytes, heldBytes)
	}
}

func checkLaunched(t *testing.T, v visit) {
	for function, since := range map[string]int{"main.produce": 23, "main.work": 25} {
		if minorVersion(v.Target.Runtime) < since {
			continue
		}
		if h := v.holders[function]; h == nil || h.Kind != snapshot.StepGoroutine || h.Bytes < heldBytes {
			t.Errorf("the root %s is %+v, want a goroutine that holds %d bytes", function, h, heldBytes)
		}
	}
}

func checkPools(t *testing.T, v visit) {
	v.wantHeld(t, "main.zoo.pool > [] > main.item.body")
	var lengths []int64
	for path, h := range v.holders {
		if h.Shape == nil || h.Shape.Kind != snapshot.ShapePool {
			continue
		}
		if strings.Contains(path, "main.zoo.pool") || h.Kind == snapshot.StepGlobal && h.Bytes >= blobBytes {
			lengths = append(lengths, h.Shape.Length)
		}
		if h.Shape.Length == members+1 && (h.Bytes < heldBytes || v.holders[path+" > []"].Objects != members) {
			t.Errorf("%s holds %d bytes, want all members but the one in use", path, h.Bytes)
		}
	}
	if slices.Sort(lengths); !slices.Equal(lengths, []int64{1, members, members + 1}) {
		t.Errorf("the drained pool, the field and the global have %v members", lengths)
	}
	for name, want := range map[string]snapshot.StepKind{"main.leftover": snapshot.StepGlobal, "main.castoff": snapshot.StepWeak} {
		i := slices.IndexFunc(v.Graph.Histogram, func(row snapshot.TypeUsage) bool { return row.Type == name })
		if i < 0 || v.Graph.Histogram[i].Paths[0].Steps[0].Kind != want {
			t.Errorf("the pooled %s is not under a %s root", name, want)
		}
	}
}

// checkGlobals finds each global by its shape, because stripped ones have no names.
func checkGlobals(t *testing.T, v visit) {
	for name, want := range map[string]snapshot.Shape{
		"main.loose":    {Kind: snapshot.ShapeSlice, Count: 1},
		"main.queue":    {Kind: snapshot.ShapeList, Count: 1},
		"main.registry": {Kind: snapshot.ShapeMap, Count: 1, Key: "interface {}"},
		"main.shards":   {Kind: snapshot.ShapeMap, Count: 32, Key: "int"},
	} {
		prefix, found := name, false
		if v.stripped {
			prefix = "global used by main.fillGlobals"
		}
		for path, h := range v.holders {
			s := h.Shape
			found = found || strings.HasPrefix(path, prefix) && h.Bytes >= heldBytes && s != nil &&
				s.Kind == want.Kind && s.Count == want.Count && s.Key == want.Key && s.Length == members
		}
		if !found {
			t.Errorf("%s is not a %s of %d blobs under %q", name, want.Kind, members, prefix)
		}
	}
}

func checkTypes(t *testing.T, v visit) {
	types := v.Graph.Types
	item := types["main.item"]
	fields := []snapshot.Field{{Name: "serial", Type: "int"}, {Name: "body", Type: "[]uint8"}}
	if item.Package != "main" || !slices.Equal(item.Methods, []string{"Weigh", "handle", "peek"}) || !slices.Equal(item.Fields, fields) {
		t.Errorf("main.item = %+v", item)
	}
	if !slices.Equal(types["main.weigher"].Methods, []string{"Weigh"}) || !slices.Equal(types["main.clerk"].Methods, []string{"file"}) {
		t.Errorf("main.weigher = %+v, main.clerk = %+v", types["main.weigher"], types["main.clerk"])
	}
	for name, want := range map[string]snapshot.Role{
		"main.weigher": snapshot.RoleInterface, "func()": snapshot.RoleFunc, "main.(*item).handle-fm": snapshot.RoleFunc,
		"chan *main.item": snapshot.RoleChannel, "interface {}": snapshot.RoleData,
	} {
		if got := types[name].Role; got != want {
			t.Errorf("%s has role %q, want %q", name, got, want)
		}
	}
	for path := range v.holders {
		if strings.Contains(path, "/") {
			t.Errorf("%q has an import path", path)
		}
	}
}

func checkProfiles(t *testing.T, v visit) {
	if v.Heap == nil || v.Heap.PeriodBytes != 4096 || !v.Heap.AfterGC {
		t.Fatalf("heap profile = %+v", v.Heap)
	}
	if slices.ContainsFunc(v.Heap.Sites, func(s snapshot.Site) bool { return s.AllocatedBytes != 0 }) {
		t.Error("a site has an allocation total, which the surviving samples cannot give")
	}
	for _, s := range v.Heap.Sites {
		if s.Stack[0].Function == "runtime.systemstack" {
			t.Error("a stack within the runtime was cut down to its root")
		}
	}
	// Some 1,200 samples give an error of 3%.
	wantNear(t, "the profile's bytes", v.Heap.InUseBytes(), v.Graph.ReachableBytes, 0.15)
	sites := v.ending(t, "main.zoo.table > [] > main.item.body").Sites
	if len(sites) == 0 || len(sites[0].Stack) < 3 {
		t.Fatalf("sites = %+v", sites)
	}
	for i, want := range []string{"main.blob", "main.newItem", "main.(*zoo).fill"} {
		if f := sites[0].Stack[i]; f.Function != want || !strings.HasSuffix(f.File, "zoo/main.go") || f.Line == 0 {
			t.Errorf("frame %d = %+v, want %s", i, f, want)
		}
	}
	for function, state := range map[string]snapshot.State{"main.(*zoo).send": snapshot.StateSend, "main.(*zoo).choose": snapshot.StateSelect} {
		if !slices.ContainsFunc(v.Goroutines, func(g snapshot.GoroutineGroup) bool {
			return g.Count == members && g.State == state && g.Stack[len(g.Stack)-1].Function == function
		}) {
			t.Errorf("no group of %d goroutines in %s has the state %q", members, function, state)
		}
	}
}

func checkSecret(t *testing.T, v visit) {
	v.ending(t, "main.zoo.secrets > main.secrets.text") // it was there to be found
	text, err := json.Marshal(v.Snapshot)
	must(t, err)
	if strings.Contains(strings.ToUpper(string(text)), secret[:8]) {
		t.Error("the secret is in the snapshot")
	}
}
