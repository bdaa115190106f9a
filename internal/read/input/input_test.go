package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	pprof "github.com/google/pprof/profile"
	"github.com/klauspost/compress/zstd"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const captureDir = "../../../testdata/capture-format-1"

type files map[string]string

func (f files) fs(prefix string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, content := range f {
		fsys[prefix+name] = &fstest.MapFile{Data: []byte(content), Mode: 0o600}
	}
	return fsys
}

// enter makes the files the working directory.
func (f files) enter(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, f.fs("")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

func captureFiles(t testing.TB) files {
	f := files{}
	err := fs.WalkDir(os.DirFS(captureDir), ".", func(name string, _ fs.DirEntry, err error) error {
		if data, err := os.ReadFile(filepath.Join(captureDir, name)); err == nil {
			f[name] = string(data)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func timed(column string, value int64, second int) string {
	var out bytes.Buffer
	_ = (&pprof.Profile{
		SampleType: []*pprof.ValueType{{Type: column, Unit: "bytes"}}, Sample: []*pprof.Sample{{Value: []int64{value}}},
		TimeNanos: time.Date(2026, 1, 2, 0, 0, second, 0, time.UTC).UnixNano(),
	}).Write(&out)
	return out.String()
}

func heap(bytes int64, second int) string       { return timed("inuse_space", bytes, second) }
func goroutines(count int64, second int) string { return timed("goroutine", count, second) }

func heapText(bytes int) string {
	return fmt.Sprintf("heap profile: 1: %[1]d [1: %[1]d] @ heap/2\n1: %[1]d [1: %[1]d] @\n", bytes)
}

func goroutineText(count int) string {
	return fmt.Sprintf("goroutine profile: total %[1]d\n%[1]d @ 0x1\n", count)
}

func tarOf(fsys fs.FS) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	_, _ = w.AddFS(fsys), w.Close()
	return out.String()
}

func zipOf(fsys fs.FS) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	_, _ = w.AddFS(fsys), w.Close()
	return out.String()
}

// windowsZipOf writes backslashes, as PowerShell 5's Compress-Archive does.
func windowsZipOf(f files) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, content := range f {
		file, _ := w.Create(`run\` + strings.ReplaceAll(name, "/", `\`))
		_, _ = io.WriteString(file, content)
	}
	_ = w.Close()
	return out.String()
}

func gzipOf(data string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, data)
	_ = w.Close()
	return out.String()
}

func zstdOf(data string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(data), nil))
}

// wantLoad describes each snapshot as "heap bytes/goroutines".
func wantLoad(t *testing.T, o Options, names, want string) []*snapshot.Snapshot {
	t.Helper()
	snapshots, err := Load(t.Context(), strings.Fields(names), o)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range snapshots {
		var bytes, count int64
		if s.Heap != nil {
			bytes = s.Heap.InUseBytes()
		}
		for _, g := range s.Goroutines {
			count += g.Count
		}
		got = append(got, fmt.Sprint(bytes, "/", count))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("%s gave %v, want %s", names, got, want)
	}
	return snapshots
}

const wholeCapture = "8388672/3 16777280/3 25165888/3"

func TestACaptureOpensAsAFolderOrAnyArchive(t *testing.T) {
	wantLoad(t, Options{}, captureDir, wholeCapture)
	wantLoad(t, Options{}, captureDir+"/0002", "16777280/3")

	capture := captureFiles(t)
	fromMac := capture.fs("run/")
	fromMac["__MACOSX/run/._manifest.json"], fromMac["._run"] = &fstest.MapFile{}, &fstest.MapFile{}
	for name, archive := range map[string]string{
		"tar": tarOf(capture.fs("")), "tar.gz": gzipOf(tarOf(capture.fs("home/me/run/"))), "tar.zst": zstdOf(tarOf(capture.fs("run/"))),
		"zip": zipOf(capture.fs("")), "macOS zip": zipOf(fromMac), "Windows zip": windowsZipOf(capture),
	} {
		t.Run(name, func(t *testing.T) {
			files{"attachment": archive}.enter(t)
			wantLoad(t, Options{}, "attachment", wholeCapture)
			wantLoad(t, Options{Stdin: strings.NewReader(archive)}, "-", wholeCapture)
		})
	}
}

func TestACaptureThatLostItsManifestStillOpens(t *testing.T) {
	capture := captureFiles(t)
	delete(capture, "manifest.json")
	capture.enter(t)
	wantLoad(t, Options{}, ".", wholeCapture)
}

func TestAFolderOfProfilesIsOrderedByTimeOrElseByNumber(t *testing.T) {
	files{
		"timed/a": heap(2, 100), "timed/b": heap(1, 0), "timed/README": "see the ticket", "timed/.DS_Store": "x",
		"text/heap10": heapText(10), "text/heap2": heapText(2), "text/g10": goroutineText(7), "text/g2": goroutineText(5),
	}.enter(t)
	if notes := wantLoad(t, Options{}, "timed", "1/0 2/0")[1].Notes; len(notes) != 1 || !strings.Contains(notes[0].Message, "Skipped 1 of") {
		t.Errorf("got notes %v, want one on README", notes)
	}
	wantLoad(t, Options{}, "text", "2/5 10/7")
}

func TestAGoroutineProfileJoinsTheHeapProfileThatItWasTakenWith(t *testing.T) {
	files{
		"h0": heap(100, 0), "h10": heap(200, 10), "g1": goroutines(1, 1), "g9": goroutines(2, 9), "g30": goroutines(3, 30),
		"g900": goroutines(4, 900), "text": goroutineText(5),
	}.enter(t)
	for names, want := range map[string]string{
		"h0 h10 g9 g1": "100/1 200/2",
		"h10 g30 g9":   "200/2 0/3",
		"h0 g900":      "100/0 0/4",
		"h0 text":      "100/5",
		"h0 h10 text":  "100/0 200/0 0/5",
		"g1 g9":        "0/1 0/2",
	} {
		wantLoad(t, Options{}, names, want)
	}
}

func TestAnAddressIsFetchedUnlessAFileHasItsName(t *testing.T) {
	o := Options{Fetch: func(_ context.Context, url string) (*snapshot.Snapshot, error) {
		return snapfile.Read(strings.NewReader(heapText(1)), url, snapfile.Limits{})
	}}
	t.Chdir(t.TempDir())
	wantLoad(t, o, ":6060 app:6060/debug/pprof/heap [::1]:80 https://app", "1/0 1/0 1/0 1/0")
	if _, err := Load(t.Context(), []string{"heap.pb.gz"}, o); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if os.WriteFile("heap-15:04", []byte(heapText(2)), 0o600) == nil {
		wantLoad(t, o, "heap-15:04", "2/0")
	}
}

func TestWrongInputIsNamedWithItsCause(t *testing.T) {
	archive := gzipOf(tarOf(captureFiles(t).fs("")))
	files{
		"stray/README": "hello", "broken/README": "hello", "broken/heap": heap(1, 0)[:30], "newer/manifest.json": `{"format": 9}`,
		"cut.tgz": archive[:len(archive)-200], "heap.xz": "\xfd7zXZ\x00",
	}.enter(t)
	for names, want := range map[string]string{
		"stray": "stray: holds no capture", "broken": "heap: the file is cut short", "newer": "format 9",
		"cut.tgz": "cut.tgz: the archive is cut short", "heap.xz": "unpack it first", "- -": "only once", "-": "nothing is piped",
	} {
		if _, err := Load(t.Context(), strings.Fields(names), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", names, err, want)
		}
	}
}

func TestAnArchiveBombIsRefused(t *testing.T) {
	bomb := files{"heap": strings.Repeat("\n", 1<<20)}.fs("")
	for _, archive := range []string{zipOf(bomb), gzipOf(tarOf(bomb)), zipOf(files{"heap": gzipOf(tarOf(bomb)[512:])}.fs(""))} {
		_, err := Load(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(archive), Limits: snapfile.Limits{Bytes: 100 << 10}})
		if !errors.Is(err, snapfile.ErrLimit) {
			t.Errorf("got %v, want ErrLimit", err)
		}
	}
}

func TestASilentPipeCanBeInterrupted(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = w.Write([]byte("heap"))
		cancel()
	}()
	if _, err := Load(ctx, []string{"-"}, Options{Stdin: r}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func FuzzArchive(f *testing.F) {
	small := files{"a/heap": heapText(1), "a/g": goroutineText(1)}.fs("")
	for _, seed := range []string{tarOf(small), zipOf(small), gzipOf(tarOf(captureFiles(f).fs("")))} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		snapshots, err := Load(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(data), Limits: snapfile.Limits{Bytes: 1 << 20}})
		if err == nil && len(snapshots) == 0 {
			t.Fatal("neither a snapshot nor an error")
		}
	})
}
