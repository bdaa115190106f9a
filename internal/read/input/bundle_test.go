package input

import (
	"archive/zip"
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A bundle is files by their paths.
type bundle map[string][]byte

func bundled(at time.Duration, shown string, value int64, columns ...string) []byte {
	p := &pprof.Profile{TimeNanos: 1e18 + at.Nanoseconds(), DefaultSampleType: shown, Sample: []*pprof.Sample{{}}}
	for _, name := range columns {
		p.SampleType, p.Sample[0].Value = append(p.SampleType, &pprof.ValueType{Type: name}), append(p.Sample[0].Value, value)
	}
	var out bytes.Buffer
	_ = p.Write(&out)
	return out.Bytes()
}

// add saves one instant. Each file's name says what it is, as in the real bundles.
func (b bundle) add(at time.Duration, heapBytes int64, names ...string) {
	for i, name := range names {
		at := at + time.Duration(i)*time.Millisecond
		switch has := func(part string) bool { return strings.Contains(name, part) }; {
		case has("heap"):
			b[name] = bundled(at, "", heapBytes, "alloc_space", "inuse_space")
		case has("allocs"):
			b[name] = bundled(at, "alloc_space", heapBytes+1, "alloc_space", "inuse_space")
		case has("debug1"):
			b[name] = []byte("goroutine profile: total 1\n1 @ 0x4d1\n")
		case has("goroutine") && (has(".txt") || has(".stacks")):
			b[name] = []byte("goroutine 1 [running]:\nmain.main()\n\t/src/main.go:7 +0x10\n")
		case has("goroutine"):
			b[name] = bundled(at, "", 7, "goroutine")
		default:
			b[name] = bundled(at, "", 1, "cpu")
		}
	}
}

func (b bundle) load(t *testing.T) []*snapshot.Snapshot {
	t.Helper()
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(b)) {
		file, _ := archive.Create(name)
		_, _ = file.Write(b[name])
	}
	_ = archive.Close()
	snapshots, err := Load(t.Context(), []string{"-"}, Options{Stdin: &data})
	if err != nil {
		t.Fatal(err)
	}
	return snapshots
}

func TestTheFilesOfOneInstantAreOneSnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		instants int
		files    string
	}{
		"vault":    {3, "v/T#/allocs.prof v/T#/goroutine.prof v/T#/goroutines.txt v/T#/heap.prof v/T#/profile.prof"},
		"consul":   {3, "c/179#/goroutine.prof c/179#/heap.prof c/179#/profile.prof"},
		"nomad":    {3, "n/server/a/goroutine-debug1_#.txt n/server/a/goroutine-debug2_#.txt n/server/a/goroutine_#.prof n/server/a/heap_#.prof"},
		"kubo":     {1, "goroutines.stacks goroutines.pprof heap.pprof allocs.pprof cpu.pprof"},
		"promtool": {1, "cpu.pb goroutine.pb heap.pb"},
	} {
		b := bundle{}
		for i := range c.instants {
			b.add(time.Duration(i)*5*time.Second, int64(100*(i+1)), strings.Fields(strings.ReplaceAll(c.files, "#", fmt.Sprint(i)))...)
		}
		snapshots := b.load(t)
		if len(snapshots) != c.instants {
			t.Fatalf("%s: %d snapshots, want %d", name, len(snapshots), c.instants)
		}
		for i, s := range snapshots {
			if s.Heap.InUseBytes() != int64(100*(i+1)) || len(s.Goroutines) != 1 || s.Goroutines[0].Count != 7 {
				t.Errorf("%s: snapshot %d has %+v and %+v", name, i, s.Heap, s.Goroutines)
			}
		}
	}
}

func TestAnAllocsProfileOfAnotherTimeIsASnapshot(t *testing.T) {
	b := bundle{}
	b.add(0, 100, "heap")
	b.add(30*time.Second, 200, "allocs")
	if got := len(b.load(t)); got != 2 {
		t.Errorf("%d snapshots, want 2", got)
	}
}

func TestOfAClustersNodesTheOneThatGrewMostIsJudged(t *testing.T) {
	b := bundle{}
	for i := range int64(3) {
		b.add(time.Duration(i)*time.Minute, 900, fmt.Sprint("n/server/calm/heap_", i))
		b.add(time.Duration(i)*time.Minute, 100*(i+1), fmt.Sprint("n/client/busy/heap_", i))
	}
	snapshots := b.load(t)
	last := snapshots[len(snapshots)-1]
	if len(snapshots) != 3 || last.Heap.InUseBytes() != 300 || !strings.Contains(fmt.Sprint(last.Notes), "another (calm)") {
		t.Errorf("%d snapshots, ending in %+v", len(snapshots), last)
	}
}

func TestAPortableHeapDumpIsRefusedByName(t *testing.T) {
	_, err := Load(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader("\x00\x12portable heap dump\x00\x00\x00\x06")})
	if err == nil || !strings.Contains(err.Error(), "OpenJ9") || !strings.Contains(err.Error(), "jcmd") {
		t.Errorf("got %v", err)
	}
}
