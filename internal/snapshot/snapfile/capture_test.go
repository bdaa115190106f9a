package snapfile

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/saved"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// fullSnapshot is the nth snapshot of testdata/capture-format-1.
func fullSnapshot(n int64) *snapshot.Snapshot {
	start := time.Date(2026, 1, 2, 15, 4, 5, 6, time.UTC)
	put := snapshot.Stack{{Function: "shop.(*Cache).Put", File: "/src/cache.go", Line: 12}, {Function: "main.main", File: "/src/main.go", Line: 40}}
	wait := snapshot.Stack{{Function: "runtime.chansend", File: "/go/chan.go", Line: 3}, {Function: "shop.feed", File: "/src/feed.go", Line: 9}}
	size := n << 23
	items := &snapshot.Holder{
		Step: snapshot.Step{Kind: snapshot.StepField, Owner: "shop.Cache", Name: "items"}, Type: "map[string]shop.Item", Refs: 1, Objects: 100 * n,
		ShallowBytes: size, Bytes: size, RetainedBytes: size,
		Shape:     &snapshot.Shape{Kind: snapshot.ShapeMap, Key: "string", Element: "shop.Item", Count: 1, Length: 100 * n},
		CoHolders: []snapshot.CoHolder{{Step: snapshot.Step{Kind: snapshot.StepGoroutine, Name: "shop.feed"}, Refs: 1}},
		Sites:     []snapshot.Site{{Stack: put, Bytes: size, Samples: 16 * n}},
	}
	s := &snapshot.Snapshot{
		Time:   start.Add(time.Duration(n) * 10 * time.Second),
		Target: snapshot.Target{Program: "shop", Runtime: "go1.26.8", Module: "example.com/shop", BuildID: "ab12", PID: 4242, StartTime: start},
		Heap: &snapshot.Heap{PeriodBytes: 512 << 10, AfterGC: true, Sites: []snapshot.Site{
			{Stack: put, Bytes: size, Objects: 100 * n, AllocatedBytes: 2 * size, Samples: 16 * n}, {Stack: put[1:]}, {Bytes: 64},
		}},
		Goroutines:       []snapshot.GoroutineGroup{{Stack: wait, Count: 2, State: snapshot.StateSend}, {Stack: wait, Count: 1, State: snapshot.StateOther}},
		LeakedGoroutines: []snapshot.GoroutineGroup{{Stack: wait, Count: 1, State: snapshot.StateSend}},
		Memory: snapshot.Memory{
			HeapAllocBytes: size + 1<<20, HeapSysBytes: 64 << 20, HeapReleasedBytes: 1 << 20, StackBytes: 1 << 19, SysBytes: 70 << 20,
			TotalAllocBytes: 3 * size, RSSBytes: size + 20<<20, AnonRSSBytes: size + 10<<20, AnonOutsideHeapBytes: 4 << 20,
			LimitBytes: 512 << 20, RuntimeLimitBytes: 400 << 20,
		},
		Gauges: map[string]float64{"queue_length": 0.1, "queue_limit": math.Inf(1)},
		Graph: &snapshot.Graph{
			AllocatedBytes: size + 1<<20, ReachableBytes: size + 64, TypedBytes: size, Objects: 100*n + 1, Coverage: 1,
			Pause: 3 * time.Millisecond, CutoffBytes: 1024,
			Holders: []*snapshot.Holder{{
				Step: snapshot.Step{Kind: snapshot.StepGlobal, Name: "main.cache"}, Type: "shop.Cache", Refs: 1, Objects: 1,
				ShallowBytes: 64, Bytes: size + 64, RetainedBytes: size + 64, Children: []*snapshot.Holder{items},
			}},
			Dominators: []*snapshot.Dominator{{Type: "shop.Cache", Objects: 1, ShallowBytes: 64, RetainedBytes: size + 64, Children: []*snapshot.Dominator{{Type: "shop.Item", Objects: 100 * n, ShallowBytes: size, RetainedBytes: size, Children: nil}}}},
			Histogram:  []snapshot.TypeUsage{{Type: "shop.Item", Objects: 100 * n, ShallowBytes: size, RetainedBytes: size, Paths: []snapshot.TypePath{{Steps: []snapshot.Step{items.Step}, Objects: 100 * n, ShallowBytes: size}}}},
			Types:      map[string]snapshot.Type{"shop.Cache": {Package: "example.com/shop", Methods: []string{"Put"}, Fields: []snapshot.Field{{Name: "items", Type: "map[string]shop.Item"}}}},
		},
		Notes: []snapshot.Note{{Code: "example", Message: "This capture is made up."}},
	}
	fields.Tabulate(s.Graph, s.Target)
	return s
}

func writeCapture(t *testing.T, snapshots ...*snapshot.Snapshot) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "capture")
	w, err := Create(dir)
	must(t, err)
	for _, s := range snapshots {
		must(t, w.Add(s))
	}
	must(t, w.Close())
	return dir
}

func mustOpen(t *testing.T, dir string) []*snapshot.Snapshot {
	t.Helper()
	snapshots, err := Open(dir, Limits{})
	must(t, err)
	for _, s := range snapshots {
		s.Source = ""
	}
	return snapshots
}

func overwrite(t *testing.T, dir, name, content string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

func TestEverySnapshotFieldSurvivesSaving(t *testing.T) {
	full := fullSnapshot(1)
	full.Incomplete, full.OutOfMemory, full.Memory.ChargedBytes = true, true, 300<<20
	full.GraphFailed, full.Notes = true, append(full.Notes, snapshot.Note{Code: "no-graph", Message: "It was refused."})
	full.Traces = []snapshot.Trace{{}}
	full.WorkersUnseen, full.Light, full.CutShort, full.OpenEnded = true, true, true, true
	full.CPUTime, full.Stopped, full.Wanted = time.Second, true, 12
	full.Children = []snapshot.Child{{PID: 7, Program: "worker", AnonRSSBytes: 1 << 20}}
	full.Heap.Allocs, full.Classes = true, []snapshot.TypeUsage{{Type: "byte[]", Objects: 2, ShallowBytes: 48}}
	full.Heap.Delta, full.Heap.Duration, full.Heap.Sites[0].Bytes = true, time.Minute, -5
	for _, value := range []reflect.Value{reflect.ValueOf(*full), reflect.ValueOf(*full.Heap), reflect.ValueOf(full.Heap.Sites[0])} {
		for field, v := range value.Fields() {
			if v.IsZero() && field.Name != "Source" && field.Name != "Unsaved" && field.Name != "Others" && field.Name != "Rises" {
				t.Errorf("the test does not set %s.%s", value.Type(), field.Name)
			}
		}
	}
	want := []*snapshot.Snapshot{full, {}, {Heap: &snapshot.Heap{}, Goroutines: []snapshot.GoroutineGroup{}, LeakedGoroutines: []snapshot.GoroutineGroup{}}}
	dir := writeCapture(t, want...)
	wantEqual(t, mustOpen(t, dir), want)
	wantEqual(t, mustOpen(t, filepath.Join(dir, "0001")), want[:1])
}

func TestRisesAreSavedWithTheCaptureAndChecked(t *testing.T) {
	site := snapshot.Site{Stack: snapshot.Stack{{Function: "main.export", File: "main.go", Line: 7}}, Bytes: 90 << 20}
	rise := snapshot.Rise{
		PID: 7, Time: time.Unix(100, 0).UTC(), TopTime: time.Unix(101, 0).UTC(), FromBytes: 10 << 20, PeakBytes: 110 << 20, Fatal: true,
		Heap: &snapshot.HeapRise{TotalBytes: 95 << 20, UnusualBytes: 90 << 20, Sites: []snapshot.Site{site}},
	}
	dir := writeCapture(t, fullSnapshot(1), fullSnapshot(2))
	save := func() {
		w, err := Resume(dir)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(w.SetRises([]snapshot.Rise{rise}), w.Close()); err != nil {
			t.Fatal(err)
		}
	}
	save()
	wantEqual(t, mustOpen(t, dir)[1].Rises, []snapshot.Rise{rise})

	rise.Heap.Sites[0].Stack = snapshot.Stack{nil}
	save()
	if _, err := Open(dir, Limits{}); err == nil || !strings.Contains(err.Error(), "a rise with an empty frame") {
		t.Errorf("a damaged rise gave %v", err)
	}
}

func TestAFormat1CaptureAlwaysOpens(t *testing.T) {
	wantEqual(t, mustOpen(t, "../../../testdata/capture-format-1"), []*snapshot.Snapshot{fullSnapshot(1), fullSnapshot(2), fullSnapshot(3)})
}

func TestSavedProfilesOpenInPprof(t *testing.T) {
	dir := writeCapture(t, fullSnapshot(1))
	for name, want := range map[string]int64{heapFile: 8<<20 + 64, holdersFile: 8<<20 + 64, goroutineFile: 3, leakedFile: 1} {
		data, err := os.ReadFile(filepath.Join(dir, "0001", name))
		must(t, err)
		p, err := pprof.ParseData(data)
		must(t, err)
		column, err := p.SampleIndexByName("")
		must(t, err)
		var sum int64
		for _, sample := range p.Sample {
			sum += sample.Value[column]
		}
		wantEqual(t, sum, want)
	}
}

func TestSavedFilesArePrivateAndHoldNoLabels(t *testing.T) {
	labelled := buildProfile("goroutine/count", []int64{1})
	labelled.Sample[0].Label, labelled.Comments = map[string][]string{"user": {"secret"}, stateLabel: {"secret"}}, []string{"secret"}
	dir := writeCapture(t, mustRead(t, encoded(labelled)), mustRead(t, goroutineCountText), mustRead(t, goroutineDumpText))
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		raw, _ := os.ReadFile(path)
		data, err := saved.ReadAll(bytes.NewReader(raw), 1<<20)
		if bytes.Contains(data, []byte("secret")) || bytes.Contains(data, []byte("0x5ec2e7")) {
			t.Errorf("%s holds a label or an argument", path)
		}
		return err
	}))
}

func TestNothingIsOverwritten(t *testing.T) {
	dir := writeCapture(t, fullSnapshot(1))
	_, err := Create(dir)
	wantError(t, err, dir, "already holds a capture")
	wantEqual(t, len(mustOpen(t, dir)), 1)

	other := t.TempDir()
	overwrite(t, other, "notes.txt", "mine")
	for _, open := range []func(string) (*Writer, error){Create, Resume} {
		_, err = open(other)
		wantError(t, err, "other files")
	}
	overwrite(t, other, manifestFile, `{"name": "a web app"}`)
	_, err = Resume(other)
	wantError(t, err, "not a capture")
	entries, _ := os.ReadDir(other)
	wantEqual(t, len(entries), 2)
}

func TestTwoWritersCannotShareAFolder(t *testing.T) {
	dir := writeCapture(t, fullSnapshot(1))
	first, err := Resume(dir)
	must(t, err)
	_, err = Resume(dir)
	wantError(t, err, "another leakhunt")
	must(t, first.Close())
	second, err := Resume(dir)
	must(t, err)
	must(t, second.Close())
}

func TestACaptureWithoutSnapshotsLeavesNothing(t *testing.T) {
	if _, err := os.Stat(writeCapture(t)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is still there: %v", err)
	}
}

func TestResumeCarriesOnAfterAKillAndThinsWhatOpenSees(t *testing.T) {
	dir := writeCapture(t, fullSnapshot(1), fullSnapshot(2), fullSnapshot(3))
	overwrite(t, dir, "0001/"+heapFile, "")
	must(t, os.Mkdir(filepath.Join(dir, partialName), 0o700))
	overwrite(t, dir, partialName+"/"+heapFile, "half")
	must(t, os.Mkdir(filepath.Join(dir, "0004"), 0o700))
	overwrite(t, dir, "0004/"+heapFile, "renamed, but not yet listed")

	w, err := Resume(dir)
	must(t, err)
	must(t, w.Add(fullSnapshot(5)))
	wantError(t, w.Keep([]int{3}), "cannot keep")
	must(t, w.Keep([]int{0, 2}))
	for range 2 {
		must(t, w.AddNote(snapshot.Note{Code: "exit", Message: "It ended."}))
	}
	got := mustOpen(t, dir)
	must(t, w.Close())

	notes := got[1].Notes
	wantEqual(t, []string{notes[1].Code, notes[2].Code}, []string{"exit", "damaged-snapshot"})
	wantEqual(t, got[1].CutShort, true)
	got[1].Notes, got[1].CutShort = notes[:1], false
	wantEqual(t, got, []*snapshot.Snapshot{fullSnapshot(2), fullSnapshot(5)})
	if _, err := os.Stat(filepath.Join(dir, "0003")); err == nil {
		t.Error("a thinned snapshot is still on disk")
	}
}

func TestAFailedAddLeavesTheCaptureAsItWas(t *testing.T) {
	dir := writeCapture(t, fullSnapshot(1))
	w, err := Resume(dir)
	must(t, err)
	defer w.Close()
	unwritable := fullSnapshot(2)
	unwritable.Graph.Coverage = math.NaN()
	wantError(t, w.Add(unwritable), dir, "saving snapshot")
	must(t, w.Add(fullSnapshot(3)))
	wantEqual(t, mustOpen(t, dir), []*snapshot.Snapshot{fullSnapshot(1), fullSnapshot(3)})
}

func TestADamagedSnapshotIsSkippedWithANote(t *testing.T) {
	const focus = `"focus":{"path":[{}]}`
	deep := strings.Repeat(`{"children":[`, 3000) + strings.Repeat("]}", 3000)
	for name, c := range map[string]struct{ file, content string }{
		"cut profile":    {heapFile, "\x1f\x8b\x08"},
		"wrong profile":  {heapFile, goroutineCountText},
		"cut figures":    {figuresFile, `{"format": 1, "ti`},
		"negative RSS":   {figuresFile, `{"format": 2, "memory": {"anon_rss_bytes": -7}}`},
		"no graph":       {graphFile, "null"},
		"nil holder":     {graphFile, `{"holders":[{"children":[null]}]}`},
		"nil dominator":  {graphFile, `{"dominators":[{"children":[null]}]}`},
		"nil frame":      {graphFile, `{"holders":[{"sites":[{"stack":[null]}]}]}`},
		"negative bytes": {graphFile, `{"holders":[{"bytes":-1}]}`},
		"endless depth":  {graphFile, `{"holders":[` + deep + `]}`},

		"code with no focus":       {graphFile, `{"mechanisms":[null]}`},
		"holder past the path":     {graphFile, `{"mechanisms":[{"focus":{"path":[{}],"holder":1}}]}`},
		"holder before the path":   {graphFile, `{"mechanisms":[{"focus":{"path":[{}],"holder":-1}}]}`},
		"nil frame of an adder":    {graphFile, `{"mechanisms":[{` + focus + `,"adders":[[null]]}]}`},
		"nil frame of a remover":   {graphFile, `{"mechanisms":[{` + focus + `,"removers":[[null]]}]}`},
		"remover without a frame":  {graphFile, `{"mechanisms":[{` + focus + `,"removers":[[]]}]}`},
		"nil frame of a limit":     {graphFile, `{"mechanisms":[{` + focus + `,"limits":[{"stack":[null]}]}]}`},
		"schedule without code":    {graphFile, `{"schedules":[{` + focus + `}]}`},
		"schedule with no focus":   {graphFile, `{"mechanisms":[{` + focus + `}],"schedules":[{}]}`},
		"negative period":          {graphFile, `{"mechanisms":[{` + focus + `}],"schedules":[{` + focus + `,"sweepers":[{"alarm":{"period_ns":-1}}]}]}`},
		"negative sleepers":        {graphFile, `{"sleepers":[{"count":-1}]}`},
		"trace with an empty path": {figuresFile, `{"format":1,"traces":[{"focus":{}}]}`},
		"nil frame of a trace":     {figuresFile, `{"format":1,"traces":[{"removed":[{"stack":[null]}]}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyOfFormat1(t)
			overwrite(t, dir, "0002/"+c.file, c.content)
			got := mustOpen(t, dir)
			wantEqual(t, len(got), 2)
			wantError(t, errors.New(got[1].Notes[1].Message), "Skipped 1 of 3", "0002/"+c.file)
		})
	}
}

func copyOfFormat1(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../../testdata/capture-format-1")))
	return dir
}

func TestAWrongManifestIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"format": 3, "snapshots": {"new": "shape"}}`: "format 3, newer",
		`{"format": 1, "snapshots": ["../0001"]}`:      `"../0001"`,
		`{"format": 1, "snapshots": ["/etc"]}`:         `"/etc"`,
		`{"format": 1, "snapshots": ["0001", "0001"]}`: "once",
		`{"format": 1, "snapshots": []}`:               "before its first",
		`{"format": 1, "snap`:                          "numbered folders",
	} {
		dir := copyOfFormat1(t)
		overwrite(t, dir, manifestFile, content)
		_, err := Open(dir, Limits{})
		wantError(t, err, dir, want)
	}
}

func TestAManifestMayHaveBeenSavedOnWindows(t *testing.T) {
	const text = "\ufeff{\r\n\"format\": 1,\r\n\"snapshots\": [\"0002\"]}\r\n"
	for _, content := range []string{text, string(wide(text, false))} {
		dir := copyOfFormat1(t)
		overwrite(t, dir, manifestFile, content)
		wantEqual(t, mustOpen(t, dir), []*snapshot.Snapshot{fullSnapshot(2)})
	}
}

func TestALinkCannotLeadOutOfTheCapture(t *testing.T) {
	dir := copyOfFormat1(t)
	if err := os.Symlink(filepath.Join(copyOfFormat1(t), "0001"), filepath.Join(dir, "0009")); err != nil {
		t.Skip(err)
	}
	overwrite(t, dir, manifestFile, `{"format": 1, "snapshots": ["0009"]}`)
	_, err := Open(dir, Limits{})
	wantError(t, err, "escapes")
}

func TestAGraphOfTooManyHoldersIsRefused(t *testing.T) {
	dir := copyOfFormat1(t)
	overwrite(t, dir, "0002/"+graphFile, `{"holders":[`+strings.Repeat("{},", 1000)+`{}]}`)
	if _, err := Open(dir, Limits{Objects: 1000}); !errors.Is(err, ErrLimit) {
		t.Errorf("got %v, want ErrLimit", err)
	}
}
